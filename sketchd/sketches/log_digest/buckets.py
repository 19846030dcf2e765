"""A distribution as the counts of logarithmic buckets, on both sides of zero."""

from collections.abc import Iterator

from sketchd.sketches.core.distribution import Distribution
from sketchd.sketches.log_digest.pages import Pages
from sketchd.sketches.log_digest.scale import index_of, step_for, value_of

_FEWEST_PAGES = 16


class Buckets(Distribution):
    def __init__(self, error: float) -> None:
        Distribution.__init__(self)
        self.error = error
        self.step = step_for(error)
        self.negative, self.positive = Pages(most_pages(error)), Pages(most_pages(error))
        self.zeros = 0

    def add(self, value: float) -> None:
        if value > 0:
            self.positive.add(index_of(value, self.step), 1)
        elif value < 0:
            self.negative.add(index_of(-value, self.step), 1)
        else:
            self.zeros += 1
            value = 0.0  # and not −0, or the order of adds would show
        self._take_in(value, value, 1)

    def set_extremes(self, minimum: float, maximum: float) -> None:
        """Once the buckets have been filled directly."""
        self._take_in(minimum, maximum, self.negative.total + self.zeros + self.positive.total)

    def _take_in(self, least: float, greatest: float, count: float) -> None:
        self.minimum = min(self.minimum, least) if self.total else least
        self.maximum = max(self.maximum, greatest) if self.total else greatest
        self.total += count

    def absorb(self, other: "Buckets") -> None:
        self.negative.absorb(other.negative)
        self.positive.absorb(other.positive)
        self.zeros += other.zeros
        if other.total:
            self._take_in(other.minimum, other.maximum, other.total)

    def needs_page_for(self, value: float) -> bool:
        side = self.positive if value > 0 else self.negative
        return value != 0 and not side.has_page_of(index_of(abs(value), self.step))

    def _value_at(self, position: float) -> float:
        if position < 1:
            return self.minimum
        if position >= self.total - 1:
            return self.maximum
        rank = int(position)
        rank -= self.negative.total
        if rank < 0:
            return self._within(-value_of(self.negative.index_at(-1 - rank), self.step))
        if rank < self.zeros:
            return 0.0
        return self._within(value_of(self.positive.index_at(rank - self.zeros), self.step))

    def _within(self, value: float) -> float:
        return min(max(value, self.minimum), self.maximum)

    def _position_of(self, value: float) -> float:
        """All the values of its bucket count as equal to it."""
        if value < self.minimum:
            return 0.0
        if value > self.maximum:
            return self.total
        if value == 0:
            return self.negative.total + self.zeros / 2
        index = index_of(abs(value), self.step)
        if value < 0:
            return self.negative.total - self.negative.position_of(index)
        return self.negative.total + self.zeros + self.positive.position_of(index)

    def _sum_between(self, start: float, stop: float, scale: float) -> float:
        below, above = float(self.negative.total), float(self.negative.total + self.zeros)
        negative = self._side_sum(self.negative, -1.0, below - stop, below - start, scale)
        return negative + self._side_sum(self.positive, 1.0, start - above, stop - above, scale)

    def _side_sum(self, side: Pages, sign: float, start: float, stop: float, scale: float) -> float:
        """Positions count from zero outwards."""
        scaled_sum = end = 0.0
        for index, count in _with_collapsed(side):
            overlap = min(end + count, stop) - max(end, start)
            end += count
            if overlap > 0:
                value = self._within(sign * value_of(index, self.step))
                scaled_sum += value * (overlap / scale)
        return scaled_sum


def _with_collapsed(side: Pages) -> Iterator[tuple[int, int]]:
    yield side.lowest_index(), side.collapsed
    yield from side.buckets()


def most_pages(error: float) -> int:
    """For each sign. They hold any values that are within a factor of 2^64 of each other."""
    return max(_FEWEST_PAGES, 2**52 // step_for(error) + 2)
