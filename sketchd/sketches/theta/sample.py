"""The hashes of a set that lie below some theta, in order: what set operations work on."""

from math import ceil, floor, sqrt

from sketchd import cpu
from sketchd.sketches.core import tables
from sketchd.sketches.core.spending import spend
from sketchd.sketches.theta.limits import MAX_THETA

# For `combine`: a bit for the hashes of the left alone, of the right alone, and of both.
UNION, INTERSECTION, DIFFERENCE = 0b1110, 0b1000, 0b0010

_DEVIATIONS = 2.0  # 95.4%, which leaves room for the approximation
_UNPACED = 1024


class Sample:
    def __init__(self, theta: int, room: int) -> None:
        self.theta = theta
        self.count = 0
        self._table = tables.allocate(8 * room + 8)
        self.hashes = cpu.i64(self._table)

    def words(self) -> memoryview:
        return memoryview(self._table)[: 8 * self.count]

    def is_empty(self) -> bool:
        """For certain, unlike a set that merely has no hash below theta."""
        return not self.count and self.theta == MAX_THETA


def read(theta: int, data: memoryview) -> Sample:
    """From little-endian words. Raises ValueError unless they ascend from 1 to below theta."""
    words = cpu.readable(data)
    sample = Sample(theta, len(data) >> 3)
    for at in range(len(data) >> 3):
        spend_at(at)
        if not 0 < cpu.load64(words, 8 * at) < theta:
            raise ValueError("a hash is not between 0 and theta")
        sample.hashes[at] = cpu.load64(words, 8 * at)
        if at and sample.hashes[at] <= sample.hashes[at - 1]:
            raise ValueError("the hashes are repeated or out of order")
        sample.count += 1
    return sample


def spend_at(turn: int) -> None:
    if not turn & (_UNPACED - 1):
        spend(8 * _UNPACED)


def combine(left: Sample, right: Sample, keeps: int, most: int) -> Sample:
    """At most that many hashes, the smallest."""
    room = left.count + (right.count if keeps == UNION else 0)
    result = Sample(min(left.theta, right.theta), min(room, most))
    at = other = turn = 0
    while True:
        spend_at(turn)
        turn += 1
        first = left.hashes[at] if at < left.count else MAX_THETA
        second = right.hashes[other] if other < right.count else MAX_THETA
        least = min(first, second)
        if least >= result.theta:
            return result
        at += first == least
        other += second == least
        is_kept = keeps >> ((first == least) + 2 * (second == least)) & 1
        if is_kept and result.count == most:
            result.theta = least
            return result
        result.hashes[result.count] = least  # no branch, as it is a toss-up
        result.count += is_kept


def estimate(count: int, theta: int) -> tuple[int, int, int]:
    """The size of a set that has that many hashes below theta, and a low and a high bound.

    The count is binomial. The bounds are its score interval, corrected for continuity.
    """
    if theta == MAX_THETA:
        return count, count, count
    share = theta / MAX_THETA
    size = round(count / share)
    low = floor(_mean_for(max(0.0, count - 0.5), share, -1.0) / share)
    high = ceil(_mean_for(count + 0.5, share, 1.0) / share)
    largest = 2**63 - 1
    return min(size, largest), min(max(low, count), largest), min(high, largest)


def _mean_for(count: float, share: float, side: float) -> float:
    """The expected count from which this one is `_DEVIATIONS` away."""
    half = _DEVIATIONS * sqrt(1.0 - share) / 2
    root = sqrt(count + half * half) + side * half
    return root * root
