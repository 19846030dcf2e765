"""How often did this occur, and which are the most frequent? Count-Min and Top-K."""

from collections.abc import Iterable, Mapping
from operator import index
from typing import Any, ClassVar, SupportsIndex

from sketchd.offline.inputs import Item, reciprocal, share, spell
from sketchd.offline.items import ItemSketch
from sketchd.sketches import count_min, top_k
from sketchd.sketches.core.contract import SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import MAX_TOTAL
from sketchd.sketches.top_k.merge import merge
from sketchd.sketches.top_k.shape import MAX_CANDIDATES


class _Counter(ItemSketch):
    def add(self, item: Item, count: SupportsIndex = 1) -> None:
        """Count the item that many more times."""
        self._add_counted(spell(item), count, 0)

    def add_many(self, items: Iterable[Item] | Mapping[Any, SupportsIndex]) -> None:
        """Count each item once. A mapping, such as a Counter, gives each item's count."""
        if isinstance(items, Mapping):
            for at, (item, count) in enumerate(items.items()):
                self._add_counted(spell(item), count, at)
        else:
            super().add_many(items)

    def _add_counted(self, item: bytes, count: SupportsIndex, at: int) -> None:
        if not 0 <= index(count) <= MAX_TOTAL:
            raise SketchError(f"a count must be from 0 to {MAX_TOTAL}")
        answer = self._insert([item], index(count)).answer(0)
        if answer in self._REFUSALS:
            raise self._refused(item, at, answer)

    def _insert(self, piece: list[bytes], count: int = 1) -> Items:
        view = Items.of(piece)
        view.set_amounts(count)
        self._inner.insert(view)
        return view

    def count(self, item: Item) -> int:
        """The estimate, which may be too high. A Top-K gives 0 for an item it does not track."""
        return self._ask(item)

    def count_many(self, items: Iterable[Item]) -> list[int]:
        return list(self._ask_many(items))


class CountMin(_Counter):
    """As `CMS.INITBYPROB key error probability CELL_SIZE cell_size [CONSERVATIVE]`."""

    _STRUCTURE = count_min.CountMin
    _PARAMETERS = ("width", "depth", "cell_size", "conservative", "hash")
    _REFUSALS: ClassVar = {count_min.OVERFLOW: "a cell or the total would overflow"}

    def __init__(
        self,
        error: float,
        probability: float = 0.01,
        *,
        cell_size: int = 4,
        conservative: bool = False,
    ) -> None:
        kind = count_min.CountMin
        width, depth = kind.dimensions(share(error), share(probability, "the probability"))
        self._inner = kind.create(width, depth, index(cell_size), bool(conservative))

    @classmethod
    def _union(cls, parts: list[count_min.CountMin]) -> count_min.CountMin:
        return parts[0].merged(parts, [1] * len(parts))

    def bounds(self, item: Item) -> tuple[int, int]:
        """A low count, which is wrong with at most the `probability`, and a high one."""
        high = self.count(item)
        return max(0, high - self.info()["overcount"]), high


class TopK(_Counter):
    """As `TOPK.RESERVE key k [CANDIDATES n]`, with n = ⌈1/error⌉ and at least k.

    A count is too high by at most `error` times the total: 1/(10k) by default.
    """

    _STRUCTURE = top_k.TopK
    _PARAMETERS = top_k.Shape._fields

    def __init__(self, k: int, *, error: float | None = None) -> None:
        k = index(k)
        candidates = None if error is None else max(k, reciprocal(error, MAX_CANDIDATES))
        self._inner = top_k.TopK(top_k.Shape.of(k, candidates=candidates))

    @classmethod
    def _union(cls, parts: list[top_k.TopK]) -> top_k.TopK:
        return merge(parts)

    def top(self) -> list[tuple[bytes, int]]:
        """The k most frequent items, as spelled, with their counts. The largest come first."""
        return [(item, high) for item, _, high in self._inner.top()]

    def bounds(self, item: Item) -> tuple[int, int]:
        """A low and a high count, between which the true one always lies."""
        low, high = self._inner.bounds(spell(item))
        return low, high
