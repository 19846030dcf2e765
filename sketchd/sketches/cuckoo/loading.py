"""Reads the layouts that structure.py describes, for either kind of cuckoo filter."""

from typing import Any

from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import MAX_SKETCH_BYTES
from sketchd.sketches.cuckoo import sizing
from sketchd.sketches.cuckoo.sizing import MAX_WIDTH, Shape, most_layers


def load(kind: Any, source: codec.Decoder, version: int) -> Any:
    cuckoo = kind(
        source.real("the error rate", sizing.MIN_ERROR, 4.0),
        source.uint("the bucket size", 1, sizing.MAX_BUCKET_SIZE),
        source.uint("the number of iterations", 1, sizing.MAX_ITERATIONS),
        source.uint("the expansion", 0, sizing.MAX_EXPANSION),
    )
    cuckoo.doubles = version == 2
    if cuckoo.doubles and cuckoo.expansion != 1:
        raise codec.DecodeError("the expansion is out of range")
    cuckoo.items = source.uint("the number of items")
    cuckoo.deletes = source.uint("the number of deletes")
    shape = Shape(1, 8, 1)
    most = most_layers(cuckoo.doubles) if cuckoo.expansion else 1
    for _ in range(source.uint("the number of layers", 1, most)):
        buckets = source.uint("a layer's number of buckets", shape.buckets, MAX_SKETCH_BYTES)
        if buckets % shape.buckets:
            raise codec.DecodeError("a layer's size is not a multiple of the one before")
        width = source.uint("a layer's fingerprint width", shape.width, MAX_WIDTH)
        slots = buckets * cuckoo.bucket_size
        shape = Shape(buckets, width, source.uint("a layer's capacity", 1, slots))
        items = source.uint("a layer's number of items", 0, slots)
        cuckoo.append(shape, source.table(cuckoo.table_size(shape)), items)
    cuckoo.check_layers(cuckoo.layers())
    return cuckoo
