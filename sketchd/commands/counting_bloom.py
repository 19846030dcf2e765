"""CBF.*: counting Bloom filters."""

from sketchd.commands.bloom import parse_error_and_capacity
from sketchd.commands.framework import batches, costly, templates, windows
from sketchd.commands.framework.arguments import Arg, Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import CommandError
from sketchd.sketches.core.contract import Plan
from sketchd.sketches.core.items import Items
from sketchd.sketches.counting_bloom.structure import CountingBloom

command = Family("cbf")


def _plan_reserve(words: list[bytes]) -> Plan:
    return CountingBloom.plan(*parse_error_and_capacity(words))


def _add(call: Call) -> Items:
    items = call.items()
    counting = call.find(CountingBloom)
    if counting is None:
        costly.create(call, templates.required(call, "cbf", "ERR not found"), items)
    else:
        costly.insert(call, counting, items)
    return items


def _count(call: Call) -> Items:
    return costly.query(call, call.find(CountingBloom), call.items())


@command(
    "CBF.RESERVE",
    "Create a counting Bloom filter.",
    Key(),
    Arg("error_rate", "double"),
    Arg("capacity", "integer"),
    write=True,
    plan=_plan_reserve,
)
def cbf_reserve(call: Call) -> None:
    """It takes four times a Bloom filter's memory and cannot grow, so there is no default one.

    Past `capacity` distinct items it still takes adds, and its error rate rises.

    `SKETCH.INFO` gives `type`, `memory`, `capacity`, `items` (adds less deletes), `fill` (the
    estimated distinct items over the capacity), `counters`, `frozen_counters`, `hashes`,
    `target_error` and `current_error`.
    """
    plan = _plan_reserve(call.args[2:])
    if call.find(CountingBloom) is not None:
        raise CommandError("ERR item exists")
    windows.create(call, plan)


@command("CBF.ADD", "Add an item, and say whether it was new.", Key(), Arg("item"), write=True)
def cbf_add(call: Call) -> None:
    """A repeated add counts again, and takes one more `CBF.DEL` to undo."""
    batches.reply_boolean(call, _add(call))


@command(
    "CBF.MADD",
    "Add items, and say whether each was new.",
    Key(),
    Arg("item", many=True),
    write=True,
)
def cbf_madd(call: Call) -> None:
    batches.reply_booleans(call, _add(call))


@command("CBF.EXISTS", "Say whether an item may be present.", Key(), Arg("item"))
def cbf_exists(call: Call) -> None:
    """A missing key gives 0 for every item."""
    batches.reply_boolean(call, _count(call))


@command("CBF.MEXISTS", "Say whether each item may be present.", Key(), Arg("item", many=True))
def cbf_mexists(call: Call) -> None:
    batches.reply_booleans(call, _count(call))


@command("CBF.COUNT", "Give an item's smallest counter, from 0 to 15.", Key(), Arg("item"))
def cbf_count(call: Call) -> None:
    """It may be too high. A counter that reaches 15 is frozen, and no delete lowers it."""
    call.reply.integer(_count(call).answers[0])


@command(
    "CBF.DEL",
    "Remove one occurrence of an item, and say whether it seemed present.",
    Key(),
    Arg("item"),
    write=True,
)
def cbf_del(call: Call) -> None:
    """Delete only what was added. Deleting a false positive can make other items vanish."""
    counting: CountingBloom = call.existing(CountingBloom)
    call.reply.boolean(counting.remove_at(call.items(), 0))
