"""One client: its requests, its share of each loop turn, and its replies.

It is an asyncio protocol by its methods alone, as a compiled class cannot extend a Python one.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from sketchd import cpu
from sketchd.engine import dispatch
from sketchd.engine.session import Session
from sketchd.protocol.framer import Framer, ProtocolError
from sketchd.server.outbox import Outbox

if TYPE_CHECKING:
    from sketchd.server.server import Server

log = logging.getLogger(__name__)

# A client gives way to the others after this much of a turn.
_TURN_BYTES = 64 * 1024
_TURN_NS = 2_000_000
# A client with this much unsent is paused, and then is read from until as much is unread. Both are
# generous, since some clients send a whole pipeline before they read any of it.
_PAUSE_BYTES = 32 * 1024 * 1024
_BROWSER_WORDS = (b"post", b"host:")


class Connection:
    def __init__(self, server: "Server") -> None:
        self.server = server
        self.id = server.next_client_id()
        self.kind = "normal"  # or "replica" or "pubsub"
        self.session = Session(server.engine, self)
        self.framer = Framer(server.settings.proto_max_bulk_len)
        self.session.source = self.framer.pending
        self.on_close: list[Callable[[], None]] = []
        self.bytes_received = 0
        self.blocked = False
        self._committer = server.committer
        self._congested = False
        self._yielded = False
        self._reading = True
        self._input_ended = False

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.outbox = Outbox(self.session, transport)
        transport.set_write_buffer_limits(_PAUSE_BYTES)
        self.server.clients[self.id] = self

    def connection_lost(self, error: Exception | None) -> None:
        self.outbox.closing = self.outbox.closed = True
        self.server.clients.pop(self.id, None)
        for callback in self.on_close:
            callback()
        self.on_close = []
        self.session.end_transaction()
        self.session.client = None  # so that its buffers are freed without the collector

    def data_received(self, data: bytes) -> None:
        if self.outbox.closing:
            return
        self.bytes_received += len(data)
        self.framer.feed(data)
        self._serve()

    def eof_received(self) -> bool:
        self._input_ended = True
        self._serve()
        # Stay open for the replies. TLS has no half-close, and warns of the attempt.
        return self.outbox.transport.get_extra_info("sslcontext") is None

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._serve_soon()

    def block(self) -> None:
        """For a handler that will reply later: run no more requests until `unblock`."""
        self.blocked = True

    def unblock(self) -> None:
        self.blocked = False
        self._serve_soon()

    def deliver(self) -> None:
        """Send what was written to `session.reply` from outside this client's own requests."""
        self._committer.release(self.outbox)

    def close_after_replies(self) -> None:
        self.outbox.closing = True

    def _serve_soon(self) -> None:
        if not self._yielded:
            self._yielded = True
            asyncio.get_running_loop().call_soon(self._take_next_turn)

    def _take_next_turn(self) -> None:
        self._yielded = False
        self._serve()

    def _serve(self) -> None:
        if not (self._yielded or self._congested or self.blocked or self.outbox.closing):
            try:
                self._run_requests()
            except ProtocolError as error:
                self.session.reply.error(f"ERR Protocol error: {error}")
                self.close_after_replies()
        elif self.blocked and self._input_ended:
            self.close_after_replies()
        self._committer.release(self.outbox)
        self._steer_reading()

    def _run_requests(self) -> None:
        session = self.session
        framer = self.framer
        session.now = cpu.unix_ms()
        started = cpu.monotonic_ns()
        spent = 0
        while (args := framer.next()) is not None:
            session.source_start = framer.start
            session.source_end = framer.end
            dispatch.execute(session, args)
            if session.command is None and args[0][:8].lower() in _BROWSER_WORDS:
                log.warning("Closed a client that sent HTTP, as a web page's attack would")
                session.reply.truncate(0)
                self.close_after_replies()
            if self.blocked or self.outbox.closing:
                return
            spent += framer.end - framer.start
            if (
                spent >= _TURN_BYTES
                or session.reply.size >= _PAUSE_BYTES
                or cpu.monotonic_ns() - started >= _TURN_NS
            ):
                self._serve_soon()
                return
        if self._input_ended:
            self.close_after_replies()
        elif framer.unread() > _TURN_BYTES:
            self._check_query_buffer()

    def _check_query_buffer(self) -> None:
        if self.framer.unread() > self.server.settings.client_query_buffer_limit:
            raise ProtocolError("request is larger than client-query-buffer-limit")

    def _steer_reading(self) -> None:
        if self._congested or self.blocked:
            wanted = self.framer.unread() < _PAUSE_BYTES
        else:
            wanted = not self._yielded
        if wanted != self._reading and not (self._input_ended or self.outbox.closed):
            self._reading = wanted
            if wanted:
                self.outbox.transport.resume_reading()
            else:
                self.outbox.transport.pause_reading()
