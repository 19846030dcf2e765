"""How Redis stores a cuckoo filter: in a DUMP payload, and in the header of CF.SCANDUMP."""

import struct

from sketchd.interop import rdb
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.core.contract import NoRoom, check_size
from sketchd.sketches.core.envelope import UnsupportedError
from sketchd.sketches.cuckoo import sizing
from sketchd.sketches.cuckoo.redis_layout import NO_TARGET, RedisCuckoo, check_powers_of_two
from sketchd.sketches.cuckoo.sizing import Shape

# items, buckets, deletes, layers, bucket size, max iterations, expansion
_HEADER = struct.Struct("<QQQQHHH")


def _outline(fields: tuple[int, ...]) -> tuple[RedisCuckoo, list[Shape]]:
    """From a header's fields: a filter with no layer yet, and the shapes of those to come."""
    items, buckets, deletes, layers, bucket_size, iterations, expansion = fields
    if not (
        max(items, deletes) < 2**63
        and 1 <= layers <= (sizing.MAX_LAYERS if expansion else 1)
        and 1 <= bucket_size <= sizing.MAX_BUCKET_SIZE
        and 1 <= iterations <= sizing.MAX_ITERATIONS
        and expansion <= sizing.MAX_EXPANSION
    ):
        raise DecodeError("the filter's dimensions are out of range")
    check_powers_of_two(buckets, expansion)
    bare = RedisCuckoo(NO_TARGET, bucket_size, iterations, expansion)
    bare.items = items
    bare.deletes = deletes
    shapes = [bare.shape_at(buckets, index) for index in range(layers)]
    check_size(sum(map(bare.table_size, shapes)))
    return bare, shapes


def read(source: rdb.Reader) -> RedisCuckoo:
    layers, buckets, items, deletes, *rest = [
        source.uint("one of the filter's dimensions") for _ in range(7)
    ]
    loaded, shapes = _outline((items, buckets, deletes, layers, *rest))
    for shape in shapes:
        source.uint("a layer's number of buckets", shape.buckets, shape.buckets)
        table = source.table("a layer's table", loaded.table_size(shape))
        loaded.append(shape, table).tally(table)
    return loaded


def write(source: RedisCuckoo, out: rdb.Writer) -> None:
    layers = source.layers()
    out.uint(len(layers), layers[0].buckets, source.items, source.deletes)
    out.uint(source.bucket_size, source.max_iterations, source.expansion)
    for layer in layers:
        out.uint(layer.buckets)
        out.blob(layer.table)


def header(source: RedisCuckoo) -> bytes:
    layers = source.layers()
    counts = (source.items, layers[0].buckets, source.deletes, len(layers))
    return _HEADER.pack(*counts, source.bucket_size, source.max_iterations, source.expansion)


def header_of(fields: list[float]) -> bytes:
    """From a payload's fields."""
    layers, buckets, items, deletes, *rest = fields[:7]
    return _HEADER.pack(items, buckets, deletes, layers, *rest)


def from_header(data: bytes, room: int) -> RedisCuckoo:
    """The filter that a header describes, with empty tables."""
    if len(data) == _HEADER.size + 8:
        raise UnsupportedError("the chunks of an early RedisBloom 2.2 are not supported: use DUMP")
    if len(data) != _HEADER.size:
        raise DecodeError("the header has the wrong length")
    loaded, shapes = _outline(_HEADER.unpack(data))
    if sum(map(loaded.table_size, shapes)) > room:
        raise NoRoom
    for shape in shapes:
        loaded.append(shape)
    return loaded
