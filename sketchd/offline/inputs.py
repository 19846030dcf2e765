"""What a caller hands in: batches, which are cut into pieces and spelled, and errors."""

import math
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, SupportsIndex, TypeAlias

from sketchd.guard import keys
from sketchd.sketches.core.contract import SketchError

Item: TypeAlias = keys.Item | SupportsIndex  # the second is for numpy's integers

PIECE = 4096  # items that are held at once


def pieces(batch: Iterable[Any]) -> Iterator[list[Any]]:
    if isinstance(batch, (str, bytes, bytearray, memoryview)):
        raise TypeError("a batch is an iterable of items, not one string")
    if _is_plain_array(batch):
        array: Any = batch
        for start in range(0, len(array), PIECE):
            yield array[start : start + PIECE].tolist()
    else:
        remaining = iter(batch)
        while piece := list(islice(remaining, PIECE)):
            yield piece


def _is_plain_array(batch: Any) -> bool:
    """One that `tolist` unpacks fast, and faithfully: it would turn times into integers."""
    numpy = sys.modules.get("numpy")
    is_array = numpy is not None and isinstance(batch, numpy.ndarray)
    return is_array and batch.ndim == 1 and batch.dtype.kind in "iufSU"


def spell(item: Any) -> bytes:
    return keys.to_bytes(item)


def spelled(batch: Iterable[Item]) -> Iterator[list[bytes]]:
    """A piece of one common type is spelled without a Python call for each item."""
    for piece in pieces(batch):
        types = set(map(type, piece))
        if types == {bytes}:
            yield piece
        elif types == {int}:
            yield (b"%d " * len(piece) % tuple(piece)).split()
        else:
            yield list(map(str.encode if types == {str} else keys.to_bytes, piece))


def share(number: float, what: str = "the error") -> float:
    if not 0 < number < 1:
        raise SketchError(f"{what} must be between 0 and 1")
    return float(number)


def reciprocal(error: float, most: int) -> int:
    """The least size n, up to `most`, for which 1/n is within the error."""
    size = round(1 / share(error), 6)  # 1 / (1 / 49) is a little over 49
    if size > most:
        raise SketchError(f"the error must be at least {1 / most:g}")
    return math.ceil(size)
