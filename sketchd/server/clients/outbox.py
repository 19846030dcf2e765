"""The sending half of a connection."""

import asyncio
from collections import deque
from collections.abc import Callable
from os import write

from sketchd import chores, cpu
from sketchd.engine.session import Session
from sketchd.storage.commit import Recipient

CONGESTED_BYTES = 32 << 20

_RELIEVED_BYTES = CONGESTED_BYTES // 4
# The transport is given little at a time, as with TLS it encrypts all of that at once.
_PIECE_BYTES = 1 << 20
_TURN_BYTES = 2 * _PIECE_BYTES
_WRITE_COST = 16 * 1024  # the least that a piece counts for in a turn
_NO_END = float("inf")
_STALL_SECONDS = 0.25
_TIMER_SECONDS = 0.001  # uvloop takes a shorter delay for none


class Outbox(Recipient):
    """`on_change` is told when it is no longer congested, and after `watch`."""

    def __init__(
        self, session: Session, transport: asyncio.Transport, on_change: Callable[[], None]
    ) -> None:
        Recipient.__init__(self)
        self.session = session
        self.transport = transport
        self.closing = False  # no more requests will be run, and the next send is the last
        self.closed = False
        self.congested = False  # the client has much to read
        self.stalled = False  # … and has stopped reading it
        self.bytes_sent = 0
        self.queued = 0  # bytes that the transport has yet to be given
        self.descriptor = -1  # of a plain socket, which replies can be written to directly
        # A number in it is a monotonic time, before which nothing behind it is sent.
        self._queue: deque[cpu.Bytes | float] = deque()
        self._on_change = on_change
        self._is_full = False
        self._pumping = self._watching = False
        self._has_buffered = False  # the transport may still hold bytes that have to go first
        self._is_closing = transport.is_closing
        transport.set_write_buffer_limits(_PIECE_BYTES)

    def answer(self, log_is_failing: bool) -> None:
        if self.session.wrote and (log_is_failing or self._has_outlived_its_term()):
            # Its write is applied and may yet last. Neither OK nor an error would be true.
            self.abort()
        else:
            try:
                self.send()
            except MemoryError:  # some replies may be lost, and later ones would be taken for them
                self.abort()

    def _has_outlived_its_term(self) -> bool:
        ends = self.session.engine.guards.term_ends
        return ends < _NO_END and cpu.monotonic_ns() * 1e-9 >= ends

    def send(self) -> None:
        self.session.wrote = False
        if self.session.held_until:
            self._hold()
        elif self.session.reply.attached:
            self._enqueue(self.session.reply.take_pieces())
        elif self.session.reply.size:
            self.write(self.session.reply.take())
        if self.closing and not self.closed:
            self.closed = True
            self._pump()

    def _hold(self) -> None:
        """Later replies queue behind these, and later leases do not lengthen their wait."""
        until, self.session.held_until = self.session.held_until, 0.0
        if self.session.reply.size or self.session.reply.attached:
            self._enqueue(self.session.reply.take_pieces(), until)

    def write(self, data: bytes) -> None:
        """Send bytes that need not wait for the log."""
        if self.queued or self._is_full or self.closed or len(data) > _PIECE_BYTES:
            self._enqueue([data])
        elif not self._is_closing():
            self._hand_over(data)

    def buffered(self) -> int:
        return self.queued + self.transport.get_write_buffer_size()

    def set_full(self, is_full: bool) -> None:
        """As the transport says."""
        self._is_full = is_full
        if not is_full:
            self._pump_soon()

    def watch(self) -> None:
        """Find out whether the client is stalled."""
        if not self._watching:
            taken = self.bytes_sent - self.transport.get_write_buffer_size()
            asyncio.get_running_loop().call_later(_STALL_SECONDS, self._look_again, taken)
            self._watching = True

    def abort(self) -> None:
        """Drop the client and whatever it has not been sent."""
        self.transport.abort()
        self.forget()

    def forget(self) -> None:
        self.closing = self.closed = True
        self._on_change = _nothing
        chores.discard(self._queue)
        self._queue, self.queued = deque(), 0

    def _enqueue(self, pieces: list[cpu.Bytes], held_until: float = 0.0) -> None:
        if not (self.closed or self._is_closing()):
            if held_until:
                self._queue.append(held_until)
            self._queue += pieces
            self.queued += sum(map(len, pieces))
            if not self._pumping:
                self._pump()
            self.congested |= self.queued >= CONGESTED_BYTES

    def _pump_soon(self, delay: float = 0.0) -> None:
        if not self._pumping:
            loop = asyncio.get_running_loop()
            if delay:
                loop.call_later(max(delay, _TIMER_SECONDS), self._pump_again)
            else:
                loop.call_soon(self._pump_again)
            self._pumping = True

    def _pump_again(self) -> None:
        self._pumping = False
        try:
            self._pump()
        except MemoryError:
            self.abort()

    def _pump(self) -> None:
        spent = 0
        while self._queue and spent < _TURN_BYTES and not (self._is_full or self._is_closing()):
            piece = self._queue.popleft()
            if isinstance(piece, float):
                if (delay := piece - cpu.monotonic_ns() * 1e-9) <= 0:
                    continue
                self._queue.appendleft(piece)
                self._pump_soon(delay)
                break
            if len(piece) > _PIECE_BYTES:
                self._queue.appendleft(memoryview(piece)[_PIECE_BYTES:])
                piece = memoryview(piece)[:_PIECE_BYTES]
            self.queued -= len(piece)
            self.stalled = False
            self._hand_over(piece)
            spent += max(len(piece), _WRITE_COST)
        if self._is_closing():
            return
        if self._queue and not self._is_full:
            self._pump_soon()
        elif self.closed and not self._queue:
            self.transport.close()
        if self.congested and self.queued <= _RELIEVED_BYTES:
            self.congested = False
            self._on_change()

    def _look_again(self, taken: int) -> None:
        self._watching = False
        if not self.closed:
            has_read = self.bytes_sent - self.transport.get_write_buffer_size() != taken
            self.stalled = self.congested and not has_read
            self._on_change()

    def _hand_over(self, data: cpu.Bytes) -> None:
        self.bytes_sent += len(data)
        sent = self._write_directly(data)
        if sent < len(data):
            self._has_buffered = True
            self.transport.write(memoryview(data)[sent:])

    def _write_directly(self, data: cpu.Bytes) -> int:
        """The transport's own write takes a tenth of a short request's time. It gets the rest."""
        if self.descriptor < 0 or (self._has_buffered and self.transport.get_write_buffer_size()):
            return 0
        self._has_buffered = False
        try:
            return write(self.descriptor, data)
        except OSError:  # the transport will meet it too, and knows what to do
            pass
        return 0


def _nothing() -> None:
    pass
