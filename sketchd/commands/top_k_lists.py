"""The TOPK commands whose replies are lists of items, and so may be long."""

from functools import partial
from typing import Any

from sketchd import cpu
from sketchd.commands.framework import replies, windows
from sketchd.commands.framework.arguments import Arg, Flag, Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import CommandError, wrong_arity
from sketchd.commands.top_k import existing, proportion
from sketchd.protocol.reply import Reply
from sketchd.sketches.core.contract import Sketch, SketchError
from sketchd.sketches.core.spending import spend
from sketchd.sketches.top_k.rows import Rows, sort_leaders
from sketchd.sketches.top_k.structure import TopK
from sketchd.sketches.top_k.window import WindowedTopK

command = Family("topk")

_BAD_SHARE = "TopK: share must be above 0 and at most 1"
_AHEAD = 16  # items between an item's prefetch and its use
_BRIEF = 24  # microseconds, which are not worth asking the engine about


def _write_leaders(sketch: TopK, with_counts: bool, reply: Reply) -> None:
    """The rows of `top`, with no object made."""
    tracked = sketch.tracked
    at: cpu.Int
    sort_leaders(tracked)
    reply.array(tracked.leader_count * (1 + with_counts))
    for at in range(min(tracked.leader_count, _AHEAD)):
        cpu.prefetch_object(tracked.items[tracked.leaders[tracked.leader_count - 1 - at]])
    for at in range(tracked.leader_count - 1, -1, -1):
        if at >= _AHEAD:
            cpu.prefetch_object(tracked.items[tracked.leaders[at - _AHEAD]])
        _write_item(tracked.items[tracked.leaders[at]], reply)
        if with_counts:
            reply.integer(tracked.count(tracked.leaders[at]))


def _write_top(window: WindowedTopK, with_counts: bool, reply: Reply) -> None:
    rows = window.top_rows()
    row: cpu.Int
    reply.array(rows.count * (1 + with_counts))
    for row in range(rows.count):
        _write_item(rows.item(row), reply)
        if with_counts:
            reply.integer(rows.high(row))


def _write_item(item: bytes, reply: Reply) -> None:
    spend(200 + len(item))
    reply.bulk(item)


@command(
    "TOPK.LIST", "List the top k items, largest first.", Key(), Flag("WITHCOUNT"), windowed=True
)
def topk_list(call: Call) -> None:
    """Items with equal counts are in byte order."""
    if call.word_count() > 3:
        raise wrong_arity("topk.list")
    with_counts = call.word_count() == 3
    if with_counts and call.word(2).upper() != b"WITHCOUNT":
        raise CommandError("WITHCOUNT keyword expected")
    sketch = existing(call)
    effort: cpu.Int
    if isinstance(sketch, TopK):
        plain: TopK = sketch
        count: cpu.Int = plain.tracked.leader_count
        effort = plain.tracked.listing_effort(count) + (not plain.tracked.leaders_sorted) * count
        if effort > _BRIEF and call.would_wait(effort):
            replies.write_aside(call, effort, partial(_write_leaders, plain, with_counts))
        else:
            _write_leaders(plain, with_counts, call.reply)
        return
    window: WindowedTopK = sketch
    effort = window.top_effort() + window.listing_effort(window.list_length(0))
    if effort > _BRIEF and call.would_wait(effort):
        replies.write_aside(call, effort, partial(_write_top, window.frozen(), with_counts))
    else:
        _write_top(window, with_counts, call.reply)


def _write_bounds(sketch: Any, items: list[bytes], reply: Reply) -> None:
    reply.array(len(items))
    for item in items:
        reply.value(sketch.bounds(item))


def _write_hot(sketch: Any, share: float, reply: Reply) -> None:
    rows: Rows = sketch.hot_rows(share)
    row: cpu.Int
    reply.array(rows.count)
    for row in range(rows.count):
        reply.array(3)
        _write_item(rows.item(row), reply)
        reply.integer(rows.low(row))
        reply.integer(rows.high(row))


def _hot_effort(sketch: Sketch, share: float) -> int:
    if isinstance(sketch, WindowedTopK):
        window: WindowedTopK = sketch
        return window.hot_effort(share)
    assert isinstance(sketch, TopK)
    plain: TopK = sketch
    rows: cpu.Int = int(min(plain.tracked.size, 1 / share))
    return (plain.tracked.size >> 7) + rows + plain.tracked.listing_effort(rows)


def _write(call: Call, sketch: Sketch, effort: int, write: Any, asked: object) -> None:
    if effort and call.would_wait(effort):
        replies.write_aside(call, effort, partial(write, windows.held_still(sketch), asked))
    else:
        write(sketch, asked, call.reply)


@command(
    "TOPK.BOUNDS",
    "Give a low and a high count for each item.",
    Key(),
    Arg("item", many=True),
    windowed=True,
)
def topk_bounds(call: Call) -> None:
    """The true count is always between them, whether or not the item is tracked."""
    sketch = existing(call)
    effort = windows.lookup_effort(sketch, call.word_count() - 2)
    _write(call, sketch, effort, _write_bounds, call.args[2:])


@command(
    "TOPK.HOT",
    "List every item that may make up a share of the total, with its low and high count.",
    Key(),
    Arg("share", "double"),
    windowed=True,
)
def topk_hot(call: Call) -> None:
    """The largest come first, there may be more than k, and none is missed. If an untracked item
    could have that share, the reply is an error that names the smallest share possible.
    """
    sketch = existing(call)
    share = proportion(call.args[2], _BAD_SHARE)
    try:
        _write(call, sketch, _hot_effort(sketch, share), _write_hot, share)
    except SketchError as error:
        raise CommandError(f"TopK: {error}") from None
