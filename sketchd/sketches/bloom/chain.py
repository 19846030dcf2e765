"""A chain of Bloom layers: adds go to the newest, and one that is full gets a larger successor.

A layout says how items are hashed, how later layers are sized, and how the chain is stored.
"""

import math
from collections.abc import Iterator
from typing import Any, Self

from sketchd import cpu
from sketchd.pacing import pace
from sketchd.sketches.bloom.interface import Filter
from sketchd.sketches.bloom.layer import Layer, Shape
from sketchd.sketches.bloom.limits import ADDED, CANNOT_GROW, FULL, MAX_CAPACITY, PRESENT
from sketchd.sketches.core import tables
from sketchd.sketches.core.contract import MAX_SKETCH_BYTES, Info
from sketchd.sketches.core.items import Items
from sketchd.sketches.health import may_be_at_limit

_FILTER_OBJECT = 64
_LAYER_OBJECT = 96
_REDIS_LAYER_OBJECT = 240  # with its shape
_PREFETCHED_LAYERS, _NEWEST_PROBES, _OLDER_PROBES = 4, 10, 2  # a core has about 16 loads in flight


class Chain(Filter):
    """An expansion of 0 means that it does not scale."""

    FAMILY = "bf"

    def __init__(self, error: float, expansion: int, newest: Layer) -> None:
        self.changed = self.warm = False
        self.doubles = False  # see `Bloom.outgrows`
        self.error = error
        self.expansion = expansion
        self.newest = newest

    def halves(self, items: Items) -> "memoryview[int]":
        """The two hashes of each item."""
        return items.hashes()

    def later_shapes(self, count: int, doubles: bool) -> Iterator[Shape]:
        """Those of the layers that would follow these `count`."""
        raise NotImplementedError

    def around(self, newest: Layer) -> Self:
        """A filter with these parameters and other layers."""
        return type(self)(self.error, self.expansion, newest)

    @property
    def parameters(self) -> tuple[float, int, Shape]:
        """What is equal in two filters that can be merged."""
        return self.error, self.expansion, self.layers()[0].shape

    def insert(self, items: Items) -> None:
        halves = self.halves(items)
        start = 0
        while start < items.count:
            newest = self.newest
            run = min(items.count - start, newest.capacity - newest.items)
            if run > 1:
                self._add_run(items, halves, start, start + run)
                start += run
            else:
                items.answers[start] = self._add(halves[2 * start], halves[2 * start + 1])
                start += 1
                if items.answers[start - 1] > ADDED:
                    self._refuse_rest(items, halves, start)
                    break

    def _refuse_rest(self, items: Items, halves: "memoryview[int]", start: int) -> None:
        """Like the item before `start`, all from there on that are new."""
        _sift(self.newest, items, halves, start, items.count)
        for at in range(start, items.count):
            items.answers[at] = PRESENT if items.answers[at] else items.answers[start - 1]

    def _add_run(self, items: Items, halves: "memoryview[int]", start: int, end: int) -> None:
        """The newest layer has room for them all, so the older ones can be asked first."""
        newest = self.newest
        before = newest.items
        _sift(newest.older, items, halves, start, end)
        was_changed, self.changed = self.changed, True
        newest.put_all(items, halves, start, end)
        self.changed = was_changed or newest.items != before

    def _add(self, first: int, second: int) -> int:
        newest = self.newest
        has_room = newest.items < newest.capacity
        if _any_has(newest.older if has_room else newest, first, second):
            return PRESENT
        if not has_room:
            if not self.expansion:
                return FULL
            shapes = self._further_shapes(1, self.doubles)
            if not shapes:
                return CANNOT_GROW
            self.newest = shapes[0].layer(newest)
        was_changed, self.changed = self.changed, True
        if not self.newest.put(first, second):
            self.changed = was_changed
            return PRESENT
        return ADDED

    def has(self, first: int, second: int) -> bool:
        return _any_has(self.newest, first, second)

    def query(self, items: Items) -> None:
        halves = self.halves(items)
        if items.count == 1:
            items.answers[0] = _any_has(self.newest, halves[0], halves[1])
        else:
            _sift(self.newest, items, halves, 0, items.count)

    def foresee(self, item: Items) -> None:
        halves = self.halves(item)
        _prefetch(self.newest, halves[0], halves[1])

    def prefetch(self, first: int, second: int) -> None:
        _prefetch(self.newest, first, second)

    def growth(self, items: Items, closely: bool) -> int:
        overflow = items.count - max(0, self.newest.capacity - self.newest.items)
        if overflow <= 0 or not self.expansion:
            return 0
        if closely or items.count == 1:  # one lookup costs less than sizing a layer
            self.query(items)
            overflow -= items.count_answers(1)
        shapes = self._further_shapes(overflow, True)
        return sum([_layer_memory(shape.bits, bool(shape.error)) for shape in shapes])

    def _further_shapes(self, overflow: int, doubles: bool) -> list[Shape]:
        """The layers that `overflow` more items would start, as far as the limits allow."""
        shapes: list[Shape] = []
        if overflow <= 0:
            return shapes
        layers = self.layers()
        # Tables alone count here: the cost of objects may change, and replay must not.
        bits = sum([layer.bits for layer in layers])
        for shape in self.later_shapes(len(layers), doubles):
            bits += shape.bits
            if shape.capacity > MAX_CAPACITY or bits // 8 > MAX_SKETCH_BYTES:
                break
            shapes.append(shape)
            overflow -= shape.capacity
            if overflow <= 0:
                break
        return shapes

    def batch_effort(self, count: int, adding: bool) -> int:
        probes = self.newest.hashes
        layer: Layer | None = self.newest
        while layer is not None:
            probes += 1
            layer = layer.older
        overflow = count + self.newest.items - self.newest.capacity
        if adding and self.expansion and overflow > 0:
            probes += 2 * len(self._further_shapes(overflow, True))  # each has one more hash
        return count * probes // 100

    def written_tables(self) -> list[cpu.Table]:
        return [self.newest.table]

    def layers(self) -> list[Layer]:
        """Oldest first."""
        layers = [self.newest]
        while (older := layers[-1].older) is not None:
            layers.append(older)
        return layers[::-1]

    def memory(self) -> int:
        memory = 0
        layer: Layer | None = self.newest
        while layer is not None:
            memory += _layer_memory(layer.bits, layer.redis_shape is not None)
            layer = layer.older
        return _FILTER_OBJECT + memory

    def info(self) -> Info:
        pace()  # a window asks each of its slices
        layers = self.layers()
        capacity = sum([layer.capacity for layer in layers])
        items = sum([layer.items for layer in layers])
        error = 0.0
        for layer in layers:
            error += (1.0 - error) * math.pow(min(1.0, layer.ones / layer.bits), layer.hashes)
        info: Info = {
            "type": "bloom",
            "memory": self.memory(),
            "capacity": capacity,
            "items": items,
            "fill": items / capacity,
            "bits": sum([layer.bits for layer in layers]),
            "hashes": self.newest.hashes,
            "layers": len(layers),
            "expansion": self.expansion,
            "target_error": self.error,
            "current_error": error,
        }
        is_large = may_be_at_limit(len(layers), self.memory(), self.expansion)
        if is_large and not self._further_shapes(1, True):
            info["at_limit"] = True
        return info

    def blank_info(self) -> Info:
        """What `blank().info()` gives, with nothing allocated."""
        return self.around(self.layers()[0].shape.layer(None, bytearray())).info()

    def blank(self) -> Self:
        return self.around(self.layers()[0].shape.layer(None))

    def copy(self) -> Self:
        twin: Any = None
        for layer in self.layers():
            twin = layer.shape.layer(twin, tables.duplicate(layer.table), layer.items)
            twin.ones = layer.ones
        whole = self.around(twin)
        whole.doubles = self.doubles
        return whole


def _any_has(layer: Layer | None, first: int, second: int) -> bool:
    while layer is not None:
        if layer.has(first, second):
            return True
        layer = layer.older
    return False


def _sift(
    layer: Layer | None, items: Items, halves: "memoryview[int]", start: int, end: int
) -> None:
    """`_any_has`, as the answer for each item in a range."""
    answers = items.answers
    for at in range(start, end):
        answers[at] = 0
    while layer is not None:
        layer.sift(items, halves, start, end)
        layer = layer.older


def _prefetch(layer: Layer | None, first: int, second: int) -> None:
    """A lookup leaves a layer at its first clear bit, so most probes of a chain are never read."""
    for depth in range(_PREFETCHED_LAYERS):
        if layer is None:
            break
        layer.prefetch(first, second, _OLDER_PROBES if depth else _NEWEST_PROBES)
        layer = layer.older


def _layer_memory(bits: int, is_redis: bool) -> int:
    return (_REDIS_LAYER_OBJECT if is_redis else _LAYER_OBJECT) + tables.footprint(bits // 8)
