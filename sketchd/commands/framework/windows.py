"""What the commands of a family with a sliding window share."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sketchd import cpu
from sketchd.commands.framework import batches, parse
from sketchd.commands.framework.arguments import Arg, Block, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.errors import WRONG_TYPE, CommandError
from sketchd.sketches.core import tables
from sketchd.sketches.core.contract import Plan, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.slices import DEFAULT_SLICES, Span
from sketchd.sketches.core.window import Window

S = TypeVar("S", bound=Sketch)
W = TypeVar("W", bound=Window)
T = TypeVar("T")

_FEW_PROBES = 32  # for each item; a request may take that time, as it does for its own items

OPTIONS = ("WINDOW", "SLICES")
ARGUMENT: Arg = Block(
    "window", Option("WINDOW", "seconds", optional=False), Option("SLICES", "n"), optional=True
)


def find(call: Call, plain: type[S], windowed: type[W], index: int = 1) -> S | W | None:
    """As `Call.find`, for a key that may hold either."""
    value = call.value_at(index)
    if value is None or isinstance(value, plain) or isinstance(value, windowed):  # noqa: SIM101
        return value
    raise CommandError(WRONG_TYPE)


def existing(call: Call, plain: type[S], windowed: type[W], missing: str) -> S | W:
    value = find(call, plain, windowed)
    if value is None:
        raise CommandError(missing)
    return value


def read(call: Call, sketch: S, effort: int, work: Callable[[S], T]) -> T:
    """As `Call.aside`, for work that reads a window or a plain sketch."""
    if not (effort and call.would_wait(effort)):
        return work(sketch)
    return call.aside(effort, partial(work, held_still(sketch)))


def held_still(sketch: S) -> S:
    return sketch.frozen() if isinstance(sketch, Window) else sketch


def lookup_effort(sketch: Sketch | None, count: int) -> int:
    """Of asking every slice about that many items, if it is a window with many."""
    if not isinstance(sketch, Window):
        return 0
    window: Window = sketch
    probes = len(window.live) * window.probes()
    return count * probes >> 5 if probes > _FEW_PROBES else 0


def query(call: Call, sketch: Sketch | None, items: Items) -> Items:
    """As `batches.query`, but the answers may come in another view."""
    effort = lookup_effort(sketch, items.count)
    if sketch is None or not (effort and call.would_wait(effort)):
        return batches.query(sketch, items)
    return call.aside(effort, partial(_answered, held_still(sketch), _own_view(items)))


def _answered(sketch: Sketch, items: Items) -> Items:
    sketch.query(items)
    return items


def insert(call: Call, sketch: Sketch, items: Items) -> None:
    """As `batches.insert`, for a family whose adds ask every slice."""
    effort = lookup_effort(sketch, items.count)
    if effort and call.would_wait(effort):
        assert isinstance(sketch, Window)
        memory = max(0, batches.check_room(call, sketch, items, 0))
        work = partial(_recalled, sketch.frozen(), sketch.written_tables(), _own_view(items))
        recalled = call.aside(effort, work, memory)
        sketch.insert_recalled(items, recalled)
    else:
        batches.insert(call, sketch, items)


def _recalled(window: Window, written: list[cpu.Table], items: Items) -> Items:
    for table in written:  # a request has only one job, so this one does the warming too
        tables.warm(table)
    window.recall(items)
    return items


def _own_view(items: Items) -> Items:
    """For a job, as the next request aims the call's view elsewhere."""
    return Items.of([items.copy(at) for at in range(items.count)])


def span(options: dict[str, bytes], prefix: str) -> Span | None:
    """The window that the options ask for, if any. `prefix` starts the family's errors."""
    if options.get("HASH", b"redis").lower() != b"redis":
        raise CommandError(f"{prefix} HASH must be redis")
    if "WINDOW" not in options:
        if "SLICES" in options:
            raise CommandError(f"{prefix} SLICES needs WINDOW")
        return None
    if "HASH" in options:
        raise CommandError(f"{prefix} HASH redis cannot have a WINDOW")
    seconds = parse.integer(options["WINDOW"], f"{prefix} WINDOW must be a whole number of seconds")
    slices = DEFAULT_SLICES
    if "SLICES" in options:
        slices = parse.integer(options["SLICES"], f"{prefix} SLICES must be a whole number")
    asked = Span(seconds, slices)
    try:
        asked.check()
    except SketchError as error:
        raise CommandError(f"{prefix} {error}") from None
    return asked


def create(call: Call, plan: Plan) -> None:
    """A sketch that takes its memory as it fills is refused unless all of that is free now."""
    call.reserve(plan.full_memory)
    call.create(call.build(plan))
    call.reply.ok()
