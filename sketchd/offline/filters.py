"""Have I seen this? Bloom, counting Bloom and cuckoo filters."""

from collections.abc import Iterable
from math import isqrt
from operator import index
from typing import Any, ClassVar

from sketchd.offline.inputs import Item, share, spell
from sketchd.offline.items import ItemSketch
from sketchd.sketches import bloom, counting_bloom, cuckoo
from sketchd.sketches.bloom import merge
from sketchd.sketches.bloom.chain import Chain

_FULL = "the filter is full; make it with a larger capacity"
_CANNOT_GROW = "the filter is at its limit of layers or of size"


class _Filter(ItemSketch):
    def contains(self, item: Item) -> bool:
        """Whether the item may have been added. False is certain."""
        return self._ask(item) > 0

    def contains_many(self, items: Iterable[Item]) -> list[bool]:
        return list(map(bool, self._ask_many(items)))

    def __contains__(self, item: Item) -> bool:
        return self.contains(item)


class _DeletingFilter(_Filter):
    def remove(self, item: Item) -> bool:
        """Undo one add, and say whether the item seemed present. Remove only what was added."""
        return bool(self._inner.remove(spell(item)))

    def count(self, item: Item) -> int:
        """Its adds less its removals, or more. A counting Bloom filter counts up to 15."""
        return int(self._inner.count(spell(item)))


class Bloom(_Filter):
    """As `BF.RESERVE key error capacity EXPANSION expansion`.

    It does not scale unless asked to, as a filter that has added a layer cannot be merged. For a
    merge, give each part the capacity of the whole.
    """

    _STRUCTURE = Chain
    _REFUSALS: ClassVar = {bloom.FULL: _FULL, bloom.CANNOT_GROW: _CANNOT_GROW}

    def __init__(self, error: float, capacity: int, *, expansion: int = 0) -> None:
        self._inner = bloom.Bloom.create(share(error), index(capacity), index(expansion))

    @classmethod
    def _union(cls, parts: list[Any]) -> Chain:
        for part in parts:
            merge.check_one_layer(part)
        merge.check_alike(parts)
        # The count is an estimate. Its noise must not fail a job whose items just fit in one pass.
        return merge.merge(list(dict.fromkeys(parts)), isqrt(parts[0].newest.capacity) + 1)

    def _contents(self) -> object:
        """Without the count of items, which depends on their order, and which a merge estimates."""
        return self._inner.parameters, [memoryview(it.table) for it in self._inner.layers()]


class CountingBloom(_DeletingFilter):
    """As `CBF.RESERVE key error capacity`. Past its capacity its error rises."""

    _STRUCTURE = counting_bloom.CountingBloom

    def __init__(self, error: float, capacity: int) -> None:
        self._inner = counting_bloom.CountingBloom.plan(share(error), index(capacity)).build()


class Cuckoo(_DeletingFilter):
    """As `CF.RESERVE key capacity ERROR error EXPANSION expansion BUCKETSIZE bucket_size`."""

    _STRUCTURE = cuckoo.Cuckoo
    _REFUSALS: ClassVar = {
        cuckoo.FULL: _FULL,
        cuckoo.CANNOT_GROW: _CANNOT_GROW,
        cuckoo.REPEATED: "the filter holds at most 2 * bucket_size copies of an item",
    }

    def __init__(
        self, error: float, capacity: int, *, expansion: int = 1, bucket_size: int = 2
    ) -> None:
        self._inner = cuckoo.Cuckoo.plan(
            index(capacity), index(bucket_size), expansion=index(expansion), error=share(error)
        ).build()
