"""PF*: counts of distinct items."""

from functools import partial
from typing import Any

from sketchd import cpu
from sketchd.commands.framework import batches, costly, parse, windows
from sketchd.commands.framework.arguments import Arg, Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, WRONG_TYPE, CommandError
from sketchd.interop.hyperloglog import has_sparse_header
from sketchd.sketches.core.contract import Plan, Sketch
from sketchd.sketches.hyperloglog.estimator import bounds, estimate
from sketchd.sketches.hyperloglog.structure import HyperLogLog, united
from sketchd.sketches.hyperloglog.window import WindowedHyperLogLog
from sketchd.sketches.text import Text

command = Family("hyperloglog")

_FEW_KEYS = 4
_COUNTER_MICROSECONDS = 2


def _find(call: Call, index: cpu.Int) -> HyperLogLog | WindowedHyperLogLog | None:
    value = call.value_at(index)
    if value is None or isinstance(value, (HyperLogLog, WindowedHyperLogLog)):
        return value
    if not isinstance(value, Text):
        raise CommandError(WRONG_TYPE)
    # SET turns every valid string into a HyperLogLog, so this one is not.
    if has_sparse_header(value.value):
        raise CommandError("INVALIDOBJ Corrupted HLL object detected")
    raise CommandError("WRONGTYPE Key is not a valid HyperLogLog string value.")


def _united(call: Call) -> bytearray:
    """The registers of all the request's keys together."""
    found: list[Any] = []
    for index in range(1, call.word_count()):
        counter = _find(call, index)
        if counter is not None:
            found.append(counter)
    if len(found) > _FEW_KEYS:  # a key that is named many times is read once
        found = list(set(found))
    effort: cpu.Int = 0
    for counter in found:
        effort += _effort(counter)
    if effort > _FEW_KEYS * _COUNTER_MICROSECONDS and call.would_wait(effort):
        return call.aside(effort, partial(_union, list(map(windows.held_still, found))))
    return _union(found)


def _effort(counter: Sketch) -> cpu.Int:
    if type(counter) is WindowedHyperLogLog:
        window: WindowedHyperLogLog = counter
        return max(_COUNTER_MICROSECONDS, window.whole_effort())
    return _COUNTER_MICROSECONDS


def _union(counters: list[Any]) -> bytearray:
    return united([_whole(counter) for counter in counters])


def _whole(counter: Sketch) -> HyperLogLog:
    """A plain counter of the same items, only to be read."""
    if type(counter) is WindowedHyperLogLog:
        window: WindowedHyperLogLog = counter
        counter = window.whole()
    assert isinstance(counter, HyperLogLog)
    return counter


def _count(call: Call) -> int:
    if call.word_count() > 2:
        return estimate(_united(call))
    counter = _find(call, 1)
    if counter is None:
        return 0
    if _effort(counter) > _COUNTER_MICROSECONDS:
        counter = windows.read(call, counter, _effort(counter), _whole)
    return _whole(counter).count()


def _plan_reserve(words: list[bytes]) -> Plan:
    span = windows.span(parse.options(words, (), windows.OPTIONS, SYNTAX), "ERR")
    return WindowedHyperLogLog.plan(span, HyperLogLog.plan()) if span else HyperLogLog.plan()


@command(
    "PFRESERVE",
    "Create a HyperLogLog.",
    Key(),
    windows.ARGUMENT,
    write=True,
    plan=_plan_reserve,
)
def pfreserve(call: Call) -> None:
    """With `WINDOW`, an item counts for `seconds` after its last add, or up to 1/`n` longer.

    The other PF commands work on a window, but it cannot be merged into, and `GET` refuses it.
    """
    plan = _plan_reserve(call.args[2:])
    if call.lookup(call.args[1]) is not None:
        raise CommandError("ERR item exists")
    windows.create(call, plan)


@command(
    "PFADD",
    "Add items to a HyperLogLog, and say whether it changed.",
    Key(),
    Arg("element", optional=True, many=True),
    write=True,
    windowed=True,
)
def pfadd(call: Call) -> None:
    """A missing key is created. It takes 3 bytes an item at first, and never more than 12 KB.

    `SKETCH.INFO` gives `type`, `memory`, `items` (the count), `registers`, `encoding` (`sparse` or
    `dense`), and `target_error` and `current_error`, which are relative standard errors.
    """
    items = call.items()
    counter = _find(call, 1)
    if counter is not None:
        batches.insert(call, counter, items)
        call.reply.integer(items.count_answers(1) > 0)
        return
    if (templated := call.from_template("hyperloglog")) is not None:
        costly.create(call, templated, items)
        call.reply.integer(1)
        return
    new = HyperLogLog()  # there are no dimensions to log, so the request alone is the record
    new.insert(items)
    call.reserve(new.memory() + call.key_cost(call.word(1)))
    call.store(call.word(1), new)
    call.reply.integer(1)


@command(
    "PFCOUNT",
    "Estimate the number of distinct items in all the keys.",
    Key(many=True),
    windowed=True,
)
def pfcount(call: Call) -> None:
    """The standard error is 0.81%, and the count is the one that Redis gives for the same items."""
    call.reply.integer(_count(call))


@command(
    "PFBOUNDS", "Give the 95% interval around what PFCOUNT says.", Key(many=True), windowed=True
)
def pfbounds(call: Call) -> None:
    """The reply is `[low, high]`, about 1.6% either side of the count."""
    call.reply.value(bounds(_count(call)))


@command(
    "PFMERGE",
    "Add the items of other HyperLogLogs to one.",
    Key("destkey"),
    Key("sourcekey", optional=True, many=True),
    write=True,
)
def pfmerge(call: Call) -> None:
    """The destination keeps its own items and its TTL, and is created if it is missing."""
    found = _find(call, 1)
    if found is not None and not isinstance(found, HyperLogLog):
        raise CommandError("ERR cannot merge into a window")
    old: HyperLogLog | None = found
    registers = _united(call)
    if old is None or not old.overwrite(registers):
        merged = HyperLogLog.from_registers(registers)
        key = call.word(1)
        call.reserve(merged.memory() + (call.key_cost(key) if old is None else -old.memory()))
        call.store(key, merged, keep_deadline=True)
    call.reply.ok()
