"""This server in its shard: it joins, takes its role, and renews the term or stands by for it.

A primary that has heirs takes writes until a timeout after it sent its latest renewal. A successor
waits a whole timeout from when it first saw that renewal, and then swaps against it. So the two
never overlap, as long as their clocks agree in rate.
"""

import asyncio
import json
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sketchd.cluster import election, witnesses
from sketchd.cluster.election import Report
from sketchd.cluster.environment import Store, Surroundings, Unreachable
from sketchd.cluster.layout import ClusterError, Shard, SlotMap, encode
from sketchd.cluster.ledger import MAP, Ledger
from sketchd.cluster.slots import SLOTS
from sketchd.protocol.text import format_address
from sketchd.replication.replicas import MAX_REPLICAS
from sketchd.trust import history
from sketchd.trust.rule import Status
from sketchd.trust.verdict import NEVER

log = logging.getLogger(__name__)

_CLOCK_MARGIN = 0.98
_RENEWALS = 5  # in a timeout
_REREAD_SECONDS = 2.0  # in case a watch has gone silent
_HEIR_TIMEOUTS = 10  # of being out of step, after which a replica lacks too much to take over
_RESTORE_SECONDS = 1.0  # etcd is away for longer than this when it is restored
_NO_HEIR = "a server that was no heir took over"
_ELSEWHERE = "the primary renews its term elsewhere: compare their cluster-etcd and cluster-name"
_FORKED = "a shard went two ways after etcd had lost records"


class Refused(ClusterError):
    """This server's data cannot join the cluster."""


class Member:
    def __init__(self, around: Surroundings, store: Store) -> None:
        self.ledger = Ledger(around, store, self.take_role)
        self.is_started = False  # replication is, so roles can change
        self.is_forced = False  # the operator wants it to take over, whatever it lacks
        self.heirs_from = 0  # the offset that a replica needs to become an heir
        self._around = around
        self._view = around.view
        self._store = store
        self._beat_key = self.ledger.live + "beat"
        self._renewed_at = self._read_at = self._reached_from = self._looked_at = NEVER
        self._was_heir = False  # when it last followed another
        self._met_at: dict[str, float] = {}  # when each member was first known of
        self._in_step_at: dict[str, float] = {}  # when each heir last was, during this term
        self._watched: object = None  # the beat and the term that it is waiting out
        self._watched_from = 0.0
        self._elsewhere: object = None  # those that its primary's term was found to outlast
        self._consulted_at = NEVER  # as a replica

    def timeout(self) -> float:
        return self._around.settings.cluster_node_timeout / 1000

    def holds_term(self) -> bool:
        return self._around.clock() < self._around.engine.guards.term_ends

    def new_id(self) -> str:
        return self._around.engine.random_bytes(20).hex()

    def take_role(self) -> None:
        """Bring replication, and the term, into line with the view."""
        around, known = self._around, self._view.known
        shard, replication = known.shard, around.replication
        if not self.is_started:
            return
        members = shard.members if shard else {}
        self._met_at = {node: self._met_at.get(node, around.clock()) for node in members}
        if not known.is_primary():
            self.end_term()
            self._was_heir = shard is not None and known.node in shard.heirs
            self._in_step_at = {}
            if (primary := self.primary_to_follow()) and primary != around.settings.replicaof:
                replication.follow(*primary)
        elif shard is not None:
            if replication.link is not None:
                position = [replication.feed.history, replication.feed.offset]
                replication.promote(replication.feed.active and shard.handed == position)
                if not (self._was_heir or shard.handed):  # a moved guard's copy may be an old one
                    around.trust.writes_lost(around.storage.machine.now(), _NO_HEIR)
                self._view.may_have_swapped, self.heirs_from = True, 0
                self._view.apply()
            if known.rulings() != shard.heeded:  # any of its slots may have been in the fork
                around.trust.writes_lost(around.storage.machine.now(), _FORKED)
                around.trust.reinstated(around.storage.machine.now())  # a replica may have led it
                around.storage.commit()
            # Another server may have taken over at the address that it has left.
            if not known.is_bounded and members[known.node] == self._view.address:
                self._begin_term(math.inf)
            # A write that only another replica has would not outlast an election.
            replication.replicas.heirs = {format_address(members[node]) for node in shard.heirs}
            replication.waits.check()

    def _begin_term(self, ends: float) -> None:
        self._around.trust.term_changed(ends)
        self._around.trust.term_witnessed(not self._view.known.lacks_witness)

    def end_term(self) -> None:
        self._around.storage.commit()  # the replies to its last writes
        self._around.trust.term_changed(NEVER)
        self._renewed_at = NEVER

    def primary_to_follow(self) -> tuple[str, int] | None:
        shard = self._view.known.shard
        if shard is None or shard.primary == self._view.known.node:
            return None
        return None if shard.address() == self._view.address else shard.address()

    async def step(self) -> None:
        """Raises ClusterError."""
        ledger, clock = self.ledger, self._around.clock
        try:
            async with ledger.lock:
                if ledger.is_stale or clock() - self._read_at >= _REREAD_SECONDS:
                    await ledger.read()
                    self._read_at = clock()
                shard = self._view.known.shard
                if shard is None or shard.members.get(self._view.known.node) != self._view.address:
                    await self._join(shard)
                elif self._view.known.is_primary():
                    await self._lead(shard)
                else:
                    await self._stand_by(shard)
        except Unreachable:
            self._reached_from = NEVER
            raise

    async def _join(self, shard: Shard | None) -> None:
        known, address = self._view.known, self._view.address
        if shard is None:
            shard = Shard(self.new_id(), known.node, {known.node: address})
        elif len(shard.members) > MAX_REPLICAS and known.node not in shard.members:
            kept = {it: shard.members[it] for it in (shard.primary, *shard.heirs)}
            shard = replace(shard, members=kept).joined_by(known.node, address)
        else:
            shard = shard.joined_by(known.node, address)
        await self.ledger.swap({self.ledger.own_key: encode(shard.fields())})

    async def found(self) -> None:
        """Become the first shard, with every slot, as its keys may be in any. Raises Refused."""
        known, ledger = self._view.known, self.ledger
        found = await self._store.read("state/")
        if MAP in found or ledger.own_key in found:
            if ledger.own_key in found and known.node.encode() in found[ledger.own_key]:
                return await ledger.read()  # an earlier try got through
            raise Refused(
                "a folder with keys can only become the first shard of a new cluster; "
                "a shard's backup needs its file named cluster"
            )
        shard = Shard(self.new_id(), known.node, {known.node: self._view.address})
        slots = SlotMap(self.new_id()).changed(range(SLOTS), lambda it: it.given_to(shard.id))
        await ledger.swap({MAP: encode(slots.fields()), ledger.own_key: encode(shard.fields())})

    async def _lead(self, shard: Shard) -> None:
        if self._view.known.has_lost and self.holds_term():  # its replicas now copy what it has
            await self._note(shard, has_lost=False)
        now, settled = self._around.clock(), self.in_step(shard, self.heirs_from)
        online = [it for it in self.in_step(shard, 0) if it in shard.heirs or it in settled]
        # No replica is fed without a term, so the time without one does not count against it.
        earlier = self._in_step_at if self.holds_term() else {}
        self._in_step_at = {it: earlier.get(it, now) for it in shard.heirs}
        self._in_step_at |= dict.fromkeys(online, now)
        long_ago = now - _HEIR_TIMEOUTS * self.timeout()
        heirs = [node for node, at in self._in_step_at.items() if at > long_ago]
        is_due = now - self._renewed_at >= self.timeout() / _RENEWALS
        if online and self._around.storage.refusal():
            is_due = False  # its log is failing, so an heir is to take over
        changes = {"online": online, "heirs": heirs, "heeded": self._view.known.rulings()}
        if not shard.stints:
            await self.renew(shard.in_new_stint(self._around.storage.machine.unix_ms()))
        elif any(getattr(shard, name) != value for name, value in changes.items()):
            await self.renew(shard.next(**changes))
        elif is_due and (self._view.known.is_bounded or len(shard.members) > 1):
            await self.renew(shard)  # with no heir too, which keeps off a forced takeover

    def in_step(self, shard: Shard, offset: int) -> list[str]:
        """The replicas that have logged all up to that offset.

        A link that has been silent since a member joined may be that of its address's last user.
        """
        now, heard_at = self._around.clock(), dict[str, float]()
        for it in self._around.replication.replicas.attached.values():
            if it.is_in_step() and it.acknowledged >= offset:
                heard_at[it.address] = max(now - it.silence(), heard_at.get(it.address, NEVER))
        return [
            node
            for node, place in shard.members.items()
            if node != shard.primary
            and format_address(place) in heard_at
            and (node in shard.heirs or heard_at[format_address(place)] >= self._met_at[node])
        ]

    async def renew(self, shard: Shard) -> bool:
        """Store the record with a new beat, which voids any swap that is still on its way."""
        around, ledger, known = self._around, self.ledger, self._view.known
        timeout, sent_at = self.timeout(), around.clock()
        if (
            known.shard
            and shard.primary == known.node
            and self._may_have_been_replaced(known.shard)
        ):
            if not await self._hear_from_all(known.shard):
                shard = shard.in_new_stint(around.storage.machine.unix_ms())
            if self._view.known.shard != known.shard:
                return False
        if shard.heirs and not self._view.known.is_bounded:
            await ledger.remember(lambda known: replace(known, is_bounded=True))
            around.trust.term_changed(around.clock() + timeout * _CLOCK_MARGIN)
        beat = {"id": self.new_id(), "timeout": timeout, "history": around.replication.feed.history}
        new = {self._beat_key: encode(beat)}
        if shard != self._view.known.shard:
            new[ledger.own_key] = encode(shard.fields())
        if not await ledger.swap(new):
            return False
        is_own = shard.primary == known.node
        if is_own and await self._note(shard, is_bounded=bool(shard.heirs), has_lost=False):
            self._begin_term(sent_at + timeout * _CLOCK_MARGIN if shard.heirs else math.inf)
            self._renewed_at, self.is_forced = sent_at, False
        return True

    async def _note(self, shard: Shard, **changes: Any) -> bool:
        """Unless another server has told of a newer record meanwhile."""
        await self.ledger.remember(lambda it: replace(it, **changes) if it.shard == shard else it)
        return self._view.known.shard == shard

    def _may_have_been_replaced(self, shard: Shard) -> bool:
        """For a primary. It has not, within a timeout of renewing the term or being handed it."""
        around, timeout = self._around, self.timeout()
        handed_at = shard.stints[-1][0] if shard.handed and shard.stints else 0
        return (
            self._view.known.is_primary()
            and around.clock() - self._renewed_at >= timeout * _CLOCK_MARGIN
            and abs(around.storage.machine.unix_ms() - handed_at) >= 1000 * timeout
        )

    async def _hear_from_all(self, shard: Shard) -> bool:
        """Whether each other member has said what it knows."""
        heard = await witnesses.consult(self._around, self.ledger, shard)
        if heard or shard.heirs:
            await self._note(shard, lacks_witness=not heard)
        return heard >= shard.members.keys() - {shard.primary}

    async def seek_witness(self) -> None:
        """Its guards say "maybe" until another server has had the chance to correct it."""
        shard = self._view.known.shard
        if shard is None or not self._view.known.lacks_witness:
            return
        heard = self.in_step(shard, 0) or await witnesses.consult(self._around, self.ledger, shard)
        if heard and await self._note(shard, lacks_witness=False):
            self._around.trust.term_witnessed(True)

    async def change_shard(self, change: Callable[[Shard], Shard]) -> None:
        """For a primary."""
        async with self.ledger.lock:
            for _ in range(_RENEWALS):
                await self.ledger.read()
                shard = self._view.known.shard
                if shard is None or not self._view.known.is_primary():
                    raise ClusterError("this server is not its shard's primary")
                if await self.renew(change(shard)):
                    return
        raise ClusterError("the shard's record keeps changing")

    async def _stand_by(self, shard: Shard) -> None:
        around, ledger, node = self._around, self.ledger, self._view.known.node
        link = around.replication.link
        has_caught_up = link is not None and link.status is not Status.CATCHING_UP
        has_lost = self._view.known.has_lost and not has_caught_up
        await self._note(shard, is_bounded=True, has_lost=has_lost, lacks_witness=False)
        await ledger.read_live()
        now, beat = around.clock(), json.loads(ledger.seen.get(self._beat_key, b"{}"))
        watched = [shard.term, beat.get("id")]
        timeout = max(self.timeout(), beat.get("timeout", 0))
        # While it was not looking, a restore may have put this beat back over later ones.
        has_looked_away = now - self._looked_at > max(_RESTORE_SECONDS, timeout / 2)
        if watched != self._watched or has_looked_away:
            self._watched, self._watched_from = watched, now
        self._looked_at = now
        if self._reached_from == NEVER:
            self._reached_from = now
        if now - self._watched_from < timeout / 2:
            return
        if self._consulted_at < self._watched_from:
            self._consulted_at = now
            await witnesses.consult(around, ledger, shard)
        if ledger.is_stale:
            return
        reports = await self._reports(watched, beat)
        delay = 0.0 if self.is_forced else election.delay(shard, node, reports)
        # When etcd has been away, the primary is given time to find it again.
        has_waited = now - self._reached_from >= min(timeout, 1.0)
        if delay is None or not has_waited or now - self._watched_from < timeout + delay:
            return
        if not self.is_forced:
            await self._rule_out_term_elsewhere(shard)
        if self._view.known.shard == shard:
            log.warning("The primary has been silent for %.1f s", now - self._watched_from)
            await self.renew(shard.succeeded_by(node, [], around.storage.machine.unix_ms()))

    async def _rule_out_term_elsewhere(self, shard: Shard) -> None:
        """Once there is one, this server cannot tell when it ends."""
        watched = self._watched
        if self._elsewhere == watched or await witnesses.has_term_elsewhere(self._around, shard):
            self._elsewhere = watched
            raise ClusterError(_ELSEWHERE)

    async def _reports(self, watched: list[Any], beat: dict[str, Any]) -> dict[str, Report]:
        """Those made during this silence, once this server has made its own."""
        ledger, known, feed = self.ledger, self._view.known, self._around.replication.feed
        own = Report(
            not known.has_lost,
            feed.history == beat.get("history"),
            history.promotions(feed.history),
            feed.offset if feed.active else -1,
        )
        key, report = ledger.live + known.node, encode([watched, own])
        if ledger.seen.get(key) != report:
            await self._store.swap({}, {key: report})
        found = {
            key.removeprefix(ledger.live): json.loads(value)
            for key, value in ledger.seen.items()
            if key.startswith(ledger.live) and key != self._beat_key
        }
        reports = {node: Report(*it) for node, (of, it) in found.items() if of == watched}
        return {**reports, known.node: own}


async def wait_for(holds: Callable[[], object], seconds: float, failure: str) -> None:
    try:
        async with asyncio.timeout(seconds):
            while not holds():
                await asyncio.sleep(0.001)
    except TimeoutError:
        raise ClusterError(failure) from None
