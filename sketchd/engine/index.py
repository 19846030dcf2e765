"""Finds a database's entries by key, with no object made for the key.

The table is open-addressed, with linear probing. A slot is 0, or has the top 32 bits of its key's
hash above its entry's place plus one. So the table can be resized without reading a key.

Each key that comes or goes moves a few slots of a resize, in their order. A key's home in the old
table tells which table has it, so a lookup probes only one. The new table is written from end to
end, so its pages are faulted in one at a time.
"""

from sketchd import cpu, memory
from sketchd.engine.deadlines import Entry
from sketchd.sketches.core import tables
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.core.limits import LARGE_TABLE

_FEWEST_SLOTS = 8
_SHRUNK_FROM = 1024  # slots
_MOVED_AT_ONCE = 64  # slots; so a resize adds at most 1/64 to the old table's load
_PLACE_BITS = 2**32 - 1


class _Table:
    def __init__(self, count: int) -> None:
        if 8 * count < LARGE_TABLE:
            self._memory = tables.allocate(8 * count)
        else:
            self._memory = mapping = memory.mapped(8 * count)
            mapping.use_huge_pages(True)
        self.slots = cpu.u64(self._memory)
        self.mask = count - 1

    def seek(self, home: int, slot: int) -> int:
        """Where that slot is, which may be an empty one."""
        at = home & self.mask
        while self.slots[at] != slot:
            at = (at + 1) & self.mask
        return at

    def insert(self, slot: int) -> None:
        self.slots[self.seek(slot >> 32, 0)] = slot

    def vacate(self, hole: int) -> None:
        """Each slot after it moves back, unless that would put it before its home."""
        mask = self.mask
        at = (hole + 1) & mask
        while slot := self.slots[at]:
            if (at - (slot >> 32)) & mask >= (at - hole) & mask:
                self.slots[hole] = slot
                hole = at
            at = (at + 1) & mask
        self.slots[hole] = 0


class Index:
    def __init__(self) -> None:
        # A removed entry's place goes to the last one. So entries only ever move down, and a scan
        # from the top down misses none that stayed.
        self.order: list[Entry] = []
        cpu.untrack(self.order)
        self.guess = 0  # a place to try before hashing. Any number is safe.
        self._tag = 0  # of the key that was last hashed
        self._table = self._old = _Table(_FEWEST_SLOTS)  # they differ during a resize
        self._origin = self._moved = 0  # where in the old table that began, and how far it is

    def slot_count(self) -> int:
        return self._table.mask + 1

    def get(self, key: bytes) -> Entry | None:
        return self.find(cpu.view(key), 0, len(key))

    def foresee(self, key: bytes) -> None:
        """Start to load the slot where a search for it begins."""
        tag = cpu.keyed_hash(cpu.view(key), 0, len(key)) >> 32
        table = self._table_for(tag)
        cpu.prefetch(table.slots, 8 * (tag & table.mask))

    def find(self, data: cpu.Bytes, start: int, end: int) -> Entry | None:
        if self.guess < len(self.order):
            entry = self.order[self.guess]
            if _has_key(entry, data, start, end):
                return entry
        tag = self._tag = cpu.keyed_hash(data, start, end) >> 32
        table = self._table_for(tag)
        at = tag & table.mask
        while slot := table.slots[at]:
            # Interpreted, a `discard` that ran out of memory can leave a slot with no entry.
            if slot >> 32 == tag and slot & _PLACE_BITS <= len(self.order):
                entry = self.order[(slot & _PLACE_BITS) - 1]
                if _has_key(entry, data, start, end):
                    self.guess = entry.place
                    return entry
            at = (at + 1) & table.mask
        return None

    def entry_for(self, key: bytes, value: Sketch) -> Entry:
        """The key's entry, which is made with that value if there is none. It fails whole."""
        entry = self.get(key)
        if entry is None:
            place = len(self.order)
            if self._old is not self._table:
                self._move_some()
            elif 4 * place >= 3 * self._table.mask:
                self._resize(2 * (self._table.mask + 1))
            entry = Entry.__new__(Entry)  # a call to the class would make a tuple, and parse it
            entry.begin(key, value, place)
            table = self._table_for(self._tag)
            at, slot = table.seek(self._tag, 0), self._tag << 32 | (place + 1)
            self.order.append(entry)  # after the sums, as in the interpreter they allocate
            table.slots[at] = slot
            self.guess = place
        return entry

    def discard(self, entry: Entry) -> None:
        last = self.order.pop()  # first, as it may allocate
        slot = _slot_of(entry)
        table = self._table_for(slot >> 32)
        table.vacate(table.seek(slot >> 32, slot))
        if last is not entry:
            self._move(last, entry.place)
        if self._old is not self._table:
            self._move_some()
        elif table.mask >= _SHRUNK_FROM and len(self.order) <= table.mask >> 3:
            try:  # noqa: SIM105, as `suppress` allocates
                self._resize((table.mask + 1) >> 1)
            except MemoryError:
                pass

    def lift(self, entry: Entry, place: int) -> None:
        """Have an entry that is about to be discarded change places with a higher one."""
        self._move(self.order[place], entry.place)
        self._move(entry, place)

    def _move(self, entry: Entry, place: int) -> None:
        slot = _slot_of(entry)
        table = self._table_for(slot >> 32)
        table.slots[table.seek(slot >> 32, slot)] = slot >> 32 << 32 | (place + 1)
        entry.place = place
        self.order[place] = entry

    def _table_for(self, tag: int) -> _Table:
        if self._old is self._table or (tag - self._origin) & self._old.mask < self._moved:
            return self._table
        return self._old

    def _resize(self, count: int) -> None:
        self._table = _Table(count)
        self._origin, self._moved = self._old.seek(0, 0), 0
        self._move_some()

    def _move_some(self) -> None:
        """It stops only at an empty slot, so that no key is parted from its home."""
        old, table = self._old, self._table
        stop = min(self._moved + _MOVED_AT_ONCE, old.mask + 1)
        slot = 0
        while slot or self._moved < stop:
            at = (self._origin + self._moved) & old.mask
            self._moved += 1
            if slot := old.slots[at]:
                table.insert(slot)
                old.slots[at] = 0
        if self._moved > old.mask:
            self._old = table


def _slot_of(entry: Entry) -> int:
    return cpu.keyed_hash(cpu.view(entry.key), 0, len(entry.key)) >> 32 << 32 | (entry.place + 1)


def _has_key(entry: Entry, data: cpu.Bytes, start: int, end: int) -> bool:
    length = end - start
    return len(entry.key) == length and cpu.equal(data, start, cpu.view(entry.key), 0, length)
