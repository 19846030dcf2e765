"""A cuckoo filter that can scale: membership, with deletes.

It never denies an item that was added more often than deleted, as long as only added items are
deleted. The chance that it admits another is below its error at any fill and any size. An add that
is refused changes nothing.

Fan, Andersen, Kaminsky and Mitzenmacher, "Cuckoo filter: practically better than Bloom", 2014.

Each layer refines the ones before it: its bucket count is a multiple of theirs, and its
fingerprints extend theirs. So two items that look alike in one layer do in every older one. A
delete searches from the newest layer, and if it takes another item's fingerprint, its own stays
behind, in that layer or an older one, to stand for that item.

Layout "cuckoo" 1: real error; uint bucket size, max iterations, expansion, items, deletes and
layers; then for each layer, oldest first: uint buckets, width, capacity and items, and a table as
layer.py describes. Layout 2 has the same fields, and is only for a filter that `doubles`.
"""

from functools import partial

from sketchd import cpu
from sketchd.sketches.core import codec, tables
from sketchd.sketches.core.contract import MAX_SKETCH_BYTES, Info, NoRoom, Plan, Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import CACHED_BYTES, MAX_TOTAL
from sketchd.sketches.cuckoo import effort, loading, sizing
from sketchd.sketches.cuckoo.layer import MAX_KICKS, CuckooLayer, error_of
from sketchd.sketches.cuckoo.outcomes import (
    ADDED,
    CANNOT_GROW,
    CAPPED,
    FULL,
    NO_MEMORY,
    PRESENT,
    REPEATED,
    Capped,
)
from sketchd.sketches.cuckoo.sizing import EVEN_LAYERS, MAX_WIDTH, Shape
from sketchd.sketches.health import may_be_at_limit

_FILTER_OBJECT = 96
_LAYER_OBJECT = 112
_PREFETCHED_LAYERS = 4  # more would push out of the cache what was loaded for earlier items


class Cuckoo(Sketch):
    """Make one with `Cuckoo.plan(…).build()`. An expansion of 0 means that it does not scale."""

    FAMILY = "cf"
    REDIS_TYPE = "MBbloomCF"
    TAG = "cuckoo"
    CAN_DOUBLE = True

    def __init__(self, error: float, bucket_size: int, max_iterations: int, expansion: int) -> None:
        Sketch.__init__(self)
        self.error = error
        self.bucket_size = bucket_size
        self.max_iterations = max_iterations
        self.kicks = min(max_iterations, MAX_KICKS)
        self.expansion = expansion
        self.doubles = False  # past its even layers, whether or not an add `may_double`
        self.items = 0
        self.deletes = 0
        self.newest: CuckooLayer | None = None
        self.held = _FILTER_OBJECT
        self.layer_cap = 0  # if any, for the adds under way; it is not stored
        # The latest item's hash. They are not state: a C function can return only one number.
        self.home = 0
        self.mark = 0

    @staticmethod
    def plan(
        capacity: int,
        bucket_size: int = 2,
        max_iterations: int = 20,
        expansion: int = 1,
        error: float | None = None,
    ) -> Plan:
        """Without `error`, the promise is the one that the narrowest fingerprints can keep."""
        sizing.check_parameters(capacity, bucket_size, max_iterations, expansion, error)
        error = error or sizing.default_error(bucket_size, expansion)
        shape = sizing.first_shape(capacity, bucket_size, expansion, error)
        outline = Cuckoo(error, bucket_size, max_iterations, expansion)
        outline.append(shape, bytearray())
        return Plan(outline.info(), outline.blank)

    def add(self, item: bytes, room: int = 2**62) -> int:
        """ADDED, or why not. A new layer may take `room` bytes."""
        return self.add_at(Items.of([item]), 0, False, room, True)

    def add_all(self, items: list[bytes], only_new: bool, room: int) -> bytearray:
        view = Items.of(items)
        self.insert_within(view, only_new, room, True)
        return view.answer_bytes()

    def contains(self, item: bytes) -> bool:
        return self.query_list([item]).answer(0) > 0

    def count(self, item: bytes) -> int:
        """Never less than the item's adds minus its deletes."""
        return self.count_at(Items.of([item]), 0)

    def remove(self, item: bytes) -> bool:
        return self.remove_at(Items.of([item]), 0)

    def locate(self, items: Items, at: int) -> None:
        hashes = items.hashes()
        if self.held >= CACHED_BYTES:
            self.prefetch_ahead(hashes, at, items.count)
        self.home = hashes[2 * at]
        self.mark = _mark(hashes[2 * at + 1])

    def prefetch(self, first: int, second: int) -> None:
        self.prefetch_marked(first, _mark(second))

    def prefetch_marked(self, home: int, mark: int) -> None:
        layer = self.newest
        for _ in range(_PREFETCHED_LAYERS):
            if layer is None:
                break
            layer.prefetch(home, mark)
            layer = layer.older

    def query(self, items: Items) -> None:
        """Answers 0 for an item that is absent."""
        for at in range(items.count):
            self.locate(items, at)
            items.answers[at] = self._copies(1)

    def count_at(self, items: Items, at: int) -> int:
        self.locate(items, at)
        return self._copies(MAX_TOTAL)

    def _copies(self, enough: int) -> int:
        copies = 0
        layer = self.newest
        while layer is not None and copies < enough:
            copies += layer.copies(self.home, self.mark)
            layer = layer.older
        return copies

    def is_repeated(self) -> bool:
        """Whether one more copy of the located item would fit in no layer, however large."""
        return self._copies(2 * self.bucket_size) >= 2 * self.bucket_size

    def add_at(self, items: Items, at: int, only_new: bool, room: int, may_double: bool) -> int:
        """Replay may not start the doubling, as older logs were written with even layers alone."""
        self.locate(items, at)
        if only_new and self._copies(1):
            return PRESENT
        if not only_new and self.is_repeated():
            return REPEATED
        was_changed, self.changed = self.changed, True
        while not self._place():
            if refusal := self._grow(room, may_double):
                self.changed = was_changed
                return refusal
        self.items += self.items < MAX_TOTAL
        return ADDED

    def insert(self, items: Items) -> None:
        self.insert_within(items, False, 2**62, True)

    def insert_within(self, items: Items, only_new: bool, room: int, may_double: bool) -> None:
        """If new layers need more than `room`: NoRoom, and no change. Likewise Capped.

        Only trying tells whether an item finds a slot, so the layers keep a trail to go back by.
        """
        layers = self.layers()
        counts = [each.items for each in layers]
        before = self.newest, self.held, self.items, self.doubles, self.changed
        ceiling = self.held + room
        try:
            for layer in layers:
                layer.trail = [] if self.expansion else None
            for at in range(items.count):
                room = ceiling - self.held
                items.answers[at] = self.add_at(items, at, only_new, room, may_double)
                if items.answers[at] >= NO_MEMORY:
                    for layer, count in zip(layers, counts, strict=True):
                        layer.undo(count)
                    self.newest, self.held, self.items, self.doubles, self.changed = before
                    raise NoRoom if items.answers[at] == NO_MEMORY else Capped
        finally:
            for layer in layers:
                layer.trail = None

    def _place(self) -> bool:
        """Layers below their capacity come first, as a walk in a crowded one is long."""
        newest = self.newest
        assert newest is not None
        if newest.items < newest.capacity and newest.insert(self.home, self.mark, MAX_KICKS):
            return True
        layer = newest.older
        while layer is not None:
            if layer.items < layer.capacity and layer.insert(self.home, self.mark, self.kicks):
                return True
            layer = layer.older
        return newest.items >= newest.capacity and newest.insert(self.home, self.mark, self.kicks)

    def remove_at(self, items: Items, at: int) -> bool:
        self.locate(items, at)
        layer = self.newest
        was_changed, self.changed = self.changed, True
        while layer is not None:
            if layer.remove(self.home, self.mark):
                self.items -= self.items > 0
                self.deletes += self.deletes < MAX_TOTAL
                return True
            layer = layer.older
        self.changed = was_changed
        return False

    def needless_layers(self) -> list[CuckooLayer]:
        """The newest ones, newest first, without which it would be within its capacity."""
        layers, capacity = self.layers(), 0
        for kept, layer in enumerate(layers, 1):
            capacity += layer.capacity
            if self.items <= capacity:
                return layers[kept:][::-1]
        return []

    def compact(self) -> None:
        """Free the newest layers, for as long as the older ones can take their fingerprints."""
        for newest in self.needless_layers():
            self.changed = True
            if not newest.drain(MAX_KICKS):
                break
            self.newest = newest.older
            self.held -= self.layer_memory(newest.shape)

    def next_shape(self, layers: list[CuckooLayer], doubles: bool) -> Shape:
        newest = layers[-1]
        # A filter that fails while half empty is crowded in one spot, which size does not cure.
        is_crowded = 2 * self.items >= sum([layer.capacity for layer in layers])
        factor = (2 if doubles else self.expansion) if is_crowded else 1
        width = sizing.width_for(self.error, self.bucket_size, self.expansion, len(layers))
        return Shape(newest.buckets * factor, max(width, newest.width), newest.capacity * factor)

    def further_shape(self, may_double: bool) -> tuple[Shape | None, bool]:
        """The shape of a further layer, if it can have one, and whether that is by doubling."""
        layers = self.layers()
        is_due = self.CAN_DOUBLE and self.expansion == 1 and len(layers) >= EVEN_LAYERS
        doubles = is_due and (may_double or self.doubles)
        shape = self.next_shape(layers, doubles)
        # Tables alone count here: the cost of objects may change, and replay must not.
        size = sum([len(layer.table) for layer in layers]) + self.table_size(shape)
        fits = len(layers) < sizing.most_layers(doubles) and shape.width <= MAX_WIDTH
        return (shape if fits and size <= MAX_SKETCH_BYTES else None), doubles

    def _grow(self, room: int, may_double: bool) -> int:
        """0, or why not."""
        if not self.expansion:
            return FULL
        shape, doubles = self.further_shape(may_double)
        if shape is None:
            return CANNOT_GROW
        if 0 < self.layer_cap <= len(self.layers()):
            return CAPPED
        if self.layer_memory(shape) > room:
            return NO_MEMORY
        try:
            self.append(shape)
            self.doubles |= doubles
            return 0
        except MemoryError:
            pass
        return NO_MEMORY

    def pairing_width(self, first: Shape) -> int:
        return first.width

    def append(self, shape: Shape, table: cpu.Table | None = None, items: int = 0) -> CuckooLayer:
        if table is None:
            table = tables.allocate(self.table_size(shape))
        pairing = self.pairing_width(shape) if self.newest is None else self.newest.pairing_width
        layer = CuckooLayer(shape, self.bucket_size, pairing, table)
        layer.items = items
        layer.older = self.newest
        self.held += self.layer_memory(shape)
        self.newest = layer
        self.warm = False
        return layer

    def written_tables(self) -> list[cpu.Table]:
        return [layer.table for layer in self.layers()]

    def layers(self) -> list[CuckooLayer]:
        """Oldest first."""
        layers: list[CuckooLayer] = []
        layer = self.newest
        while layer is not None:
            layers.append(layer)
            layer = layer.older
        layers.reverse()
        return layers

    def table_size(self, shape: Shape) -> int:
        slots = shape.buckets * self.bucket_size
        return slots if shape.width == 8 else (slots * shape.width + 7) // 8 + 7

    def layer_memory(self, shape: Shape) -> int:
        return _LAYER_OBJECT + tables.footprint(self.table_size(shape))

    def memory(self) -> int:
        return self.held

    def growth(self, items: Items, closely: bool) -> int:
        """Any add may be the one that finds no slot, which is why adds take the room themselves."""
        return MAX_SKETCH_BYTES if self.expansion else 0

    def batch_effort(self, count: int, adding: bool) -> int:
        assert self.newest is not None
        kicks, is_even = self.kicks if adding else 0, self.expansion == 1 and not self.CAN_DOUBLE
        return effort.of_batch(self.newest, count, kicks, self.expansion > 0, is_even)

    def info(self) -> Info:
        layers = self.layers()
        capacity = sum([layer.capacity for layer in layers])
        info: Info = {
            "type": "cuckoo",
            "memory": self.held,
            "capacity": capacity,
            "items": self.items,
            "deletes": self.deletes,
            "fill": self.items / capacity,
            "buckets": layers[0].buckets,
            "bucket_size": self.bucket_size,
            "fingerprint_bits": layers[-1].width,
            "max_iterations": self.max_iterations,
            "layers": len(layers),
            "expansion": self.expansion,
            "target_error": min(self.error, 1.0),
            "current_error": error_of(layers),
        }
        is_large = may_be_at_limit(len(layers), self.held, self.expansion)
        if is_large and self.further_shape(True)[0] is None:
            info["at_limit"] = True
        return info

    def _bare(self) -> "Cuckoo":
        return type(self)(self.error, self.bucket_size, self.max_iterations, self.expansion)

    def blank(self) -> "Cuckoo":
        new = self._bare()
        new.append(self.layers()[0].shape)
        return new

    def copy(self) -> "Cuckoo":
        twin = self._bare()
        twin.doubles, twin.layer_cap = self.doubles, self.layer_cap
        twin.items = self.items
        twin.deletes = self.deletes
        for layer in self.layers():
            twin.append(layer.shape, tables.duplicate(layer.table), layer.items)
        return twin

    def dump(self, out: codec.Encoder) -> None:
        layers = self.layers()
        out.begin(self.TAG, 2 if self.doubles else 1)
        out.real(self.error)
        out.uints(self.bucket_size, self.max_iterations, self.expansion)
        out.uints(self.items, self.deletes, len(layers))
        for layer in layers:
            out.uints(*layer.shape, layer.items)
            out.table(layer.table)

    def check_layers(self, layers: list[CuckooLayer]) -> None:
        """Refuse loaded layers whose buckets cannot be paired."""
        if layers[0].buckets % 2:
            raise codec.DecodeError("the number of buckets is odd")


def _mark(second: int) -> int:
    return cpu.multiply(second, 256) | cpu.multiply_high(second, 255) + 1


codec.register(Cuckoo.TAG, 2, partial(loading.load, Cuckoo))
