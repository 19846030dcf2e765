"""A counting Bloom filter: a filter of fixed size from which items can be removed.

It never denies an item that has been added more often than removed, provided that nothing is
removed that was not added. While it holds no more distinct items than its capacity, it admits
others at below the error asked for. A counter that reaches 15 has lost count, so it stays there.

Fan, Cao, Almeida and Broder, "Summary cache: a scalable wide-area web cache sharing protocol",
2000.

Layout "counting-bloom" 1: real error; uint capacity, counters, hashes, items, counters in use and
counters frozen; a table of 4-bit counters, the low half of a byte first.
"""

from math import log1p

from sketchd import cpu
from sketchd.sketches.bloom.limits import MAX_CAPACITY, MAX_HASHES
from sketchd.sketches.bloom.structure import Bloom
from sketchd.sketches.core import codec, hashing, tables
from sketchd.sketches.core.contract import Info, Plan, Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import CACHED_BYTES, MAX_TOTAL

_FROZEN = 15
_OBJECT = 112


class CountingBloom(Sketch):
    """Make one with `CountingBloom.plan(...).build()`."""

    FAMILY = "cbf"
    REDIS_TYPE = "CBF--TYPE"

    def __init__(
        self, error: float, capacity: int, counters: int, hashes: int, table: cpu.Table
    ) -> None:
        Sketch.__init__(self)
        self.error = error
        self.capacity = capacity
        self.counters = counters
        self.hashes = hashes
        self.table = table
        self._data = cpu.u8(table)
        self.items = 0
        self.in_use = 0
        self.frozen = 0

    @staticmethod
    def plan(error: float, capacity: int) -> Plan:
        plain = Bloom.outline(error, capacity, 0).newest  # a counter for each of its bits
        outline = CountingBloom(error, capacity, plain.bits, plain.hashes, bytearray())
        return Plan(outline.info(), outline.blank)

    def add(self, item: bytes) -> bool:
        """Count the item once more, and say whether it was new."""
        return self.insert_list([item]).answer(0) == 1

    def count(self, item: bytes) -> int:
        """Never below the item's true count, or 15 if that is higher."""
        return self.query_list([item]).answer(0)

    def remove(self, item: bytes) -> bool:
        """Count the item once less, if it seems present, and say whether it did."""
        return self.remove_at(Items.of([item]), 0)

    def insert(self, items: Items) -> None:
        hashes = items.hashes()
        for at in range(items.count):
            if self.counters >= 2 * CACHED_BYTES:
                self.prefetch_ahead(hashes, at, items.count)
            items.answers[at] = self._add(hashes[2 * at], hashes[2 * at + 1])

    def query(self, items: Items) -> None:
        hashes = items.hashes()
        for at in range(items.count):
            if self.counters >= 2 * CACHED_BYTES:
                self.prefetch_ahead(hashes, at, items.count)
            items.answers[at] = self._smallest(hashes[2 * at], hashes[2 * at + 1])

    def prefetch(self, first: int, second: int) -> None:
        for index in range(self.hashes):
            cpu.prefetch(self._data, hashing.probe(first, second, index, self.counters) >> 1)

    def _add(self, first: int, second: int) -> bool:
        data, counters = self._data, self.counters
        taken = frozen = 0
        self.changed = True
        for index in range(self.hashes):
            place = hashing.probe(first, second, index, counters)
            counter = _counter(data, place)
            data[place >> 1] += (counter != _FROZEN) << 4 * (place & 1)
            taken += counter == 0
            frozen += counter == _FROZEN - 1
        self.in_use += taken
        self.frozen += frozen
        self.items += self.items < MAX_TOTAL
        return taken > 0

    def remove_at(self, items: Items, at: int) -> bool:
        first = items.hashes()[2 * at]
        second = items.hashes()[2 * at + 1]
        if not self._smallest(first, second):
            return False
        self.changed = True
        for index in range(self.hashes):
            place = hashing.probe(first, second, index, self.counters)
            counter = _counter(self._data, place)
            # Zero is met if a false positive probes one counter twice.
            if 0 < counter < _FROZEN:
                self._data[place >> 1] -= 1 << 4 * (place & 1)
                self.in_use -= counter == 1
        self.items -= self.items > 0
        return True

    def _smallest(self, first: int, second: int) -> int:
        smallest = _FROZEN
        for index in range(self.hashes):
            counter = _counter(self._data, hashing.probe(first, second, index, self.counters))
            if not counter:
                return 0
            smallest = min(smallest, counter)
        return smallest

    def batch_effort(self, count: int, adding: bool) -> int:
        return count * self.hashes // 80

    def written_tables(self) -> list[cpu.Table]:
        return [self.table]

    def memory(self) -> int:
        return _OBJECT + tables.footprint(self.counters // 2)

    def _tallies(self) -> tuple[int, int]:
        # Loading does not recount the table, so forged tallies may have drifted out of range.
        return min(max(self.in_use, 0), self.counters), min(self.frozen, self.counters)

    def info(self) -> Info:
        in_use, frozen = self._tallies()
        counters = self.counters
        # Repeats take no room, so the fill comes from the distinct items that the counters imply.
        distinct = abs(log1p(-min(in_use, counters - 1) / counters)) * counters / self.hashes
        return {
            "type": "counting_bloom",
            "memory": self.memory(),
            "capacity": self.capacity,
            "items": self.items,
            "fill": distinct / self.capacity,
            "counters": counters,
            "frozen_counters": frozen,
            "hashes": self.hashes,
            "target_error": self.error,
            "current_error": (in_use / counters) ** self.hashes,
        }

    def _around(self, table: cpu.Table) -> "CountingBloom":
        return CountingBloom(self.error, self.capacity, self.counters, self.hashes, table)

    def blank(self) -> "CountingBloom":
        return self._around(tables.allocate(self.counters // 2))

    def copy(self) -> "CountingBloom":
        twin = self._around(tables.duplicate(self.table))
        twin.items, twin.in_use, twin.frozen = self.items, self.in_use, self.frozen
        return twin

    def dump(self, out: codec.Encoder) -> None:
        out.begin("counting-bloom")
        out.real(self.error)
        out.uints(self.capacity, self.counters, self.hashes, self.items, *self._tallies())
        out.table(self.table)


def _counter(data: cpu.Table, place: int) -> int:
    return data[place >> 1] >> 4 * (place & 1) & 15


def _load(source: codec.Decoder, version: int) -> CountingBloom:
    error = source.real("the error rate", 5e-324, 1 - 2**-53)
    capacity = source.uint("the capacity", 1, MAX_CAPACITY)
    counters = source.uint("the number of counters", 64)
    if counters % 64:
        raise codec.DecodeError("the number of counters is not a multiple of 64")
    hashes = source.uint("the number of hashes", 1, MAX_HASHES)
    items = source.uint("the number of items")
    in_use = source.uint("the number of counters in use", 0, counters)
    frozen = source.uint("the number of frozen counters", 0, counters)
    counting = CountingBloom(error, capacity, counters, hashes, source.table(counters // 2))
    counting.items, counting.in_use, counting.frozen = items, in_use, frozen
    return counting


codec.register("counting-bloom", 1, _load)
