"""Writes a sketch's fields, in the encoding that codec.py describes and reads."""

from collections.abc import Callable

from sketchd import cpu
from sketchd.pacing import pace

VERSIONS: dict[bytes, int] = {}  # the newest layout of each tag; `codec.register` fills it

_BLOCK = 64 * 1024
_FIRST_ROOM, _LONGEST_NUMBER = 384, 10
_is_zeros = bytes(_BLOCK).startswith


class Encoder:
    """Streams to `write`, passing large tables on as views and not as copies.

    With `blank`, tables are taken to be all zeros and are not looked at.
    """

    def __init__(self, write: Callable[[cpu.Bytes], object], blank: bool = False) -> None:
        self._write = write
        self._blank = blank
        self._size = 0  # of what is pending
        self._pending = cpu.zeros(_FIRST_ROOM)
        self._bytes = cpu.u8(self._pending)
        # Offered each table. One that it takes is left out, and `Decoder.supply` has to give it.
        self.divert: Callable[[cpu.Bytes], bool] | None = None

    def begin(self, tag: str, version: int = 0) -> None:
        """The tag's newest layout, unless an older one is named."""
        name = tag.encode()
        self.blob(name)
        self.uint(version or VERSIONS[name])

    def uint(self, number: int) -> None:
        self._reserve(_LONGEST_NUMBER)
        while number >= 0x80:
            self._bytes[self._size] = number & 0x7F | 0x80
            self._size += 1
            number >>= 7
        self._bytes[self._size] = number
        self._size += 1

    def uints(self, *numbers: int) -> None:
        for number in numbers:
            self.uint(number)

    def real(self, number: float) -> None:
        self._reserve(8)
        cpu.store(self._bytes, self._size, cpu.bits_of_real(number), 8)
        self._size += 8

    def blob(self, data: cpu.Bytes) -> None:
        self.uint(len(data))
        self._raw(data)

    def table(self, table: cpu.Bytes) -> None:
        if self.divert is not None and self.divert(table):
            return
        if self._blank:
            pass
        elif len(table) > _BLOCK:
            whole = memoryview(table)
            skipped = 0
            for start in range(0, len(whole), _BLOCK):
                if start:
                    pace()
                block = whole[start : start + _BLOCK]
                if _is_zeros(block):
                    skipped += len(block)
                else:
                    self.uint(skipped)
                    self.blob(block)
                    skipped = 0
        elif not _is_zeros(table):  # views of it would take longer than all the rest
            self.uint(0)
            self.blob(table)
        self.uint(0)
        self.uint(0)

    def _raw(self, data: cpu.Bytes) -> None:
        length = len(data)
        if length >= _BLOCK:
            self.flush()
            self._write(data)
            return
        self._reserve(length)
        cpu.copy(self._bytes, self._size, cpu.readable(data), 0, length)
        self._size += length
        if self._size >= _BLOCK:
            self.flush()

    def _reserve(self, extra: int) -> None:
        if self._size + extra > len(self._pending):
            larger = cpu.zeros(2 * self._size + extra + _FIRST_ROOM)
            cpu.copy(cpu.u8(larger), 0, self._bytes, 0, self._size)
            self._pending, self._bytes = larger, cpu.u8(larger)

    def flush(self) -> None:
        pending, self._size = cpu.extract(self._bytes, 0, self._size), 0
        self._write(pending)
