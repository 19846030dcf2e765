"""Quantiles with a guarantee: each is within `error`, as a share, of the true value at its rank.

That holds for any finite values, in any order, and after any merges. Only values that the cap on
memory has collapsed lose it, and those are the nearest to zero.

Masson, Rim and Lee, "DDSketch: a fast and fully-mergeable quantile sketch with relative-error
guarantees", 2019. scale.py says what the buckets are.

Layout "log-digest" 1: real error; uint zeros; for the negative side and then the positive, uint
buckets, for each a uint step from the last index and a uint count, and uint collapsed. If there are
any values: real minimum and maximum.
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Info, Plan, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.spending import spend
from sketchd.sketches.log_digest.buckets import Buckets, most_pages
from sketchd.sketches.log_digest.pages import PAGE, Pages, memory_of
from sketchd.sketches.log_digest.scale import last_index, value_of
from sketchd.sketches.tdigest.structure import MAX_VALUES, check_total, check_values, view_of

MIN_ERROR = 0.0001

_MAX_ERROR = 1 - 2**-53
_LARGEST = sys.float_info.max
_OBJECTS = 192


class LogDigest(Sketch):
    FAMILY = "tdigest"
    REDIS_TYPE = "TDIS-TYPE"

    def __init__(self, error: float) -> None:
        Sketch.__init__(self)
        if not MIN_ERROR <= error <= _MAX_ERROR:
            raise SketchError(f"T-Digest: ERROR must be from {MIN_ERROR} to below 1")
        self.error = error
        self._buckets = Buckets(error)

    @staticmethod
    def plan(error: float) -> Plan:
        return Plan(LogDigest(error).info(), partial(LogDigest, error))

    @staticmethod
    def union(sources: Sequence[Any]) -> "LogDigest":
        """A new digest of all the values of one or more digests or windows."""
        if len({source.error for source in sources}) > 1:
            raise SketchError("T-Digest: the sources' ERROR is not equal")
        check_total(min(sum([source.counted() for source in sources]), 2**63 - 1))
        whole: LogDigest = LogDigest(sources[0].error)
        for source in sources:
            spend(500)
            whole._buckets.absorb(source.summary())
        return whole

    def add_many(self, values: list[float]) -> None:
        """Add finite numbers: all of them, or with a SketchError none."""
        self.insert(view_of(values))

    def insert(self, items: Items) -> None:
        """Adds the items' `reals`, and gives no answers."""
        check_values(items, self.counted())
        for at in range(items.count):
            self.changed = True
            self._buckets.add(items.reals[at])

    def foresee(self, item: Items) -> None:
        pass

    def growth(self, items: Items, closely: bool) -> int:
        pages = items.count
        if closely:
            for at in range(items.count):
                pages -= not self._buckets.needs_page_for(items.reals[at])
        return self._memory_with(pages) - self._memory_with(0)

    def summary(self) -> Buckets:
        """Everything added so far. It is only to be read."""
        return self._buckets

    def counted(self) -> int:
        return self._buckets.negative.total + self._buckets.zeros + self._buckets.positive.total

    def effort(self) -> int:
        return 1 + ((self._buckets.negative.used + self._buckets.positive.used) >> 3)

    def _memory_with(self, pages: int) -> int:
        buckets = self._buckets
        return _OBJECTS + buckets.negative.memory_with(pages) + buckets.positive.memory_with(pages)

    def memory(self) -> int:
        return self._memory_with(0)

    def info(self) -> Info:
        sides = [self._buckets.negative, self._buckets.positive]
        edges = [side.lowest_index() for side in sides if side.collapsed]
        return {
            "type": "tdigest",
            "memory": self.memory(),
            "full_memory": full_memory(self.error),
            "items": self.counted(),
            "relative_error": self.error,
            "buckets": sum([side.used for side in sides]),
            "max_buckets": sum([PAGE * side.most for side in sides]),
            "collapsed": sum([side.collapsed for side in sides]),
            "guaranteed_from": value_of(max(edges), self._buckets.step) if edges else 0.0,
            "target_error": self.error,
            "current_error": 1.0 if edges else self.error if self.counted() else 0.0,
        }

    def blank(self) -> "LogDigest":
        return LogDigest(self.error)

    def copy(self) -> "LogDigest":
        return LogDigest.union([self])

    def dump(self, out: codec.Encoder) -> None:
        buckets = self._buckets
        out.begin("log-digest")
        out.real(self.error)
        out.uint(buckets.zeros)
        for side in (buckets.negative, buckets.positive):
            out.uint(side.used)
            previous = -1
            for index, count in side.buckets():
                out.uints(index - previous, count)
                previous = index
            out.uint(side.collapsed)
        if buckets.total:
            out.real(buckets.minimum)
            out.real(buckets.maximum)


def full_memory(error: float) -> int:
    return _OBJECTS + 2 * memory_of(most_pages(error))


def _load_side(source: codec.Decoder, digest: LogDigest, side: Pages) -> None:
    index, last = -1, last_index(digest.summary().step)
    for _ in range(source.uint("the number of buckets", 0, PAGE * side.most)):
        spend(300)
        index += source.uint("a bucket's index", 1, last - index)
        side.add(index, source.uint("a bucket's count", 1, MAX_VALUES - digest.counted()))
    if side.collapsed:
        raise codec.DecodeError("the number of pages is out of range")
    most = MAX_VALUES - digest.counted() if side.count == side.most else 0
    side.collapse(source.uint("the number of collapsed values", 0, most))


def _load(source: codec.Decoder, version: int) -> LogDigest:
    digest = LogDigest(source.real("the error", MIN_ERROR, _MAX_ERROR))
    buckets = digest.summary()
    buckets.zeros = source.uint("the number of zeros", 0, MAX_VALUES)
    _load_side(source, digest, buckets.negative)
    _load_side(source, digest, buckets.positive)
    source.claim(digest.memory())
    if digest.counted():
        minimum = source.real("the minimum", -_LARGEST, _LARGEST)
        buckets.set_extremes(minimum, source.real("the maximum", minimum, _LARGEST))
    return digest


codec.register("log-digest", 1, _load)
