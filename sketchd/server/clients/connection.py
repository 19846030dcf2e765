"""One client: its requests, its share of each loop turn, and its replies.

It is an asyncio protocol by its methods alone, as a compiled class cannot extend a Python one.
"""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from sketchd import cpu
from sketchd.commands.framework.declare import Command
from sketchd.engine import dispatch, lookahead
from sketchd.engine.outcomes import WAITING
from sketchd.engine.session import Session
from sketchd.engine.state import Engine
from sketchd.protocol.framer import Framer, ProtocolError
from sketchd.protocol.request import Request
from sketchd.protocol.text import format_address
from sketchd.server.access.confined import Confined
from sketchd.server.access.user import User
from sketchd.server.clients.inbox import Inbox
from sketchd.server.clients.outbox import CONGESTED_BYTES, Outbox
from sketchd.server.config.settings import Settings
from sketchd.server.observe.statistics import Statistics
from sketchd.server.observe.tracing import Tracer
from sketchd.storage.commit import Committer

log = logging.getLogger(__name__)

# A client gives way to the others after this much of a turn.
_TURN_BYTES = 64 * 1024
_TURN_NS = 2_000_000
_READ_AHEAD_BYTES = 32 << 20  # while its requests cannot run
_BROWSER_WORDS = (b"post", b"host:")
_UNAUTHENTICATED_LIMITS = (1024 * 1024, 0, 0)


class Roster(Protocol):
    clients: "dict[int, Connection]"  # by id: those that were admitted, and have not been dropped

    def admit(self, client: "Connection") -> None: ...
    def check_memory(self, client: "Connection") -> None: ...


@dataclass
class Shared:
    """What all connections use."""

    settings: Settings
    engine: Engine
    committer: Committer
    statistics: Statistics
    tracer: Tracer
    roster: Roster
    parts: object  # for the server's own commands


class Connection:
    def __init__(self, shared: Shared, number: int) -> None:
        self.shared = shared
        self.id = number
        self.kind = "normal"  # or "replica" or "pubsub"
        self.session = Session(shared.engine, self)
        self.framer = Framer(shared.settings.proto_max_bulk_len)
        self.on_close: list[Callable[[], None]] = []
        self.bytes_received = 0
        self.blocked = False
        self.waiting = False  # its request waits for a long job, and stays where it lies
        self.user: User | None = None  # until it has logged in
        self.name = self.library = self.library_version = ""
        self.channels: dict[bytes, None] = {}  # in the order of subscription
        self.monitoring = self.no_evict = self.no_touch = False
        self.muted = 0  # how many more replies to drop, the present one included; −1 for all
        self._reply_start = 0
        self.connected_at = self.active_at = cpu.monotonic_ns()
        self.commands = 0
        self.held = 0  # bytes kept back for it elsewhere, which count as unsent
        self.session.observe_queued = self._count_queued
        self.session.wake = self._wake
        self._committer = shared.committer
        self._statistics = shared.statistics
        self._running = False
        self._queued_ended_at = 0
        self._own_pushes: list[bytes] = []
        self._last_unsent = 0
        self._over_soft_limit_at = 0
        self._yielded = False
        self._woken = False

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.outbox = Outbox(self.session, transport, self._serve_soon)
        self.inbox = Inbox(self.framer, transport)
        peer, own = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
        self.host = peer[0] if isinstance(peer, tuple) else ""  # empty on a Unix socket
        if not (self.host or isinstance(own, str)):  # it was reset before it could be accepted
            self.address = self.local_address = ""
            self.outbox.abort()
            return
        self.descriptor = transport.get_extra_info("socket").fileno()
        self.outbox.descriptor = -1 if self._is_tls() else self.descriptor
        self.local_address = format_address(own)
        self.address = format_address(peer) if self.host else self.local_address
        self.shared.roster.admit(self)

    def connection_lost(self, error: Exception | None) -> None:
        self.outbox.forget()
        self.inbox.clear()
        self.session.stop_waiting()
        self.shared.roster.clients.pop(self.id, None)
        for callback in self.on_close:
            callback()
        self.on_close = []
        self._statistics.bytes_sent += self.outbox.bytes_sent
        self.session.end_transaction()
        self.shared.engine.cursors.disown(self.session)
        # So that its buffers are freed without the collector.
        self.session.client = self.session.permit = self.session.observe_queued = None
        self.session.wake = None

    def data_received(self, data: bytes) -> None:
        if self.outbox.closing:
            return
        self.bytes_received += len(data)
        self._statistics.bytes_received += len(data)
        if self.inbox.waiting or self.waiting or self.blocked or self.outbox.congested:
            self.inbox.put(data)
        else:
            self.framer.feed(data)
        self._serve()

    def eof_received(self) -> bool:
        self.inbox.ended = True
        self._serve()
        # Stay open for the replies. TLS has no half-close, and warns of the attempt.
        return not self._is_tls()

    def _is_tls(self) -> bool:
        return self.outbox.transport.get_extra_info("sslcontext") is not None

    def pause_writing(self) -> None:
        self.outbox.set_full(True)

    def resume_writing(self) -> None:
        self.outbox.set_full(False)

    def block(self) -> None:
        """For a handler that will reply later: run no more requests until `unblock`."""
        self.blocked = True

    def unblock(self, reply: Callable[[], None]) -> None:
        """`reply` writes what the handler owes."""
        self.blocked, self._reply_start = False, self.session.reply.size
        reply()
        if self.muted:
            self._drop_reply()
        self._serve_soon()

    def deliver(self) -> None:
        """Send what was written to `session.reply` from outside this client's own requests."""
        self.check_output()
        self._committer.release(self.outbox)

    def drop(self) -> None:
        """Close now, with whatever is unsent."""
        if (
            self.shared.roster.clients.pop(self.id, None)
            and self.outbox.closed
            and not self._is_tls()
        ):
            # uvloop will not abort a transport that is draining to its close.
            peer = socket.socket(fileno=self.descriptor)
            with contextlib.suppress(OSError):
                peer.shutdown(socket.SHUT_RDWR)
            peer.detach()
        self.outbox.abort()

    def push(self, message: bytes) -> None:
        """Send a whole RESP value that answers no request, between this client's replies."""
        if self._running:
            self._own_pushes.append(message)
        elif not self.outbox.closing:
            self.session.reply.put(message)
            if self.session.reply.size > _TURN_BYTES:
                self.check_output()
            self._serve_soon()

    def write(self, data: bytes) -> None:
        """Send a replica bytes that need not wait for the log."""
        self.outbox.write(data)

    def is_closing(self) -> bool:
        return self.outbox.closing

    def buffered(self) -> int:
        return self.outbox.buffered()

    def unsent(self) -> int:
        return self.held + self.session.reply.size + self.session.reply.attached + self.buffered()

    def check_output(self) -> None:
        """Drop the client if it has left more unread than its class may."""
        unsent = self.unsent()
        if unsent < self._last_unsent:  # it is reading, so it is not idle
            self.active_at = cpu.monotonic_ns()
        self._last_unsent = unsent
        # A monitor, like a subscriber, is sent more whether or not it is paused.
        kind = "pubsub" if self.monitoring else self.kind
        limits = self.shared.settings.client_output_buffer_limit[kind]
        hard, soft, seconds = _UNAUTHENTICATED_LIMITS if self.user is None else limits
        is_over = 0 < hard <= unsent
        if 0 < soft <= unsent:
            self._over_soft_limit_at = self._over_soft_limit_at or cpu.monotonic_ns()
            is_over |= cpu.monotonic_ns() - self._over_soft_limit_at > seconds * 10**9
        else:
            self._over_soft_limit_at = 0
        if is_over and self.id in self.shared.roster.clients:
            log.warning("Closed the %s client %s: %d bytes unread", kind, self.address, unsent)
            self._statistics.note("client_output_buffer_limit_disconnections")
            self.drop()

    def log_in(self, user: User | None) -> None:
        self.user = user
        self.framer.unauthenticated = user is None
        self.choose_permit()

    def choose_permit(self) -> None:
        """Most clients may do anything, and pay for no check."""
        if self.user is None or self.channels:
            self.session.permit = Confined(self)
        elif self.user.permissions.unrestricted:
            self.session.permit = None
        else:
            self.session.permit = self.user.permissions

    def close_after_replies(self) -> None:
        self.outbox.closing = True

    def _serve_soon(self) -> None:
        if not self._yielded:
            self._yielded = True
            asyncio.get_running_loop().call_soon(self._take_next_turn)

    def _take_next_turn(self) -> None:
        self._yielded = False
        self._serve()

    def _wake(self) -> None:
        self._woken = True
        self._serve_soon()

    def _may_run(self) -> bool:
        if self._yielded or self.blocked or self.outbox.closing:
            return False
        if self.waiting:
            return self._woken
        # A client may send a whole pipeline before it reads. Keep its requests or its replies,
        # whichever are smaller.
        outbox = self.outbox
        return not outbox.congested or (outbox.stalled and self.inbox.unread() > outbox.queued)

    def _serve(self) -> None:
        reply = self.session.reply
        if self._may_run():
            self._running = True
            try:
                self._run_requests()
            except ProtocolError as error:
                self.close_after_replies()
                reply.error(f"ERR Protocol error: {error}")
            except Exception:  # a request may be left with no reply, or with part of one
                self.outbox.abort()
                log.exception("Closed the client %s", self.address)
            finally:
                self._running = False
                if not self.waiting:
                    self.session.forget_request()
        elif self.blocked and self.inbox.ended:
            self.close_after_replies()
        if self.waiting and self.outbox.closing:
            self.session.stop_waiting()
        if reply.size > _TURN_BYTES or reply.attached or self.framer.unauthenticated:
            self.check_output()
        self._committer.release(self.outbox)
        if not self.outbox.closed:
            self._steer_reading()

    def _run_requests(self) -> None:
        session = self.session
        framer = self.framer
        started = self.active_at = cpu.monotonic_ns()
        session.now = session.engine.tell_time(cpu.unix_ms(), started * 1e-9)
        if self.waiting:
            self._resume()
            return
        spent = 0
        while (request := lookahead.next_request(session, framer)) is not None:
            self._reply_start = session.reply.size
            outcome = dispatch.execute(session, request)
            if outcome == WAITING:
                self.waiting = True
                return
            self._conclude(request, outcome, 0)
            if self.blocked or self.outbox.closing:
                return
            spent += request.end - request.start
            if (
                spent >= _TURN_BYTES
                or session.reply.size + session.reply.attached >= CONGESTED_BYTES
                or self.active_at - started >= _TURN_NS
            ):
                self._serve_soon()
                return
        if framer.unread() > _TURN_BYTES:
            self._check_query_buffer()
        if self.inbox.waiting:
            self.inbox.feed_framer()
            self._serve_soon()
        elif self.inbox.ended:
            self.close_after_replies()

    def _resume(self) -> None:
        """It then gives way, so that those who waited for its job come before its next one."""
        self._woken = False
        job, self._reply_start = self.session.job, self.session.reply.size
        outcome = dispatch.resume(self.session)
        if outcome != WAITING:
            self.waiting = False
            self._conclude(self.session.request, outcome, 0 if job is None else job.nanoseconds)
            self._serve_soon()

    def _conclude(self, request: Request, outcome: int, took_aside: int) -> None:
        session = self.session
        # One request's end is the next one's start, so each costs one reading of the clock.
        ended = cpu.monotonic_ns()
        took = ended - self.active_at + took_aside
        self.active_at = ended
        session.engine.guards.seconds = ended * 1e-9
        self.commands += 1
        if self.muted and not self.blocked:
            self._drop_reply()
        if session.command is not None:
            if self._statistics.count(session.command, outcome, took):
                self._trace(session.command, request, took)
            if self._own_pushes:
                session.reply.put(b"".join(self._own_pushes))
                self._own_pushes = []
        elif request.word(0)[:8].lower() in _BROWSER_WORDS:
            log.warning("Closed a client that sent HTTP, as a web page's attack would")
            session.reply.truncate(0)
            self.close_after_replies()

    def _drop_reply(self) -> None:
        command = self.session.command
        if command is None or not command.name.endswith("subscribe"):  # whose replies are pushes
            self.session.reply.truncate(self._reply_start)
        self.muted -= self.muted > 0

    def _count_queued(self, command: Command, request: Request, outcome: int) -> None:
        ended = cpu.monotonic_ns()
        took = ended - max(self.active_at, self._queued_ended_at)
        self._queued_ended_at = ended
        self.session.engine.guards.seconds = ended * 1e-9
        if self._statistics.count(command, outcome, took):
            self._trace(command, request, took)

    def _trace(self, command: Command, request: Request, took: int) -> None:
        with contextlib.suppress(MemoryError):  # the request has run, and is owed its reply
            self.shared.tracer.trace(self, command, request, took)

    def _check_query_buffer(self) -> None:
        if self.framer.unread() > self.shared.settings.client_query_buffer_limit:
            self._statistics.note("client_query_buffer_limit_disconnections")
            raise ProtocolError("request is larger than client-query-buffer-limit")

    def _steer_reading(self) -> None:
        outbox = self.outbox
        if outbox.stalled:  # it may read only once it has sent all
            self.inbox.steer(not self._yielded)
            self.shared.roster.check_memory(self)
        elif outbox.congested or self.blocked or self.waiting:
            limit = min(self.shared.settings.client_query_buffer_limit, _READ_AHEAD_BYTES)
            self.inbox.steer((self.inbox.waiting if self.waiting else self.inbox.unread()) < limit)
            if outbox.congested and not self.inbox.reading:
                outbox.watch()
        else:
            self.inbox.steer(not self._yielded)
