"""CF.*: cuckoo filters."""

from functools import partial
from typing import cast

from sketchd import cpu
from sketchd.commands.framework import batches, costly, parse, templates, transfer, warming, windows
from sketchd.commands.framework.arguments import Arg, Flag, Key, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.defaults import Defaults
from sketchd.commands.framework.errors import WRONG_TYPE, CommandError, wrong_arity
from sketchd.interop.chunks import CUCKOO, INCOMPLETE, PartialFilter
from sketchd.sketches.core.contract import NoRoom, Plan
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import LARGE_TABLE
from sketchd.sketches.cuckoo import effort, repeats, sizing
from sketchd.sketches.cuckoo.outcomes import (
    ADDED,
    AT_CAP,
    CANNOT_GROW,
    CAPPED,
    FULL,
    NO_MEMORY,
    REPEATED,
    Capped,
)
from sketchd.sketches.cuckoo.structure import Cuckoo

command = Family("cf")

_FAULTED_BYTES = 1024  # of a new layer for each item; with less, its page faults are shared
_REFUSALS = {
    FULL: "Filter is full",
    CANNOT_GROW: AT_CAP,
    CAPPED: AT_CAP,
    REPEATED: "ERR too many copies of this item: the limit is 2 * BUCKETSIZE",
}
_NUMBER_OPTIONS = {  # the setting that has its default, and its lowest and highest
    "BUCKETSIZE": ("cf_bucket_size", 1, sizing.MAX_BUCKET_SIZE),
    "MAXITERATIONS": ("cf_max_iterations", 1, sizing.MAX_ITERATIONS),
    "EXPANSION": ("cf_expansion_factor", 0, sizing.MAX_EXPANSION),
}
_INFO_FIELDS = {
    "Size": "memory",
    "Number of buckets": "buckets",
    "Number of filters": "layers",
    "Number of items inserted": "items",
    "Number of items deleted": "deletes",
    "Bucket size": "bucket_size",
    "Expansion rate": "expansion",
    "Max iterations": "max_iterations",
}
_INSERT_ARGUMENTS = (
    Key(),
    Option("CAPACITY", "capacity"),
    Flag("NOCREATE"),
    Arg("item", many=True, token="ITEMS"),
)


def _number_option(options: dict[str, bytes], name: str, defaults: Defaults) -> int:
    setting, low, high = _NUMBER_OPTIONS[name]
    if name not in options:
        return int(getattr(defaults, setting))
    number = parse.integer(options[name], f"Couldn't parse {name}")
    if not low <= number <= high:
        raise CommandError(f"{name}: value must be in the range [{low}, {high}]")
    return number


def _check_capacity(capacity: int, bucket_size: int) -> None:
    if not 2 * bucket_size <= capacity <= sizing.MAX_CAPACITY:
        raise CommandError(f"Capacity must be in the range [2 * BUCKETSIZE, {sizing.MAX_CAPACITY}]")


def _plan_reserve(words: list[bytes], defaults: Defaults) -> Plan:
    capacity = parse.integer(words[0], "Bad capacity")
    options = parse.options(words[1:], (), (*_NUMBER_OPTIONS, "ERROR"), "Unknown argument received")
    bucket_size, iterations, expansion = [
        _number_option(options, it, defaults) for it in _NUMBER_OPTIONS
    ]
    _check_capacity(capacity, bucket_size)
    error = parse.real(options["ERROR"], "Couldn't parse ERROR") if "ERROR" in options else None
    return Cuckoo.plan(capacity, bucket_size, iterations, expansion, error)


@command(
    "CF.RESERVE",
    "Create a cuckoo filter.",
    Key(),
    Arg("capacity", "integer"),
    Option("BUCKETSIZE", "bucket_size"),
    Option("MAXITERATIONS", "max_iterations"),
    Option("EXPANSION", "expansion"),
    Option("ERROR", "error_rate", "double"),
    write=True,
    plan=_plan_reserve,
    has_defaults=True,
)
def cf_reserve(call: Call) -> None:
    """A bucket has 2 slots by default. To free one, an add may move up to 500 other items, and past
    the capacity no more than `max_iterations`, 20 by default. If that fails, the filter adds a
    layer `expansion` times as large as its last, or of the same size if it is less than half full.
    With `EXPANSION 1`, the default, each layer after the eighth is twice as large. With
    `EXPANSION 0` it refuses the item instead. Below the capacity that is rare, but `BUCKETSIZE 1`
    makes it happen to about 1 small filter in 2,000.

    `ERROR`, from 1e-9, bounds the false-positive rate at any fill and any size. Without it the
    first layer has 8-bit fingerprints (16-bit with `BUCKETSIZE 1`), for a bound of
    4 × `bucket_size` / 255, or half that with `EXPANSION 0`.

    SKETCH.INFO gives `type`, `memory`, `capacity`, `items`, `deletes`, `fill`, `buckets` (of the
    first layer), `bucket_size`, `fingerprint_bits` (of the last layer), `max_iterations`, `layers`,
    `expansion`, `target_error` and `current_error`; `hash` for a filter in Redis's layout; and
    `at_limit` once a scaling filter can add no further layer.
    """
    plan = _plan_reserve(call.args[2:], call.defaults())
    if _find(call) is not None:
        raise CommandError("ERR item exists")
    windows.create(call, plan)


def _find(call: Call) -> Cuckoo | None:
    value = call.value_at(1)
    if value is None or isinstance(value, Cuckoo):
        return value
    raise CommandError(f"ERR {INCOMPLETE}" if isinstance(value, PartialFilter) else WRONG_TYPE)


def _existing(call: Call, missing: str) -> Cuckoo:
    found = _find(call)
    if found is None:
        raise CommandError(missing)
    return found


def _new_filter(call: Call, capacity: cpu.Int) -> Cuckoo:
    """A capacity of 0 is the default one."""
    defaults = call.defaults()
    plan = (
        partial(defaults.cuckoo_for, capacity) if capacity else partial(getattr, defaults, "cuckoo")
    )
    return cast(Cuckoo, templates.new_filter(call, "cf", plan, capacity > 0))


def _make_ready(call: Call, target: Cuckoo, is_new: bool, items: Items) -> None:
    """For the items to be added in place."""
    if not (target.warm or call.recovering):
        target.warm = target.held < LARGE_TABLE
        if not target.warm:
            warming.prepare(call, target, items.count, 0)
    if is_new:
        call.create(target)


def _add_one(call: Call, only_new: bool) -> None:
    items, found = call.items(), _find(call)
    target = _new_filter(call, 0) if found is None else found
    _make_ready(call, target, found is None, items)
    doubled, target.layer_cap = target.doubles, call.defaults().cf_max_expansions
    outcome = target.add_at(items, 0, only_new, call.room(), not call.replaying)
    if target.doubles != doubled:
        call.log_first(b"CF.DOUBLE", call.word(1))
    if outcome > ADDED:
        raise NoRoom() if outcome == NO_MEMORY else CommandError(_REFUSALS[outcome])
    call.reply.boolean(outcome == ADDED)


def _add_part(only_new: bool, ceiling: int, may_double: bool, target: Cuckoo, items: Items) -> None:
    target.insert_within(items, only_new, ceiling - target.held, may_double)


def _job_effort(call: Call, target: Cuckoo, items: Items, only_new: bool) -> int:
    if items.count < costly.FEWEST_ITEMS:
        return 0
    besides = 0 if only_new else repeats.effort_of(target, items)
    return costly.estimate(call, target, items, True, besides)


def _add_to_copy(
    call: Call, target: Cuckoo, is_new: bool, items: Items, only_new: bool, micros: int
) -> Cuckoo:
    """Gives the copy. A new key is made last, as a command that has changed one cannot wait."""
    besides = target.held + call.key_cost(call.word(1)) if is_new else 0
    add = partial(_add_part, only_new, target.held + call.room() - besides, not call.replaying)
    twin = cast(Cuckoo, costly.added_to_copy(call, target, items, micros, add))
    if is_new:
        call.reserve(besides + twin.held - target.held)
        call.create(target)
    costly.store(call, twin)
    return twin


def _add_in_place(call: Call, target: Cuckoo, items: Items, only_new: bool) -> None:
    room, may_double = call.room(), not call.replaying
    if target.expansion * target.held >= max(LARGE_TABLE, _FAULTED_BYTES * items.count):
        try:  # only trying tells whether they need a new layer, which has to be warmed first
            target.insert_within(items, only_new, 0, may_double)
            return
        except NoRoom:
            pass
        shape = target.further_shape(may_double)[0]
        if shape is not None and target.layer_memory(shape) <= room:
            warming.prepare(call, target, items.count, target.table_size(shape))
    target.insert_within(items, only_new, room, may_double)


def _insert(call: Call, only_new: bool) -> None:
    words, first_item = batches.split_at_items(call)
    options = parse.options(words, ("NOCREATE",), ("CAPACITY",), "Unknown argument received")
    capacity = 0
    if "CAPACITY" in options:
        capacity = parse.integer(options["CAPACITY"], "Bad capacity")
        _check_capacity(capacity, call.defaults().cf_bucket_size)
    if first_item >= call.word_count():
        raise wrong_arity("cf.insertnx" if only_new else "cf.insert")
    items, target = call.items(first_item), _find(call)
    is_new = target is None
    if target is None:
        if "NOCREATE" in options:
            raise CommandError("ERR not found")
        target = _new_filter(call, capacity)
    doubled, target.layer_cap = target.doubles, call.defaults().cf_max_expansions
    if micros := _job_effort(call, target, items, only_new):
        target = _add_to_copy(call, target, is_new, items, only_new, micros)
    else:
        _make_ready(call, target, is_new, items)
        try:
            _add_in_place(call, target, items, only_new)
        except (NoRoom, Capped):
            if is_new:
                call.delete(call.args[1])
                call.log_as(b"DEL", call.args[1])
            raise
    if target.doubles != doubled:
        call.log_first(b"CF.DOUBLE", call.word(1))
    call.reply.array(items.count)
    for at in range(items.count):
        outcome = items.answers[at]
        if call.reply.resp3 and not only_new:
            call.reply.boolean(outcome == ADDED)
        else:
            call.reply.integer(outcome if outcome <= ADDED else -1)


@command("CF.DOUBLE", "Have a filter's later layers double.", Key(), write=True, internal=True)
def cf_double(call: Call) -> None:
    target = _existing(call, "ERR not found")
    if not target.CAN_DOUBLE or target.expansion != 1:
        raise CommandError("ERR the filter cannot double")
    target.changed = target.doubles = True


@command("CF.ADD", "Add one more copy of an item.", Key(), Arg("item"), write=True)
def cf_add(call: Call) -> None:
    """A filter holds 2 × `bucket_size` copies of an item, 4 by default, and refuses a further one.
    With no template, a missing key becomes a scaling filter for 1,024 items, or as the `cf-`
    settings say, unless `auto-create` is off.
    """
    _add_one(call, False)


@command("CF.ADDNX", "Add an item unless it seems present.", Key(), Arg("item"), write=True)
def cf_addnx(call: Call) -> None:
    """An item that got 0 may be a false positive that was never stored, so do not delete it."""
    _add_one(call, True)


@command(
    "CF.INSERT", "Add items, creating the filter if it is missing.", *_INSERT_ARGUMENTS, write=True
)
def cf_insert(call: Call) -> None:
    """An item that the filter refuses gets -1, or false in RESP3. If the items need a new layer for
    which there is no memory, or past `cf-max-expansions`, the command is refused and none is added.
    """
    _insert(call, False)


@command("CF.INSERTNX", "Add the items that seem absent.", *_INSERT_ARGUMENTS, write=True)
def cf_insertnx(call: Call) -> None:
    """Each item gets 1 if it was added, 0 if it seemed present, and -1 if it was refused."""
    _insert(call, True)


@command("CF.EXISTS", "Say whether an item may be present.", Key(), Arg("item"))
def cf_exists(call: Call) -> None:
    batches.reply_boolean(call, batches.query(_find(call), call.items()))


@command("CF.MEXISTS", "Say whether each item may be present.", Key(), Arg("item", many=True))
def cf_mexists(call: Call) -> None:
    batches.reply_booleans(call, costly.query(call, _find(call), call.items()))


@command("CF.COUNT", "Estimate an item's number of copies.", Key(), Arg("item"))
def cf_count(call: Call) -> None:
    """The estimate may be too high, and is never too low."""
    found = _find(call)
    call.reply.integer(0 if found is None else found.count_at(call.items(), 0))


@command("CF.DEL", "Remove one copy of an item.", Key(), Arg("item"), write=True)
def cf_del(call: Call) -> None:
    """Delete only what was added. Deleting any other item can remove one that looks like it."""
    call.reply.boolean(_existing(call, "Not found").remove_at(call.items(), 0))


@command("CF.COMPACT", "Free the layers that deletes have made needless.", Key(), write=True)
def cf_compact(call: Call) -> None:
    """It takes time in proportion to the size of the layers that it empties. A large filter
    is compacted as a copy, while other clients are served, unless `maxmemory` has no room for one.
    """
    target = _existing(call, "Cuckoo filter was not found")
    micros = effort.of_draining(target.needless_layers())
    if micros and call.would_wait(micros) and target.held <= call.room():
        costly.store(call, call.aside(micros, partial(_compacted, target), target.held))
    else:
        target.compact()
    call.reply.ok()


def _compacted(target: Cuckoo) -> Cuckoo:
    twin = target.copy()
    twin.compact()
    return twin


@command("CF.INFO", "Give a filter's size, dimensions and item counts.", Key())
def cf_info(call: Call) -> None:
    info = _existing(call, "ERR not found").info()
    call.reply.fields({title: info[name] for title, name in _INFO_FIELDS.items()})


@command("CF.SCANDUMP", "Give the next chunk of a cuckoo filter.", Key(), transfer.ITERATOR)
def cf_scandump(call: Call) -> None:
    """As `BF.SCANDUMP`. An empty filter in Redis's layout gives no chunk, as in Redis."""
    transfer.scan(call, CUCKOO, None)


@command(
    "CF.LOADCHUNK",
    "Load a chunk of a cuckoo filter.",
    Key(),
    transfer.ITERATOR,
    Arg("data"),
    write=True,
)
def cf_loadchunk(call: Call) -> None:
    """As `BF.LOADCHUNK`."""
    transfer.load(call, CUCKOO)
