"""TOPK.*: the most frequent items. The commands that list them are in `top_k_lists`."""

from functools import partial
from typing import Any

from sketchd import cpu
from sketchd.commands.framework import batches, costly, parse, templates, windows
from sketchd.commands.framework.arguments import Arg, Block, Key, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import CommandError, wrong_arity
from sketchd.commands.framework.merges import Merge, Prepared
from sketchd.memory import Mapping
from sketchd.sketches.core import tables
from sketchd.sketches.core.contract import Plan, Sketch, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import LARGE_TABLE, MAX_TOTAL
from sketchd.sketches.top_k.candidates import Candidates
from sketchd.sketches.top_k.merge import memory_needed, merge
from sketchd.sketches.top_k.rows import Rows
from sketchd.sketches.top_k.shape import MAX_ITEM_BYTES, Shape
from sketchd.sketches.top_k.structure import TopK, hash_at
from sketchd.sketches.top_k.window import WindowedTopK

command = Family("topk")

_MISSING = "TopK: key does not exist"
_BAD_INCREMENT = "TopK: increment must be an integer greater or equal to 0"
_BAD_DECAY = "TopK: invalid decay value. must be '<= 1' & '> 0'"
_OVERFLOW = "TopK: the total would overflow"
_OPTIONS = ("CANDIDATES", "FILTER", *windows.OPTIONS)


def _positive(word: bytes, name: str) -> int:
    return parse.integer_in(word, 1, parse.INT64_MAX, f"TopK: invalid {name}")


def proportion(word: bytes, error: str) -> float:
    number = parse.real(word, error)
    if not 0 < number <= 1:
        raise CommandError(error)
    return number


def _plan_reserve(words: list[bytes]) -> Plan:
    k = _positive(words[0], "k")
    rest = words[1:]
    reported: tuple[Any, ...] = ()  # the width, depth and decay
    if rest and rest[0][:32].upper().decode("latin-1") not in _OPTIONS:
        if len(rest) < 3:
            raise wrong_arity("topk.reserve")
        width, depth = _positive(rest[0], "width"), _positive(rest[1], "depth")
        reported = width, depth, proportion(rest[2], _BAD_DECAY)
        rest = rest[3:]
    options = parse.options(rest, (), _OPTIONS, "TopK: unknown argument")
    sizes = {
        field: parse.integer(options[name], f"TopK: invalid {name}")
        for name, field in (("CANDIDATES", "candidates"), ("FILTER", "cells"))
        if name in options
    }
    span = windows.span(options, "TopK:")
    try:
        plan = TopK.plan(Shape.of(k, *reported, **sizes))
        return WindowedTopK.plan(span, plan) if span else plan
    except SketchError as error:
        raise CommandError(f"TopK: {error}") from None


@command(
    "TOPK.RESERVE",
    "Create a sketch that finds the k most frequent items.",
    Key(),
    Arg("k", "integer"),
    Block(
        "params",
        Arg("width", "integer"),
        Arg("depth", "integer"),
        Arg("decay", "double"),
        optional=True,
    ),
    Option("CANDIDATES", "count"),
    Option("FILTER", "cells"),
    windows.ARGUMENT,
    write=True,
    plan=_plan_reserve,
)
def topk_reserve(call: Call) -> None:
    """`k` is at most 1,000,000. The sketch tracks `CANDIDATES` items: 10 × k by default, and from k
    to 10,000,000. Other items are counted together in `FILTER` hashed cells, until one has enough
    to replace the smallest candidate. There are 8 cells for each candidate by default, or width ×
    depth if that is more, and at most 2^32. `FILTER 0` is classic Space-Saving, in which every new
    item replaces a candidate. `decay` is reported back and has no effect.

    With `WINDOW`, an add counts for `seconds`, or up to 1/`n` of that longer.

    Memory is taken as items arrive, but the command is refused unless there is room for the full
    tables now.

    `SKETCH.INFO` gives `type` (`topk`), `memory`, `full_memory` (with every candidate taken, not
    counting the items, each of which takes its length and about 40 bytes), `k`, `width`, `depth`,
    `decay`, `candidates`, `cells`, `tracked` (the candidates taken), `total` (the sum of all
    increments), `overcount` (the most by which a count is too high, and the most that an untracked
    item can have), `current_error` (that as a share of the total) and `target_error`
    (1/candidates).
    """
    if call.lookup(call.args[1]) is not None:
        raise CommandError("TopK: key already exists")
    windows.create(call, _plan_reserve(call.args[2:]))


def existing(call: Call) -> TopK | WindowedTopK:
    return windows.existing(call, TopK, WindowedTopK, _MISSING)


def _read_increments(items: Items, headroom: cpu.Int) -> None:
    for at in range(items.count):
        items.amounts[at] = parse.integer_at(items, at, _BAD_INCREMENT)
        if not 0 <= items.amounts[at] <= headroom:
            raise CommandError(_BAD_INCREMENT if items.amounts[at] < 0 else _OVERFLOW)
        headroom -= items.amounts[at]


def _grow_aside(call: Call, sketch: Sketch, items: Items) -> bool:
    """If the items need larger tables that take long to fill, make those, and say so."""
    current = sketch
    if isinstance(sketch, WindowedTopK):
        window: WindowedTopK = sketch
        if window.place < 0:
            return False
        current = window.written()
    assert isinstance(current, TopK)
    plain: TopK = current
    tracked = plain.tracked
    if min(tracked.size + items.count, tracked.limit) <= tracked.capacity:
        return False
    effort: cpu.Int = 1 + (tracked.capacity >> 3)
    if not call.would_wait(effort):
        return False
    size: cpu.Int = min(tracked.size + plain.untracked(items, True)[0], tracked.limit)
    if size <= tracked.capacity:
        return False
    memory = batches.check_room(call, sketch, items, 0)
    cells = plain.cell_count if size == tracked.limit else 0
    plain.tracked, spare = call.aside(effort, partial(_grown, tracked, size, cells), memory)
    if isinstance(spare, Mapping):
        tables.offer(spare)
    return True


def _grown(tracked: Candidates, size: int, cells: int) -> tuple[Candidates, cpu.Table | None]:
    """And the cells, if they come next and are large, as a request has only one job."""
    spare = tables.warm(tables.allocate(8 * cells)) if 8 * cells >= LARGE_TABLE else None
    return tracked.copy(size), spare


def _add(call: Call, has_amounts: cpu.Int) -> None:
    """Count the items, and reply with what each pushed out."""
    found = windows.find(call, TopK, WindowedTopK)
    sketch: Sketch = templates.required(call, "topk", _MISSING) if found is None else found
    if has_amounts:
        _read_increments(call.items(3, 2), MAX_TOTAL - sketch.counted())
    items = call.items(2, 1 + has_amounts)
    if not has_amounts:
        if items.count > MAX_TOTAL - sketch.counted():
            raise CommandError(_OVERFLOW)
        items.set_amounts(1)
    if items.end(items.count - 1) - items.start(0) > MAX_ITEM_BYTES:  # or else none is too long
        for at in range(items.count):
            if items.length(at) > MAX_ITEM_BYTES:
                raise CommandError(f"TopK: an item has at most {MAX_ITEM_BYTES} bytes")
    if found is None:
        costly.create(call, sketch, items)
    elif _grow_aside(call, sketch, items):
        sketch.insert(items)
    else:
        batches.insert(call, sketch, items)
    call.reply.array(items.count)
    for at in range(items.count):
        dropped = items.text_answer(at) if items.answers[at] else None
        if dropped is None:
            call.reply.null()
        else:
            call.reply.bulk(dropped)


@command(
    "TOPK.ADD",
    "Count items, and give for each the item that it pushed out of the top k.",
    Key(),
    Arg("item", many=True),
    write=True,
    windowed=True,
)
def topk_add(call: Call) -> None:
    """An item has at most 1 MB. At the memory limit, only items already tracked are taken.

    A window replies nil for every item, here and to `TOPK.INCRBY`.
    """
    _add(call, False)


@command(
    "TOPK.INCRBY",
    "Add to the counts of items, and give for each the item that it pushed out of the top k.",
    Key(),
    Block("items", Arg("item"), Arg("increment", "integer"), many=True),
    write=True,
    windowed=True,
)
def topk_incrby(call: Call) -> None:
    """An increment is 0 or more, and costs the same at any size. The total is at most 2^63 − 1."""
    if call.word_count() & 1:
        raise wrong_arity("topk.incrby")
    _add(call, True)


@command(
    "TOPK.QUERY",
    "Say whether each item is in the top k.",
    Key(),
    Arg("item", many=True),
    windowed=True,
)
def topk_query(call: Call) -> None:
    sketch = existing(call)
    items = call.items()
    call.reply.array(items.count)
    if isinstance(sketch, TopK):  # each kind has its own name, so that the calls are made in C
        plain: TopK = sketch
        for at in range(items.count):
            call.reply.boolean(plain.lists_at(items, at))
        return
    window: WindowedTopK = sketch
    rows: Rows = window.cache.whole
    if rows is None:
        rows = windows.read(call, window, window.top_effort(), WindowedTopK.top_rows)
    for at in range(items.count):
        row = rows.find(items.data, items.start(at), items.length(at), hash_at(items, at))
        call.reply.boolean(row >= 0)


@command(
    "TOPK.COUNT", "Estimate the counts of items.", Key(), Arg("item", many=True), windowed=True
)
def topk_count(call: Call) -> None:
    """A tracked item's count is never too low. An untracked item gives 0."""
    batches.reply_integers(call, windows.query(call, existing(call), call.items()))


class _Merge(Merge):
    KINDS = TopK, WindowedTopK
    PREFIX = "TopK:"
    MISSING = _MISSING
    COUNTS_FIRST = True

    def prepare(self, parts: list[Any], places: list[int]) -> Prepared:
        return memory_needed(parts) + self.key_cost(), partial(merge, parts)


@command(
    "TOPK.MERGE",
    "Store the sketch of several sketches' streams together.",
    Key("destination"),
    Arg("numkeys", "integer"),
    Key("source", many=True),
    write=True,
)
def topk_merge(call: Call) -> None:
    """The destination is created, or replaced with its TTL kept, and may be one of the up to 10,000
    sources. They must have equal parameters. Bounds stay true. A window can be a source, and counts
    as one for each live slice.
    """
    _Merge(call).run()


@command("TOPK.INFO", "Give a sketch's k, width, depth and decay.", Key(), windowed=True)
def topk_info(call: Call) -> None:
    info = existing(call).info()
    call.reply.fields({name: info[name] for name in ("k", "width", "depth", "decay")})
