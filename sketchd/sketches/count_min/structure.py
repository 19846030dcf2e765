"""A Count-Min Sketch.

While no item's net count is negative, an estimate is never too low. With probability 1 − e^−depth
it is too high by at most e/width of the total.

Cormode and Muthukrishnan, "An improved data stream summary: the count-min sketch and its
applications", 2005. Conservative update is from Estan and Varghese, "New directions in traffic
measurement and accounting", 2002.

Layout "count-min" 1: uint width, depth, cell size, conservative (0 or 1) and total; then a table
of the cells, row by row, each little-endian.
"""

import math
from typing import Self

from sketchd import cpu
from sketchd.pacing import pace
from sketchd.sketches.core import codec, hashing, portable, scratch, tables, vectors
from sketchd.sketches.core.contract import Info, Plan, Sketch, SketchError, check_size
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import CACHED_BYTES, MAX_TOTAL
from sketchd.sketches.count_min.limits import CELL_SIZES, MAX_DEPTH, OVERFLOW, UNDERFLOW

_SKETCH_OBJECT = 144
_MERGE_BLOCK = 512  # cells, which are at most a page
_PACED_CELLS = 64 * 1024


class CountMin(Sketch):
    """Make one with `CountMin.create`. A subclass can hash in another way by replacing `locate`."""

    FAMILY = "cms"
    REDIS_TYPE = "CMSk-TYPE"
    TAG = "count-min"
    HASH = "sketchd"

    def __init__(
        self, width: int, depth: int, cell_size: int, conservative: bool, table: cpu.Table
    ) -> None:
        Sketch.__init__(self)
        self.width = width
        self.depth = depth
        self.cell_size = cell_size
        self.conservative = conservative
        self._is_default = cell_size == 4 and self.HASH == CountMin.HASH
        self.total = 0
        self.limit = min(256**cell_size - 1, MAX_TOTAL)
        self.table = table
        self.cells8 = cpu.u8(table)
        if cell_size == 2:
            self.cells16 = cpu.u16(table)
        elif cell_size == 4:
            self.cells32 = cpu.u32(table)
        elif cell_size == 8:
            self.cells64 = cpu.u64(table)
        self._places_table = tables.allocate(8 * depth)
        self.places = cpu.u64(self._places_table)

    @classmethod
    def dimensions(cls, error: float, probability: float) -> tuple[int, int]:
        """The width and depth that pass `error` × the total with at most this probability."""
        check_size(math.e / error)
        return math.ceil(math.e / error), max(1, math.ceil(-portable.ln(probability)))

    @classmethod
    def check(cls, width: int, depth: int, cell_size: int, conservative: bool) -> None:
        if width < 1:
            raise SketchError("the width must be positive")
        if not 1 <= depth <= MAX_DEPTH:
            raise SketchError(f"the depth must be from 1 to {MAX_DEPTH}")
        if cell_size not in CELL_SIZES:
            raise SketchError("a cell must have 1, 2, 4 or 8 bytes")
        check_size(width * depth * cell_size)

    @classmethod
    def plan(cls, width: int, depth: int, cell_size: int = 4, conservative: bool = False) -> Plan:
        cls.check(width, depth, cell_size, conservative)
        outline = cls(width, depth, cell_size, conservative, bytearray())
        return Plan(outline.info(), outline.blank)

    @classmethod
    def create(cls, width: int, depth: int, cell_size: int = 4, conservative: bool = False) -> Self:
        cls.check(width, depth, cell_size, conservative)
        table = tables.allocate(width * depth * cell_size)
        return cls(width, depth, cell_size, conservative, table)

    def increment(self, item: bytes, amount: int) -> int:
        """The item's new estimate, or OVERFLOW or UNDERFLOW with nothing changed."""
        return self.increment_at(Items.of([item]), 0, amount)

    def estimate(self, item: bytes) -> int:
        return self.query_list([item]).answer(0)

    def insert(self, items: Items) -> None:
        if self._is_default and not self.conservative:
            self._insert_default(items)
        else:
            for at in range(items.count):
                items.answers[at] = self.increment_at(items, at, items.amounts[at])

    def _insert_default(self, items: Items) -> None:
        """An increment is made in one pass over its cells, and taken back if one has no room."""
        hashes = items.hashes()
        cells, width, depth, limit = self.cells32, self.width, self.depth, self.limit
        is_large = self._is_large()
        for at in range(items.count):
            amount = items.amounts[at]
            if not 0 < amount <= MAX_TOTAL - self.total:
                items.answers[at] = self.increment_at(items, at, amount)
                continue
            if is_large:
                self.prefetch_ahead(hashes, at, items.count)
            first, second = hashes[2 * at], hashes[2 * at + 1]
            lowest = limit
            was_changed, self.changed = self.changed, True
            for row in range(depth):
                place = _place(first, second, row, width)
                count = cells[place]
                if count > limit - amount:
                    for done in range(row):
                        cells[_place(first, second, done, width)] -= amount
                    items.answers[at] = OVERFLOW
                    self.changed = was_changed
                    break
                cells[place] = count + amount
                lowest = min(lowest, count)
            else:
                items.answers[at] = lowest + amount
                self.total += amount

    def query(self, items: Items) -> None:
        if self._is_default:
            self._query_default(items)
        else:
            for at in range(items.count):
                self.locate(items, at)
                items.answers[at] = self.estimate_located(self)

    def _query_default(self, items: Items) -> None:
        hashes = items.hashes()
        cells, width, depth = self.cells32, self.width, self.depth
        is_large = self._is_large()
        for at in range(items.count):
            if is_large:
                self.prefetch_ahead(hashes, at, items.count)
            first, second = hashes[2 * at], hashes[2 * at + 1]
            lowest = self.limit
            for row in range(depth):
                count = cells[_place(first, second, row, width)]
                lowest = min(lowest, count)
            items.answers[at] = lowest

    def _is_large(self) -> bool:
        return self.width * self.depth * self.cell_size >= CACHED_BYTES

    def counted(self) -> int:
        return self.total

    def locate(self, items: Items, at: int) -> None:
        """Put the index of the item's cell in each row into `places`."""
        hashes = items.hashes()
        if self._is_large():
            self.prefetch_ahead(hashes, at, items.count)
        first, second, width = hashes[2 * at], hashes[2 * at + 1], self.width
        for row in range(self.depth):
            self.places[row] = _place(first, second, row, width)

    def prefetch(self, first: int, second: int) -> None:
        for row in range(self.depth):
            cpu.prefetch(self.cells8, _place(first, second, row, self.width) * self.cell_size)

    def estimate_located(self, locator: "CountMin") -> int:
        """For the item that a sketch of the same class, width and depth has just located."""
        lowest = self.limit
        for row in range(self.depth):
            lowest = min(lowest, _read(self, locator.places[row]))
        return lowest

    def increment_at(self, items: Items, at: int, amount: int) -> int:
        """It leaves the item located."""
        if amount < 0:
            self.check_decrement()
        self.locate(items, at)
        places = self.places
        lowest = self.limit
        highest = 0
        for row in range(self.depth):
            count = _read(self, places[row])
            lowest = min(lowest, count)
            highest = max(highest, count)
        if amount < -min(lowest, self.total):
            return UNDERFLOW
        if amount > self.limit - (lowest if self.conservative else highest):
            return OVERFLOW
        if amount > MAX_TOTAL - self.total:
            return OVERFLOW
        if amount:
            self._add_located(amount, lowest)
        return lowest + amount

    def _add_located(self, amount: int, lowest: int) -> None:
        self.changed = True
        for row in range(self.depth):
            count = _read(self, self.places[row])
            count = max(count, lowest + amount) if self.conservative else count + amount
            _write(self, self.places[row], count)
        self.total += amount

    def check_decrement(self) -> None:
        """Raise SketchError unless it takes negative amounts."""
        if self.conservative:
            raise SketchError("a CONSERVATIVE sketch cannot be decremented")

    def parts(self) -> list["CountMin"]:
        return [self]

    def merged(self, sources: list["CountMin"], weights: list[int]) -> "CountMin":
        """What a merge into this sketch gives: the sources' weighted sum, with their hash."""
        for source in sources:
            if (source.width, source.depth) != (self.width, self.depth):
                raise SketchError("width/depth is not equal")
            if source.cell_size != self.cell_size:
                raise SketchError("cell size is not equal")
            if type(source) is not type(sources[0]):
                raise SketchError("hash is not equal")
        conservative = self.conservative or any(source.conservative for source in sources)
        if conservative and min(weights) < 0:
            raise SketchError("a CONSERVATIVE sketch cannot be merged with a negative weight")
        result = sources[0].create(self.width, self.depth, self.cell_size, conservative)
        result._take_sum(sources, weights)
        return result

    def _take_sum(self, sources: list["CountMin"], weights: list[int]) -> None:
        total = sum([it.total * weight for it, weight in zip(sources, weights, strict=True)])
        if not 0 <= total <= MAX_TOTAL:
            raise SketchError("MERGE overflow")
        self.total = total
        sums = scratch.words(_MERGE_BLOCK)
        cells = self.width * self.depth
        start = unpaced = 0
        while start < cells:
            count = min(_MERGE_BLOCK, cells - start)
            unpaced += count * len(sources)
            if unpaced >= _PACED_CELLS:
                unpaced = 0
                pace()
            if not _sum_block(sums, sources, weights, start, count):
                for at in range(count):
                    pace()
                    sums[at] = _exact_sum(sources, weights, start + at)
            if not vectors.store_cells(self.cells8, start, count, self.cell_size, sums):
                raise SketchError("MERGE overflow")
            start += count

    def batch_effort(self, count: int, adding: bool) -> int:
        return count * self.depth // (80 if self.HASH == CountMin.HASH else 40)

    def written_tables(self) -> list[cpu.Table]:
        return [self.table]

    def memory(self) -> int:
        cells = tables.footprint(self.width * self.depth * self.cell_size)
        return _SKETCH_OBJECT + cells + tables.footprint(8 * self.depth)

    def info(self) -> Info:
        return self.describe(self.total)

    def describe(self, total: int) -> Info:
        """The info of a sketch like this one, with another total."""
        error = math.e / self.width
        return {
            "type": "count_min",
            "memory": self.memory(),
            "width": self.width,
            "depth": self.depth,
            "cell_size": self.cell_size,
            "conservative": self.conservative,
            "hash": self.HASH,
            "total": total,
            "overcount": min(math.ceil(error * total), MAX_TOTAL),
            "confidence": 1.0 - math.exp(-self.depth),
            "target_error": error,
            "current_error": error if total else 0.0,
        }

    def blank(self) -> Self:
        return self.create(self.width, self.depth, self.cell_size, self.conservative)

    def copy(self) -> Self:
        table = tables.duplicate(self.table)
        twin = type(self)(self.width, self.depth, self.cell_size, self.conservative, table)
        twin.total = self.total
        return twin

    def dump(self, out: codec.Encoder) -> None:
        out.begin(self.TAG)
        out.uints(self.width, self.depth, self.cell_size, int(self.conservative), self.total)
        out.table(self.table)

    @classmethod
    def load(cls, source: codec.Decoder, version: int) -> Self:
        width = source.uint("the width")
        depth = source.uint("the depth")
        cell_size = source.uint("the cell size")
        conservative = bool(source.uint("the kind of update", 0, 1))
        total = source.uint("the total")
        try:
            cls.check(width, depth, cell_size, conservative)
        except SketchError as error:
            raise codec.DecodeError(str(error)) from None
        sketch = cls(width, depth, cell_size, conservative, source.table(width * depth * cell_size))
        sketch.total = total
        return sketch


def _place(first: int, second: int, row: int, width: int) -> int:
    return row * width + hashing.probe(first, second, row, width)


def _read(sketch: CountMin, index: int) -> int:
    if sketch.cell_size == 4:
        return sketch.cells32[index]
    if sketch.cell_size == 8:
        return sketch.cells64[index] & MAX_TOTAL  # so that a load need not look at every cell
    return sketch.cells16[index] if sketch.cell_size == 2 else sketch.cells8[index]


def _write(sketch: CountMin, index: int, count: int) -> None:
    if sketch.cell_size == 4:
        sketch.cells32[index] = count
    elif sketch.cell_size == 8:
        sketch.cells64[index] = count
    elif sketch.cell_size == 2:
        sketch.cells16[index] = count
    else:
        sketch.cells8[index] = count


def _sum_block(
    sums: "memoryview[int]", sources: list[CountMin], weights: list[int], start: int, count: int
) -> bool:
    """Sum a run of cells modulo 2^64, and say whether they are too small for that to matter."""
    for at in range(count):
        sums[at] = 0
    bound = 0.0
    for at in range(len(sources)):
        source, weight = sources[at], weights[at]
        most = vectors.add_cells(sums, source.cells8, start, count, source.cell_size, weight)
        bound += most * abs(float(weight))
    return bound < 2.0**62


def _exact_sum(sources: list[CountMin], weights: list[int], index: int) -> int:
    """In Python's integers, as the terms may cancel."""
    total = 0
    for at in range(len(sources)):
        if count := _read(sources[at], index):
            total += count * weights[at]
    if not 0 <= total <= MAX_TOTAL:
        raise SketchError("MERGE overflow")
    return total


codec.register(CountMin.TAG, 1, CountMin.load)
