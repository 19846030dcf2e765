"""The frame and the fields of a Redis DUMP payload.

    payload   a type byte, the value, the RDB version as a u16, and a CRC-64 of all that
    length    6 or 14 bits after the prefix 00 or 01; or 0x80 or 0x81 and a big-endian u32 or u64
    string    a length and the bytes; or 0xC0 to 0xC2 and an integer whose digits it is; or 0xC3,
              the lengths after and before compression, and LZF data
    module    a length that spells its name and version, then fields that each follow a tag

Numbers are little-endian unless stated.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from string import ascii_lowercase, ascii_uppercase, digits

import anycrc

from sketchd import chores, cpu
from sketchd.interop import compression
from sketchd.pacing import blocks
from sketchd.sketches.core import tables
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.core.contract import MAX_SKETCH_BYTES, NoRoom
from sketchd.sketches.core.envelope import BAD_FRAME

VERSION = 14  # of Redis 8.8, and the newest that is read
STRING = 0
MODULE = 7
CRC = anycrc.Model("CRC64-REDIS")
END_TAG, UINT_TAG, REAL_TAG, STRING_TAG = 0, 2, 4, 5
INTEGER_WIDTHS = {0xC0: 1, 0xC1: 2, 0xC2: 4}
COMPRESSED = 0xC3
FRAME_BYTES = 11  # of a payload, around its value

# A server refuses a version above its own. DUMP began in Redis 2.6, and tagged fields in 4.0.
_OLDEST_VERSIONS = {STRING: 6, MODULE: 8}
_FOOTER = struct.Struct("<HQ")
_FLOAT = struct.Struct("<d")
_ALPHABET = ascii_uppercase + ascii_lowercase + digits + "-_"
_COMPRESS_FROM = 21


class Reader:
    """Checks a payload's frame, and reads its fields within stated bounds.

    What it unpacks may take `room` bytes in all; past that, NoRoom is raised beforehand.
    """

    def __init__(self, payload: cpu.Bytes, room: int) -> None:
        if len(payload) <= _FOOTER.size:
            raise DecodeError(BAD_FRAME)
        whole = memoryview(payload)
        version, checksum = _FOOTER.unpack(whole[-_FOOTER.size :])
        if checksum != _checksum(whole[:-8], 0):
            raise DecodeError(BAD_FRAME)
        if version > VERSION:
            raise DecodeError(f"{BAD_FRAME}: RDB version {version} is newer than {VERSION}")
        self.kind = payload[0]
        self.room = room
        self._rest = whole[1 : -_FOOTER.size]

    def module(self) -> tuple[str, int]:
        """A module type's name, and the version of its encoding."""
        return module_of(self._length(self._byte()))

    def uint(self, what: str, low: int = 0, high: int = 2**63 - 1) -> int:
        self._expect(UINT_TAG, what)
        number = self._length(self._byte())
        if not low <= number <= high:
            raise DecodeError(f"{what} is out of range")
        return number

    def real(self, what: str) -> float:
        self._expect(REAL_TAG, what)
        number: float = _FLOAT.unpack(self._take(8))[0]
        return number

    def blob(self, what: str, size: int | None = None) -> cpu.Bytes:
        """A string field, which must have `size` bytes if that is given."""
        self._expect(STRING_TAG, what)
        return self.string(what, size)

    def skip(self, what: str, size: int) -> None:
        """Pass over a string field of `size` bytes without unpacking it."""
        self._expect(STRING_TAG, what)
        first = self._byte()
        stored = length = self._length(self._byte() if first == COMPRESSED else first)
        if first == COMPRESSED:
            length = self._length(self._byte())
        if length != size or length > stored * compression.BEST_RATIO:
            raise DecodeError(f"{what} has the wrong size")
        self._take(stored)

    def table(self, what: str, size: int) -> cpu.Table:
        data = self.blob(what, size)
        return tables.duplicate(data) if isinstance(data, bytes | memoryview) else data

    def string(self, what: str, size: int | None = None) -> cpu.Bytes:
        first = self._byte()
        if first == COMPRESSED:
            return self._decompress(what, size)
        data: cpu.Bytes
        if first in INTEGER_WIDTHS:
            data = digits_of(self._take(INTEGER_WIDTHS[first]))
        else:
            data = self._take(self._length(first))
        self._claim(what, len(data), size)
        return data

    def finish(self) -> None:
        if self.kind == MODULE:
            self._expect(END_TAG, "the end of the value")
        if self._rest:
            raise DecodeError("there are bytes after the value")

    def _decompress(self, what: str, size: int | None) -> cpu.Table:
        packed_length = self._length(self._byte())
        length = self._length(self._byte())
        packed = self._take(packed_length)
        if not 0 < length <= packed_length * compression.BEST_RATIO:
            raise DecodeError(f"{what} cannot unpack to the length that it declares")
        self._claim(what, length, size)
        data = compression.unpack(packed, length)
        if data is None:
            raise DecodeError(f"{what} is not valid LZF data")
        return data

    def _claim(self, what: str, length: int, expected: int | None) -> None:
        if length > MAX_SKETCH_BYTES or expected not in (None, length):
            raise DecodeError(f"{what} has the wrong size")
        if length > self.room:
            raise NoRoom(f"no room for {length} bytes")
        self.room -= length

    def _expect(self, tag: int, what: str) -> None:
        if self._byte() != tag:
            raise DecodeError(f"{what} is not where it should be")

    def _length(self, first: int) -> int:
        return read_length(first, self._take)

    def _byte(self) -> int:
        return self._take(1)[0]

    def _take(self, length: int) -> memoryview:
        if length > len(self._rest):
            raise DecodeError("the data is cut short")
        taken, self._rest = self._rest[:length], self._rest[length:]
        return taken


class Writer:
    """Streams a payload to `write`, choosing each field's form as Redis does."""

    def __init__(self, write: Callable[[cpu.Bytes], object], kind: int) -> None:
        self._write = write
        self._kind = kind
        self._checksum = 0
        self._put(bytes([kind]))

    def module(self, name: str, version: int) -> None:
        number = 0
        for letter in name:
            number = number << 6 | _ALPHABET.index(letter)
        self._length(number << 10 | version)

    def uint(self, *numbers: int) -> None:
        for number in numbers:
            self._length(UINT_TAG)
            self._length(number)

    def real(self, number: float) -> None:
        self._length(REAL_TAG)
        self._put(_FLOAT.pack(number))

    def blob(self, data: cpu.Bytes) -> None:
        self._length(STRING_TAG)
        self.string(data)

    def string(self, data: cpu.Bytes) -> None:
        if integer := _as_integer(data):
            self._put(integer)
            return
        packed = compression.pack(data) if len(data) >= _COMPRESS_FROM else None
        if packed is not None:
            self._put(bytes([COMPRESSED]))
            self._length(packed.size)
        self._length(len(data))
        pieces = [data] if packed is None else packed.take()[::-1]
        try:
            while pieces:
                self._put(pieces.pop())  # so that they are not all held twice
        finally:
            chores.discard(pieces)

    def finish(self) -> None:
        if self._kind == MODULE:
            self._length(END_TAG)
        self._write(_footer(self._kind, self._checksum))

    def _length(self, number: int) -> None:
        if number < 1 << 6:
            self._put(bytes([number]))
        elif number < 1 << 14:
            self._put((0x4000 | number).to_bytes(2, "big"))
        elif number < 1 << 32:
            self._put(b"\x80" + number.to_bytes(4, "big"))
        else:
            self._put(b"\x81" + number.to_bytes(8, "big"))

    def _put(self, data: cpu.Bytes) -> None:
        self._write(data)
        self._checksum = _checksum(memoryview(data), self._checksum)


def read_length(first: int, take: Callable[[int], bytes | memoryview]) -> int:
    if first < 0x40:
        return first
    if first < 0x80:
        return (first & 0x3F) << 8 | take(1)[0]
    if first > 0x81:
        raise DecodeError("a length is malformed")
    return int.from_bytes(take(4 if first == 0x80 else 8), "big")


def module_of(number: int) -> tuple[str, int]:
    return "".join(_ALPHABET[number >> shift & 63] for shift in range(58, 9, -6)), number & 1023


def digits_of(integer: bytes | memoryview) -> bytes:
    return b"%d" % int.from_bytes(integer, "little", signed=True)


def framed(kind: int, value: Iterable[bytes]) -> Iterator[bytes]:
    """The payload of a value that is already encoded."""
    yield bytes([kind])
    checksum = CRC.calc(bytes([kind]))
    for piece in value:
        checksum = CRC.calc(piece, checksum)
        yield piece
    yield _footer(kind, checksum)


def _footer(kind: int, checksum: int) -> bytes:
    version = _OLDEST_VERSIONS[kind]
    return _FOOTER.pack(version, CRC.calc(version.to_bytes(2, "little"), checksum))


def _checksum(data: memoryview, checksum: int) -> int:
    for block in blocks(len(data)):
        checksum = CRC.calc(data[block], checksum)
    return checksum


def _as_integer(data: cpu.Bytes) -> bytes | None:
    """The short form of a string that is exactly the digits of a 32-bit integer."""
    text = bytes(data[:12])
    if not text.removeprefix(b"-").isdigit() or b"%d" % (number := int(text)) != text:
        return None
    for prefix, width in INTEGER_WIDTHS.items():
        if -(1 << 8 * width - 1) <= number < 1 << 8 * width - 1:
            return bytes([prefix]) + number.to_bytes(width, "little", signed=True)
    return None
