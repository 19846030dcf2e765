"""The lengths, strings and modules' fields of an RDB file. `rdb` describes their encodings."""

import struct
from collections.abc import Iterator

from sketchd.interop import compression, rdb
from sketchd.interop.files.stream import Stream
from sketchd.sketches.core.codec import DecodeError

_SIGNED_TAG, _FLOAT_TAG = 1, 3


def length(stream: Stream) -> int:
    return rdb.read_length(stream.byte(), stream.take)


def skip_string(stream: Stream) -> int:
    """Gives the length that it has, or unpacks to."""
    size = first = stream.byte()
    if first < 0x40:
        stream.skip(size)
        return size
    if first in rdb.INTEGER_WIDTHS:
        return len(rdb.digits_of(stream.take(rdb.INTEGER_WIDTHS[first])))
    stored, size = _sizes(stream, first)
    stream.skip(stored)
    return size


def string(stream: Stream, sizes: range) -> bytes | None:
    """One of another size is stepped over."""
    first = stream.byte()
    if first in rdb.INTEGER_WIDTHS:
        digits = rdb.digits_of(stream.take(rdb.INTEGER_WIDTHS[first]))
        return digits if len(digits) in sizes else None
    stored, size = _sizes(stream, first)
    if size not in sizes:
        stream.skip(stored)
        return None
    return (
        b"".join(_unpacked(stream, stored, size)) if first == rdb.COMPRESSED else stream.take(size)
    )


def _sizes(stream: Stream, first: int) -> tuple[int, int]:
    """In the file, and unpacked."""
    if first != rdb.COMPRESSED:
        size = rdb.read_length(first, stream.take)
        return size, size
    stored, size = length(stream), length(stream)
    if not stored // 2 <= size <= stored * compression.BEST_RATIO:
        raise DecodeError("a string cannot unpack to the length that it declares")
    return stored, size


def _unpacked(stream: Stream, stored: int, size: int) -> Iterator[bytes]:
    end = stream.offset + stored
    for piece in compression.unpack_pieces(stream.pieces(stored)):
        size -= len(piece)
        if size < 0:
            break
        yield piece
    if size or stream.offset != end:
        raise DecodeError("a string is not valid LZF data")


def module_fields(stream: Stream) -> Iterator[float]:
    """Steps over them. A string is given as its length."""
    while (tag := length(stream)) != rdb.END_TAG:
        yield skip_string(stream) if tag == rdb.STRING_TAG else _number(stream, tag)


def module_strings(stream: Stream) -> Iterator[bytes]:
    """The strings among the fields, in pieces."""
    while (tag := length(stream)) != rdb.END_TAG:
        if tag != rdb.STRING_TAG:
            _number(stream, tag)
        elif (first := stream.byte()) in rdb.INTEGER_WIDTHS:
            yield rdb.digits_of(stream.take(rdb.INTEGER_WIDTHS[first]))
        elif first == rdb.COMPRESSED:
            yield from _unpacked(stream, *_sizes(stream, first))
        else:
            yield from stream.pieces(_sizes(stream, first)[0])


def _number(stream: Stream, tag: int) -> float:
    if tag in (rdb.UINT_TAG, _SIGNED_TAG):
        return length(stream)
    if tag == rdb.REAL_TAG:
        return float(struct.unpack("<d", stream.take(8))[0])
    if tag == _FLOAT_TAG:
        return float(struct.unpack("<f", stream.take(4))[0])
    raise DecodeError(f"a module's field has the unknown tag {tag}")
