"""What a move carries, as records of the log: the slots' keys, and then their later writes."""

import re
from collections import deque
from collections.abc import Iterator

import hiredis

from sketchd import cpu
from sketchd.cluster import slots
from sketchd.engine.deadlines import Entry
from sketchd.protocol.framer import Framer
from sketchd.protocol.limits import ACCEPTED_BULK_LENGTH
from sketchd.protocol.request import Request
from sketchd.sketches.core import pieces
from sketchd.sketches.core.encoder import Encoder
from sketchd.sketches.core.pieces import PIECE_BYTES
from sketchd.storage import records, stand_ins
from sketchd.storage.snapshot_file import LAYOUTS

MAX_TAIL_BYTES = 256 << 20
OUTRUN = "the slots are written to faster than they can be sent"

_HEADER = records.RECORD_HEADER
_FIRST_KEY = re.compile(rb"\*\d+\r\n\$\d+\r\n[^\r]+\r\n\$(\d+)\r\n")


def flags_of(numbers: frozenset[int]) -> bytes:
    """A byte for each slot."""
    flags = bytearray(slots.SLOTS)
    for number in numbers:
        flags[number] = 1
    return bytes(flags)


def weigh(entries: list[Entry], start: int, end: int, flags: bytes, table: cpu.Table) -> None:
    """Add the memory of each key in those slots to its slot's 64-bit number."""
    sizes = cpu.i64(table)
    for at in range(start, end):
        slot = slots.key_slot(stand_ins.key_of(entries, at))
        if flags[slot]:
            entry = entries[at]
            sizes[slot] += entry.charged


def keys_among(entries: list[Entry], start: int, end: int, flags: bytes) -> list[bytes]:
    """The highest first, so that few entries have to come down to fill their places."""
    keys = []
    for at in range(start, end):
        key = stand_ins.key_of(entries, at)
        if flags[slots.key_slot(key)]:
            keys.append(key)
    return keys[::-1]


def snapshot(entries: list[Entry], flags: bytes, now: int, largest: int) -> Iterator[bytes]:
    """For a child to read. Keys of up to `largest` bytes go together, and others in chunks."""

    def record(*words: bytes) -> bytes:
        return records.frame([(now, hiredis.pack_command(words))])

    at = 0
    while at < len(entries):
        parts: list[cpu.Bytes] = []
        at, key, large = _encode_small(Encoder(parts.append), entries, at, flags, largest)
        if encoded := b"".join(parts):
            yield record(b"SLOT.KEYS", key, encoded)
        if large is not None:
            for chunk in _chunks(pieces.Outgoing(large.value)):
                yield record(b"SLOT.CHUNK", large.key, b"%d" % large.deadline, chunk.packed())


def _encode_small(
    out: Encoder, entries: list[Entry], at: int, flags: bytes, largest: int
) -> tuple[int, bytes, Entry | None]:
    """A record's worth. Gives where to go on, one of its keys, and a large entry that ended it."""
    key, large, memory = b"", None, 0
    while at < len(entries) and large is None and memory < PIECE_BYTES:
        if flags[slots.key_slot(stand_ins.key_of(entries, at))]:
            entry = stand_ins.of_element(entries, at, LAYOUTS)
            if entry.charged > largest and not isinstance(entry.value, pieces.Incoming):
                large = entry
            else:
                key = entry.key
                out.blob(key)
                out.uint(entry.deadline)
                entry.value.dump(out)
                memory += entry.charged
        at += 1
    out.flush()
    return at, key, large


def _chunks(dump: pieces.Outgoing) -> Iterator[pieces.Chunk]:
    chunk = dump.only_chunk() or dump.chunk_after(0, 1)
    while chunk is not None:
        yield chunk
        chunk = None if chunk.cursor == pieces.LAST else dump.chunk_after(chunk.cursor, 1)


class Tail:
    """Subscribes to the log, and keeps the writes to some slots.

    A logged request names a key first, and its keys share a slot. No flush runs during a move.
    """

    def __init__(self, flags: bytes) -> None:
        self.records: deque[bytes] = deque()
        self.size = 0
        self.failure = ""
        self._flags = flags
        self._staged: set[bytes] = set()  # the names of large requests for those slots
        self._framer = Framer(ACCEPTED_BULK_LENGTH)

    def take(self, data: bytes) -> None:
        at = 0
        while at < len(data) and not self.failure:
            length, stamp, _, _ = _HEADER.unpack_from(data, at)
            at += _HEADER.size + length
            if kept := self._sift(data[at - length : at]):
                self.records.append(records.frame([(stamp, kept)]))
                self.size += len(self.records[-1])
            if self.size > MAX_TAIL_BYTES:
                self.failure = OUTRUN

    def pop(self, most: int) -> bytes:
        """Whole records, until they pass that many bytes."""
        taken, size = [], 0
        while self.records and size < most:
            taken.append(self.records.popleft())
            size += len(taken[-1])
        self.size -= size
        return b"".join(taken)

    def _sift(self, requests: bytes) -> bytes:
        kept = []
        self._framer.feed(requests)
        while (request := self._framer.next()) is not None:
            if request.count > 1 and self._concerns(request):
                kept.append(cpu.extract(request.data, request.start, request.end))
        return b"".join(kept)

    def _concerns(self, request: Request) -> bool:
        start = request.word_start(0)
        is_long = request.word_end(0) - start > len(b"STAGE.")
        if is_long and cpu.equal(request.data, start, cpu.view(b"STAGE."), 0, 6):
            return self._concerns_staged(request)
        slot = slots.slot_of(request.data, request.word_start(1), request.word_end(1))
        return self._flags[slot] != 0

    def _concerns_staged(self, request: Request) -> bool:
        name = request.word(1)
        if request.word(0) == b"STAGE.PART" and request.word(3) == b"0":
            part = request.word(4)
            head = _FIRST_KEY.match(part)
            if head is None or head.end() + int(head[1]) > len(part):
                self.failure = "a large request has a key too long to be followed"
            elif self._flags[slots.key_slot(part[head.end() : head.end() + int(head[1])])]:
                self._staged.add(name)
        return name in self._staged
