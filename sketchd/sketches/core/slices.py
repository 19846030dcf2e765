"""A window's slices: the times that each stands for, and what holding them costs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sketchd import chores
from sketchd.sketches.core.contract import SketchError
from sketchd.sketches.core.limits import LARGE_TABLE, MAX_TOTAL, SLICE_OBJECT

DEFAULT_SLICES = 10
MAX_SLICES = 3600
MAX_SECONDS = 10 * 366 * 86400


class Span(NamedTuple):
    """Slices are numbered from the Unix epoch, and times are in milliseconds."""

    seconds: int
    slices: int = DEFAULT_SLICES

    def check(self) -> None:
        if not 1 <= self.seconds <= MAX_SECONDS:
            raise SketchError(f"WINDOW must be from 1 to {MAX_SECONDS} seconds")
        if not 1 <= self.slices <= MAX_SLICES:
            raise SketchError(f"SLICES must be from 1 to {MAX_SLICES}")

    def number_at(self, time: int) -> int:
        return time * self.slices // (1000 * self.seconds)

    def start_of(self, number: int) -> int:
        return min(-(-1000 * self.seconds * number // self.slices), MAX_TOTAL)


class Slice:
    """`renewed` is for filters: how many of the sketch's items a later slice has too."""

    def __init__(self, number: int, sketch: Any, renewed: int = 0) -> None:
        self.number = number
        self.sketch = sketch
        self.renewed = renewed


def first_from(slices: list[Slice], number: int) -> int:
    """Among slices in order, the place of the first with that number or a higher one."""
    low, high = 0, len(slices)
    while low < high:
        middle = (low + high) >> 1
        each = slices[middle]
        if each.number < number:
            low = middle + 1
        else:
            high = middle
    return low


def total_of(slices: list[Slice]) -> int:
    total = 0
    for each in slices:
        total += each.sketch.counted()
    return total


def memory_of(slices: list[Slice]) -> int:
    memory = 0
    for each in slices:
        memory += SLICE_OBJECT + each.sketch.memory()
    return memory


def discard(slices: list[Slice]) -> None:
    if memory_of(slices) >= LARGE_TABLE:
        chores.add(freeing(slices))


def freeing(slices: list[Slice]) -> Iterator[None]:
    while slices:
        slices.pop()
        yield
