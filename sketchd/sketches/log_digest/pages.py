"""The counts of one sign's buckets, in pages of 64 that exist only where there are values.

So an outlier costs one page. Past the cap the lowest page goes, and only its total is kept. What
remains does not depend on the order of the adds.
"""

from collections.abc import Iterator

from sketchd import cpu, memory
from sketchd.sketches.core import tables
from sketchd.sketches.core.spending import spend

PAGE = 64

_SHIFT = 6
_MASK = PAGE - 1
_OBJECT = 128


class Pages:
    """The directory is in order, and has for each page its number, its place and its total."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.count = self.total = 0
        self.used = 0  # buckets
        self.collapsed = 0  # values, all below the lowest page
        self._tables: tuple[cpu.Table, cpu.Table] = bytearray(), bytearray()
        self._make_room(1)

    def _make_room(self, room: int) -> None:
        directory, counts = tables.allocate(24 * room), tables.allocate(8 * PAGE * room)
        memory.fill(directory, self._tables[0])
        memory.fill(counts, self._tables[1])
        entries, cells = cpu.i64(directory), cpu.i64(counts)
        self._tables = directory, counts
        self._directory, self._counts = entries, cells
        cpu.untrack(self._tables)
        self._room = room

    def _first_from(self, number: int) -> int:
        """In the directory, the first page with that number or a higher one."""
        guess = number - self._directory[0]  # most values leave no gaps
        if 0 <= guess < self.count and self._directory[3 * guess] == number:
            return guess
        low, high = 0, self.count
        while low < high:
            middle = (low + high) >> 1
            if self._directory[3 * middle] < number:
                low = middle + 1
            else:
                high = middle
        return low

    def _is_at(self, at: int, index: int) -> bool:
        return at < self.count and self._directory[3 * at] == index >> _SHIFT

    def has_page_of(self, index: int) -> bool:
        return self._is_at(self._first_from(index >> _SHIFT), index)

    def add(self, index: int, amount: int) -> None:
        at = self._first_from(index >> _SHIFT)
        if not self._is_at(at, index):
            at = self._open(at, index >> _SHIFT)
        if at < 0:
            self.collapsed += amount
        else:
            cell = self._directory[3 * at + 1] + (index & _MASK)
            self.used += not self._counts[cell]
            self._counts[cell] += amount
            self._directory[3 * at + 2] += amount
        self.total += amount

    def _open(self, at: int, number: int) -> int:
        """Gives where the new page is in the directory, or −1 if it would be the one to go."""
        if self.count < self.most:
            if self.count == self._room:
                self._make_room(min(2 * self._room, self.most))
            place = self.count << _SHIFT
            self._shift(at, at + 1, self.count - at)
            self.count += 1
        elif at:
            place = self._directory[1]
            self.collapsed += self._directory[2]
            for cell in range(place, place + _MASK + 1):
                self.used -= self._counts[cell] != 0
                self._counts[cell] = 0
            at -= 1
            self._shift(1, 0, at)
        else:
            return -1
        self._directory[3 * at] = number
        self._directory[3 * at + 1] = place
        self._directory[3 * at + 2] = 0
        return at

    def _shift(self, start: int, target: int, count: int) -> None:
        entries = cpu.u8(self._tables[0])
        cpu.copy(entries, 24 * target, entries, 24 * start, 24 * count)

    def absorb(self, other: "Pages") -> None:
        for at in range(other.count):
            spend(1000 + (self.count >> 1))
            first, place = other._directory[3 * at] << _SHIFT, other._directory[3 * at + 1]
            for cell in range(_MASK + 1):
                if other._counts[place + cell]:
                    self.add(first + cell, other._counts[place + cell])
        self.collapse(other.collapsed)

    def collapse(self, amount: int) -> None:
        """Count values that lay below the pages, of which there are as many as can be."""
        self.collapsed += amount
        self.total += amount

    def lowest_index(self) -> int:
        return self._directory[0] << _SHIFT

    def index_at(self, rank: int) -> int:
        """The bucket of the value that has that many below it. A collapsed one gets the lowest."""
        rank -= self.collapsed
        if rank < 0:
            return self.lowest_index()
        at = 0
        while rank >= self._directory[3 * at + 2]:
            rank -= self._directory[3 * at + 2]
            at += 1
        cell = place = self._directory[3 * at + 1]
        while rank >= self._counts[cell]:
            rank -= self._counts[cell]
            cell += 1
        return (self._directory[3 * at] << _SHIFT) + cell - place

    def position_of(self, index: int) -> float:
        """The values in lower buckets, and half of those in this one."""
        if index < self.lowest_index():
            return self.collapsed / 2
        below, page = self.collapsed, self._first_from(index >> _SHIFT)
        for at in range(page):
            below += self._directory[3 * at + 2]
        if not self._is_at(page, index):
            return below
        place = self._directory[3 * page + 1]
        for at in range(index & _MASK):
            below += self._counts[place + at]
        return below + self._counts[place + (index & _MASK)] / 2

    def buckets(self) -> Iterator[tuple[int, int]]:
        """In order, the index and count of each that has values."""
        for at in range(self.count):
            spend(200 * PAGE)
            first, place = self._directory[3 * at] << _SHIFT, self._directory[3 * at + 1]
            for cell in range(PAGE):
                if self._counts[place + cell]:
                    yield first + cell, self._counts[place + cell]

    def memory_with(self, more: int) -> int:
        """Once it has that many further pages."""
        room = self._room
        while room < min(self.count + more, self.most):
            room = min(2 * room, self.most)
        return memory_of(room)


def memory_of(room: int) -> int:
    return _OBJECT + tables.footprint(24 * room) + tables.footprint(8 * (room << _SHIFT))
