"""A distribution as sorted centroids, and how it is compressed.

A centroid of one value is exact across its whole position. A larger one has its mean at its centre,
and the values between are interpolated.
"""

from math import nan

from sketchd import cpu
from sketchd.sketches.core import portable, tables
from sketchd.sketches.core.distribution import Distribution
from sketchd.sketches.core.spending import spend

NODE_BYTES = 16

_UNPACED = 256  # values or centroids

Pair = tuple[float, float]  # a centroid's mean and weight


class Centroids(Distribution):
    """Each node is a mean and the position where it ends, so that both can be bisected."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.table = tables.allocate(NODE_BYTES * room)
        self._nodes = cpu.f64(self.table)
        self.clear(nan, nan)

    def clear(self, minimum: float, maximum: float) -> None:
        self.count = 0
        self.total = 0.0
        self.minimum = minimum
        self.maximum = maximum

    def append(self, mean: float, weight: float) -> bool:
        """False if there is no room."""
        if self.count == self.room:
            return False
        self.total += weight
        self._nodes[2 * self.count] = mean
        self._nodes[2 * self.count + 1] = self.total
        self.count += 1
        return True

    def mean(self, index: int) -> float:
        """The minimum and the maximum stand just outside the centroids."""
        if index < 0:
            return self.minimum
        return self._nodes[2 * index] if index < self.count else self.maximum

    def end(self, index: int) -> float:
        if index < 0:
            return 0.0
        return self._nodes[2 * index + 1] if index < self.count else self.total

    def weight(self, index: int) -> float:
        return self.end(index) - self.end(index - 1)

    def pairs(self) -> list[Pair]:
        return [(self.mean(index), self.weight(index)) for index in range(self.count)]

    def _sum_between(self, start: float, stop: float, scale: float) -> float:
        scaled_sum = 0.0
        for index in range(self.count):
            overlap = min(self.end(index), stop) - max(self.end(index - 1), start)
            if overlap > 0:
                scaled_sum += self.mean(index) * (overlap / scale)
        return scaled_sum

    def _value_at(self, position: float) -> float:
        if position <= 0:
            return self.minimum
        if position >= self.total:
            return self.maximum
        index = self._count_below(1, position, True)
        if self.weight(index) == 1:
            return self.mean(index)
        if position < self._first_position(index):
            index -= 1
        way = _fraction(position, self._last_position(index), self._first_position(index + 1))
        return _between(self.mean(index), self.mean(index + 1), way)

    def _position_of(self, value: float) -> float:
        if value < self.minimum:
            return 0.0
        if value > self.maximum:
            return self.total
        below = self._count_below(0, value, False)
        not_above = self._count_below(0, value, True)
        if not_above > below:
            return (self.end(below - 1) + self.end(not_above - 1)) / 2
        way = _fraction(value, self.mean(below - 1), self.mean(below))
        return _between(self._last_position(below - 1), self._first_position(below), way)

    def _first_position(self, index: int) -> float:
        """The lowest position whose value is taken to be this centroid's mean."""
        weight = self.weight(index)
        return self.end(index - 1) + (weight / 2 if weight > 1 else 0.0)

    def _last_position(self, index: int) -> float:
        weight = self.weight(index)
        return self.end(index) - (weight / 2 if weight > 1 else 0.0)

    def _count_below(self, field: int, limit: float, or_equal: bool) -> int:
        """Bisects the means (field 0) or the ends (field 1)."""
        low = 0
        high = self.count
        while low < high:
            middle = (low + high) >> 1
            number = self._nodes[2 * middle + field]
            if number < limit or (or_equal and number == limit):
                low = middle + 1
            else:
                high = middle
        return low


class Workspace:
    """All the memory that it takes to interleave so many centroids and values."""

    def __init__(self, centroids: int, values: int) -> None:
        self.table, self.spare = tables.allocate(8 * values), tables.allocate(8 * values)
        self.whole = Centroids(centroids + values)


def of_pairs(minimum: float, maximum: float, pairs: list[Pair]) -> Centroids:
    """They are in order."""
    made = Centroids(len(pairs))
    made.clear(minimum, maximum)
    for mean, weight in pairs:
        made.append(mean, weight)
    return made


def interleave(
    merged: Centroids, unsorted: "memoryview[float]", count: int, workspace: Workspace
) -> Centroids:
    """The centroids and one or more values, each as a centroid of its own."""
    values = cpu.f64(workspace.table)
    for at in range(count):
        _spend_at(at)
        values[at] = unsorted[at]
    values = _sort(values, cpu.f64(workspace.spare), count)
    whole = workspace.whole
    if merged.count:
        whole.clear(min(merged.minimum, values[0]), max(merged.maximum, values[count - 1]))
    else:
        whole.clear(values[0], values[count - 1])
    index = 0
    for at in range(count):
        while index < merged.count and merged.mean(index) <= values[at]:
            _carry(merged, index, whole)
            index += 1
        _spend_at(whole.count)
        whole.append(values[at], 1.0)
    while index < merged.count:
        _carry(merged, index, whole)
        index += 1
    return whole


def united(parts: list[Centroids]) -> Centroids:
    """One or more, none empty, in one order. Of equal means, the earlier part's comes first."""
    if len(parts) == 1:
        return parts[0]
    left, right = united(parts[: len(parts) // 2]), united(parts[len(parts) // 2 :])
    whole = Centroids(left.count + right.count)
    whole.clear(min(left.minimum, right.minimum), max(left.maximum, right.maximum))
    index = 0
    for at in range(right.count):
        while index < left.count and left.mean(index) <= right.mean(at):
            _carry(left, index, whole)
            index += 1
        _carry(right, at, whole)
    while index < left.count:
        _carry(left, index, whole)
        index += 1
    return whole


def copy(source: Centroids, target: Centroids) -> None:
    target.clear(source.minimum, source.maximum)
    for index in range(source.count):
        _carry(source, index, target)


def _carry(source: Centroids, index: int, target: Centroids) -> None:
    _spend_at(target.count)
    target.append(source.mean(index), source.weight(index))


def _spend_at(turn: int) -> None:
    if not turn & (_UNPACED - 1):
        spend(20 * _UNPACED)


def _sort(
    values: "memoryview[float]", spare: "memoryview[float]", count: int
) -> "memoryview[float]":
    """Gives whichever of the two ends up sorted. It is stable, so 0 and −0 keep their order."""
    run = 1
    while run < count:
        start = 0
        while start < count:
            middle = min(start + run, count)
            _merge_runs(values, spare, start, middle, min(middle + run, count))
            if not start & (_UNPACED - 1):
                spend(10 * max(run, _UNPACED))
            start += 2 * run
        values, spare = spare, values
        run *= 2
    return values


def _merge_runs(
    source: "memoryview[float]", target: "memoryview[float]", at: int, middle: int, end: int
) -> None:
    left, right = at, middle
    while left < middle and right < end:
        is_right = source[right] < source[left]  # no branch, as it is a toss-up
        target[at] = min(source[left], source[right])
        right += is_right
        left += 1 - is_right
        at += 1
    if left == middle:
        left = right
    while at < end:
        target[at] = source[left]
        left += 1
        at += 1


def compress(source: Centroids, target: Centroids, compression: float) -> None:
    while not _join_neighbours(source, target, compression):
        compression *= 0.8


def _join_neighbours(source: Centroids, target: Centroids, compression: float) -> bool:
    """One greedy pass. False if the result does not fit the target, which is rare.

    A centroid at quantile q must meet the limits of two of the paper's scale functions: k1, where
    size goes as √(q(1−q)), keeps the middle fine; k2, where it goes as q(1−q), keeps the tails so.
    """
    total = source.total
    middle_limit = 3.141592653589793 / compression
    tail_limit = 4.0 * portable.ln(total) / compression
    target.clear(source.minimum, source.maximum)
    mean = source.mean(0)
    weight = source.weight(0)
    for index in range(1, source.count):
        _spend_at(index)
        start = target.total
        end = source.end(index)
        joined = end - start
        spread = min(start * (total - start), end * (total - end))
        if (
            joined * joined <= middle_limit * middle_limit * spread
            and joined * total <= tail_limit * spread
        ):
            mean = _between(mean, source.mean(index), (joined - weight) / joined)
            weight = joined
        elif target.append(mean, weight):
            mean = source.mean(index)
            weight = source.weight(index)
        else:
            return False
    return target.append(mean, weight)


def _between(low: float, high: float, way: float) -> float:
    """Never outside the two, whatever the rounding, and with no difference that could overflow."""
    return min(max(low * (1.0 - way) + high * way, low), high)


def _fraction(number: float, low: float, high: float) -> float:
    span = high / 2 - low / 2
    return (number / 2 - low / 2) / span if span > 0 else 0.5
