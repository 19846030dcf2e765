"""A Theta sketch: the smallest hashes of a set, and theta, below which it has them all.

It keeps the 15K/8 smallest, so it is exact up to that many items, and does not depend on their
order. Its relative standard error is at most 1/√(15K/8). The hash is Apache DataSketches'.

Dasgupta, Lang, Rhodes and Thaler, "A framework for estimating stream expression cardinalities",
2016. The table is an ordered one, as in Amble and Knuth, "Ordered hash tables", 1974.

Layout "theta" 1: uint K and theta, then a blob of the hashes, ascending, 8 bytes each.
"""

from functools import partial
from math import sqrt

from sketchd import cpu
from sketchd.sketches.core import codec, hashing, tables
from sketchd.sketches.core.contract import Info, Plan, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.theta.limits import DEFAULT_K, MAX_K, MAX_THETA, MIN_K, SEED, most_hashes
from sketchd.sketches.theta.sample import Sample, estimate, read, spend_at

_OBJECT = 160
_LEAST_ROOM = 15
_SLACK = 64  # slots past the last home, for the run that ends there


class Theta(Sketch):
    """A hash's home is in proportion to its value, and it lies there or in the run after it.

    So the table is always in order, and the largest hash, which a smaller one displaces, is last.
    An empty slot is 0, and so is the last one.
    """

    FAMILY = "theta"
    REDIS_TYPE = "Theta-TYPE"

    def __init__(self, k: int = DEFAULT_K, kept: Sample | None = None) -> None:
        """`kept` has no more hashes than K allows."""
        Sketch.__init__(self)
        _check_k(k)
        self.k = k
        self._most = most_hashes(k)
        self._fill(Sample(MAX_THETA, 0) if kept is None else kept, 0)

    @staticmethod
    def plan(k: int = DEFAULT_K) -> Plan:
        _check_k(k)
        return Plan(_describe(k, 0, MAX_THETA), partial(Theta, k))

    def _fill(self, kept: Sample, more: int) -> None:
        """Take a new table, with room for these hashes and that many more."""
        room = _room_for(kept.count + more)
        size = _slots_for(room)
        table = tables.allocate(8 * size)
        slots = cpu.i64(table)
        for at in range(kept.count):
            spend_at(at)
            slots[size - 1 - kept.count + at] = kept.hashes[at]
        self._table, self._slots, self._size, self._room = table, slots, size, room
        self.theta, self.retained = kept.theta, kept.count
        self._spread(False)

    def _spread(self, is_crowded: bool) -> None:
        """Give the hashes homes over the whole table, or over so little of it that any would fit.

        Only hashes that were chosen to be alike need the second.
        """
        slots = self._slots
        first = self._size - 1
        for at in range(self._size - 2, -1, -1):
            spend_at(at)
            hashed = slots[at]
            slots[at] = 0
            slots[first - 1] = hashed  # no branch, as it is a toss-up
            first -= hashed != 0
        homes = self._size - 2 - (self._room if is_crowded else min(self._room, _SLACK))
        self._scale = homes / self.theta
        self._least_theta = self.theta - (self.theta >> 2)
        top = -1
        for at in range(first, self._size - 1):
            spend_at(at)
            hashed = slots[at]
            top = max(top + 1, self._home(hashed))
            if top > at:
                self._spread(True)
                break
            slots[at] = 0
            slots[top] = hashed
        else:
            self._top = top

    def _home(self, hashed: int) -> int:
        return int(hashed * self._scale)

    def _place_of(self, hashed: int) -> int:
        """Where a hash below theta is, or belongs."""
        at = self._home(hashed)
        while 0 < self._slots[at] < hashed:
            at += 1
        return at

    def _add(self, hashed: int) -> bool:
        at = end = self._place_of(hashed)
        slots = self._slots
        if slots[at] == hashed:
            return False
        if self.retained == self._room and self._room < self._most:
            self._fill(self.sample(), 1)
            return self._add(hashed)
        while slots[end]:
            end += 1
        if end == self._size - 1:
            self._spread(True)
            return self._add(hashed)
        self.changed = True
        self._top = max(self._top, end)
        while end > at:
            slots[end] = slots[end - 1]
            end -= 1
        slots[at] = hashed
        if self.retained < self._most:
            self.retained += 1
        else:
            self._drop_largest()
        return True

    def _drop_largest(self) -> None:
        self.theta = self._slots[self._top]
        self._slots[self._top] = 0
        while not self._slots[self._top]:
            self._top -= 1
        if self.theta < self._least_theta:
            self._spread(False)

    def add_many(self, items: list[bytes]) -> bool:
        """Add the items, and say whether the sketch changed."""
        return self.insert_list(items).count_answers(1) > 0

    def insert(self, items: Items) -> None:
        """Answers 1 for an item that changed it."""
        self._hash(items)
        for at in range(items.count):
            hashed = items.answers[at]
            items.answers[at] = 0 < hashed < self.theta and self._add(hashed)

    def _hash(self, items: Items) -> None:
        """Into their answers."""
        halves = items.blank_hashes()
        for at in range(items.count):
            hashing.seeded_into(halves, 0, items.data, items.start(at), items.end(at), SEED)
            items.answers[at] = halves[0] >> 1
            if items.answers[at] < self.theta:
                cpu.prefetch(self._slots, 8 * self._home(items.answers[at]))

    def foresee(self, item: Items) -> None:
        if self.theta > MAX_THETA >> 3:  # or else few items reach the table
            self._hash(item)

    def growth(self, items: Items, closely: bool) -> int:
        new = items.count
        if self._room == self._most or self.retained + new <= self._room:
            return 0
        if closely:
            self._hash(items)
            for at in range(items.count):
                hashed = items.answers[at]
                new -= hashed >= self.theta or self._slots[self._place_of(hashed)] == hashed
        return memory_for(min(self.retained + new, self._most)) - self.memory()

    def count(self) -> tuple[int, int, int]:
        """The estimate, and the low and the high end of its 95% interval."""
        return estimate(self.retained, self.theta)

    def sample(self) -> Sample:
        kept = Sample(self.theta, self.retained)
        for at in range(self._top + 1):
            spend_at(at)
            kept.hashes[kept.count] = self._slots[at]
            kept.count += self._slots[at] != 0
        return kept

    def effort(self) -> int:
        return 1 + (self.retained >> 6)

    def memory(self) -> int:
        return _OBJECT + tables.footprint(8 * self._size)

    def info(self) -> Info:
        return _describe(self.k, self.retained, self.theta)

    def blank(self) -> "Theta":
        return Theta(self.k)

    def copy(self) -> "Theta":
        return Theta(self.k, self.sample())

    def dump(self, out: codec.Encoder) -> None:
        out.begin("theta")
        out.uints(self.k, self.theta)
        out.blob(self.sample().words())


def _check_k(k: int) -> None:
    if not MIN_K <= k <= MAX_K or k & (k - 1):
        raise SketchError(f"K must be a power of two from {MIN_K} to {MAX_K}")


def _room_for(count: int) -> int:
    room = _LEAST_ROOM
    while room < count:
        room *= 2
    return room


def _slots_for(room: int) -> int:
    """The runs fill 3/5 of their homes after a spread, and 4/5 before the next."""
    return room * 5 // 3 + min(room, _SLACK) + 2


def memory_for(count: int) -> int:
    return _OBJECT + tables.footprint(8 * _slots_for(_room_for(count)))


def standard_error(k: int) -> float:
    """Relative, and at most, for a sketch that adds or unions have filled."""
    return 1 / sqrt(most_hashes(k) - 1)


def _describe(k: int, retained: int, theta: int) -> Info:
    size, low, high = estimate(retained, theta)
    share = theta / MAX_THETA
    is_thinned = theta < MAX_THETA and retained < most_hashes(k)
    return {
        "type": "theta",
        "memory": memory_for(retained),
        "full_memory": memory_for(most_hashes(k)),
        "items": size,
        "low": low,
        "high": high,
        "k": k,
        "retained": retained,
        "theta": share,
        "target_error": None if is_thinned else standard_error(k),
        "current_error": sqrt((1 - share) / max(1, retained)),
    }


def _load(source: codec.Decoder, version: int) -> Theta:
    k = source.uint("K", MIN_K, MAX_K)
    theta = source.uint("theta", 1, MAX_THETA)
    words = source.view("the hashes")
    if len(words) % 8 or len(words) > 8 * most_hashes(k):
        raise codec.DecodeError("the number of hashes is out of range")
    source.claim(memory_for(len(words) >> 3))
    try:
        return Theta(k, read(theta, words))
    except ValueError as error:
        raise codec.DecodeError(str(error)) from None


codec.register("theta", 1, _load)
