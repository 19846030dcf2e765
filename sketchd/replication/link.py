"""The replica's end of replication: connects, applies, logs, and then acknowledges."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import hiredis

from sketchd.engine.replay import Replayer, ReplayError
from sketchd.engine.state import Engine
from sketchd.protocol.text import format_address, printable
from sketchd.replication import handshake, stream
from sketchd.replication.environment import Connect, Settings, Streams
from sketchd.replication.replicas import Replicas
from sketchd.replication.stream import LinkError, Message, Run
from sketchd.storage import records
from sketchd.storage.errors import FolderError, reason_of
from sketchd.storage.exchange import IncomingSnapshot
from sketchd.storage.storage import Storage
from sketchd.trust.rule import Status, Trust
from sketchd.trust.verdict import NEVER

log = logging.getLogger(__name__)

_TURN_BYTES = 256 * 1024
_HEADER = records.RECORD_HEADER.size
_CONNECT_SECONDS = 5
_TIMER_SLACK = 0.001  # a timer can fire that much early
_FIRST_RETRY = 0.05
_LONGEST_RETRY = 1.0
_LONGEST_RETRY_AFTER_SNAPSHOT = 30.0  # each of these costs the primary a fork


@dataclass(eq=False)
class Link:
    """Follows one primary until it is closed."""

    _engine: Engine
    _trust: Trust
    _storage: Storage
    _replicas: Replicas  # this server's own
    _settings: Settings
    _connect: Connect
    _record_role: Callable[[], Awaitable[None]]
    _on_change: Callable[[], None]
    _node: str
    host: str
    port: int

    def __post_init__(self) -> None:
        self._feed = self._replicas.feed
        self.clock = self._storage.machine.seconds
        self.address = format_address((self.host, self.port))
        self.state = "connect"  # then "connecting", "sync" and "connected", as Redis names them
        self.status = Status.CATCHING_UP  # the primary's last word, which outlives a connection
        self.heard_at = self.clock()
        self.down_since: float | None = None  # None if it has never been up
        self.failure = ""
        self.skew_ms = 0  # how far this machine's clock is ahead of the primary's
        self._version = stream.VERSION
        self.incoming: IncomingSnapshot | None = None
        self._incoming_position = "", 0
        self._writer: asyncio.StreamWriter | None = None  # once the primary has accepted it
        self._listening: tuple[asyncio.StreamReader, float] | None = None  # and since when
        self._promoted = False
        self._woken = asyncio.Event()  # a long job no longer keeps a record waiting
        self._retry_delay = _FIRST_RETRY
        self._longest_retry = _LONGEST_RETRY
        self._task = asyncio.create_task(self._keep_following())

    def is_up(self) -> bool:
        return self.state == "connected"

    def close(self, promoted: bool = False) -> None:
        """Nothing more is applied after this."""
        self._promoted = promoted
        if promoted:
            self._tell("REPL", "PROMOTED")
        self._task.cancel()
        self._close_incoming()

    def tick(self) -> None:
        self._acknowledge()
        if self._listening is not None:
            reader, since = self._listening
            if self.clock() - since > self._settings.repl_timeout:
                reader.set_exception(TimeoutError())
            elif self._version > 1 and self._trust.untold_add() > NEVER:
                reader.set_exception(LinkError("it has to be told of another server's adds"))

    def _acknowledge(self) -> None:
        """It is the heartbeat too. An offset of -1 vouches for nothing."""
        logged = self.is_up() and self._storage.is_sound()
        self._tell("REPL", "ACK", self._feed.offset if logged else -1)

    def _tell(self, *words: str | int) -> None:
        writer = self._writer
        # If the primary reads nothing, there is no use in piling up more.
        if writer and not writer.is_closing() and writer.transport.get_write_buffer_size() < 4096:
            writer.write(hiredis.pack_command(words))

    async def _keep_following(self) -> None:
        while delay := self._trust.wait_before_following(self._storage.machine.now()):
            await asyncio.sleep(delay + _TIMER_SLACK)
        while True:
            try:
                await self._follow()
            except TimeoutError:
                self._note_failure("it timed out")
            except (LinkError, OSError, FolderError, MemoryError) as error:
                reason = reason_of(error).encode(errors="backslashreplace")
                self._note_failure(printable(reason, 300))
            except Exception:
                log.exception("Fault in the link to %s", self.address)
                self._note_failure("a fault; see the log")
            await asyncio.sleep(self._retry_delay)
            self._retry_delay = min(2 * self._retry_delay, self._longest_retry)

    def _note_failure(self, failure: str) -> None:
        if self.is_up():
            self.down_since = self.clock()
        if failure != self.failure:
            log.warning("No link to the primary %s: %s", self.address, failure)
        self.state, self.failure = "connect", failure
        self._on_change()

    async def _follow(self) -> None:
        settings = self._settings
        self._storage.commit()  # its last writes as a primary
        self._check_log()
        await self._record_role()
        self.state = "connecting"
        async with asyncio.timeout(min(_CONNECT_SECONDS, settings.repl_timeout)):
            reader, writer = await self._connect(self.host, self.port, _TURN_BYTES)
        try:
            async with asyncio.timeout(settings.repl_timeout):
                await self._introduce((reader, writer))
            self._writer = writer
            self.state, self.status = "sync", Status.CATCHING_UP
            with contextlib.closing(Replayer(self._engine, wake=self._woken.set)) as replayer:
                await self._receive(reader, replayer)
        finally:
            self._writer = None
            self._close_incoming()
            with contextlib.closing(writer):
                if self._promoted:
                    await _let_it_hang_up(reader)

    async def _introduce(self, streams: Streams) -> None:
        await handshake.log_in(streams, self._settings)
        if self._node:
            await handshake.claim_place(streams, self._settings, self._node)
        added_at, refusal = self._trust.untold_add(), ""
        if added_at > NEVER:
            refusal = await handshake.tell_of_add(streams, self.clock() - added_at)
            if not refusal:
                self._trust.add_told(added_at)
        position = self._feed.history, self._feed.offset if self._feed.active else -1
        self._version = await handshake.ask_to_follow(streams, self._settings, position, refusal)
        if self._version == 1:
            self._trust.add_told(added_at)  # or it would cost trust once the primary is upgraded
            self._engine.primary_epoch, self._engine.awaits_time = 0, False

    async def _receive(self, reader: asyncio.StreamReader, replayer: Replayer) -> None:
        parser = stream.Parser()
        while True:
            self._listening = reader, self.clock()
            try:
                data = await reader.read(_TURN_BYTES)
            finally:
                self._listening = None
            if not data:
                raise LinkError("it closed the connection")
            self.heard_at = self.clock()
            for item in parser.feed(data):
                if isinstance(item, Run):
                    while (item := self._apply(item, replayer)).batches:
                        self._woken.clear()
                        await self._woken.wait()
                        self.heard_at = self.clock()  # the silence was this server's own
                else:
                    await self._obey(item)
            if self.is_up():
                self._acknowledge()
            if len(data) == _TURN_BYTES:  # more is at hand, so reading would not give way
                await asyncio.sleep(0)

    def _apply(self, run: Run, replayer: Replayer) -> Run:
        """Gives the rest of the run, if that has to wait."""
        if not self.is_up():
            raise LinkError("it sent records before saying where they begin")
        self._check_log()
        before, journal = replayer.requests, self._engine.journal
        count = size = 0
        journal.begin()
        try:
            for stamp, requests in run.batches:
                if not replayer.apply(stamp, requests):
                    break
                count, size = count + 1, size + _HEADER + len(requests)
        except MemoryError:
            self.status = Status.CATCHING_UP
            if not replayer.has_changed(before):
                journal.end()
            self._storage.commit_soon()
            raise
        except ReplayError as error:
            # Memory may hold part of the run, and so match neither the log nor any offset.
            self.status = Status.CATCHING_UP
            self._replicas.drop_all("this server has lost its place")
            self._feed.deactivate()
            self._storage.abandon_log()
            journal.end()
            raise LinkError(f"a write cannot be applied: {reason_of(error)}") from None
        if size:
            self._storage.append_received(run.data[:size], replayer.requests - before)
        journal.end()
        self._check_log()
        return Run(run.batches[count:], run.data[size:])

    async def _obey(self, message: Message) -> None:
        kind, payload = message
        undecided = not self.is_up() and self.incoming is None
        if kind == stream.STATUS:
            if (status := stream.read_status(payload)) != self.status and self.is_up():
                self.status = status
                self._retry_delay, self._longest_retry = _FIRST_RETRY, _LONGEST_RETRY
                self._on_change()
        elif kind == stream.CLOCK:
            self._set_clock(stream.read_clock(payload))
        elif kind == stream.RESUME and undecided and self._feed.active:
            if (history := stream.read_history(payload)) != self._feed.history:
                self._feed.branch(history)
                self._replicas.drop_all("the history has a new id")
            self._come_up()
        elif kind == stream.SNAPSHOT and undecided:
            self._longest_retry = _LONGEST_RETRY_AFTER_SNAPSHOT
            self._incoming_position, size = stream.read_snapshot(payload)
            self.incoming = self._storage.import_snapshot(size)
            log.info("Receiving a snapshot of %d bytes from %s", size, self.address)
        elif kind == stream.PIECE and self.incoming is not None:
            await self.incoming.write(payload)
            if self.incoming.received == self.incoming.size:
                await self._install(self.incoming)
        else:
            raise LinkError(f"it sent a message out of turn, of kind {kind}")

    def _set_clock(self, primary_ms: int) -> None:
        now = self._storage.machine.now()
        self._engine.primary_epoch = primary_ms - int(1000 * now.seconds)
        self._engine.awaits_time = False
        self.skew_ms = now.unix_ms - primary_ms

    async def _install(self, incoming: IncomingSnapshot) -> None:
        def swapping() -> None:
            self._replicas.drop_all("this server has new data")
            self._feed.restart_at(*self._incoming_position)

        await incoming.install(swapping)
        self._close_incoming()
        self._come_up()

    def _come_up(self) -> None:
        self.state, self.failure = "connected", ""
        log.info("Following the primary %s from offset %d", self.address, self._feed.offset)

    def _close_incoming(self) -> None:
        if self.incoming is not None:
            self.incoming.close()
            self.incoming = None

    def _check_log(self) -> None:
        """What cannot be logged is left with the primary, in its backlog."""
        if not self._storage.is_sound():
            raise LinkError("this server's log cannot take writes")


async def _let_it_hang_up(reader: asyncio.StreamReader) -> None:
    """Closing on unread records resets the connection, and our last words might go unread."""
    with contextlib.suppress(OSError):
        async with asyncio.timeout(_CONNECT_SECONDS):
            while await reader.read(_TURN_BYTES):
                pass
