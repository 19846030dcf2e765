"""The primary's end of replication: who is attached, and how far each has got."""

import logging
from collections import deque
from collections.abc import Callable

from sketchd import chores
from sketchd.protocol.text import format_address
from sketchd.replication import stream
from sketchd.replication.environment import Peer, Settings
from sketchd.replication.feed import Feed
from sketchd.trust.rule import Moment, Status

log = logging.getLogger(__name__)

MAX_REPLICAS = 64

_SILENT = 1.0  # seconds


class Replica:
    def __init__(
        self, peer: Peer, host: str, port: int, version: int, clock: Callable[[], float]
    ) -> None:
        self.peer = peer
        self.version = version  # of the stream
        self._clock = clock
        self.host, self.port = host, port  # where it listens
        self.address = format_address((host, port))
        self.state = "wait_bgsave"  # then "send_bulk" and "online", as Redis names them
        self.acknowledged = -1
        self.attached_at = self.heard_at = self._clock()
        self.greeted = False  # it has had its OK, so the stream has begun
        self.held: deque[bytes] | None = None  # records that must wait for what goes before them
        self.live_from: int | None = None  # the offset from which records have gone straight out
        self._bytes_heard = 0

    def is_gone(self) -> bool:
        return self.peer.is_closing()

    def is_in_step(self) -> bool:
        return self.live_from is not None and self.acknowledged >= self.live_from

    def silence(self) -> float:
        """Seconds since any bytes came. A congested client's requests are not run, so not acks."""
        if self.peer.bytes_received != self._bytes_heard:
            self._bytes_heard = self.peer.bytes_received
            self.heard_at = self._clock()
        return self._clock() - self.heard_at

    def hold(self, chunks: deque[bytes]) -> None:
        self.held = chunks
        self.peer.held = sum(map(len, chunks))

    def drop(self, why: str) -> None:
        if not self.is_gone():
            log.warning("Dropping the replica %s: %s", self.address, why)
            self.peer.drop()


class Replicas:
    """`on_change` is told when one leaves or comes into step."""

    def __init__(
        self,
        feed: Feed,
        settings: Settings,
        now: Callable[[], Moment],
        on_change: Callable[[], None],
    ) -> None:
        self.attached: dict[Peer, Replica] = {}
        self.feed = feed
        self.heirs: set[str] | None = None  # in a cluster, the addresses of those that may succeed
        self._settings = settings
        self._now = now
        self._on_change = on_change
        self._in_doubt = False
        feed.send = self._send

    def add(self, peer: Peer, host: str, port: int, version: int) -> Replica:
        def remove() -> None:
            del self.attached[peer]
            chores.discard(replica.held or [])
            replica.held = None
            log.info("The replica %s has gone", replica.address)
            self._on_change()

        replica = Replica(peer, host, port, version, lambda: self._now().seconds)
        self.attached[peer] = replica
        peer.on_close.append(remove)
        return replica

    def _send(self, data: bytes) -> None:
        for replica in self.attached.values():
            if replica.live_from is not None:
                replica.peer.write(data)
            elif replica.held is not None:
                replica.held.append(data)
                replica.peer.held += len(data)
            replica.peer.check_output()

    def acknowledge(self, replica: Replica, offset: int) -> None:
        was_in_step = replica.is_in_step()
        replica.acknowledged = offset
        if not was_in_step and replica.is_in_step():
            log.info("The replica %s is in step", replica.address)
            self._on_change()
            self.send_status(replica)

    def count_at(self, offset: int) -> int:
        """By address, since a replica that has reconnected may have left a dead link behind."""
        places = {each.address for each in self.attached.values() if each.acknowledged >= offset}
        return len(places if self.heirs is None else places & self.heirs)

    def in_step(self) -> dict[str, float]:
        """By address, when the oldest such link was made."""
        newest_first = reversed(self.attached.values())
        return {each.address: each.attached_at for each in newest_first if each.is_in_step()}

    def count_keeping_up(self) -> int:
        lag = self._settings.min_replicas_max_lag
        in_step = [each for each in self.attached.values() if each.is_in_step()]
        return len({each.address for each in in_step if int(each.silence()) <= lag})

    def are_behind(self, unsent: int) -> bool:
        """Whether one that is reading has that many bytes yet to take."""
        live = [each for each in self.attached.values() if each.live_from is not None]
        return any(each.peer.buffered() >= unsent and each.silence() < _SILENT for each in live)

    def set_doubt(self, in_doubt: bool) -> None:
        """Pass on whether this server can vouch for its data."""
        if in_doubt != self._in_doubt:
            self._in_doubt = in_doubt
            for replica in self.attached.values():
                self.send_status(replica)

    def send_status(self, replica: Replica) -> None:
        status = Status.IN_DOUBT if self._in_doubt else Status.IN_STEP
        if not replica.is_in_step():
            status = Status.CATCHING_UP
        if replica.greeted:
            self.feed.flush()
            replica.peer.write(stream.message(stream.STATUS, bytes([status])))

    def send_time(self, replica: Replica) -> None:
        if replica.greeted and replica.version > 1:
            replica.peer.write(stream.clock_message(self._now().unix_ms))

    def tick(self) -> None:
        timeout = self._settings.repl_timeout
        for replica in self.attached.values():
            if replica.silence() > timeout:
                replica.drop(f"it has been silent for {timeout} s")
            else:
                self.send_time(replica)
                self.send_status(replica)

    def drop_all(self, why: str) -> None:
        for replica in self.attached.values():
            replica.acknowledged = -1  # of a history that is ending
            replica.drop(why)
