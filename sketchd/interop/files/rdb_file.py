"""Finds the keys of an RDB file.

After the magic come records that each start with a byte: an opcode, or the type of the key and the
value that follow. The last opcode is 255, and then comes a CRC-64 of the file, or zero for none.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sketchd.interop import bloom_formats, chunks, cuckoo_formats, hyperloglog, payload, rdb
from sketchd.interop.files import rdb_fields
from sketchd.interop.files.entries import Entry, Filter, Payload, String, Unread, Value
from sketchd.interop.files.rdb_layouts import Dialect
from sketchd.interop.files.stream import Stream
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.core.envelope import UnsupportedError

_AUX, _DEADLINE_MS, _DEADLINE_SECONDS, _DATABASE, _END = 250, 252, 253, 254, 255
_SMALL = 512 * 1024  # a value of no more is read at once
_MOST_FIELDS = 1 << 16  # more than a filter of the most layers has
_KEY_SIZES, _NAME_SIZES = range(2**29 + 1), range(1025)
_HEADERS = {chunks.BLOOM: bloom_formats.header_of, chunks.CUCKOO: cuckoo_formats.header_of}
_END_MARK = re.compile(rb"[0-9a-f]{40}")  # which `redis-cli --rdb -` cannot take off a pipe

AOF_REMEDY = "start a Redis on it, run SAVE, and import that RDB file"
_AOF_BASE = (
    "this is the base of an append-only file: the writes in its .incr.aof files are not read"
)
_ARRIVING = (
    "slots were moving to this node: take their keys from the file of the node that had them"
)


class _Head(NamedTuple):
    db: int
    key: bytes
    deadline: int | None
    kind: int


class _Large(NamedTuple):
    size: int
    header: bytes | None  # a filter's, which takes fields from behind its tables


class RdbReader:
    def __init__(self, dialect: Dialect) -> None:
        self.keys: Counter[int | None] = Counter()
        self.warnings: set[str] = set()
        self._dialect = dialect
        self._large: dict[int, _Large] = {}  # by offset

    def check(self, stream: Stream) -> None:
        for head in self._heads(stream, _NAME_SIZES):  # a damaged length must not take memory
            start, header = stream.offset, None
            if head.kind == rdb.MODULE:
                header = _step_over_module(stream)
            elif head.kind == rdb.STRING:
                rdb_fields.string(stream, hyperloglog.LENGTHS)
            else:
                self._dialect.types[head.kind][1](stream)
            if stream.offset - start > _SMALL:
                self._large[start] = _Large(stream.offset - start, header)
            self.keys[head.db] += 1

    def entries(self, stream: Stream) -> Iterator[Entry]:
        for db, key, deadline, kind in self._heads(stream, _KEY_SIZES):
            start = stream.offset
            if large := self._large.get(start):
                yield Entry(db, key, deadline, self._large_value(stream, kind, large))
                stream.skip(start + large.size - stream.offset)
            else:
                yield Entry(db, key, deadline, self._small_value(stream, kind))

    def _small_value(self, stream: Stream, kind: int) -> Value:
        if kind == rdb.STRING:
            return String(rdb_fields.string(stream, hyperloglog.LENGTHS))
        name, step_over = self._dialect.types[kind]
        if kind != rdb.MODULE:
            step_over(stream)
            return Unread(name)
        start, ahead = stream.offset, stream.ahead(_SMALL)
        step_over(stream)
        data = bytes(ahead[: stream.offset - start])
        return _module_value(Stream(iter([data])), len(data), None)

    def _large_value(self, stream: Stream, kind: int, large: _Large) -> Value:
        if kind == rdb.MODULE:
            return _module_value(stream, *large)
        return String(None) if kind == rdb.STRING else Unread(self._dialect.types[kind][0])

    def _heads(self, stream: Stream, key_sizes: range) -> Iterator[_Head]:
        """Each leaves the stream at its value, which the caller has to pass."""
        db, deadline, dialect = 0, None, self._dialect
        while True:
            stream.entry = None
            offset, code = stream.offset, stream.byte()
            if code in dialect.types:
                key = rdb_fields.string(stream, key_sizes) or b""
                stream.entry = offset, key
                yield _Head(db, key, deadline, code)
                deadline = None
            elif code in dialect.opcodes:
                dialect.opcodes[code](stream)
                if code == dialect.slot_import:
                    self.warnings.add(_ARRIVING)
            elif code == _DEADLINE_MS:
                deadline = stream.number(8, signed=True)
            elif code == _DEADLINE_SECONDS:
                deadline = 1000 * stream.number(4, signed=True)
            elif code == _DATABASE:
                db = rdb_fields.length(stream)
            elif code == _AUX:
                if [rdb_fields.string(stream, _NAME_SIZES) for _ in "kv"] == [b"aof-base", b"1"]:
                    self.warnings.add(_AOF_BASE)
            elif code == _END:
                break
            else:
                raise DecodeError(f"the type or opcode {code} at offset {offset} is unknown")
        stream.check_sum(may_lack=True)
        _check_end(stream)


def _check_end(stream: Stream) -> None:
    rest = bytes(stream.ahead(64))
    if re.match(rb"\*\d|#TS:", rest):
        raise UnsupportedError(
            f"it is an append-only file, whose commands from offset {stream.offset} may change "
            f"the sketches of its RDB preamble: {AOF_REMEDY}"
        )
    if rest and not _END_MARK.fullmatch(rest):
        raise DecodeError("there are bytes after the checksum")


def _step_over_module(stream: Stream) -> bytes | None:
    """Gives the header that SCANDUMP would, if it is a filter with the usual fields."""
    name, _ = rdb.module_of(rdb_fields.length(stream))
    fields = rdb_fields.module_fields(stream)
    first = list(islice(fields, _MOST_FIELDS))
    for _field in fields:
        pass
    try:
        return _HEADERS[name](first) if name in _HEADERS else None
    except (ValueError, struct.error):  # then the server says what is wrong with its payload
        return None


def _module_value(stream: Stream, size: int, header: bytes | None) -> Value:
    name, version = rdb.module_of(rdb_fields.length(Stream(iter([bytes(stream.ahead(9))]))))
    try:
        payload.check_module(name, version)
    except DecodeError as error:
        return Unread(name, str(error))
    whole = Payload(size + rdb.FRAME_BYTES, rdb.framed(rdb.MODULE, stream.pieces(size)))
    return Filter(name, whole, header, _chunks(stream)) if header else whole


def _chunks(stream: Stream) -> Iterator[tuple[int, bytes]]:
    rdb_fields.length(stream)
    cursor = 1
    for piece in rdb_fields.module_strings(stream):
        cursor += len(piece)
        yield cursor, piece
