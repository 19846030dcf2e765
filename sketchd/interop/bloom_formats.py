"""How Redis stores a Bloom filter: in a DUMP payload, and in the header of BF.SCANDUMP."""

import struct

from sketchd.interop import rdb
from sketchd.sketches.bloom.layer import Shape
from sketchd.sketches.bloom.limits import MAX_CAPACITY
from sketchd.sketches.bloom.redis_layout import MAX_FACTOR, MAX_LAYERS, RedisBloom, check_shape
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.core.contract import NoRoom, check_size
from sketchd.sketches.core.envelope import UnsupportedError

_EXACT_SIZE, _WIDE_HASH, _NONSCALING = 1, 4, 8
_HEADER = struct.Struct("<QIII")  # items, layers, options, factor
_LAYER = struct.Struct("<QQQddIQB")  # bytes, bits, items, error, per item, hashes, capacity, n2
_OLD_LAYER_SIZE = _LAYER.size - 4  # with a capacity of 32 bits
_WHOLE_BYTES = "the sizes of an early RedisBloom 2.2, in single bytes, are not supported"
_POWER_OF_TWO = "the power-of-two sizes of an old RedisBloom are not supported"


def _is_scaling(options: int, factor: int, layers: int) -> bool:
    if not options & _WIDE_HASH:
        raise UnsupportedError("the 32-bit hash of an old RedisBloom is not supported")
    if not options & _EXACT_SIZE:
        raise UnsupportedError(_POWER_OF_TWO)
    if options & ~_NONSCALING != _EXACT_SIZE | _WIDE_HASH:
        raise UnsupportedError(f"the filter has unknown options ({options})")
    scaling = not options & _NONSCALING
    if not (1 <= layers <= (MAX_LAYERS if scaling else 1) and int(scaling) <= factor <= MAX_FACTOR):
        raise DecodeError("the number of layers or the expansion is out of range")
    return scaling


def _check_items(total: int, by_layer: list[int]) -> None:
    if total != sum(by_layer) or max(by_layer) > MAX_CAPACITY:
        raise DecodeError("the item counts are inconsistent")


def _summary(bloom: RedisBloom) -> tuple[int, int, int, int]:
    layers = bloom.layers()
    options = _EXACT_SIZE | _WIDE_HASH | (0 if bloom.expansion else _NONSCALING)
    return sum(layer.items for layer in layers), len(layers), options, bloom.factor


def read(source: rdb.Reader) -> RedisBloom:
    items = source.uint("the number of items")
    count = source.uint("the number of layers")
    options = source.uint("the options")
    factor = source.uint("the expansion")
    scaling = _is_scaling(options, factor, count)
    layer = None
    for _ in range(count):
        capacity = source.uint("a layer's capacity")
        error = source.real("a layer's error rate")
        hashes = source.uint("a layer's number of hashes")
        bits_per_item = source.real("a layer's bits per item")
        bits = source.uint("a layer's size")
        if source.uint("a layer's size as a power of two"):
            raise UnsupportedError(_POWER_OF_TWO)
        if bits % 64 and not bits % 8:
            raise UnsupportedError(_WHOLE_BYTES)
        shape = check_shape(Shape(capacity, bits, hashes, error, bits_per_item))
        table = source.table("a layer's table", bits // 8)
        layer = shape.layer(layer, table, source.uint("a layer's number of items"))
        layer.tally(table)
    assert layer is not None
    bloom = RedisBloom(scaling, factor, layer)
    _check_items(items, [each.items for each in bloom.layers()])
    return bloom


def write(bloom: RedisBloom, out: rdb.Writer) -> None:
    out.uint(*_summary(bloom))
    for layer in bloom.layers():
        out.uint(layer.capacity)
        out.real(layer.shape.error)
        out.uint(layer.hashes)
        out.real(layer.shape.bits_per_item)
        out.uint(layer.bits, 0)
        out.blob(layer.table)
        out.uint(layer.items)


def header(bloom: RedisBloom) -> bytes:
    pieces = [_HEADER.pack(*_summary(bloom))]
    for layer in bloom.layers():
        capacity, bits, hashes, error, per_item = layer.shape
        pieces.append(
            _LAYER.pack(bits // 8, bits, layer.items, error, per_item, hashes, capacity, 0)
        )
    return b"".join(pieces)


def header_of(fields: list[float]) -> bytes:
    """From a payload's fields, with each table's length in its place."""
    pieces = [_HEADER.pack(*fields[:4])]
    for at in range(4, len(fields), 8):
        capacity, error, hashes, per_item, bits, power, size, items = fields[at : at + 8]
        pieces.append(_LAYER.pack(size, bits, items, error, per_item, hashes, capacity, power))
    return b"".join(pieces)


def from_header(data: bytes, room: int) -> RedisBloom:
    """The filter that a header describes, with empty tables."""
    if len(data) < _HEADER.size:
        raise DecodeError("the header is cut short")
    total, count, options, factor = _HEADER.unpack_from(data)
    if count and len(data) == _HEADER.size + count * _OLD_LAYER_SIZE:
        raise UnsupportedError("the chunks of an early RedisBloom 2.2 are not supported")
    if len(data) != _HEADER.size + count * _LAYER.size:
        raise DecodeError("the header has the wrong length")
    scaling = _is_scaling(options, factor, count)
    rows = []
    for row in _LAYER.iter_unpack(data[_HEADER.size :]):
        size, bits, items, error, per_item, hashes, capacity, power = row
        if power:
            raise UnsupportedError(_POWER_OF_TWO)
        if bits != 8 * size:
            raise DecodeError("a layer's sizes in bits and in bytes differ")
        rows.append((check_shape(Shape(capacity, bits, hashes, error, per_item)), items))
    _check_items(total, [items for _, items in rows])
    needed = sum(shape.bits // 8 for shape, _ in rows)
    check_size(needed)
    if needed > room:
        raise NoRoom
    layer = None
    for shape, items in rows:
        layer = shape.layer(layer, None, items)
    assert layer is not None
    return RedisBloom(scaling, factor, layer)
