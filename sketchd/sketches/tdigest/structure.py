"""A merging t-digest: quantiles of a stream of numbers, in fixed memory.

No bound holds for every input. On smooth data a quantile's rank is off by less than 1/compression
at the median, and by far less in the tails; ties and gaps can make it several times that. Up to
`compression` values are kept exactly. `log_digest` has a guarantee.

Dunning and Ertl, "Computing extremely accurate quantiles using t-digests", 2019.

Layout "tdigest" 1: uint compression, compressions and centroids. If there are any centroids: real
minimum and maximum, then for each in order a real mean and a uint weight. Last, a uint count of
the values not merged yet, and each as a real.
"""

import sys
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from sketchd import cpu, memory
from sketchd.pacing import blocks
from sketchd.sketches.core import codec, tables
from sketchd.sketches.core.contract import Info, Plan, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.spending import spend
from sketchd.sketches.tdigest import centroids
from sketchd.sketches.tdigest.centroids import NODE_BYTES, Centroids, Workspace

DEFAULT_COMPRESSION = 100
MAX_COMPRESSION = 100_000
MAX_VALUES = 2**53 - 1  # a float counts exactly this far
MAX_MERGED_CENTROIDS = 1_000_000

_MOST_VALUES = MAX_VALUES  # in C
_LARGEST = sys.float_info.max
_OBJECTS = 256
_SUMMARY_OBJECT = 80
_MOST_COMPRESSIONS = 2**62
_SORTED_AT_ONCE = 2048


class TDigest(Sketch):
    """Values wait in a buffer, which is merged into the centroids when it is full.

    A read must leave both as they are, so it merges them into a spare set of centroids, which
    serves until the next add. A full buffer is merged the same way, and the two sets then swap.
    """

    FAMILY = "tdigest"
    REDIS_TYPE = "TDIS-TYPE"

    def __init__(self, compression: int = DEFAULT_COMPRESSION) -> None:
        Sketch.__init__(self)
        _check_compression(compression)
        self.compression = compression
        self.compressions = 0
        self.merged = Centroids(_centroid_room(compression))
        self._spare = Centroids(_centroid_room(compression))
        self._spare_is_current = False
        self._buffer_table = tables.allocate(8 * _buffer_room(compression))
        self._buffer = cpu.f64(self._buffer_table)
        self.buffered = 0
        self.total = 0  # of all values; an add then need not touch the centroids
        self._ready: Centroids | None = None

    @staticmethod
    def plan(compression: int = DEFAULT_COMPRESSION) -> Plan:
        _check_compression(compression)
        return Plan(describe(compression, 0, 0, 0, 0), partial(TDigest, compression))

    @staticmethod
    def from_centroids(
        compression: int,
        minimum: float,
        maximum: float,
        means: Sequence[float],
        weights: Sequence[float],
    ) -> "TDigest":
        """Checks everything. Means come in any order; with none, the extremes are ignored."""
        _check_compression(compression)
        if len(means) != len(weights) or len(means) > MAX_MERGED_CENTROIDS:
            raise SketchError("a t-digest has a wrong number of centroids")
        total = 0
        for mean, weight in zip(means, weights, strict=True):
            spend(500)
            if not -_LARGEST <= minimum <= mean <= maximum <= _LARGEST:
                raise SketchError("a t-digest's centroid is not between finite extremes")
            if not 1 <= weight <= MAX_VALUES - total or weight % 1:
                raise SketchError("a t-digest's weight is not a whole number within its limit")
            total += int(weight)
        runs = []
        for block in blocks(len(means), _SORTED_AT_ONCE):
            pairs = sorted(zip(means[block], weights[block], strict=True), key=itemgetter(0))
            runs.append(centroids.of_pairs(minimum, maximum, pairs))
        return combined(compression, runs)

    @staticmethod
    def union(compression: int, sources: Sequence[Any]) -> "TDigest":
        """A new digest of all the values of some digests or windows."""
        summaries = summaries_of(sources)
        if sum([summary.count for summary in summaries]) > MAX_MERGED_CENTROIDS:
            raise SketchError(f"T-Digest: a merge takes at most {MAX_MERGED_CENTROIDS} nodes")
        return combined(compression, summaries)

    def items(self) -> int:
        return self.total

    def counted(self) -> int:
        return self.total

    def add_many(self, values: list[float]) -> None:
        """Add finite numbers: all of them, or with a SketchError none."""
        self.insert(view_of(values))

    def insert(self, items: Items) -> None:
        """Adds the items' `reals`, and gives no answers."""
        check_values(items, self.total)
        room = _buffer_room(self.compression)
        workspace = None
        if self.buffered + items.count >= room:  # before any change
            workspace = Workspace(self.merged.room, room)
        for at in range(items.count):
            self.changed = True
            self._spare_is_current = False
            self._buffer[self.buffered] = items.reals[at]
            if workspace is None or self.buffered + 1 < room:
                self.buffered += 1
            else:  # the buffer is never left full, even by an exception
                if self._ready is None:
                    self._merge(self._buffer, room, workspace, self._spare)
                else:
                    self._spare, self._ready = self._ready, None
                self.merged, self._spare, self.buffered = self._spare, self.merged, 0
                self.compressions += self.compressions < _MOST_COMPRESSIONS
            self.total += 1

    def _merge(
        self, values: "memoryview[float]", count: int, workspace: Workspace, target: Centroids
    ) -> None:
        whole = centroids.interleave(self.merged, values, count, workspace)
        centroids.compress(whole, target, self.compression)

    def _merged_with(self, values: "memoryview[float]", count: int) -> Centroids:
        """Made aside, as another reader may do the same during a pause."""
        target = Centroids(self.merged.room)
        self._merge(values, count, Workspace(self.merged.count, count), target)
        return target

    def lacking(self) -> int:
        """How many more values fill the buffer."""
        return _buffer_room(self.compression) - self.buffered

    def compressing_effort(self) -> int:
        return _buffer_room(self.compression) >> 3

    def compressed(self, more: cpu.Table) -> Centroids:
        """What the centroids will be once these values, as doubles, have filled the buffer."""
        room = _buffer_room(self.compression)
        values = tables.allocate(8 * room)
        memory.fill(values, memoryview(self._buffer_table)[: 8 * self.buffered])
        memory.fill(values, more, 8 * self.buffered)
        return self._merged_with(cpu.f64(values), room)

    def expect(self, ready: Centroids | None) -> None:
        """Spare the next insert the work that `compressed` has done for its first values."""
        self._ready = ready

    def foresee(self, item: Items) -> None:
        """A digest that has been read since its last add is taken to be read again."""
        if not self.buffered:
            cpu.prefetch_object(self.merged)
        elif self._spare_is_current:
            cpu.prefetch_object(self._spare)
        cpu.prefetch(self._buffer, 8 * self.buffered)

    def summary(self) -> Centroids:
        """Everything added so far. It is only to be read, and only until the next change."""
        if not self.buffered:
            return self.merged
        if not self._spare_is_current:
            self._spare = self._merged_with(self._buffer, self.buffered)
            self._spare_is_current = True
        return self._spare

    def summary_effort(self) -> int:
        """The microseconds that `summary` would take now."""
        if self._spare_is_current or not self.buffered:
            return 0
        return 1 + (self.buffered >> 3) + (self.merged.count >> 5)

    def effort(self) -> int:
        return (self.memory() >> 12) + ((self.buffered + self.merged.count) >> 3)

    def memory(self) -> int:
        return _memory(self.compression)

    def info(self) -> Info:
        spend(1000)  # a window asks each of its slices
        return describe(
            self.compression, self.total, self.merged.count, self.buffered, self.compressions
        )

    def blank(self) -> "TDigest":
        return TDigest(self.compression)

    def copy(self) -> "TDigest":
        twin = TDigest(self.compression)
        centroids.copy(self.merged, twin.merged)
        memory.fill(twin._buffer_table, memoryview(self._buffer_table)[: 8 * self.buffered])
        twin.buffered, twin.total, twin.compressions = self.buffered, self.total, self.compressions
        return twin

    def dump(self, out: codec.Encoder) -> None:
        out.begin("tdigest")
        out.uints(self.compression, self.compressions, self.merged.count)
        if self.merged.count:
            out.real(self.merged.minimum)
            out.real(self.merged.maximum)
        for at in range(self.merged.count):
            spend(400)
            out.real(self.merged.mean(at))
            out.uint(int(self.merged.weight(at)))
        out.uint(self.buffered)
        for at in range(self.buffered):
            spend(200)
            out.real(self._buffer[at])


def view_of(values: list[float]) -> Items:
    view = Items.of([b""] * len(values))
    for at in range(view.count):
        view.reals[at] = values[at]
    return view


def summaries_of(sources: Sequence[Any]) -> list[Any]:
    summaries = []
    for source in sources:
        spend(500)
        summaries.append(source.summary())
    return summaries


def combined(compression: int, summaries: list[Centroids]) -> TDigest:
    """Centroids that fit are kept as they are, since each compression loses a little."""
    used = [summary for summary in summaries if summary.count]
    check_total(min(sum([int(summary.total) for summary in used]), 2**63 - 1))
    digest = TDigest(compression)
    if used:
        whole = centroids.united(used)
        if whole.count <= digest.merged.room:
            centroids.copy(whole, digest.merged)
        else:
            centroids.compress(whole, digest.merged, compression)
            digest.compressions = 1
        digest.total = int(whole.total)
    return digest


def node_capacity(compression: int) -> int:
    """The centroids and unmerged values that a digest has room for."""
    return _centroid_room(compression) + _buffer_room(compression)


def _centroid_room(compression: int) -> int:
    return 2 * compression + 10


def _buffer_room(compression: int) -> int:
    return 4 * compression


def _check_compression(compression: int) -> None:
    if not 1 <= compression <= MAX_COMPRESSION:
        raise SketchError(f"T-Digest: compression must be from 1 to {MAX_COMPRESSION}")


def check_values(items: Items, total: int) -> None:
    """Before they are added to a digest that has that many."""
    check_total(total + items.count)
    for at in range(items.count):
        if not -_LARGEST <= items.reals[at] <= _LARGEST:
            raise SketchError("T-Digest: val parameter needs to be a finite number")


def check_total(total: int) -> None:
    if total > _MOST_VALUES:
        raise SketchError("T-Digest: overflow detected")


def summary_memory(compression: int) -> int:
    """The bytes of one set of centroids."""
    return _SUMMARY_OBJECT + tables.footprint(NODE_BYTES * _centroid_room(compression))


def _memory(compression: int) -> int:
    nodes = tables.footprint(NODE_BYTES * _centroid_room(compression))
    return _OBJECTS + 2 * nodes + tables.footprint(8 * _buffer_room(compression))


def describe(compression: int, items: int, count: int, buffered: int, compressions: int) -> Info:
    return {
        "type": "tdigest",
        "memory": _memory(compression),
        "items": items,
        "compression": compression,
        "centroids": count,
        "buffered": buffered,
        "compressions": compressions,
        "target_error": 1 / compression,
        "current_error": 1 / compression if items > compression else 0.0,
    }


def _load(source: codec.Decoder, version: int) -> TDigest:
    compression = source.uint("the compression", 1, MAX_COMPRESSION)
    compressions = source.uint("the number of compressions", 0, _MOST_COMPRESSIONS)
    count = source.uint("the number of centroids", 0, _centroid_room(compression))
    mean = minimum = source.real("the minimum", -_LARGEST, _LARGEST) if count else 0.0
    maximum = source.real("the maximum", minimum, _LARGEST) if count else 0.0
    source.claim(_memory(compression))
    digest = TDigest(compression)
    if count:
        digest.merged.clear(minimum, maximum)
    for _ in range(count):
        spend(100)
        mean = source.real("a centroid's mean", mean, maximum)
        weight = source.uint("a centroid's weight", 1, _MOST_VALUES - digest.total)
        digest.merged.append(mean, weight)
        digest.total += weight
    most = min(_MOST_VALUES - digest.total, _buffer_room(compression) - 1)
    digest.buffered = source.uint("the buffer's size", 0, most)
    for at in range(digest.buffered):
        spend(50)
        digest._buffer[at] = source.real("a value", -_LARGEST, _LARGEST)
    digest.total += digest.buffered
    digest.compressions = compressions
    return digest


codec.register("tdigest", 1, _load)
