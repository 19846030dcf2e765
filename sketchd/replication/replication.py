"""Primary or replica: the changes between them, and what `trust` and the manifest are told.

The changes may come inside a transaction, so they never commit at once.
"""

import asyncio
import logging
from functools import partial

from sketchd.commands.framework.errors import CommandError
from sketchd.engine.state import Engine
from sketchd.replication.environment import Connect, Peer, Settings
from sketchd.replication.feed import Feed
from sketchd.replication.link import Link
from sketchd.replication.replicas import MAX_REPLICAS, Replica, Replicas
from sketchd.replication.transfer import Transfers
from sketchd.replication.waits import Waits
from sketchd.storage.errors import reason_of
from sketchd.storage.storage import Position, Role, Storage
from sketchd.trust import history
from sketchd.trust.causes import Cause
from sketchd.trust.rule import Moment, Status, Trust

log = logging.getLogger(__name__)

_READONLY = "READONLY You can't write against a read only replica."
_NOREPLICAS = "NOREPLICAS Not enough good replicas to write."


class Replication:
    TICK_SECONDS = 0.25  # the heartbeat

    def __init__(
        self, engine: Engine, trust: Trust, storage: Storage, settings: Settings, connect: Connect
    ) -> None:
        self.settings = settings
        self.node = ""  # this server's id, in a cluster
        self.link: Link | None = None
        self.feed = Feed(history.first(engine.random_bytes), storage, settings)
        self.replicas = Replicas(self.feed, settings, self._now, self.refresh)
        self._record = partial(storage.record_role, self._role)
        self.waits = Waits(engine.journal, storage, self.replicas)
        self.transfers = Transfers(storage, self.replicas, settings, self._record)
        parts = engine, trust, storage, self.replicas, settings
        self._new_link = partial(Link, *parts, connect, self._record, self.refresh)
        self._engine = engine
        self._trust = trust
        self._storage = storage
        self._known: list[str] = []  # the addresses of servers that could take this one's place
        self._running = False
        self._recording: asyncio.Task[None] | None = None
        self._record_failure = ""
        storage.committer.on_loss.append(self._resync)

    def start(self) -> None:
        """Once the data is loaded, and before any of it is served."""
        self._running = True
        stored = self._storage.role()
        self._known = stored.replicas.split()
        self.feed.history = stored.history or self.feed.history
        if self._storage.position:
            self.feed.restart_at(*self._storage.position)
        if self.settings.replicaof:
            self._engine.awaits_time = True
            self.follow(*self.settings.replicaof)
        elif stored.following:
            log.warning("This server was a replica, and has been restarted as a primary")
            self._begin_reign(None)
        else:
            self.feed.branch(history.after_restart(self.feed.history, self._engine.random_bytes))
            if self._known:
                self._trust.restarted()
        self.refresh()

    def stop(self) -> Position | None:
        """After the last commit. Gives the position to resume from, for storage to keep."""
        self._running = False
        self.feed.flush()
        self.transfers.cancel()
        if self._recording is not None:
            self._recording.cancel()
        if self.link is not None:
            self.link.close()
        resumable = self.feed.active and (self.link is not None or self._known)
        return (self.feed.history, self.feed.offset) if resumable else None

    def follow(self, host: str, port: int) -> None:
        if self.link is not None:
            self.link.close()
        self.settings.replicaof = host, port
        self.link = self._new_link(self.node, host, port)
        self._known = [self.link.address]  # after a promotion it stands for all the siblings too
        log.info("Now a replica of %s", self.link.address)
        self.waits.fail_all()
        self.replicas.drop_all("this server has a new primary")
        self._trust.demoted()
        self.refresh()

    def promote(self, has_everything: bool = False) -> None:
        """It has everything only if its primary has stopped, and has said at which offset."""
        self._engine.journal.begin()  # so that it cannot go on as a primary with trust unrevised
        link, self.link = self.link, None
        assert link is not None
        link.close(promoted=True)
        log.info("Promoted to primary at offset %d", self.feed.offset)
        self.settings.replicaof = None
        self._engine.primary_epoch, self._engine.awaits_time = 0, False
        self.replicas.drop_all("the history has a new id")
        self._begin_reign(link.status, has_everything)
        self._engine.journal.end()
        self.refresh()
        self._record_soon()

    def reinstate(self) -> None:
        """Stay the primary, and forget having had replicas if nothing rests on that now."""
        self._trust.reinstated(self._now())
        if self._known and not self.replicas.attached and self._trust.forget_replicas():
            self._known = []
            self._record_soon()
        self.refresh()

    def attach(
        self, peer: Peer, address: tuple[str, int], position: Position, version: int
    ) -> None:
        """`address` is where the replica listens."""
        if self.link is not None and not self.link.is_up():
            raise CommandError("NOMASTERLINK this server is a replica whose own link is down")
        if len(self.replicas.attached) >= MAX_REPLICAS:
            raise CommandError(f"ERR a server can have at most {MAX_REPLICAS} replicas")
        replica = self.replicas.add(peer, *address, version)
        if replica.address not in self._known:
            self._known = [*self._known, replica.address][-MAX_REPLICAS:]
        self._trust.replica_came(self._now(), position[0], self.feed.history)
        self.transfers.start(replica, *position)  # which commits
        self.refresh()

    def add_heard_of(self, seconds_ago: float) -> None:
        self._trust.add_heard_of(self._now(), seconds_ago)
        if self.link is not None:
            self.link.tick()  # which passes it on

    def acknowledged(self, replica: Replica, offset: int) -> None:
        if offset > self.feed.offset or (offset >= 0 and replica.state != "online"):
            replica.drop("it acknowledged what it was never sent")
        else:
            self.replicas.acknowledge(replica, offset)
            self.waits.check()

    def replica_promoted(self, replica: Replica) -> None:
        replica.drop("it has been promoted")
        self._trust.replica_promoted(self._now())
        self.refresh()

    def refresh(self) -> None:
        """Bring the refusal of writes, and the guards' trust, into line with how things stand."""
        if not self._running:
            return
        settings, link, replicas = self.settings, self.link, self.replicas
        wanted = settings.min_replicas_to_write if settings.min_replicas_max_lag else 0
        too_few = link is None and wanted > 0 and replicas.count_keeping_up() < wanted
        self._engine.refuse_writes(Cause.READ_ONLY, _READONLY if link else "")
        self._engine.refuse_writes(Cause.REPLICAS, _NOREPLICAS if too_few else "")
        if link is not None:
            status = link.status if link.is_up() else None
            self._trust.primary_seen(self._now(), status, link.heard_at)
        elif self._trust.replicas_seen(self._now(), self._known, replicas.in_step(), too_few):
            self._known = [replica.address for replica in replicas.attached.values()]
        replicas.set_doubt(not self._trust.vouches)
        if self._engine.journal.pending:
            self._storage.commit_soon()

    configure = refresh

    def tick(self) -> None:
        if not self._running:
            return
        self.refresh()
        self.replicas.tick()
        self.transfers.tick()
        if self.link is not None:
            self.link.tick()
        if self._role() != self._storage.role():
            self._record_soon()

    def _resync(self) -> None:
        """The data is no longer that of any offset, so only snapshots can bring all in step."""
        feed = self.feed
        if self.link is not None:
            feed.deactivate()
            self.follow(self.link.host, self.link.port)
        elif feed.active:
            self.replicas.drop_all("a write failed midway")
            renamed = history.after_restart(feed.history, self._engine.random_bytes)
            feed.restart_at(renamed, feed.offset)
        self.refresh()

    def _now(self) -> Moment:
        """By the primary's clock, if this is a replica."""
        unix_ms, seconds = self._storage.machine.now()
        return Moment(self._engine.tell_time(unix_ms, seconds), seconds)

    def _begin_reign(self, last_status: Status | None, has_everything: bool = False) -> None:
        self.feed.branch(history.after_promotion(self.feed.history, self._engine.random_bytes))
        if has_everything:
            self._trust.handed_over(self._now())
        else:
            self._trust.promoted(self._now(), last_status)
        self._storage.commit_soon()

    def _role(self) -> Role:
        stored = self._storage.role()
        return Role(
            following=self.link is not None or (stored.following and not self._storage.is_sound()),
            history=self.feed.history if self._known else stored.history,
            replicas=" ".join(self._known),
        )

    def _record_soon(self) -> None:
        if self._recording is None or self._recording.done():
            self._recording = asyncio.create_task(self._try_to_record())

    async def _try_to_record(self) -> None:
        try:
            await self._record()
            self._record_failure = ""
        except OSError as error:
            if reason_of(error) != self._record_failure:
                self._record_failure = reason_of(error)
                log.error("Could not record the role, and will try again: %s", reason_of(error))
