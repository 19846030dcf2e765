"""THETA.*: distinct counts that can be intersected."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from sketchd.commands.framework import batches, costly, parse, windows
from sketchd.commands.framework.arguments import Arg, Flag, Key, OneOf, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError
from sketchd.commands.framework.merges import MAX_SOURCES
from sketchd.interop import datasketches
from sketchd.protocol.spool import Spool
from sketchd.sketches.core.contract import Plan
from sketchd.sketches.core.united import UnitedWindow
from sketchd.sketches.theta import algebra
from sketchd.sketches.theta.limits import DEFAULT_K
from sketchd.sketches.theta.structure import Theta
from sketchd.sketches.theta.window import WindowedTheta

Operation: TypeAlias = Callable[[algebra.Sources], Theta]

command = Family("theta")

_DEFAULT_PLAN = Theta.plan()
_SOURCES = Arg("numkeys", "integer"), Key(many=True)
_OPERATIONS: dict[bytes, Operation] = {
    b"UNION": algebra.union,
    b"INTER": algebra.intersection,
    b"DIFF": algebra.difference,
}


def _plan_reserve(words: list[bytes]) -> Plan:
    options = parse.options(words, (), ("K", *windows.OPTIONS), SYNTAX)
    k = parse.integer(options["K"], "ERR K must be a power of two") if "K" in options else DEFAULT_K
    span = windows.span(options, "ERR")
    return WindowedTheta.plan(span, Theta.plan(k)) if span else Theta.plan(k)


@command(
    "THETA.RESERVE",
    "Create a Theta sketch.",
    Key(),
    Option("K", "n"),
    windows.ARGUMENT,
    write=True,
    plan=_plan_reserve,
)
def theta_reserve(call: Call) -> None:
    """`K` is a power of two from 16 to 1,048,576, and 16,384 by default. The sketch keeps up to
    15K/8 hashes, and is exact until it has more items than that. Memory is taken as they arrive, up
    to 25 bytes for each of K, but the command is refused unless all of that is free now.

    `SKETCH.INFO` gives `type` (`theta`), `memory`, `full_memory`, `items` (the estimate), `low`,
    `high`, `k`, `retained` (the hashes), `theta` (the share of items that are kept), and
    `target_error` and `current_error`, which are relative standard errors. The target is null for
    a result or an import that has fewer hashes than its K allows, and yet is not exact.
    """
    plan = _plan_reserve(call.args[2:])
    if call.lookup(call.args[1]) is not None:
        raise CommandError("ERR item exists")
    windows.create(call, plan)


@command(
    "THETA.ADD",
    "Add items, and say whether the sketch changed.",
    Key(),
    Arg("item", many=True),
    write=True,
    windowed=True,
)
def theta_add(call: Call) -> None:
    """With no template, a missing key becomes a default sketch. A window changes whenever the
    slice that is written does.
    """
    items = call.items()
    sketch = windows.find(call, Theta, WindowedTheta)
    if sketch is None:
        new = call.from_template("theta")
        costly.create(call, call.build(_DEFAULT_PLAN) if new is None else new, items)
    else:
        batches.insert(call, sketch, items)
    call.reply.boolean(items.count_answers(1) > 0)


def _plain(source: Any) -> Any:
    return source.whole() if isinstance(source, UnitedWindow) else source


@command("THETA.COUNT", "Estimate the number of distinct items.", Key(), windowed=True)
def theta_count(call: Call) -> None:
    """Every count is `[estimate, low, high]`, whose bounds hold 95% of the time. A missing key is
    empty, here and as a source of the set operations.
    """
    sketch = windows.find(call, Theta, WindowedTheta)
    if sketch is None:
        call.reply.value((0, 0, 0))
    else:
        call.reply.value(windows.read(call, sketch, sketch.info_effort(), _plain).count())


def _result(call: Call, operation: Operation, numkeys_at: int) -> Theta:
    error = f"ERR numkeys must be from 1 to {MAX_SOURCES}"
    count = parse.integer_in(call.word(numkeys_at), 1, MAX_SOURCES, error)
    if call.word_count() != numkeys_at + 1 + count:
        raise CommandError("ERR wrong number of keys")
    found: list[Any] = [
        windows.find(call, Theta, WindowedTheta, numkeys_at + 1 + at) for at in range(count)
    ]
    readers = {source: windows.held_still(source) for source in set(found) if source is not None}
    efforts = [source.effort() for source in readers]
    # Each source of a difference is compared with all of the first.
    effort = sum(efforts) + len(efforts) * max(efforts, default=0)
    return call.aside(effort, partial(_worked_out, operation, list(map(readers.get, found))))


def _worked_out(operation: Operation, sources: list[Any]) -> Theta:
    return operation([_plain(source) for source in sources])


@command("THETA.UNION", "Count the items that are in any of the sketches.", *_SOURCES)
def theta_union(call: Call) -> None:
    """There are up to 10,000, of any K, and a window gives what is in it now."""
    call.reply.value(_result(call, algebra.union, 1).count())


@command("THETA.INTER", "Count the items that are in all of the sketches.", *_SOURCES)
def theta_inter(call: Call) -> None:
    call.reply.value(_result(call, algebra.intersection, 1).count())


@command("THETA.DIFF", "Count the items of the first sketch that are in no other.", *_SOURCES)
def theta_diff(call: Call) -> None:
    call.reply.value(_result(call, algebra.difference, 1).count())


def _replaced_memory(call: Call) -> int:
    """Of the destination, or less than 0 if its key is new."""
    old = windows.find(call, Theta, WindowedTheta)
    if isinstance(old, UnitedWindow):
        raise CommandError("ERR cannot store into a window")
    return -call.key_cost(call.word(1)) if old is None else old.memory()


def _store(call: Call, sketch: Theta, replaced: int) -> None:
    call.reserve(sketch.memory() - replaced)
    call.store(call.word(1), sketch, keep_deadline=True)


@command(
    "THETA.STORE",
    "Store the result of a set operation, and give its count.",
    Key("destination"),
    OneOf("operation", *[Flag(name.decode()) for name in _OPERATIONS], optional=False),
    *_SOURCES,
    write=True,
)
def theta_store(call: Call) -> None:
    """The destination is created, or replaced with its TTL kept, and may be a source. It has the
    sources' largest K, and takes further adds.
    """
    operation = _OPERATIONS.get(call.word(2)[:8].upper())
    if operation is None:
        raise CommandError(SYNTAX)
    replaced = _replaced_memory(call)
    result = _result(call, operation, 3)
    _store(call, result, replaced)
    call.reply.value(result.count())


def _exported(source: Any) -> Spool:
    return Spool.of(datasketches.export(_plain(source)))


@command("THETA.EXPORT", "Give a sketch in Apache DataSketches' form.", Key())
def theta_export(call: Call) -> None:
    """It is the compact, ordered form, serial version 3. A missing key gives nil."""
    sketch = windows.find(call, Theta, WindowedTheta)
    if sketch is None:
        call.reply.null()
    else:
        call.reply.bulk_spool(windows.read(call, sketch, sketch.effort(), _exported))


@command(
    "THETA.IMPORT", "Store a sketch that Apache DataSketches made.", Key(), Arg("bytes"), write=True
)
def theta_import(call: Call) -> None:
    """It takes the compact form, serial version 3, ordered or not, with the default seed and up to
    1,966,080 hashes. The key is created, or replaced with its TTL kept. Its K is 16,384, or the
    least that holds all the hashes.
    """
    replaced, payload = _replaced_memory(call), call.view(2)
    _store(call, call.aside(len(payload) >> 6, partial(datasketches.read, payload)), replaced)
    call.reply.ok()
