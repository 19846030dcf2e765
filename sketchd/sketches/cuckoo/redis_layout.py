"""A cuckoo filter in Redis's layout. It finds what Redis stored, and Redis finds what it stores.

Fingerprints have 8 bits in every layer, so its error rises with each one and has no target. Bucket
counts are powers of two, and layer i has the first one's times expansion^i.

Layout "redis-cuckoo" 1: the fields of "cuckoo" 1, whose error is always 1.
"""

from functools import partial

from sketchd.sketches.core import codec, murmur2
from sketchd.sketches.core.contract import Info
from sketchd.sketches.core.items import Items
from sketchd.sketches.cuckoo import loading
from sketchd.sketches.cuckoo.layer import CuckooLayer
from sketchd.sketches.cuckoo.sizing import Shape, load_percent
from sketchd.sketches.cuckoo.structure import Cuckoo

NO_TARGET = 1.0


class RedisCuckoo(Cuckoo):
    TAG = "redis-cuckoo"
    CAN_DOUBLE = False

    def locate(self, items: Items, at: int) -> None:
        self.home = murmur2.murmur64a(items, at, 0)
        self.mark = self.home % 255 + 1

    def foresee(self, item: Items) -> None:
        self.locate(item, 0)
        self.prefetch_marked(self.home, self.mark)

    def is_repeated(self) -> bool:
        """Layer by layer: over many layers, 8-bit look-alikes would add up to the limit."""
        layer = self.newest
        while layer is not None:
            first = layer.bucket_of(self.home)
            buckets = 1 if layer.partner(first, self.mark) == first else 2
            if layer.copies(self.home, self.mark) == buckets * self.bucket_size:
                return True
            layer = layer.older
        return False

    def shape_at(self, first_buckets: int, index: int) -> Shape:
        buckets = first_buckets * pow(int(self.expansion), index)
        capacity = buckets * self.bucket_size * load_percent(self.bucket_size) // 100
        return Shape(buckets, 8, max(1, capacity))

    def next_shape(self, layers: list[CuckooLayer], doubles: bool) -> Shape:
        return self.shape_at(layers[0].buckets, len(layers))

    def pairing_width(self, first: Shape) -> int:
        return 0

    def info(self) -> Info:
        return {**Cuckoo.info(self), "target_error": None, "hash": "redis"}

    def check_layers(self, layers: list[CuckooLayer]) -> None:
        check_powers_of_two(layers[0].buckets, self.expansion)
        for index, layer in enumerate(layers):
            if layer.shape != self.shape_at(layers[0].buckets, index):
                raise codec.DecodeError("a layer does not have the shape that Redis gives it")


def check_powers_of_two(buckets: int, expansion: int) -> None:
    if buckets.bit_count() != 1 or expansion.bit_count() > 1:
        raise codec.DecodeError("the number of buckets or the expansion is not a power of two")


codec.register(RedisCuckoo.TAG, 1, partial(loading.load, RedisCuckoo))
