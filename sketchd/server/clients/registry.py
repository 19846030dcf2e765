"""The connected clients: which may join them, and which have outstayed a limit."""

import asyncio
import contextlib
import logging
import socket

from sketchd import cpu
from sketchd.server.access.user import User
from sketchd.server.access.users import Users
from sketchd.server.clients.channels import Channels
from sketchd.server.clients.connection import Connection
from sketchd.server.config import resources
from sketchd.server.config.settings import Settings, StartError
from sketchd.server.observe.statistics import Statistics

log = logging.getLogger(__name__)

_DENIED = (
    "DENIED sketchd is running in protected mode: the default user has no password, so only "
    "clients on its own machine may connect. Set requirepass, or, if the network is trusted, "
    "set protected-mode to no."
)
_FULL = "ERR max number of clients reached"
_CLIENTS_A_TURN = 500
_LINGER_SECONDS = 60  # for a client that is being closed, and reads none of its last replies


class Registry:
    TICK_SECONDS = 0.5

    def __init__(
        self, settings: Settings, users: Users, statistics: Statistics, memory: int
    ) -> None:
        self.clients: dict[int, Connection] = {}
        self.channels = Channels()
        self.buffered = 0  # by the clients that can be evicted, in the latest whole round
        self._settings = settings
        self._users = users
        self._statistics = statistics
        self._automatic_limit = resources.automatic_client_memory(memory)
        self._unchecked: list[Connection] = []
        self._buffered_so_far = 0
        room = resources.make_room_for_clients(settings.maxclients)
        if room < 1:
            raise StartError("the limit on open files leaves no room for clients; see ulimit -n")
        if room < settings.maxclients:
            log.warning("The limit on open files (ulimit -n) lowers maxclients to %d", room)
            settings.maxclients = room

    def admit(self, client: Connection) -> None:
        is_full = len(self.clients) >= self._settings.maxclients
        if is_full or self._users.protects_from(client.host):
            self._statistics.note("rejected_connections")
            client.session.reply.error(_FULL if is_full else _DENIED)
            client.close_after_replies()
            client.outbox.send()
            return
        self._statistics.note("total_connections_received")
        self.clients[client.id] = client
        client.on_close.append(lambda: self.leave_streams(client))
        self.log_out(client)
        if client.host and self._settings.tcp_keepalive:
            _keep_alive(client, self._settings.tcp_keepalive)

    def log_out(self, client: Connection) -> None:
        client.log_in(self._users.default if self._users.is_open() else None)

    def replace_user(self, old: User, new: User | None, caller: Connection) -> None:
        """Close its clients if it is gone, and those that listen to channels now denied."""
        for client in [client for client in self.clients.values() if client.user is old]:
            client.log_in(new)
            if new is not None and all(map(new.permissions.allows_channel, client.channels)):
                continue
            if client is caller:
                client.close_after_replies()
            else:
                client.drop()

    def leave_streams(self, client: Connection) -> None:
        """End its subscriptions and its MONITOR."""
        for channel in list(client.channels):
            self.channels.unsubscribe(client, channel)
        client.shared.tracer.stop_monitor(client)

    def info(self) -> dict[str, object]:
        clients = [client for client in self.clients.values() if client.kind != "replica"]
        return {
            "connected_clients": len(clients),
            "maxclients": self._settings.maxclients,
            "blocked_clients": sum([client.blocked or client.waiting for client in clients]),
            "pubsub_clients": sum([client.kind == "pubsub" for client in clients]),
        }

    def bytes_sent(self) -> int:
        return sum([client.outbox.bytes_sent for client in self.clients.values()])

    def channel_count(self) -> int:
        return len(self.channels.subscribers)

    def configure(self) -> None:
        settings = self._settings
        self._users.require_password(settings.requirepass)
        for client in self.clients.values():
            client.framer.max_bulk_length = settings.proto_max_bulk_len
            if client.user is None and not self._users.protects_from(client.host):
                self.log_out(client)  # which lets it in, if the password has gone

    def tick(self) -> None:
        """Begin a round of checks, unless one is under way."""
        if not self._unchecked:
            self._unchecked = list(self.clients.values())
            self._buffered_so_far = 0
            self._check_some()

    def _check_some(self) -> None:
        now = cpu.monotonic_ns()
        some = self._unchecked[-_CLIENTS_A_TURN:]
        del self._unchecked[-_CLIENTS_A_TURN:]
        next_step = self._check_some if self._unchecked else self._end_round
        asyncio.get_running_loop().call_soon(next_step)
        for client in some:
            if client.id not in self.clients:
                continue
            if _can_be_evicted(client):
                self._buffered_so_far += buffered_by(client)
            client.check_output()
            if 0 < self._patience(client) * 10**9 < now - client.active_at:
                log.debug("Closing the idle client %s", client.address)
                client.drop()

    def check_memory(self, client: Connection) -> None:
        """For one that is growing too fast to be left to the next round."""
        if _can_be_evicted(client) and buffered_by(client) > self._limit():
            self._evict(client)

    def _limit(self) -> int:
        return self._settings.maxmemory_clients or self._automatic_limit

    def _evict(self, client: Connection) -> None:
        size = buffered_by(client)
        log.warning("Closed %s, which held %d bytes: maxmemory-clients", client.address, size)
        self._statistics.note("evicted_clients")
        client.drop()

    def _end_round(self) -> None:
        limit = self._limit()
        self.buffered = self._buffered_so_far
        if self.buffered <= limit:
            return
        clients = list(filter(_can_be_evicted, self.clients.values()))
        clients.sort(key=buffered_by)
        self.buffered = sum(map(buffered_by, clients))
        while self.buffered > limit:
            client = clients.pop()
            self.buffered -= buffered_by(client)
            self._evict(client)

    def _patience(self, client: Connection) -> int:
        """The seconds for which it may be idle; 0 for any time."""
        timeout = self._settings.timeout
        if client.outbox.closed:
            return min(timeout or _LINGER_SECONDS, _LINGER_SECONDS)
        awaits_server = client.kind != "normal" or client.blocked or client.monitoring
        return 0 if awaits_server or client.waiting else timeout


def _can_be_evicted(client: Connection) -> bool:
    return client.kind != "replica" and not client.no_evict


def buffered_by(client: Connection) -> int:
    """The bytes of its unread requests, its transaction and its unsent replies."""
    return client.inbox.memory() + client.session.queued_bytes + client.unsent()


def _keep_alive(client: Connection, seconds: int) -> None:
    """A peer that has vanished is dropped after about twice `seconds`."""
    peer = client.outbox.transport.get_extra_info("socket")
    idle = getattr(socket, "TCP_KEEPIDLE", None) or getattr(socket, "TCP_KEEPALIVE", 0)
    with contextlib.suppress(OSError):  # it has gone already
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        peer.setsockopt(socket.IPPROTO_TCP, idle, seconds)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, max(1, seconds // 3))
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3)
