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
from sketchd.sketches.core import codec, pieces
from sketchd.storage import records

MAX_TAIL_BYTES = 256 << 20
OUTRUN = "the slots are written to faster than they can be sent"

_RECORD_BYTES = 128 * 1024
_HEADER = records.RECORD_HEADER
_FIRST_KEY = re.compile(rb"\*\d+\r\n\$\d+\r\n[^\r]+\r\n\$(\d+)\r\n")


def flags_of(numbers: frozenset[int]) -> bytes:
    """A byte for each slot."""
    flags = bytearray(slots.SLOTS)
    for number in numbers:
        flags[number] = 1
    return bytes(flags)


def among(entries: list[Entry], flags: bytes) -> list[Entry]:
    return [entry for entry in entries if flags[slots.key_slot(entry.key)]]


def snapshot(entries: list[Entry], flags: bytes, now: int) -> Iterator[bytes]:
    """For a child to read."""
    requests, size = [], 0
    for request in _requests(among(entries, flags)):
        requests.append(request)
        size += len(request)
        if size >= _RECORD_BYTES:
            yield records.frame([(now, b"".join(requests))])
            requests, size = [], 0
    if requests:
        yield records.frame([(now, b"".join(requests))])


def _requests(entries: list[Entry]) -> Iterator[bytes]:
    for entry in entries:
        key, deadline, value = entry.key, b"%d" % entry.deadline, entry.value
        if entry.charged <= pieces.PIECE_BYTES or isinstance(value, pieces.Incoming):
            yield hiredis.pack_command((b"SLOT.KEY", key, deadline, codec.encode(value)))
            continue
        dump = pieces.Outgoing(value)
        chunk = dump.only_chunk() or dump.chunk_after(0, 1)
        while chunk is not None:
            yield hiredis.pack_command((b"SLOT.CHUNK", key, deadline, chunk.packed()))
            is_last = chunk.cursor == pieces.LAST
            chunk = None if is_last else dump.chunk_after(chunk.cursor, 1)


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
