"""The most frequent items of a stream, by Filtered Space-Saving.

A tracked item's true count is always from its count less its error up to its count. An untracked
item's is at most its cell, and no cell is above `ceiling`, which is at most the total divided by
the number of candidates. With no cells this is classic Space-Saving.

Homem and Carvalho, "Finding top-k elements in data streams", 2010. Metwally, Agrawal and El Abbadi,
"Efficient computation of frequent and top-k elements in data streams", 2005.

Layout "top-k" 1: uint k, width and depth; real decay; uint candidates, cells, total, ceiling and
tracked; for each tracked item, the longest unchanged first: blob item, uint count and error. If
every candidate is taken and there are cells, a table of them follows, each a little-endian i64.
"""

from collections.abc import Iterable
from functools import partial

from sketchd import cpu
from sketchd.pacing import pace
from sketchd.sketches.core import codec, hashing, scratch, tables
from sketchd.sketches.core.contract import Info, Plan, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import MAX_TOTAL
from sketchd.sketches.core.spending import spend
from sketchd.sketches.top_k.candidates import Candidates, capacity_for, fixed_cost, item_cost
from sketchd.sketches.top_k.rows import Row, Rows, check_share, leaders_of, share_of
from sketchd.sketches.top_k.shape import MAX_ITEM_BYTES, Shape

_AHEAD = 4  # items between an item's prefetch and its use
_OBJECTS = 288  # the sketch, its shape and the numbers in that
_UNPACED = 4096  # cells


class TopK(Sketch):
    """Its tables grow with the candidates, and the cells appear once all of those are taken."""

    FAMILY = "topk"
    REDIS_TYPE = "TopK-TYPE"

    def __init__(self, shape: Shape) -> None:
        Sketch.__init__(self)
        self.shape = shape
        cpu.untrack(shape)
        self.cell_count = shape.cells
        self.tracked = Candidates(shape.k, shape.candidates, shape.cells > 0)
        self.total = 0
        self.ceiling = 0
        self.table: cpu.Table | None = None

    @staticmethod
    def plan(shape: Shape) -> Plan:
        return Plan(describe(shape, memory_for(shape, 0), 0, 0, 0), partial(TopK, shape))

    @staticmethod
    def from_counts(
        k: int, width: int, depth: int, decay: float, counts: Iterable[tuple[bytes, int]]
    ) -> "TopK":
        """A sketch that lists counts of unknown accuracy, so its bounds cover later adds alone."""
        sketch = TopK(Shape.of(k, width, depth, decay))
        sums = Candidates(1, k, False)  # Redis cuts items at a NUL, so two can have become one
        for item, count in counts:
            if count < 0 or len(item) > MAX_ITEM_BYTES:
                raise SketchError("an item or its count is out of range")
            spend(2000 + len(item))
            slot = sums.find(item, hash_of(item))
            if count > MAX_TOTAL - sketch.total or (count and slot < 0 and sums.size == k):
                raise SketchError("there are more than k items, or their total is out of range")
            sketch.total += count
            if slot >= 0:
                sums.raise_count(slot, sums.count(slot) + count)
            elif count:
                sums.append(item, hash_of(item), count, 0)
        for slot in range(sums.size):
            sketch.restore(sums.items[slot], 0, sums.count(slot))
        return sketch

    def counted(self) -> int:
        return self.total

    def headroom(self) -> int:
        """How much more can be counted before the total overflows."""
        return MAX_TOTAL - self.total

    def add(self, item: bytes, amount: int) -> bytes | None:
        """Count the item `amount` more times. Gives the item, if any, that left the top k."""
        view = Items.of([item])
        return self._add(view, 0, hash_at(view, 0), amount)

    def insert(self, items: Items) -> None:
        """Counts each item's amount, and answers with the text of any item that left the top k."""
        hashes = items.hashes()
        for at in range(items.count):
            if at + _AHEAD < items.count:
                self._prefetch(hashes[2 * (at + _AHEAD)] >> 1)
            items.answers[at] = 0
            dropped = self._add(items, at, hashes[2 * at] >> 1, items.amounts[at])
            if dropped is not None:
                items.answer_with_text(at, dropped)

    def prefetch(self, first: int, second: int) -> None:
        self._prefetch(first >> 1)
        self.tracked.prefetch_roots()

    def _prefetch(self, hashed: int) -> None:
        cpu.prefetch(self.tracked.index, 8 * (hashed & self.tracked.mask))
        if self.table is not None:
            cpu.prefetch(self.cells, 8 * _cell_index(hashed, self.cell_count))

    def _add(self, items: Items, at: int, hashed: int, amount: int) -> bytes | None:
        length = items.length(at)
        if not 0 <= amount <= MAX_TOTAL - self.total or length > MAX_ITEM_BYTES:
            raise SketchError("the item or its increment is out of range")
        if not amount:
            return None
        tracked = self.tracked
        slot = tracked.find_span(items.data, items.start(at), length, hashed)
        table = None
        if slot < 0 and tracked.size < tracked.limit:  # before any change
            tracked.make_room(tracked.size + 1)
            if tracked.size + 1 == tracked.limit and self.cell_count:
                table = tables.allocate(8 * self.cell_count)
        self.changed = True
        self.total += amount  # first, as no count may pass it
        if slot >= 0:
            dropped = tracked.raise_count(slot, tracked.count(slot) + amount)
        elif tracked.size < tracked.limit:
            dropped = tracked.append(items.copy(at), hashed, amount, 0)
            if table is not None:
                self.use_cells(table)
        else:
            dropped = self._challenge(items, at, hashed, amount)
        return dropped

    def restore(self, item: bytes, low: int, high: int) -> None:
        """Track an item. Whoever takes the last candidate in this way must supply the cells."""
        spend(1000 + len(item))
        hashed = hash_of(item)
        if self.tracked.find(item, hashed) >= 0:
            raise codec.DecodeError("an item is tracked twice")
        self.tracked.append(item, hashed, high, high - low)

    def make_cells(self) -> None:
        if self.cell_count and self.table is None:
            self.use_cells(tables.allocate(8 * self.cell_count))

    def use_cells(self, table: cpu.Table) -> None:
        self.table = table
        self.cells = cpu.i64(table)

    def _challenge(self, items: Items, at: int, hashed: int, amount: int) -> bytes | None:
        """Count an untracked item when every candidate is taken."""
        tracked = self.tracked
        smallest = tracked.queue[0]  # the root's count
        error = self.untracked_bound(hashed) if self.cell_count else smallest
        if error + amount < smallest:
            self.note_untracked(hashed, error + amount)
            return None
        evicted = tracked.prepare_eviction()
        if self.table is not None:
            cpu.prefetch(self.cells, 8 * _cell_index(evicted, self.cell_count))
        dropped = tracked.replace_smallest(items.copy(at), hashed, error + amount, error)
        self.note_untracked(evicted, smallest)
        return dropped

    def _cell(self, index: int) -> int:
        # Clamped, so that a load need not look at every cell.
        return max(0, min(self.cells[index], self.ceiling))

    def untracked_bound(self, hashed: int) -> int:
        if self.table is None:
            return self.ceiling
        return self._cell(_cell_index(hashed, self.cell_count))

    def note_untracked(self, hashed: int, count: int) -> None:
        self.ceiling = max(self.ceiling, count)
        if self.table is not None:
            index = _cell_index(hashed, self.cell_count)
            self.cells[index] = max(self.cells[index], count)

    def parts(self) -> list["TopK"]:
        return [self]

    def count(self, item: bytes) -> int:
        """0 for an untracked item."""
        return self.query_list([item]).answer(0)

    def lists(self, item: bytes) -> bool:
        """Whether the item is in the top k."""
        return self.lists_at(Items.of([item]), 0)

    def query(self, items: Items) -> None:
        query_parts([self], items)

    def lists_at(self, items: Items, at: int) -> bool:
        slot = self.tracked.find_at(items, at, hash_at(items, at))
        return slot >= 0 and self.tracked.leads(slot)

    def bounds(self, item: bytes) -> tuple[int, int]:
        return row_of([self], item, hash_of(item))[1:]

    def high(self, item: bytes, hashed: int) -> int:
        slot = self.tracked.find(item, hashed)
        return self.tracked.count(slot) if slot >= 0 else self.untracked_bound(hashed)

    def top(self) -> list[Row]:
        """The top k, largest first."""
        rows = leaders_of(self.tracked)
        return rows.ranked(rows.order(rows.count)).tuples()

    def hot(self, share: float) -> list[Row]:
        """Every item that may make up `share` of the total, or SketchError if some might hide."""
        return self.hot_rows(share).tuples()

    def hot_rows(self, share: float) -> Rows:
        check_share(share, self.ceiling, self.total)
        rows = Rows([self.tracked], self.tracked.size)
        for slot in range(self.tracked.size):
            spend(10)
            if share_of(self.tracked.count(slot), self.total) >= share:
                rows.append_tracked(0, slot)
        return rows.hot(share, self.total)

    def add_untracked(self, source: "TopK") -> None:
        """The first step of a merge: take on a source's total and cells."""
        self.total += source.total
        if source.table is None:
            self.ceiling += source.ceiling
            return
        self.make_cells()
        for index in range(self.cell_count):
            if not index & (_UNPACED - 1):
                pace()
            if source._cell(index):  # a mapped page stays free until it is written
                self.cells[index] += source._cell(index)
                self.ceiling = max(self.ceiling, self.cells[index])

    def growth(self, items: Items, closely: bool) -> int:
        count = items.count
        growth = 0
        if closely:  # leave out repeats, and the items that are tracked already
            count, growth = self.untracked(items, False)
        elif count:  # the items lie in order, so together they are no longer than this
            growth = items.end(count - 1) - items.start(0) + count * item_cost(0)
        tracked = self.tracked
        size = tracked.size + count
        if tracked.size < tracked.limit and (size > tracked.capacity or size >= tracked.limit):
            growth += self.memory_with(size) - self.memory_with(tracked.size)
        return growth

    def untracked(self, items: Items, needs_amount: bool) -> tuple[int, int]:
        """The number of distinct ones among the items, and the memory that they would take."""
        self.query(items)
        mask = 2 * capacity_for(items.count, MAX_TOTAL) - 1
        table = tables.allocate(4 * mask + 4)
        seen = cpu.u32(table)  # by open addressing: an item's place, plus 1
        count = cost = 0
        for at in range(items.count):
            if items.answers[at] or (needs_amount and not items.amounts[at]):
                continue
            place = cpu.keyed_hash(items.data, items.start(at), items.end(at)) & mask
            while seen[place] and not _are_equal(items, at, seen[place] - 1):
                place = (place + 1) & mask
            if not seen[place]:
                seen[place] = at + 1
                count += 1
                cost += item_cost(items.length(at))
        return count, cost

    def written_tables(self) -> list[cpu.Table]:
        index = self.tracked.arrays[3]
        return [index] if self.table is None else [index, self.table]

    def effort(self) -> int:
        return (self.memory() >> 10) + (self.tracked.size >> 2)

    def memory_with(self, size: int) -> int:
        return _memory(self.tracked.k, self.tracked.limit, self.cell_count, size)

    def memory(self) -> int:
        cells = 0 if self.table is None else tables.footprint(8 * self.cell_count)
        return _OBJECTS + self.tracked.memory() + cells

    def info(self) -> Info:
        return describe(self.shape, self.memory(), self.tracked.size, self.total, self.ceiling)

    def blank(self) -> "TopK":
        return TopK(self.shape)

    def copy(self) -> "TopK":
        twin = TopK(self.shape)
        twin.total = self.total
        twin.ceiling = self.ceiling
        twin.tracked = self.tracked.copy(0)
        if self.table is not None:
            twin.use_cells(tables.duplicate(self.table))
        return twin

    def dump(self, out: codec.Encoder) -> None:
        shape = self.shape
        out.begin("top-k")
        out.uints(shape.k, shape.width, shape.depth)
        out.real(shape.decay)
        out.uints(shape.candidates, shape.cells, self.total, self.ceiling, self.tracked.size)
        order = self.tracked.slots_by_age()
        for rank in range(order.count):
            slot = order.place(rank)
            item = self.tracked.items[slot]
            spend(500 + len(item))
            out.blob(item)
            out.uint(self.tracked.count(slot))
            out.uint(self.tracked.error(slot))
        if self.table is not None:
            out.table(self.table)


def query_parts(parts: list[TopK], items: Items) -> None:
    """Answer each item's high count over several streams, or 0 if none of them tracks it."""
    hashes = items.hashes()
    for at in range(items.count):
        hashed = hashes[2 * at] >> 1
        high = 0
        is_tracked = False
        spend(100 * len(parts))
        for part in parts:
            if at + _AHEAD < items.count:
                part._prefetch(hashes[2 * (at + _AHEAD)] >> 1)
            slot = part.tracked.find_at(items, at, hashed)
            high += part.untracked_bound(hashed) if slot < 0 else part.tracked.count(slot)
            is_tracked |= slot >= 0
        items.answers[at] = high if is_tracked else 0


def row_of(parts: list[TopK], item: bytes, hashed: int) -> Row:
    """An item's bounds over several streams are the sums of its bounds in each."""
    low = high = 0
    spend((100 + (len(item) >> 2)) * len(parts))
    for part in parts:
        slot = part.tracked.find(item, hashed)
        if slot < 0:
            high += part.untracked_bound(hashed)
        else:
            low += part.tracked.count(slot) - part.tracked.error(slot)
            high += part.tracked.count(slot)
    return item, low, high


def hash_at(items: Items, at: int) -> int:
    """63 bits. The high ones pick the cell, and the low ones the place in the index."""
    return items.hashes()[2 * at] >> 1


def hash_of(item: bytes) -> int:
    halves = scratch.words(2)
    hashing.digest_into(halves, 0, cpu.view(item), 0, len(item))
    return halves[0] >> 1


def _are_equal(items: Items, at: int, other: int) -> bool:
    length = items.length(at)
    if length != items.length(other):
        return False
    return cpu.equal(items.data, items.start(at), items.data, items.start(other), length)


def _cell_index(hashed: int, cells: int) -> int:
    return cpu.multiply_high(hashed, 2 * cells)


def memory_for(shape: Shape, size: int) -> int:
    """With `size` items tracked, and those left out."""
    return _memory(shape.k, shape.candidates, shape.cells, size)


def _memory(k: int, candidates: int, cells: int, size: int) -> int:
    table = tables.footprint(8 * cells) if cells and size >= candidates else 0
    return _OBJECTS + fixed_cost(k, capacity_for(size, candidates)) + table


def describe(shape: Shape, memory: int, tracked: int, total: int, ceiling: int) -> Info:
    return {
        "type": "topk",
        "memory": memory,
        "full_memory": memory_for(shape, shape.candidates),
        **shape._asdict(),
        "tracked": tracked,
        "total": total,
        "overcount": ceiling,
        "target_error": 1 / shape.candidates,
        "current_error": share_of(ceiling, total),
    }
