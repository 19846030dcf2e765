"""WINDOW.*: a family's own add or read, run on a part of a window's time."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from sketchd.commands.framework import parse, replies
from sketchd.commands.framework.arguments import Arg, Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import ALL, TABLE, Command, Family
from sketchd.commands.framework.errors import CommandError
from sketchd.protocol.reply import Reply
from sketchd.protocol.request import Request
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.window import Window

T = TypeVar("T")

command = Family("window")

MAX_ANSWERS = 1_000_000  # of WINDOW.EACH: its slices times its arguments

_NESTED = Arg("command"), Arg("arg", optional=True, many=True)
_READ_MICROSECONDS = 8


class _Reading(Call):
    """What a nested read is given. Any long job is the outer command's, so it makes none."""

    def __init__(self, nested: Command, request: Request, reply: Reply) -> None:
        Call.__init__(self, Items(), reply)
        self.request = request
        self._handler: Any = nested.handler

    def answer(self, part: Window) -> None:
        self._part = part
        self._handler(self)

    def value_at(self, index: int) -> Sketch:
        return self._part

    def would_wait(self, effort: int) -> bool:
        return False

    def aside(self, effort: int, work: Callable[[], T], memory: int = 0, holding: bool = True) -> T:
        return work()


def _nested(call: Call, at: int, write: bool) -> tuple[Command, Request]:
    nested = TABLE.get(call.word(at)[:32].upper())
    if nested is None or not nested.windowed or nested.write != write:
        names = sorted(each.title() for each in ALL if each.windowed and each.write == write)
        raise CommandError(f"ERR {call.word(0).upper().decode()} takes one of {', '.join(names)}")
    request = call.request.nested(at)
    nested.check_arity(request.count)
    if nested.next_key(request, 1):
        raise CommandError(f"ERR {nested.title()} is given without its key here, and with no other")
    call.check_permission(nested, request)
    return nested, request


def _window(value: Sketch | None) -> Window:
    if isinstance(value, Window):
        return value
    raise CommandError("ERR no such key" if value is None else "WRONGTYPE The key is not a window")


def _slice_at(window: Window, time: int, now: int) -> int:
    span = window.span
    if (time - now) * span.slices > 1000 * span.seconds:
        raise CommandError(f"TOONEW the time is more than a slice ahead of the server's, {now}")
    number, oldest = span.number_at(time), window.number - span.slices
    if number >= span.number_at(now):
        return window.number
    if number < oldest:
        raise CommandError(f"TOOOLD the time is before the window's start, {span.start_of(oldest)}")
    return number


@command(
    "WINDOW.AT",
    "Run an add on the slice of a window that holds a given time.",
    Key(),
    Arg("unix-ms", "unix-time"),
    *_NESTED,
    write=True,
)
def window_at(call: Call) -> None:
    """The add is given without its key, needs its own permission, and gives its own reply:
    `WINDOW.AT hits 1772445600000 CMS.INCRBY /home 1`.

    A time up to one slice ahead counts as now. One further ahead gets a `TOONEW` error, and one
    before the oldest live slice `TOOOLD`. A missing key needs a template with a `WINDOW`.
    """
    time = parse.integer_in(
        call.word(2), 0, parse.INT64_MAX, "ERR the time must be whole Unix milliseconds"
    )
    nested, request = _nested(call, 3, True)
    found = call.value_at(1)
    window = _window(call.from_template(nested.group) if found is None else found)
    number, own_request = _slice_at(window, time, call.now), call.request
    assert nested.handler is not None
    try:
        window.aim(number)
        call.request = request
        nested.handler(call)
    finally:
        call.request = own_request
        window.aim(window.number)


def _read(call: Call, part: Window, reads: int, write: Callable[[Reply], None]) -> None:
    probes = call.word_count() * max(reads, len(part.live)) * part.probes()
    effort = part.merging_effort() + _READ_MICROSECONDS * reads + (probes >> 4)
    if call.would_wait(effort):
        replies.write_aside(call, effort, write)
    else:
        write(call.reply)


@command(
    "WINDOW.LAST",
    "Run a read on the fewest newest slices of a window that cover some seconds.",
    Key(),
    Arg("seconds", "integer"),
    *_NESTED,
)
def window_last(call: Call) -> None:
    """The read is given without its key, needs its own permission, and gives its own reply:
    `WINDOW.LAST pages 300 TOPK.LIST WITHCOUNT`. `seconds` is at most the window's length.
    """
    nested, request = _nested(call, 3, False)
    window = _window(call.value_at(1))
    error = f"ERR seconds must be from 1 to the window's {window.span.seconds}"
    seconds = parse.integer_in(call.word(2), 1, window.span.seconds, error)
    part = window.since(call.now - 1000 * seconds)
    _read(call, part, 1, partial(_write_one, part, nested, request))


def _write_one(part: Window, nested: Command, request: Request, reply: Reply) -> None:
    _Reading(nested, request, reply).answer(part)


@command("WINDOW.EACH", "Run a read on each slice of a window by itself.", Key(), *_NESTED)
def window_each(call: Call) -> None:
    """The reply has `[start-ms, reply]` for each of the `SLICES` + 1 live slices, oldest first and
    empty ones too. The last is the current one. The read is given as to `WINDOW.LAST`, and an error
    on any slice is the whole reply. The slices times its arguments are at most 1,000,000.
    """
    nested, request = _nested(call, 2, False)
    window = _window(call.value_at(1)).frozen()
    slices = min(window.span.slices, window.number) + 1
    if slices * (request.count - 2) > MAX_ANSWERS:
        raise CommandError(f"ERR the slices times the arguments are more than {MAX_ANSWERS}")
    _read(call, window, slices, partial(_write_each, window, slices, nested, request))


def _write_each(
    window: Window, slices: int, nested: Command, request: Request, reply: Reply
) -> None:
    reading = _Reading(nested, request, reply)
    reply.array(slices)
    for start, part in window.course():
        reply.array(2)
        reply.integer(start)
        reading.answer(part)
