"""Writes and reads the file of `sketchd export`. docs/compatibility.md gives its layout."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from zlib_ng.zlib_ng import crc32

from sketchd.interop import rdb
from sketchd.interop.files.entries import Entry, OwnChunks, Payload
from sketchd.interop.files.stream import Stream
from sketchd.sketches.core import pieces
from sketchd.sketches.core.codec import DecodeError

MAGIC = b"SKEXPORT"
VERSION = 1

_PAYLOAD, _CHUNKS, _END = 1, 2, 255
_HEAD = struct.Struct("<QQ")  # the deadline, and a payload's size
_BLOCK_BYTES = 2**20


class ExportWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._checksum = 0
        self._put(MAGIC + bytes([VERSION]))

    def add_payload(self, key: bytes, deadline: int, payload: bytes) -> None:
        self._add(_PAYLOAD, key, deadline, len(payload), _cut(payload))

    def add_chunks(self, key: bytes, deadline: int, chunks: Iterable[bytes]) -> None:
        """If they raise an error, the file is left as it was."""
        size, checksum = self._file.tell(), self._checksum
        try:
            self._add(_CHUNKS, key, deadline, 0, chunks)
        except Exception:
            self._file.seek(size)
            self._file.truncate()
            self._checksum = checksum
            raise

    def finish(self) -> None:
        self._put(bytes([_END]))
        self._put(self._checksum.to_bytes(8, "little"))

    def _add(self, form: int, key: bytes, deadline: int, size: int, value: Iterable[bytes]) -> None:
        self._put(bytes([form]))
        self._put_run(_cut(_HEAD.pack(deadline, size) + key))
        self._put_run(value)

    def _put_run(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self._put(struct.pack("<II", len(block), crc32(block)) + block)
        self._put(bytes(4))

    def _put(self, data: bytes) -> None:
        self._file.write(data)
        self._checksum = rdb.CRC.calc(data, self._checksum)


def _cut(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))


class ExportReader:
    def __init__(self) -> None:
        self.keys: Counter[int | None] = Counter()
        self.warnings: set[str] = set()

    def check(self, stream: Stream) -> None:
        self.keys.update(entry.db for entry in self.entries(stream))

    def entries(self, stream: Stream) -> Iterator[Entry]:
        while (form := stream.byte()) != _END:
            offset = stream.offset - 1
            if form not in (_PAYLOAD, _CHUNKS):
                raise DecodeError(f"the record type {form} at offset {offset} is unknown")
            head = b"".join(_run(stream))
            if len(head) < _HEAD.size:
                raise DecodeError("a record's head is too short")
            (deadline, size), key = _HEAD.unpack_from(head), head[_HEAD.size :]
            stream.entry = offset, key
            blocks = _run(stream)
            chunks = ((pieces.unpack(memoryview(block)).cursor, block) for block in blocks)
            value = Payload(size, blocks) if form == _PAYLOAD else OwnChunks(chunks)
            yield Entry(None, key, deadline or None, value)
            for _ in blocks:
                pass
            stream.entry = None
        stream.check_sum()
        if stream.ahead(1):
            raise DecodeError("there are bytes after the checksum")


def _run(stream: Stream) -> Iterator[bytes]:
    while size := stream.number(4):
        if size > _BLOCK_BYTES:
            raise DecodeError("a block's length is out of range")
        checksum, block = stream.number(4), stream.take(size)
        if crc32(block) != checksum:
            start = stream.offset - size - 8
            raise DecodeError(f"the block at offset {start} does not match its checksum")
        yield block
