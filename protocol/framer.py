"""Finds requests in a byte stream and enforces the limits on them.

hiredis decodes quickly but trusts its input, so it sees only whole requests that were checked
here. The scan resumes where it stopped, and a declared length allocates nothing.
"""

import hiredis

from sketchd import cpu
from sketchd.protocol.buffer import Buffer
from sketchd.protocol.inline import UnbalancedQuotes, split_words
from sketchd.protocol.text import printable

_MAX_ARGUMENTS = MAX_ARGUMENTS = 1024 * 1024  # the first is its C twin
MAX_BULK_LENGTH = 512 * 1024 * 1024
MAX_LINE_LENGTH = 64 * 1024
UNAUTHENTICATED_ARGUMENTS = 10
UNAUTHENTICATED_BULK_LENGTH = 16 * 1024

_BATCH_REQUESTS = 64
_BATCH_BYTES = 32 * 1024
_BATCH_HEADERS = [b"*%d\r\n" % count for count in range(_BATCH_REQUESTS + 1)]

# What a length line can be, other than a length.
_INCOMPLETE = -1
_NEGATIVE = -2
_MALFORMED = -3
_ENDLESS = -4


class ProtocolError(Exception):
    """The stream is not RESP, or breaks a limit. Nothing after it can be read."""


class Framer:
    """`feed` it bytes, and call `next` until that gives None.

    After `next`, `pending[start:end]` is that request as it was sent; for an inline request the
    span is empty.
    """

    def __init__(self, max_bulk_length: int = MAX_BULK_LENGTH) -> None:
        self.max_bulk_length = max_bulk_length
        self.unauthenticated = False
        self.pending = Buffer()
        self.start = 0
        self.end = 0
        self._decoder = hiredis.Reader()
        self._batch: list[list[bytes]] = []
        self._batch_index = 0
        self._ends_table = bytearray(8 * _BATCH_REQUESTS)
        self._ends = cpu.i64(self._ends_table)
        self._scanned = 0  # everything before this offset has been checked
        self._searched = 0  # there is no line end between _scanned and this offset
        self._line_end = 0
        self._arguments_left = 0
        self._problem = ""

    def feed(self, data: bytes) -> None:
        self.pending.put(data)

    def unread(self) -> int:
        """Bytes fed and not yet returned as requests."""
        return self.pending.size - self.end

    def next(self) -> list[bytes] | None:
        if self._batch_index < len(self._batch):
            self.start = self.end
            self.end = self._ends[self._batch_index]
            self._batch_index += 1
            return self._batch[self._batch_index - 1]
        if self._batch_index:
            self._batch = []
            self._batch_index = 0
        if self.end > self.unread():  # so that each byte is moved about once
            self._discard_read()
        while not self._problem and self._scanned < self.pending.size:
            before = self.end
            if not self._arguments_left and self.pending.data[self._scanned] != ord("*"):
                words = self._read_inline()
                if words:
                    return words
            elif self._decode_batch():
                return self.next()
            if self.end == before:
                break
        if self._problem:
            raise ProtocolError(self._problem)
        self._discard_read()
        return None

    def _discard_read(self) -> None:
        if self.end:
            self.pending.drop_front(self.end)
            self._scanned -= self.end
            self._searched = max(0, self._searched - self.end)
            self.start = self.end = 0

    def _decode_batch(self) -> bool:
        """Decode the run of whole requests that comes next, as one array, in one hiredis call."""
        # AUTH lifts the limits for the very next request, so until then there is no reading ahead.
        most = 1 if self.unauthenticated else _BATCH_REQUESTS
        count = 0
        length = 0
        while count < most and length < _BATCH_BYTES and self._scan_request(count == 0):
            self._ends[count] = self._scanned
            length = self._scanned - self.end
            count += 1
        if count == 0:
            return False
        if count > 1:
            self._decoder.feed(_BATCH_HEADERS[count])
        self._decoder.feed(self.pending.table, self.end, length)
        decoded = self._decoder.gets()
        self._batch = decoded if count > 1 else [decoded]
        if length > 2 * _BATCH_BYTES:
            self._decoder = hiredis.Reader()  # the old one would keep its large buffer
        return True

    def _scan_request(self, first: bool) -> bool:
        """Check on to the end of one request. False if the batch cannot have another."""
        data = self.pending.data
        size = self.pending.size
        if not self._arguments_left and not self._scan_count(first):
            return False
        longest = UNAUTHENTICATED_BULK_LENGTH if self.unauthenticated else self.max_bulk_length
        while self._arguments_left:
            at = self._scanned
            if at == size:
                return False
            if data[at] != ord("$"):
                return self._refuse_type(at)
            length = self._read_length(at + 1)
            if length < 0 or length > longest:
                return self._refuse_length(length)
            at = self._line_end + length
            if at + 2 > size:
                return False
            if data[at] != ord("\r") or data[at + 1] != ord("\n"):
                return self._fail("expected CRLF after a bulk string")
            self._scanned = at + 2
            self._arguments_left -= 1
        return True

    def _scan_count(self, first: bool) -> bool:
        at = self._scanned
        if at == self.pending.size or self.pending.data[at] != ord("*"):
            return False
        count = self._read_length(at + 1)
        if count == _INCOMPLETE:
            return False
        if count == _ENDLESS:
            return self._fail("too big mbulk count string")
        if count == _MALFORMED or count > _MAX_ARGUMENTS:
            return self._fail("invalid multibulk length")
        if count <= 0:
            if first:  # a batch is one unbroken span, so only its first place can be skipped
                self.end = self._scanned = self._line_end
            return False
        if self.unauthenticated and count > UNAUTHENTICATED_ARGUMENTS:
            return self._fail("unauthenticated multibulk length")
        self._scanned = self._line_end
        self._arguments_left = count
        return True

    def _refuse_type(self, at: int) -> bool:
        got = printable(cpu.extract(self.pending.data, at, at + 1))
        return self._fail(f"expected '$', got '{got}'")

    def _refuse_length(self, length: int) -> bool:
        if length == _INCOMPLETE:
            return False
        if length == _ENDLESS:
            return self._fail("too big bulk count string")
        if 0 <= length <= self.max_bulk_length:
            return self._fail("unauthenticated bulk length")
        return self._fail("invalid bulk length")

    def _read_length(self, start: int) -> int:
        """The number on the line at `start`, leaving the next line's offset in `_line_end`."""
        data = self.pending.data
        stop = min(self.pending.size - 1, start + 18)
        at = start
        number = 0
        while at < stop and ord("0") <= data[at] <= ord("9"):
            number = number * 10 + (data[at] - ord("0"))
            at += 1
        if (
            at > start
            and at + 1 < self.pending.size
            and data[at] == ord("\r")
            and data[at + 1] == ord("\n")
            and (data[start] != ord("0") or at == start + 1)
        ):
            self._line_end = at + 2
            return number
        return self._classify_line(start)

    def _classify_line(self, start: int) -> int:
        found = self._find_line_end(start)
        if found < 0:
            return found
        line = cpu.extract(self.pending.data, start, found)
        is_negative = line[:1] == b"-" and line[1:-1].isdigit() and line.endswith(b"\r")
        return _NEGATIVE if is_negative else _MALFORMED

    def _find_line_end(self, start: int) -> int:
        stop = min(self.pending.size, start + MAX_LINE_LENGTH)
        found = self.pending.table.find(b"\n", max(start, self._searched), stop)
        if found >= 0:
            self._line_end = found + 1
            return found
        self._searched = stop
        return _ENDLESS if stop - start == MAX_LINE_LENGTH else _INCOMPLETE

    def _read_inline(self) -> list[bytes] | None:
        found = self._find_line_end(self._scanned)
        if found == _ENDLESS:
            self._fail("too big inline request")
        if found < 0:
            return None
        line = cpu.extract(self.pending.data, self._scanned, found)
        self.start = self.end = self._scanned = self._line_end
        try:
            return split_words(line)
        except UnbalancedQuotes:
            self._fail("unbalanced quotes in request")
            return None

    def _fail(self, problem: str) -> bool:
        """Keep the problem until the requests before it have been returned."""
        self._problem = problem
        return False
