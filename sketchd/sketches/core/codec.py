"""The encoding of a sketch, shared by snapshots, the log and DUMP.

A sketch is its tag, its layout's version, and then its own fields:

    uint     LEB128, below 2^63
    real     8 bytes, IEEE 754, little-endian
    blob     a uint length, then the bytes
    table    runs of (uint zeros skipped, uint length, bytes), ending with a run of length 0;
             the reader knows the table's size from the fields before it

Only whole 64 KB blocks of zeros are skipped, so equal sketches have equal encodings.
"""

from collections.abc import Callable
from typing import TypeVar

from sketchd import cpu, memory
from sketchd.pacing import BLOCK_BYTES, pace
from sketchd.sketches.core.contract import MAX_SKETCH_BYTES, NoRoom, Sketch, SketchError
from sketchd.sketches.core.encoder import VERSIONS, Encoder
from sketchd.sketches.core.tables import allocate

__all__ = ["DecodeError", "Decoder", "Encoder", "NewerLayout", "decode", "encode", "register"]

S = TypeVar("S", bound=Sketch)

NEWER_SKETCHD = "needs a newer sketchd"

_LARGEST = 2**63 - 1
_PROGRESS_BYTES = 1 << 20
_MAX_NESTING = 4
_MAX_TAG_LENGTH = 32

_LOADERS: dict[bytes, Callable[["Decoder", int], Sketch]] = {}


class DecodeError(SketchError):
    """The bytes are not a sketch that this version can load."""


class NewerLayout(DecodeError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} {NEWER_SKETCHD}")


def register(tag: str, version: int, load: Callable[["Decoder", int], Sketch]) -> None:
    """`load(source, version)` must read every layout version from 1 up to `version`."""
    _LOADERS[tag.encode()] = load
    VERSIONS[tag.encode()] = version


def registered_tags() -> set[bytes]:
    return set(_LOADERS)


class Decoder:
    """Reads fields from `data`, each within stated bounds, because compiled code trusts them.

    Tables may take `room` bytes in all; past that, NoRoom is raised before allocating.

    `on_progress` is for a file whose checksum has held, which is then read just once. It is given
    the offset after each megabyte of tables. Compiled code never hands over the GIL by itself, so
    calling it is also what lets other threads run.
    """

    def __init__(
        self, data: cpu.Bytes, room: int = 2**62, on_progress: Callable[[int], None] | None = None
    ) -> None:
        self._on_progress = on_progress
        self._reported = 0
        self._data = memoryview(data)
        self._bytes = cpu.readable(self._data)
        self._size = len(self._data)
        self._room = room
        self._depth = 0
        self.offset = 0
        # Asked for each table, by its size. It gives those that `Encoder.divert` took.
        self.supply: Callable[[int], cpu.Table | None] | None = None

    def remaining(self) -> int:
        return self._size - self.offset

    def uint(self, what: str, low: int = 0, high: int = _LARGEST) -> int:
        number = 0
        for shift in range(0, 64, 7):
            if self.offset == self._size:
                raise DecodeError("the data is cut short")
            byte = self._bytes[self.offset]
            self.offset += 1
            if shift == 63 and byte:
                break
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                if low <= number <= high:
                    return number
                break
        raise DecodeError(f"{what} is out of range")

    def real(self, what: str, low: float, high: float) -> float:
        number = cpu.load_real(self._bytes, self._skip(8))
        if not low <= number <= high:
            raise DecodeError(f"{what} is out of range")
        return number

    def blob(self, what: str, longest: int = _LARGEST) -> bytes:
        start = self._skip(self.uint(what, 0, longest))
        return cpu.extract(self._bytes, start, self.offset)

    def view(self, what: str) -> memoryview:
        """A blob, where it lies."""
        start = self._skip(self.uint(what))
        return self._data[start : self.offset]

    def claim(self, size: int) -> None:
        """Account for memory that is about to be allocated."""
        if size > MAX_SKETCH_BYTES:
            raise DecodeError("a table is larger than any sketch")
        wanted = size
        if wanted > self._room:
            raise NoRoom(f"no room for {size} bytes")
        self._room -= wanted

    def table(self, size: int) -> cpu.Table:
        self.claim(size)
        if self.supply is not None and (table := self.supply(size)) is not None:
            return table
        start, length = self.offset, size
        if self._on_progress is None:
            self._read_runs(length, None)  # a first pass, so that bad data allocates nothing
            self.offset = start
        table = allocate(length)
        self._read_runs(length, table)
        return table

    def _read_runs(self, size: int, target: cpu.Table | None) -> None:
        at = 0
        while True:
            at += self.uint("a table's gap", 0, size - at)
            length = self.uint("a table's run", 0, size - at)
            if not length:
                return
            start = self._skip(length)
            if target is not None and length <= BLOCK_BYTES:
                cpu.copy(cpu.u8(target), at, self._bytes, start, length)
            elif target is not None:
                memory.fill(target, self._data[start : self.offset], at)
            at += length
            if size > BLOCK_BYTES:
                pace()
            if target is not None:
                self._report_progress()

    def _report_progress(self) -> None:
        if self._on_progress is not None and self.offset - self._reported >= _PROGRESS_BYTES:
            self._reported = self.offset
            self._on_progress(self.offset)

    def sketch(self, kind: type[S]) -> S:
        tag = self.blob("a sketch's tag", _MAX_TAG_LENGTH)
        version = self.uint("a sketch's version", 1)
        load = _LOADERS.get(tag)
        if load is None:
            raise NewerLayout(f"the unknown sketch type {repr(tag)[1:]}")
        if version > VERSIONS[tag]:
            raise NewerLayout(f"{tag.decode()} layout version {version}")
        if self._depth == _MAX_NESTING:
            raise DecodeError("sketches are nested too deeply")
        self._depth += 1
        sketch = load(self, version)
        self._depth -= 1
        if not isinstance(sketch, kind):
            raise DecodeError(f"a {tag.decode()} sketch cannot stand here")
        sketch.changed = False
        return sketch

    def _skip(self, length: int) -> int:
        """Step over that many bytes, and give their offset."""
        if length > self._size - self.offset:
            raise DecodeError("the data is cut short")
        self.offset += length
        return self.offset - length


def encode(sketch: Sketch, blank: bool = False) -> bytes:
    pieces: list[cpu.Bytes] = []
    out = Encoder(pieces.append, blank)
    sketch.dump(out)
    out.flush()
    return b"".join(pieces)


def decode(data: cpu.Bytes, room: int = 2**62) -> Sketch:
    source = Decoder(data, room)
    sketch = source.sketch(Sketch)
    if source.remaining():
        raise DecodeError("there are bytes after the sketch")
    return sketch
