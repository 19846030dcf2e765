"""BF.*: Bloom filters."""

from functools import partial
from typing import Any

from sketchd.commands.framework import batches, costly, parse, templates, transfer, windows
from sketchd.commands.framework.arguments import Arg, Flag, Key, OneOf, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.defaults import Defaults
from sketchd.commands.framework.errors import WRONG_TYPE, CommandError, wrong_arity
from sketchd.commands.framework.merges import Merge, Prepared
from sketchd.interop.chunks import BLOOM
from sketchd.sketches.bloom import ADDED, CANNOT_GROW, FULL
from sketchd.sketches.bloom.chain import Chain
from sketchd.sketches.bloom.interface import Filter
from sketchd.sketches.bloom.limits import MAX_CAPACITY, MAX_EXPANSION
from sketchd.sketches.bloom.merge import check_alike, check_one_layer, merge
from sketchd.sketches.bloom.redis_layout import RedisBloom
from sketchd.sketches.bloom.structure import Bloom
from sketchd.sketches.bloom.window import WindowedBloom
from sketchd.sketches.core.contract import Plan, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.trust.guard import Guard, refusal
from sketchd.trust.leases import Outwaits
from sketchd.trust.rule import add_refused

command = Family("bf")

REFUSALS = {
    FULL: "ERR non scaling filter is full",
    CANNOT_GROW: "ERR filter cannot grow: it is at the limit of layers or of size",
}
_INFO_FIELDS = {
    b"CAPACITY": ("Capacity", "capacity"),
    b"SIZE": ("Size", "memory"),
    b"FILTERS": ("Number of filters", "layers"),
    b"ITEMS": ("Number of items inserted", "items"),
    b"EXPANSION": ("Expansion rate", "expansion"),
}
_SCALING = (Option("EXPANSION", "expansion"), Flag("NONSCALING"))


def parse_error_and_capacity(words: list[bytes]) -> tuple[float, int]:
    """The two numbers that every kind of Bloom filter is reserved with."""
    error = parse.real(words[0], "ERR bad error rate")
    if not 0 < error < 1:
        raise CommandError("ERR error rate must be in the range (0.000000, 1.000000)")
    capacity = parse.integer(words[1], "ERR bad capacity")
    if not 1 <= capacity <= MAX_CAPACITY:
        raise CommandError(f"ERR capacity must be in the range [1, {MAX_CAPACITY}]")
    return error, capacity


def _find(call: Call) -> Sketch | None:
    value = call.value_at(1)
    if value is None or isinstance(value, (Filter, WindowedBloom)):
        return value
    raise CommandError(WRONG_TYPE)


def _expansion(options: dict[str, bytes], default: int, malformed: str, out_of_range: str) -> int:
    if "EXPANSION" not in options:
        return 0 if "NONSCALING" in options else default
    expansion = parse.integer(options["EXPANSION"], malformed)
    if not 0 <= expansion <= MAX_EXPANSION:
        raise CommandError(out_of_range)
    return expansion


def _plan_reserve(words: list[bytes], defaults: Defaults) -> Plan:
    error, capacity = parse_error_and_capacity(words)
    valued = ("EXPANSION", "HASH", *windows.OPTIONS)
    options = parse.options(words[2:], ("NONSCALING",), valued, "ERR unknown argument")
    if options.get("EXPANSION") == b"":
        raise CommandError("ERR no expansion")
    expansion = _expansion(
        options,
        defaults.bf_expansion_factor,
        "ERR bad expansion",
        f"ERR expansion must be in the range [0, {MAX_EXPANSION}]",
    )
    if expansion and "NONSCALING" in options:
        raise CommandError("Nonscaling filters cannot expand")
    if span := windows.span(options, "ERR"):
        return WindowedBloom.plan_for(span, error, capacity, expansion)
    return (RedisBloom if "HASH" in options else Bloom).plan(error, capacity, expansion)


@command(
    "BF.RESERVE",
    "Create a Bloom filter.",
    Key(),
    Arg("error_rate", "double"),
    Arg("capacity", "integer"),
    *_SCALING,
    Option("HASH", "redis", "string"),
    windows.ARGUMENT,
    write=True,
    plan=_plan_reserve,
    has_defaults=True,
)
def bf_reserve(call: Call) -> None:
    """A filter that is full adds a layer `expansion` times as large as its last, 2 by default.
    With `EXPANSION 1`, each layer after the eighth is twice as large, except with `HASH redis`.

    With `NONSCALING` or `EXPANSION 0` it refuses new items instead, and is about 14% smaller.

    `HASH redis` makes a filter that answers as Redis's would, and dumps in Redis's format.

    With `WINDOW`, the filter forgets an item `seconds` after its last add, or up to 1/`n` of that
    later. The error rate and capacity describe the whole window. It cannot have `HASH redis`.

    `SKETCH.INFO` gives `type` (`bloom`), `memory`, `capacity`, `items`, `fill`, `bits`, `hashes`,
    `layers`, `expansion`, `target_error` and `current_error`; with `HASH redis`, also `hash`; and
    `at_limit` once a scaling filter can add no further layer.
    """
    plan = _plan_reserve(call.args[2:], call.defaults())
    if _find(call) is not None:
        raise CommandError("ERR item exists")
    windows.create(call, plan)


def _growing(bloom: Sketch) -> Bloom | None:
    """If it can double: the filter, the slice being written, or the head that a new one follows."""
    if type(bloom) is WindowedBloom:
        window = bloom
        bloom = window.head.sketch if window.place < 0 else window.written()
    if type(bloom) is not Bloom:
        return None
    own = bloom
    return own if own.expansion == 1 else None


def insert(call: Call, bloom: Sketch, items: Items) -> None:
    """Into the first key's filter, guard or window; or refuse the command for lack of memory."""
    growing = _growing(bloom)
    if growing is not None and not call.replaying and growing.outgrows(items.count):
        batches.check_room(call, bloom, items, 0)
        call.log_first(b"BF.DOUBLE", call.word(1), *_older_slice(bloom))
        growing.doubles = True
    costly.insert(call, bloom, items)


def _older_slice(bloom: Any) -> list[bytes]:
    """The place of the slice that is being written, unless it is the head."""
    return [b"%d" % bloom.place] if type(bloom) is WindowedBloom and bloom.place > 0 else []


@command(
    "BF.DOUBLE",
    "Have a filter's later layers double.",
    Key(),
    Arg("slice", "integer", optional=True),
    write=True,
    internal=True,
)
def bf_double(call: Call) -> None:
    bloom: Any = windows.existing(call, Bloom, WindowedBloom, "ERR not found")
    is_older = call.word_count() > 2
    growing = _growing(bloom.live[parse.integer(call.word(2))].sketch if is_older else bloom)
    if growing is None:
        raise CommandError("ERR the filter cannot double")
    bloom.changed = growing.doubles = True


def _add(call: Call, items: Items, new: Sketch | None) -> None:
    """Add to the filter at the key, and reply for each item. `new` is for a key known missing."""
    bloom = _find(call)
    if bloom is not None:
        insert(call, bloom, items)
    else:
        if new is None:
            new = templates.new_filter(
                call, "bf", partial(getattr, call.defaults(), "bloom"), False
            )
        if (growing := _growing(new)) is not None:
            growing.doubles |= growing.outgrows(items.count)
        costly.create(call, new, items)
    if items.count > 1 and not refusal(items):
        call.reply.booleans(items.answers, items.count)
    else:
        for at in range(items.count):
            if items.answers[at] <= ADDED:
                call.reply.boolean(items.answers[at] == ADDED)
            else:
                call.reply.error(REFUSALS[items.answers[at]])


@command(
    "BF.ADD",
    "Add an item, and say whether it was new.",
    Key(),
    Arg("item"),
    write=True,
    refused=add_refused,
    outwaits=Outwaits.ANY,
    windowed=True,
)
def bf_add(call: Call) -> None:
    """With no template, a missing key becomes a scaling filter for 100 items at 1%, or as the `bf-`
    settings say, unless `auto-create` is off.
    """
    _add(call, call.items(), None)


@command(
    "BF.MADD",
    "Add items, and say whether each was new.",
    Key(),
    Arg("item", many=True),
    write=True,
    refused=add_refused,
    outwaits=Outwaits.ANY,
    windowed=True,
)
def bf_madd(call: Call) -> None:
    """An item that a full filter refuses has an error in its place."""
    call.reply.array(call.word_count() - 2)
    _add(call, call.items(), None)


@command(
    "BF.INSERT",
    "Add items, creating the filter as described if it is missing.",
    Key(),
    Option("CAPACITY", "capacity"),
    Option("ERROR", "error_rate", "double"),
    *_SCALING,
    Flag("NOCREATE"),
    Arg("item", many=True, token="ITEMS"),
    write=True,
    refused=add_refused,
    outwaits=Outwaits.ANY,
    windowed=True,
)
def bf_insert(call: Call) -> None:
    """A template for the key comes before the options, except for `NOCREATE`."""
    words, first_item = batches.split_at_items(call)
    options = parse.options(
        words,
        ("NOCREATE", "NONSCALING"),
        ("CAPACITY", "ERROR", "EXPANSION"),
        "Unknown argument received",
    )
    defaults = call.defaults()
    error, capacity = defaults.bf_error_rate, defaults.bf_initial_size
    if "CAPACITY" in options:
        capacity = parse.integer_in(options["CAPACITY"], 1, MAX_CAPACITY, "Bad capacity")
    if "ERROR" in options:
        error = parse.real(options["ERROR"], "Bad error rate")
        if not 0 < error < 1:
            raise CommandError("Bad error rate")
    expansion = _expansion(options, defaults.bf_expansion_factor, "Bad expansion", "Bad expansion")
    if first_item >= call.word_count():
        raise wrong_arity("bf.insert")
    new = None
    if _find(call) is None:
        if "NOCREATE" in options:
            raise CommandError("ERR not found")
        plan = partial(Bloom.plan, error, capacity, 0 if "NONSCALING" in options else expansion)
        new = templates.new_filter(call, "bf", plan, "CAPACITY" in options)
    call.reply.array(call.word_count() - first_item)
    _add(call, call.items(first_item), new)


@command("BF.EXISTS", "Say whether an item may have been added.", Key(), Arg("item"), windowed=True)
def bf_exists(call: Call) -> None:
    """A missing key gives 0 for every item. In front of a database, use `GUARD.CHECK`."""
    batches.reply_boolean(call, batches.query(_find(call), call.items()))


@command(
    "BF.MEXISTS",
    "Say whether each item may have been added.",
    Key(),
    Arg("item", many=True),
    windowed=True,
)
def bf_mexists(call: Call) -> None:
    batches.reply_booleans(call, costly.query(call, _find(call), call.items()))


@command("BF.CARD", "Count the adds that found their item new.", Key(), windowed=True)
def bf_card(call: Call) -> None:
    """On a window, an item counts once for as long as it is renewed."""
    bloom = _find(call)
    call.reply.value(0 if bloom is None else bloom.info()["items"])


@command(
    "BF.INFO",
    "Give a filter's capacity, size and item count.",
    Key(),
    OneOf("field", *[Flag(name.decode()) for name in _INFO_FIELDS]),
    windowed=True,
)
def bf_info(call: Call) -> None:
    if len(call.args) > 3:
        raise wrong_arity("bf.info")
    info = windows.existing(call, Filter, WindowedBloom, "ERR not found").info()
    info["expansion"] = info["expansion"] or None
    if len(call.args) == 2:
        call.reply.fields({title: info[name] for title, name in _INFO_FIELDS.values()})
        return
    if call.args[2].upper() not in _INFO_FIELDS:
        raise CommandError("Invalid information value")
    title, name = _INFO_FIELDS[call.args[2].upper()]
    if call.reply.resp3:
        call.reply.fields({title: info[name]})
    else:
        call.reply.value([info[name]])


class _Merge(Merge):
    KINDS = Filter, WindowedBloom
    NO_DESTINATION = Guard, WindowedBloom
    BAD_DESTINATION = "cannot merge into a guard or a window"
    COUNTS_FIRST = True

    def split(self, source: Any) -> list[Any]:
        if isinstance(source, (Guard, WindowedBloom)):
            raise SketchError("cannot merge a guard or a window")
        if not isinstance(source, Chain):
            raise SketchError("cannot merge a filter that is still being loaded")
        check_one_layer(source)
        return [source]

    def prepare(self, parts: list[Any], places: list[int]) -> Prepared:
        check_alike(parts)
        return parts[0].memory() + self.key_cost(), partial(merge, list(dict.fromkeys(parts)))


@command(
    "BF.MERGE",
    "Store a filter that has the items of all the sources.",
    Key("destination"),
    Arg("numkeys", "integer"),
    Key("source", many=True),
    write=True,
)
def bf_merge(call: Call) -> None:
    """The destination is created, or replaced with its TTL kept, and may be one of the up to 10,000
    sources. They must have one layer each, and the same error rate, capacity, expansion and hash.
    Guards and windows are refused.

    The item count is estimated from the set bits. If it passes the capacity, nothing changes.
    """
    _Merge(call).run()


@command("BF.SCANDUMP", "Give the next chunk of a Bloom filter.", Key(), transfer.ITERATOR)
def bf_scandump(call: Call) -> None:
    """Start with 0, and go on with the iterator of each reply until that is 0. A chunk has at most
    16 MB. If the key changes meanwhile, the next call gets a `STALECURSOR` error: start again. A
    guard or a window is refused, and goes by `SKETCH.SCANDUMP`.
    """
    transfer.scan(call, BLOOM, b"")


@command(
    "BF.LOADCHUNK",
    "Load a chunk of a Bloom filter.",
    Key(),
    transfer.ITERATOR,
    Arg("data"),
    write=True,
)
def bf_loadchunk(call: Call) -> None:
    """It takes the pairs that `BF.SCANDUMP` gave, here or in Redis, in their order. The first needs
    a missing key, or starts an unfinished load again. Until the last, adds and lookups get an
    error, and SKETCH.INFO gives the type `partial` and the `missing_bytes`.
    """
    transfer.load(call, BLOOM)
