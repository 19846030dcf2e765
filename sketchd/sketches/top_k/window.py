"""A Top-K that forgets.

An item's bounds are the sums of its bounds in the live slices, so the true count is always within
them. A list is drawn from the newest slice and a merge of the older ones. That merge lasts until a
slice comes or goes, and the list until the next add. Neither is stored.

Layout "windowed-top-k" 1: a ring of "top-k".
"""

from operator import attrgetter
from typing import Any

from sketchd import cpu
from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Info, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import MAX_TOTAL
from sketchd.sketches.core.spending import spend
from sketchd.sketches.core.window import Window
from sketchd.sketches.top_k.merge import merge
from sketchd.sketches.top_k.rows import Row, Rows, check_share, leaders_of
from sketchd.sketches.top_k.shape import Shape
from sketchd.sketches.top_k.structure import (
    TopK,
    describe,
    hash_at,
    hash_of,
    memory_for,
    query_parts,
    row_of,
)

_ROW_BYTES = 200  # allowed for each row of the list


class WindowedTopK(Window):
    TAG = "windowed-top-k"
    KIND = TopK
    PARAMETERS = attrgetter("shape")

    @staticmethod
    def sizes(plain: Any) -> tuple[int, int, int]:
        return 0, plain["full_memory"], plain["full_memory"] + _ROW_BYTES * plain["k"]

    def forget(self) -> None:
        self.shape: Shape = self.head.sketch.shape
        self._k = self.shape.k
        self._live: list[TopK] = self.sketches()
        self._older_size = self._older_longest = 0
        for each in self.held[:-1]:
            older = each.sketch
            self._older_size += older.tracked.size
            self._older_longest = max(self._older_longest, older.tracked.longest)
        self._older_memory = self._merge_memory(self._older_size)

    def _merge_memory(self, size: int) -> int:
        """The items themselves are shared with the slices."""
        return memory_for(self.shape, size) if size else 0

    def write(self, sketch: Sketch, items: Items) -> None:
        """No item is said to have left the top k, as knowing that would take a merge."""
        headroom = MAX_TOTAL - self.total
        for at in range(items.count):
            if not 0 <= items.amounts[at] <= headroom:
                raise SketchError("the total would overflow")
            headroom -= items.amounts[at]
        self.cache.whole = None
        sketch.insert(items)
        items.set_answers(0)

    def bounds(self, item: bytes) -> tuple[int, int]:
        return row_of(self._live, item, hash_of(item))[1:]

    def query(self, items: Items) -> None:
        query_parts(self._live, items)

    def lists_at(self, items: Items, at: int) -> bool:
        rows = self.top_rows()
        return rows.find(items.data, items.start(at), items.length(at), hash_at(items, at)) >= 0

    def top(self) -> list[Row]:
        return self.top_rows().tuples()

    def top_rows(self) -> Rows:
        if self.cache.whole is None:
            if len(self._live) < 2:
                only = self.parts()[0]
                rows = leaders_of(only.tracked)
            else:
                head, older = self._live[0], self._merged_older()
                least = max(_least_sum(head, None, self._k), _least_sum(older, head, self._k))
                rows = self._rows_from(least)
            self.cache.whole = rows.ranked(rows.order(self._k), True)
        whole: Rows = self.cache.whole
        return whole

    def top_effort(self) -> int:
        """The microseconds that `top_rows` would take now."""
        if self.cache.whole is not None:
            return 0
        if len(self._live) < 2:
            return 1 + (self.list_length(0) >> 1)
        return 1 + (self.list_length(0) >> 1) + self._scan_effort()

    def _scan_effort(self) -> int:
        head = self._live[0]
        if self.cache.older is None:
            merging = sum([each.effort() for each in self._live[1:]]) if len(self._live) > 2 else 0
            return int(merging + ((head.tracked.size + self._older_size) >> 4))
        older = self.cache.older
        return int(head.tracked.size + older.tracked.size) >> 4

    def hot_effort(self, share: float) -> int:
        head = self.head.sketch
        size = self._older_size + head.tracked.size
        if len(self._live) < 2 or self.cache.older is None or not self._is_in_merge(share):
            return int(self.effort() + (size * len(self._live) >> 5))  # each item in each slice
        rows = int(min(size, 1 / share))
        return self._scan_effort() + rows + self.listing_effort(rows)

    def listing_effort(self, rows: int) -> int:
        """That of replying with so many items."""
        head = self.head.sketch
        item_bytes = min(self.memory(), rows * max(self._older_longest, head.tracked.longest))
        return int((rows >> 3) + (item_bytes >> 10))

    def _merged_older(self) -> TopK:
        if self.cache.older is None:
            parts = self._live[1:]
            self.cache.older = parts[0] if len(parts) == 1 else merge(parts)
        older: TopK = self.cache.older
        return older

    def _rows_from(self, least: int) -> Rows:
        """Every item of the head or of the older slices' merge whose count may reach `least`."""
        head = self._live[0]
        older = self._merged_older()
        both = [head, older]
        rows = Rows([head.tracked, older.tracked], head.tracked.size + older.tracked.size)
        tracked = older.tracked
        for slot in range(tracked.size):
            item, hashed = tracked.items[slot], tracked.hash(slot)
            spend(200 + (len(item) >> 2))
            if tracked.count(slot) + head.high(item, hashed) >= least:
                _, low, high = row_of(both, item, hashed)
                rows.append(1, slot, low, high)
        tracked = head.tracked
        for slot in range(tracked.size):
            item, hashed = tracked.items[slot], tracked.hash(slot)
            spend(200 + (len(item) >> 2))
            most = tracked.count(slot) + older.untracked_bound(hashed)
            if most >= least and older.tracked.find(item, hashed) < 0:
                _, low, high = row_of(self._live, item, hashed)  # the merge may have dropped it
                rows.append(0, slot, low, high)
        return rows

    def _every_row(self) -> Rows:
        sources = [part.tracked for part in self._live]
        rows = Rows(sources, sum([each.size for each in sources]), True)
        for at in range(len(sources)):
            tracked = sources[at]
            for slot in range(tracked.size):
                item, hashed = tracked.items[slot], tracked.hash(slot)
                if rows.find(cpu.view(item), 0, len(item), hashed) < 0:
                    _, low, high = row_of(self._live, item, hashed)
                    rows.append(at, slot, low, high)
        return rows

    def hot(self, share: float) -> list[Row]:
        return self.hot_rows(share).tuples()

    def hot_rows(self, share: float) -> Rows:
        if len(self._live) < 2:
            only: TopK = self.parts()[0]
            return only.hot_rows(share)
        check_share(share, self._ceiling(), self.total)
        if self._is_in_merge(share):
            return self._rows_from(self._least_hot(share)).hot(share, self.total)
        return self._every_row().hot(share, self.total)

    def _is_in_merge(self, share: float) -> bool:
        """Whether any item with that share is in the head or in the older slices' merge."""
        head = self._live[0]
        return head.ceiling + self._merged_older().ceiling < self._least_hot(share)

    def _least_hot(self, share: float) -> int:
        return int(share * self.total * (1 - 1e-9))  # safe from rounding; an exact test follows

    def _ceiling(self) -> int:
        return sum([sketch.ceiling for sketch in self._live])

    def list_length(self, more_items: int) -> int:
        """At most."""
        head: TopK = self.head.sketch
        return min(self._k, self._older_size + head.tracked.size + more_items)

    def growth(self, items: Items, closely: bool) -> int:
        growth = _ROW_BYTES * (self.list_length(items.count) - self.list_length(0))
        if self.place:
            size = self._older_size
            if self.place < 0:
                size = sum([sketch.tracked.size for sketch in self._live])
            if self.aimed < self.head.number:
                size += items.count
            growth += self._merge_memory(size) - self._older_memory
        return growth + Window.growth(self, items, closely)

    def memory(self) -> int:
        return Window.memory(self) + self._older_memory + _ROW_BYTES * self.list_length(0)

    def describe(self) -> Info:
        tracked = max([sketch.tracked.size for sketch in self.parts()])
        return describe(self.shape, 0, tracked, self.total, self._ceiling())


def _least_sum(sketch: TopK, other: TopK | None, k: int) -> int:
    """A count that k items of a sketch are sure to reach, with the other's added; or 0."""
    tracked = sketch.tracked
    if tracked.size < k:
        return 0
    least = MAX_TOTAL
    for at in range(tracked.leader_count):
        slot = tracked.leaders[at]
        spend(300 + (tracked.longest >> 2))
        more = 0 if other is None else other.high(tracked.items[slot], tracked.hash(slot))
        least = min(least, tracked.count(slot) + more)
    return least


codec.register(WindowedTopK.TAG, 1, WindowedTopK.load)
