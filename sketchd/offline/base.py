"""What all of the library's sketches do: dump, copy, pickle, compare and merge."""

import io
from collections.abc import Iterable
from itertools import islice
from typing import Any, ClassVar, Self, TypeVar

from sketchd.interop import payload
from sketchd.sketches.core import contract
from sketchd.sketches.core.contract import SketchError

ANY_ROOM = 2**62

_MERGED_AT_ONCE = 64


class FullError(SketchError):
    """An item was refused. Those before it in its batch are in, and later ones may not be."""


class Sketch:
    """The base of every sketch here. One is not to be used by two threads at once."""

    _STRUCTURE: ClassVar[type[contract.Sketch]]
    _PARAMETERS: ClassVar[tuple[str, ...]] = ()  # the fields of `info` that a merge needs equal

    _inner: Any

    @classmethod
    def _around(cls, inner: contract.Sketch) -> Self:
        sketch = cls.__new__(cls)
        sketch._inner = inner
        return sketch

    @classmethod
    def _union(cls, parts: list[Any]) -> contract.Sketch:
        raise SketchError(f"a {cls.__name__} cannot be merged")

    def info(self) -> dict[str, Any]:
        """The fields that SKETCH.INFO gives."""
        return dict(self._inner.info())

    def dumps(self) -> bytes:
        """What DUMP would give, and RESTORE takes."""
        out = io.BytesIO()
        payload.dump_either(self._inner, out.write)
        return out.getvalue()

    def copy(self) -> Self:
        return self._around(self._inner.copy())

    def blank(self) -> Self:
        """An empty sketch with the same parameters."""
        return self._around(self._inner.blank())

    def _contents(self) -> object:
        return self.dumps()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sketch):
            return NotImplemented
        return type(self._inner) is type(other._inner) and self._contents() == other._contents()

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __getstate__(self) -> bytes:
        return self.dumps()

    def __setstate__(self, state: bytes) -> None:
        self._inner = payload.load_either(state, ANY_ROOM)

    def __sizeof__(self) -> int:
        """Schedulers go by this when they move results between workers."""
        return int(self._inner.memory())

    def __repr__(self) -> str:
        fields = " ".join(f"{name}={value}" for name, value in self.info().items())
        return f"<{type(self).__name__} {fields}>"


S = TypeVar("S", bound=Sketch)


def merge(sketches: Iterable[S]) -> S:
    """A new sketch of all that went into these, which have one type and equal parameters."""
    remaining = iter(sketches)
    group = list(islice(remaining, _MERGED_AT_ONCE))
    if not group:
        raise SketchError("a merge needs at least one sketch")
    while True:
        _check_alike(group)
        merged = group[0]._around(group[0]._union([sketch._inner for sketch in group]))
        group = [merged, *islice(remaining, _MERGED_AT_ONCE - 1)]
        if len(group) == 1:
            return merged


def _check_alike(group: list[S]) -> None:
    first = group[0]
    for sketch in group:
        if not isinstance(sketch, Sketch):
            raise TypeError(f"a merge takes sketches, not {type(sketch).__name__}")
        if sketch._STRUCTURE is not first._STRUCTURE:
            raise SketchError(
                f"cannot merge a {type(first).__name__} and a {type(sketch).__name__}"
            )
    infos = [sketch.info() for sketch in group] if first._PARAMETERS else []
    for name in first._PARAMETERS:
        one, *others = dict.fromkeys(info[name] for info in infos)
        if others:
            raise SketchError(
                f"the sources' parameters are not equal: {name} is {one} and {others[0]}"
            )
