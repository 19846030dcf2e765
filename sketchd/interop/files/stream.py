"""A file's bytes, read forwards with their offset and their CRC-64."""

from collections.abc import Iterator
from math import isqrt

from sketchd.interop import rdb
from sketchd.sketches.core.codec import DecodeError

_PIECE_BYTES = 512 * 1024


class Stream:
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self.entry: tuple[int, bytes] | None = None  # the offset and key of the one being read
        self._pieces = pieces
        self._has_more = True
        self._buffer = b""
        self._at = 0  # in the buffer
        self._dropped = 0  # bytes before the buffer
        self._checksum = 0  # of those

    @property
    def offset(self) -> int:
        return self._dropped + self._at

    def ahead(self, size: int) -> memoryview:
        """The next bytes, which stay unread. They are fewer at the file's end."""
        if self._at + size > len(self._buffer) and self._has_more:
            self._fill(2 * size)
        return memoryview(self._buffer)[self._at : self._at + size]

    def byte(self) -> int:
        if self._at == len(self._buffer):
            self._need(1)
        self._at += 1
        return self._buffer[self._at - 1]

    def take(self, size: int) -> bytes:
        if self._at + size > len(self._buffer):
            self._need(size)
        self._at += size
        return self._buffer[self._at - size : self._at]

    def number(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def pieces(self, size: int) -> Iterator[bytes]:
        for start in range(0, size, _PIECE_BYTES):
            yield self.take(min(size - start, _PIECE_BYTES))

    def skip(self, size: int) -> None:
        while self._at + size > len(self._buffer):
            size -= len(self._buffer) - self._at
            self._at = len(self._buffer)
            self._need(1)
        self._at += size

    def check_sum(self, may_lack: bool = False) -> None:
        """Reads the CRC-64 of all before it. With `may_lack`, zero stands for none."""
        self.entry = None
        offset, expected = self.offset, self._sum()
        if self.number(8) not in (expected, 0 if may_lack else expected):
            raise DecodeError(f"the checksum at offset {offset} does not match the bytes before it")

    def changed_byte(self) -> int | None:
        """Reads to the end. If one byte alone keeps the final checksum from matching, its offset.

        This CRC is linear, and zero for a sound file. So it is now that of the change followed by
        zeros, whose number is found by baby steps and giant steps.
        """
        while self.ahead(1):
            self._at = len(self._buffer)
        size, residue = self.offset, self._sum()
        stride = isqrt(size // 255) + 1
        zeros, known = bytes(stride), {}
        for change in range(1, 256):
            checksum = rdb.CRC.combine(rdb.CRC.calc(bytes([change])), 0, size)
            for extra in range(stride):
                known[checksum] = extra
                checksum = rdb.CRC.calc(b"\0", checksum)
        for added in range(stride, size + stride + 1, stride):
            residue = rdb.CRC.calc(zeros, residue)
            if residue in known and (offset := added - known[residue] - 1) < size:
                return offset
        return None

    def _sum(self) -> int:
        return int(rdb.CRC.calc(memoryview(self._buffer)[: self._at], self._checksum))

    def _need(self, size: int) -> None:
        self._fill(size)
        if self._at + size > len(self._buffer):
            self._at = len(self._buffer)
            raise DecodeError("the file ends too soon")

    def _fill(self, size: int) -> None:
        parts = [self._buffer[self._at :]]
        size -= len(parts[0])
        while size > 0 and (piece := next(self._pieces, b"")):
            parts.append(piece)
            size -= len(piece)
        self._has_more = size <= 0
        if len(parts) > 1:
            self._checksum, self._dropped = self._sum(), self.offset
            self._buffer, self._at = b"".join(parts), 0
