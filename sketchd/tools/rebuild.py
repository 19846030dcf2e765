"""Rebuilds a guard from a table: sizes it, waits out the grace period, and loads it."""

import contextlib
import time
from collections.abc import Callable, Generator
from typing import Any, TypeAlias

from sketchd.guard import Guard
from sketchd.guard.shrinkage import Shrinkage
from sketchd.tools.client import ask, server_of
from sketchd.tools.routing import PATIENCE_SECONDS
from sketchd.tools.sql import Table

# Given a stage's name and its size, if known, it gives a function to tell of each step.
Progress: TypeAlias = Callable[
    [str, float | None], contextlib.AbstractContextManager[Callable[[float], None]]
]

_ROOM_TO_GROW = 2
_SMALLEST_CAPACITY = 1000


def capacity_for(rows: int, fold: bool, least: int) -> int:
    """Folding can store two spellings of a key."""
    return max(_ROOM_TO_GROW * rows * (2 if fold else 1), least)


def rebuild_guard(
    client: Any,
    key: bytes,
    table: Table,
    progress: Progress,
    *,
    capacity: int | None,
    error: float,
    grace: float,
    min_keep: float,
) -> int:
    """Gives the filter's capacity. If none is given, the rows are counted first."""
    rows = None
    if capacity is None:
        with progress("Counting rows", None):
            rows = table.count()
        capacity = capacity_for(rows, table.fold, _SMALLEST_CAPACITY)
    old = Shrinkage(key, min_keep, *ask(client, [("SKETCH.INFO", key)]))
    if old.least and not old.is_trusted:
        # Beginning frees such a filter, which would leave the next run nothing to compare with.
        with progress("Counting keys", rows) as advance:
            old.check_count(sum(1 for _ in table.read(advance)))

    def keys_after_grace() -> Generator[bytes, None, None]:
        deadline = time.monotonic() + grace  # waited for here, to show its progress
        with progress("Waiting for open transactions", grace) as advance:
            while (left := deadline - time.monotonic()) > 0:
                time.sleep(min(left, 0.1))
                advance(min(left, 0.1))
        with progress("Loading keys", rows) as advance:
            yield from table.read(advance)

    guard = Guard(server_of(client, key), key, cluster_timeout=PATIENCE_SECONDS)
    with contextlib.closing(guard), contextlib.closing(keys_after_grace()) as keys:
        guard.rebuild(keys, capacity=capacity, error=error, grace=0, min_keep=min_keep)
    return capacity
