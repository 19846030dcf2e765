"""CMS.*: Count-Min Sketches."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from sketchd.commands.framework import batches, costly, parse, templates, windows
from sketchd.commands.framework.arguments import Arg, Block, Flag, Key, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import WRONG_TYPE, CommandError, wrong_arity
from sketchd.commands.framework.merges import MAX_SOURCES, Merge, Prepared
from sketchd.sketches.core.contract import Plan, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.count_min.limits import CELL_SIZES, OVERFLOW, UNDERFLOW
from sketchd.sketches.count_min.redis_layout import RedisCountMin
from sketchd.sketches.count_min.structure import CountMin
from sketchd.sketches.count_min.window import WindowedCountMin

command = Family("cms")

_MISSING = "CMS: key does not exist"
_BAD_NUMBER = "CMS: Cannot parse number"
_BAD_CELL_SIZE = "CMS: CELL_SIZE must be 1, 2, 4 or 8"
_REFUSALS = {OVERFLOW: "CMS: INCRBY overflow", UNDERFLOW: "CMS: INCRBY underflow"}
_OPTIONS = (
    Option("CELL_SIZE", "bytes"),
    Flag("CONSERVATIVE"),
    Option("HASH", "redis", "string"),
    windows.ARGUMENT,
)


def _plan(words: list[bytes], dimensions: Callable[[type[CountMin]], tuple[int, int]]) -> Plan:
    """From the options that both creating commands take."""
    options = parse.options(
        words, ("CONSERVATIVE",), ("CELL_SIZE", "HASH", *windows.OPTIONS), "CMS: unknown argument"
    )
    cell_size = parse.integer(options.get("CELL_SIZE", b"4"), _BAD_CELL_SIZE)
    if cell_size not in CELL_SIZES:
        raise CommandError(_BAD_CELL_SIZE)
    kind = RedisCountMin if "HASH" in options else CountMin
    span = windows.span(options, "CMS:")
    plan = kind.plan(*dimensions(kind), cell_size, "CONSERVATIVE" in options)
    return WindowedCountMin.plan(span, plan) if span else plan


def _plan_by_dimensions(words: list[bytes]) -> Plan:
    width = parse.integer_in(words[0], 1, parse.INT64_MAX, "CMS: invalid width")
    depth = parse.integer_in(words[1], 1, parse.INT64_MAX, "CMS: invalid depth")
    return _plan(words[2:], lambda kind: (width, depth))


def _plan_by_probability(words: list[bytes]) -> Plan:
    error = _fraction(words[0], "CMS: invalid overestimation value")
    probability = _fraction(words[1], "CMS: invalid prob value")
    return _plan(words[2:], lambda kind: kind.dimensions(error, probability))


def _fraction(word: bytes, error: str) -> float:
    number = parse.real(word, error)
    if not 0 < number < 1:
        raise CommandError(error)
    return number


def _create(call: Call, planner: Callable[[list[bytes]], Plan]) -> None:
    if call.lookup(call.args[1]) is not None:
        raise CommandError("CMS: key already exists")
    windows.create(call, planner(call.args[2:]))


@command(
    "CMS.INITBYDIM",
    "Create a Count-Min Sketch of a given width and depth.",
    Key(),
    Arg("width", "integer"),
    Arg("depth", "integer"),
    *_OPTIONS,
    write=True,
    plan=_plan_by_dimensions,
)
def cms_initbydim(call: Call) -> None:
    """The depth is at most 4,096. A cell has 1, 2, 4 (the default) or 8 bytes.

    `CONSERVATIVE` raises only the cells that an increment must raise. Estimates are closer, but
    decrements and negative merge weights are refused.

    `HASH redis` makes a sketch that answers as Redis's would, merges with imported ones, and dumps
    in Redis's format. It takes no other option.

    With `WINDOW`, an increment counts for `seconds`, or up to 1/`n` of that longer. A window
    refuses decrements. Its cell size limits the count within one slice.

    `SKETCH.INFO` gives `type` (`count_min`), `memory`, `width`, `depth`, `cell_size`,
    `conservative`, `hash`, `total` (the sum of all increments), `overcount` (the most by which an
    estimate is too high, with probability `confidence`), `target_error` (e/width: the overcount as
    a share of the total) and `current_error` (the same, or 0 while the total is).
    """
    _create(call, _plan_by_dimensions)


@command(
    "CMS.INITBYPROB",
    "Create a Count-Min Sketch for a given error.",
    Key(),
    Arg("error", "double"),
    Arg("probability", "double"),
    *_OPTIONS,
    write=True,
    plan=_plan_by_probability,
)
def cms_initbyprob(call: Call) -> None:
    """`probability` is the chance that an estimate is too high by more than `error` × the total.

    The sketch has ⌈e/error⌉ × ⌈ln(1/probability)⌉ cells, or with `HASH redis` Redis's
    ⌈2/error⌉ × ⌈log2(1/probability)⌉. The options are those of `CMS.INITBYDIM`.
    """
    _create(call, _plan_by_probability)


def _find(call: Call) -> CountMin | WindowedCountMin | None:
    value = call.value_at(1)
    if value is None or isinstance(value, (CountMin, WindowedCountMin)):
        return value
    raise CommandError(WRONG_TYPE)


def _existing(call: Call) -> CountMin | WindowedCountMin:
    value = _find(call)
    if value is None:
        raise CommandError(_MISSING)
    return value


@command(
    "CMS.INCRBY",
    "Add to the counts of items, and give their new estimates.",
    Key(),
    Block("items", Arg("item"), Arg("increment", "integer"), many=True),
    write=True,
    windowed=True,
)
def cms_incrby(call: Call) -> None:
    """An increment may be negative. Take away only what was added, or other estimates fall too low.

    An item that would take a cell below zero or past its size, or the total past 2^63 − 1, changes
    nothing and has an error in its place.
    """
    if call.word_count() & 1:
        raise wrong_arity("cms.incrby")
    found = _find(call)
    sketch = templates.required(call, "cms", _MISSING) if found is None else found
    if parse.amounts(call.items(3, 2), _BAD_NUMBER) < 0:
        try:
            sketch.check_decrement()
        except SketchError as error:
            raise CommandError(f"CMS: {error}") from None
    items = call.items(2, 2)
    if found is None:
        costly.create(call, sketch, items)
    else:
        costly.insert(call, sketch, items)
    call.reply.array(items.count)
    for at in range(items.count):
        if items.answers[at] < 0:
            break
    else:
        call.reply.integers(items.answers, items.count)
        return
    for at in range(items.count):
        if items.answers[at] < 0:
            call.reply.error(_REFUSALS[items.answers[at]])
        else:
            call.reply.integer(items.answers[at])


@command(
    "CMS.THROTTLE",
    "Count a request unless that would take its item past a limit for the window.",
    Key(),
    Arg("item"),
    Arg("limit", "integer"),
    Arg("cost", "integer", optional=True),
    write=True,
)
def cms_throttle(call: Call) -> None:
    """The key is a windowed Count-Min. The reply is `[allowed, remaining, retry-after-ms]`. `cost`
    is 1 by default, and 0 asks without counting. A refused request is not counted.

    The wait is 0 for a request that is allowed, and -1 for a cost above the limit or above what a
    cell holds. A collision can refuse early, and never lets more through.
    """
    if call.word_count() > 5:
        raise wrong_arity("cms.throttle")
    limit = parse.integer_in(call.word(3), 0, parse.INT64_MAX, "CMS: invalid limit")
    cost = 1
    if call.word_count() == 5:
        cost = parse.integer_in(call.word(4), 0, parse.INT64_MAX, "CMS: invalid cost")
    found = _find(call)
    sketch = templates.required(call, "cms", _MISSING) if found is None else found
    if not isinstance(sketch, WindowedCountMin):
        raise CommandError("WRONGTYPE CMS.THROTTLE needs a Count-Min with a WINDOW")
    window: WindowedCountMin = sketch
    effort = windows.lookup_effort(window, 1)
    used, until = windows.read(call, window, effort, partial(_usage, call.word(2), limit - cost))
    head: CountMin = window.head.sketch
    wait = -1 if cost > min(limit, head.limit) else until and until - call.now
    if not wait and cost:
        items = call.items(2, 3)
        items.amounts[0] = cost
        if found is None:
            costly.create(call, window, items)
        else:
            batches.reserve(call, window, items)
            items.answers[0] = 0
            window.insert_recalled(items, items)  # the other slices need no second look
        if items.answers[0] == OVERFLOW:
            wait = window.span.start_of(window.number + 1) - call.now
    call.reply.value([not wait, max(0, limit - used - (0 if wait else cost)), wait])


def _usage(item: bytes, most: int, window: WindowedCountMin) -> tuple[int, int]:
    """The item's estimate, and when that falls to `most` if it is more."""
    items: Items = window.query_list([item])
    used = items.answers[0]
    return used, window.falls_to(items, most) if 0 <= most < used else 0


@command("CMS.QUERY", "Estimate the counts of items.", Key(), Arg("item", many=True), windowed=True)
def cms_query(call: Call) -> None:
    batches.reply_integers(call, costly.query(call, _existing(call), call.items()))


@command(
    "CMS.BOUNDS",
    "Give a low and a high count for each item.",
    Key(),
    Arg("item", many=True),
    windowed=True,
)
def cms_bounds(call: Call) -> None:
    """The high one is the estimate, which is never too low unless some net count is negative.

    The low one is less by ⌈total × e/width⌉, and holds with probability 1 − e^−depth.
    """
    sketch = _existing(call)
    overcount = sketch.info()["overcount"]
    assert isinstance(overcount, int)
    items = costly.query(call, sketch, call.items())
    call.reply.array(items.count)
    for at in range(items.count):
        call.reply.array(2)
        call.reply.integer(max(0, items.answers[at] - overcount))
        call.reply.integer(items.answers[at])


def _weights(args: list[bytes]) -> list[int]:
    """One for each source of a CMS.MERGE."""
    count = parse.integer(args[2], "CMS: invalid numkeys")
    if count < 1:
        raise CommandError("CMS: Number of keys must be positive")
    if count > MAX_SOURCES:
        raise CommandError(f"CMS: a merge takes at most {MAX_SOURCES} sources")
    if len(args) == 3 + count:
        return [1] * count
    if len(args) == 4 + 2 * count and args[3 + count].upper() == b"WEIGHTS":
        return [parse.integer(word, "CMS: invalid weight value") for word in args[4 + count :]]
    if any(word.upper() == b"WEIGHTS" for word in args[3:]):
        raise CommandError("CMS: wrong number of keys/weights")
    raise CommandError("CMS: wrong number of keys")


class _Merge(Merge):
    KINDS = CountMin, WindowedCountMin
    PREFIX = "CMS:"
    MISSING = _MISSING

    def places(self) -> Iterable[int]:
        if self.old is None:
            raise CommandError(_MISSING)
        self.weights = _weights(self.call.args)
        self.call.reserve(self.old.memory())  # its size is known, so this comes before the sources
        return range(3, 3 + len(self.weights))

    def prepare(self, parts: list[Any], places: list[int]) -> Prepared:
        weights = [self.weights[index - 3] for index in places]
        return self.old.memory(), partial(self.old.merged, parts, weights)


@command(
    "CMS.MERGE",
    "Replace a sketch's counts with the weighted sum of others.",
    Key("destination"),
    Arg("numkeys", "integer"),
    Key("source", many=True),
    Arg("weight", "integer", optional=True, many=True, token="WEIGHTS"),
    write=True,
)
def cms_merge(call: Call) -> None:
    """The destination must exist, keeps its TTL, and may be one of the up to 10,000 sources.

    All must have one width, depth and cell size. The sources must hash alike, and the destination
    takes their hash. It becomes `CONSERVATIVE` if any of them is. If a sum does not fit its cell,
    nothing changes. A window can be a source, and counts as one for each live slice.
    """
    _Merge(call).run()


@command("CMS.INFO", "Give a sketch's width, depth and total count.", Key(), windowed=True)
def cms_info(call: Call) -> None:
    info = _existing(call).info()
    call.reply.fields({"width": info["width"], "depth": info["depth"], "count": info["total"]})
