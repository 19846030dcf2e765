"""TDIGEST.*: quantiles and ranks."""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import Any

from sketchd import cpu
from sketchd.commands.framework import batches, costly, parse, templates, windows
from sketchd.commands.framework.arguments import Arg, Flag, Key, OneOf, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import WRONG_TYPE, CommandError, wrong_arity
from sketchd.commands.framework.merges import Merge, Prepared
from sketchd.sketches.core.contract import Plan, Sketch
from sketchd.sketches.core.distribution import Distribution
from sketchd.sketches.core.items import Items
from sketchd.sketches.log_digest.structure import LogDigest, full_memory
from sketchd.sketches.log_digest.window import WindowedLogDigest
from sketchd.sketches.tdigest.structure import DEFAULT_COMPRESSION, TDigest, node_capacity
from sketchd.sketches.tdigest.window import WindowedTDigest

command = Family("tdigest")

_MISSING = "ERR T-Digest: key does not exist"
_WRONG_KEYWORD = "ERR T-Digest: wrong keyword"
_BOTH_KINDS = "ERR T-Digest: a digest with an ERROR has no COMPRESSION"
_COMPRESSION = Option("COMPRESSION", "compression")
_VALUES = Arg("value", "double", many=True)


def _find(call: Call, index: cpu.Int) -> Sketch | None:
    value = call.value_at(index)
    if value is None or isinstance(value, (TDigest, LogDigest, WindowedTDigest, WindowedLogDigest)):
        return value
    raise CommandError(WRONG_TYPE)


def _existing(call: Call) -> Sketch:
    sketch = _find(call, 1)
    if sketch is None:
        raise CommandError(_MISSING)
    return sketch


def _summary(call: Call) -> Distribution:
    sketch = _existing(call)
    if isinstance(sketch, TDigest):  # each kind has its own name, so that the call is made in C
        digest: TDigest = sketch
        if not digest.summary_effort():
            return digest.summary()
        return windows.read(call, digest, digest.summary_effort(), TDigest.summary)
    if isinstance(sketch, LogDigest):
        buckets: LogDigest = sketch
        return buckets.summary()
    if isinstance(sketch, WindowedLogDigest):
        united: WindowedLogDigest = sketch
        if not united.whole_effort():
            return united.summary()
        return windows.read(call, united, united.whole_effort(), WindowedLogDigest.summary)
    assert isinstance(sketch, WindowedTDigest)
    window: WindowedTDigest = sketch
    effort: cpu.Int = window.summary_effort()
    if not effort:
        return window.summary()
    return windows.read(call, window, effort, WindowedTDigest.summary)


def _reals(call: Call, error: str) -> Items:
    items = call.items()
    parse.reals(items, error)
    return items


def _compression(options: dict[str, bytes], default: int) -> int:
    if "COMPRESSION" not in options:
        return default
    compression = parse.integer(
        options["COMPRESSION"], "ERR T-Digest: error parsing compression parameter"
    )
    if compression <= 0:
        raise CommandError("ERR T-Digest: compression parameter needs to be a positive integer")
    return compression


def _plan_create(words: list[bytes]) -> Plan:
    if len(words) % 2:
        raise wrong_arity("tdigest.create")
    options = parse.options(words, (), ("COMPRESSION", "ERROR", *windows.OPTIONS), _WRONG_KEYWORD)
    compression = _compression(options, DEFAULT_COMPRESSION)
    span = windows.span(options, "ERR T-Digest:")
    if "ERROR" in options:
        if "COMPRESSION" in options:
            raise CommandError(_BOTH_KINDS)
        plan = LogDigest.plan(parse.real(options["ERROR"], "ERR T-Digest: error parsing ERROR"))
        return WindowedLogDigest.plan(span, plan) if span else plan
    plan = TDigest.plan(compression)
    return WindowedTDigest.plan(span, plan) if span else plan


@command(
    "TDIGEST.CREATE",
    "Create a t-digest.",
    Key(),
    OneOf("kind", _COMPRESSION, Option("ERROR", "share", "double")),
    windows.ARGUMENT,
    write=True,
    plan=_plan_create,
)
def tdigest_create(call: Call) -> None:
    """`compression` is from 1 to 100,000, and 100 by default. Each unit takes about 100 bytes.

    With `WINDOW`, a value counts for `seconds`, or up to 1/`n` of that longer.

    `SKETCH.INFO` gives `type`, `memory`, `items`, `compression`, `centroids`, `buffered` (values
    not yet merged into them), `compressions`, and `target_error` and `current_error`. Those two are
    the error in rank, as a share of all values, that is usual at the median. It is not guaranteed.

    With `ERROR`, from 0.0001 to below 1, each quantile is within that share of the true value at
    its rank. `SKETCH.INFO` then gives `type`, `memory`, `full_memory` (the cap), `items`,
    `relative_error` and `target_error` (both that share), `buckets` (those in use), `max_buckets`,
    `collapsed` (the values nearest to zero that the cap has cost their guarantee),
    `guaranteed_from` (the magnitude from which it holds) and `current_error` (1 if any are).
    """
    plan = _plan_create(call.args[2:])
    if _find(call, 1) is not None:
        raise CommandError("ERR T-Digest: key already exists")
    windows.create(call, plan)


@command("TDIGEST.RESET", "Empty a t-digest.", Key(), write=True)
def tdigest_reset(call: Call) -> None:
    call.store(call.args[1], _existing(call).blank(), keep_deadline=True)
    call.reply.ok()


@command("TDIGEST.ADD", "Add values.", Key(), _VALUES, write=True, windowed=True)
def tdigest_add(call: Call) -> None:
    """If any is not a finite number, none is added."""
    found = _find(call, 1)
    sketch: Sketch = templates.required(call, "tdigest", _MISSING) if found is None else found
    items = _reals(call, "ERR T-Digest: error parsing val parameter")
    if found is None:
        costly.create(call, sketch, items)
    else:
        _insert(call, sketch, items)
    call.reply.ok()


def _insert(call: Call, sketch: Sketch, items: Items) -> None:
    digest = _filled(sketch, items.count)
    if digest is not None and call.would_wait(digest.compressing_effort()):
        _compress_aside(call, digest, items)
    try:
        batches.insert(call, sketch, items)
    finally:
        if digest is not None:
            digest.expect(None)


def _filled(sketch: Sketch, count: cpu.Int) -> TDigest | None:
    """The digest, if any, whose buffer of earlier values that many more would fill."""
    if isinstance(sketch, WindowedTDigest):
        window: WindowedTDigest = sketch
        return None if window.place < 0 else _filled(window.written(), count)
    if not isinstance(sketch, TDigest):
        return None
    digest: TDigest = sketch
    return digest if digest.buffered and count >= digest.lacking() else None


def _compress_aside(call: Call, digest: TDigest, items: Items) -> None:
    table = bytearray(8 * digest.lacking())
    values = cpu.f64(table)
    for at in range(digest.lacking()):
        values[at] = items.reals[at]
    digest.expect(call.aside(digest.compressing_effort(), partial(digest.compressed, table)))


class _Merge(Merge):
    MISSING = _MISSING
    BAD_DESTINATION = "T-Digest: cannot merge into a window"
    MOST_PARTS = inf  # the limit is on their centroids

    def find(self, index: int) -> Any:
        return _find(self.call, index)

    def places(self) -> Iterable[int]:
        args = self.call.args
        count = parse.integer(args[2], "ERR T-Digest: error parsing numkeys")
        if count <= 0:
            raise CommandError("ERR T-Digest: numkeys needs to be a positive integer")
        if count > len(args) - 3 or (len(args) > 3 + count and args[-1].upper() == b"COMPRESSION"):
            raise wrong_arity("tdigest.merge")
        words = args[3 + count :]
        self.options = parse.options(words, ("OVERRIDE",), ("COMPRESSION",), _WRONG_KEYWORD)
        return range(3, 3 + count)

    def split(self, source: Any) -> list[Any]:
        return [windows.held_still(source)]  # a window has a summary of its own

    def prepare(self, parts: list[Any], places: list[int]) -> Prepared:
        is_kept = self.old is not None and "OVERRIDE" not in self.options
        parts += [self.old] * is_kept
        besides = self.key_cost() if self.old is None else -self.old.memory()
        guaranteed = [isinstance(part, (LogDigest, WindowedLogDigest)) for part in parts]
        if not any(guaranteed):
            default = self.old.compression if is_kept else max([it.compression for it in parts])
            compression = _compression(self.options, default)
            memory = TDigest.plan(compression).memory
            return memory + besides, partial(TDigest.union, compression, parts)
        if not all(guaranteed):
            raise CommandError("ERR T-Digest: cannot merge a digest with an ERROR and one without")
        if "COMPRESSION" in self.options:
            raise CommandError(_BOTH_KINDS)
        memory = min(2 * sum([it.memory() for it in parts]), full_memory(parts[0].error))
        return memory + besides, partial(LogDigest.union, parts)


@command(
    "TDIGEST.MERGE",
    "Add the values of other t-digests to one.",
    Key("destination-key"),
    Arg("numkeys", "integer"),
    Key("source-key", many=True),
    _COMPRESSION,
    Flag("OVERRIDE"),
    write=True,
)
def tdigest_merge(call: Call) -> None:
    """An existing destination keeps its TTL and, unless `OVERRIDE` is given, its values.

    Without `COMPRESSION`, one that keeps its values keeps its compression too. Otherwise the
    sources' highest is used. The sources may have a million centroids in all, which is over 5,000
    digests at the default compression. Digests with an `ERROR` merge with no loss, but only with
    those of the same one.
    """
    _Merge(call).run()


@command("TDIGEST.MIN", "Give the smallest value added, or nan.", Key(), windowed=True)
def tdigest_min(call: Call) -> None:
    call.reply.double(_summary(call).minimum)


@command("TDIGEST.MAX", "Give the largest value added, or nan.", Key(), windowed=True)
def tdigest_max(call: Call) -> None:
    call.reply.double(_summary(call).maximum)


@command(
    "TDIGEST.QUANTILE",
    "Estimate the value below which each share of the values falls.",
    Key(),
    Arg("quantile", "double", many=True),
    windowed=True,
)
def tdigest_quantile(call: Call) -> None:
    """0 and 1 give the exact minimum and maximum. An empty digest gives nan."""
    summary = _summary(call)
    shares = _reals(call, "ERR T-Digest: error parsing quantile")
    call.reply.array(shares.count)
    for at in range(shares.count):
        if not 0 <= shares.reals[at] <= 1:
            raise CommandError("ERR T-Digest: quantile should be in [0,1]")
        call.reply.double(summary.quantile(shares.reals[at]))


@command(
    "TDIGEST.CDF", "Estimate the share of the values below each one.", Key(), _VALUES, windowed=True
)
def tdigest_cdf(call: Call) -> None:
    """Equal values count half. An empty digest gives nan."""
    summary = _summary(call)
    values = _reals(call, "ERR T-Digest: error parsing cdf")
    call.reply.array(values.count)
    for at in range(values.count):
        call.reply.double(summary.cdf(values.reals[at]))


def _reply_ranks(call: Call, reverse: bool) -> None:
    summary = _summary(call)
    values = _reals(call, "ERR T-Digest: error parsing value")
    call.reply.value([summary.rank(values.reals[at], reverse) for at in range(values.count)])


@command(
    "TDIGEST.RANK", "Estimate how many values are below each one.", Key(), _VALUES, windowed=True
)
def tdigest_rank(call: Call) -> None:
    """Equal values count half. Below the minimum the rank is -1, and in an empty digest -2."""
    _reply_ranks(call, reverse=False)


@command(
    "TDIGEST.REVRANK", "Estimate how many values are above each one.", Key(), _VALUES, windowed=True
)
def tdigest_revrank(call: Call) -> None:
    """Equal values count half. Above the maximum the rank is -1, and in an empty digest -2."""
    _reply_ranks(call, reverse=True)


def _reply_values_by_rank(call: Call, reverse: bool) -> None:
    summary = _summary(call)
    ranks = [parse.integer(word, "ERR T-Digest: error parsing rank") for word in call.args[2:]]
    if min(ranks) < 0:
        raise CommandError("ERR T-Digest: rank needs to be non negative")
    call.reply.value([summary.by_rank(rank, reverse) for rank in ranks])


@command(
    "TDIGEST.BYRANK",
    "Estimate the value at each rank, 0 being the smallest.",
    Key(),
    Arg("rank", "integer", many=True),
    windowed=True,
)
def tdigest_byrank(call: Call) -> None:
    """A rank past the last gives inf, and an empty digest nan."""
    _reply_values_by_rank(call, reverse=False)


@command(
    "TDIGEST.BYREVRANK",
    "Estimate the value at each rank, 0 being the largest.",
    Key(),
    Arg("reverse_rank", "integer", many=True),
    windowed=True,
)
def tdigest_byrevrank(call: Call) -> None:
    """A rank past the last gives -inf, and an empty digest nan."""
    _reply_values_by_rank(call, reverse=True)


@command(
    "TDIGEST.TRIMMED_MEAN",
    "Estimate the mean of the values between two quantiles.",
    Key(),
    Arg("low_cut_quantile", "double"),
    Arg("high_cut_quantile", "double"),
    windowed=True,
)
def tdigest_trimmed_mean(call: Call) -> None:
    summary = _summary(call)
    low = parse.real(call.args[2], "ERR T-Digest: error parsing low_cut_percentile")
    high = parse.real(call.args[3], "ERR T-Digest: error parsing high_cut_percentile")
    if not (0 <= low <= 1 and 0 <= high <= 1):
        raise CommandError(
            "ERR T-Digest: low_cut_percentile and high_cut_percentile should be in [0,1]"
        )
    if low >= high:
        raise CommandError(
            "ERR T-Digest: low_cut_percentile should be lower than high_cut_percentile"
        )
    call.reply.double(summary.trimmed_mean(low, high))


@command(
    "TDIGEST.INFO",
    "Give a t-digest's compression, size and number of values.",
    Key(),
    windowed=True,
)
def tdigest_info(call: Call) -> None:
    """A read merges nothing for good, so the unmerged figures fall only when the buffer fills.

    A digest with an `ERROR` has a compression of 0, and its nodes are its buckets.
    """
    sketch = _existing(call)
    info: dict[str, Any] = windows.read(call, sketch, sketch.info_effort(), type(sketch).info)
    if "buckets" in info:
        info |= {"compression": 0, "centroids": info["buckets"], "buffered": 0, "compressions": 0}
    capacity = info.get("max_buckets") or node_capacity(info["compression"])
    call.reply.fields(
        {
            "Compression": info["compression"],
            "Capacity": capacity * (info.get("slices", 0) + 1),
            "Merged nodes": info["centroids"],
            "Unmerged nodes": info["buffered"],
            "Merged weight": info["items"] - info["buffered"],
            "Unmerged weight": info["buffered"],
            "Observations": info["items"],
            "Total compressions": info["compressions"],
            "Memory usage": info["memory"],
        }
    )
