"""The base of the sketches that take items, as all but the digests do."""

from collections.abc import Iterable, Iterator
from typing import ClassVar

from sketchd.offline.base import FullError, Sketch
from sketchd.offline.inputs import Item, spell, spelled
from sketchd.sketches.core.items import Items


class ItemSketch(Sketch):
    _REFUSALS: ClassVar[dict[int, str]] = {}  # by the structure's answer to an add

    def add(self, item: Item) -> None:
        """Add text, bytes, an integer, a UUID or a tuple of those, spelled as the guard does."""
        self._add_piece([spell(item)], 0)

    def add_many(self, items: Iterable[Item]) -> None:
        """Add the items of any iterable, which is read a piece at a time."""
        done = 0
        for piece in spelled(items):
            self._add_piece(piece, done)
            done += len(piece)

    def _insert(self, piece: list[bytes]) -> Items:
        view: Items = self._inner.insert_list(piece)
        return view

    def _add_piece(self, piece: list[bytes], done: int) -> None:
        view = self._insert(piece)
        for refusal in self._REFUSALS:
            if view.count_answers(refusal):
                at = next(at for at in range(len(piece)) if view.answer(at) in self._REFUSALS)
                raise self._refused(piece[at], done + at, view.answer(at))

    def _refused(self, item: bytes, index: int, answer: int) -> FullError:
        reason = self._REFUSALS[answer]
        return FullError(f"the item {item[:80]!r} at index {index} was refused: {reason}")

    def _ask(self, item: Item) -> int:
        return int(self._inner.query_list([spell(item)]).answer(0))

    def _ask_many(self, items: Iterable[Item]) -> Iterator[int]:
        for piece in spelled(items):
            yield from map(self._inner.query_list(piece).answer, range(len(piece)))
