"""A server's part in a cluster that etcd coordinates: its start, its timers, and its commands."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace

from sketchd.cluster import absence, sweeper, witnesses
from sketchd.cluster.environment import Fields, Store, Surroundings, Unreachable
from sketchd.cluster.layout import Address, ClusterError, Shard, Slot, SlotMap, encode
from sketchd.cluster.ledger import SHARDS, STATE
from sketchd.cluster.member import Member, wait_for
from sketchd.cluster.source import Source
from sketchd.cluster.target import Target
from sketchd.cluster.view import NOTE, Knowledge
from sketchd.sketches.core.pieces import PIECE_BYTES
from sketchd.trust.verdict import NEVER

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.2
_RETRY_SECONDS = 0.02


class Cluster:
    def __init__(self, around: Surroundings, store: Store) -> None:
        self.problems = {"etcd": "", "upkeep": ""}
        self.member = Member(around, store)
        self.source = Source(around, self.member)
        self.target = Target(around, self.member)
        self._around = around
        self._view = around.view
        self._store = store
        self._woken = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._sweeping = asyncio.Lock()
        self._swept: object = None  # the slots, term and arrivals for which that was last done
        around.trust.term_changed(NEVER)

    async def open(self) -> None:
        """Once the data is loaded, and before replication starts. Raises ClusterError."""
        around, ledger = self._around, self.member.ledger
        known = self._stored()
        around.replication.node = known.node
        await absence.end(around.storage)
        await ledger.remember(lambda _: known)
        while around.engine.keyspace.key_count() and self._view.known.shard is None:
            try:
                await self.member.found()
            except Unreachable as error:
                self._note("etcd", str(error))
                await asyncio.sleep(_STEP_SECONDS)
        around.settings.replicaof = self.member.primary_to_follow()

    def _stored(self) -> Knowledge:
        storage, name = self._around.storage, self._around.settings.cluster_shard
        fresh = Knowledge(self.member.new_id(), storage.folder_id(), name, has_lost=True)
        if not (note := storage.read_note(NOTE)):
            return fresh
        known = Knowledge.decode(note)
        if known.name != name:
            raise ClusterError(f"the data folder belongs to the shard {known.name}, not to {name}")
        if storage.found_copy or known.folder != fresh.folder:  # it is not the node that it names
            return replace(fresh, map=known.map, shards=known.shards)
        return replace(known, has_lost=known.has_lost or storage.found_doubt)

    def start(self) -> None:
        """After replication has."""
        self.member.is_started = True
        self.member.take_role()
        loops = self._keep_in_step(), self._keep_up(), self._store.watch(STATE, self._changed)
        self._tasks = [asyncio.create_task(each) for each in loops]

    async def stop(self) -> None:
        self.member.is_started = False
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._store.close()

    def _changed(self) -> None:
        self.member.ledger.is_stale = True
        self._woken.set()

    async def _keep_in_step(self) -> None:
        while True:
            self._woken.clear()
            has_worked = await self._try("etcd", self.member.step)
            must_retry = has_worked and self.member.ledger.is_stale
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_SECONDS if must_retry else _STEP_SECONDS):
                    await self._woken.wait()

    async def _keep_up(self) -> None:
        while True:
            await self._try("upkeep", self._tidy)
            await asyncio.sleep(_STEP_SECONDS)

    async def _try(self, name: str, step: Callable[[], Awaitable[None]]) -> bool:
        try:
            await step()
        except ClusterError as error:
            self._note(name, str(error))
        except Exception:
            log.exception("Fault in the cluster's %s", name)
            self._note(name, "a fault; see the log")
        else:
            self._note(name, "")
        return not self.problems[name]

    def _note(self, name: str, problem: str) -> None:
        if problem != self.problems[name]:
            self.problems[name] = problem
            log.warning("Cluster: %s", problem or f"the trouble with {name} is over")

    async def _tidy(self) -> None:
        """A primary's upkeep."""
        known = self._view.known
        if known.shard is None or not (known.is_primary() and self.member.holds_term()):
            self.target.idle_from = self._around.clock()
            return
        await self.member.seek_witness()
        await self._undo_abandoned(known.shard)
        await self._sweep()

    async def _undo_abandoned(self, shard: Shard) -> None:
        """The moves that nobody is carrying on."""
        known, target = self._view.known, self.target

        def is_abandoned(slot: Slot) -> bool:
            if slot.target == shard.id:
                is_idle = self._around.clock() - target.idle_from > self.member.timeout()
                return is_idle and target.arrival is None
            return bool(slot.target) and slot.owner == shard.id and not self.source.is_busy

        def undone(slots: SlotMap) -> SlotMap:
            return slots.changed(slots.where(is_abandoned), lambda slot: slot.marked(""))

        def parties() -> set[str]:
            slots = [slot for _, _, slot in self._view.runs if is_abandoned(slot)]
            return {it for slot in slots for it in (slot.owner, slot.target)} - {shard.id}

        others = parties()
        for other in [it for it in known.shards.values() if it.id in others]:
            await witnesses.consult(self._around, self.member.ledger, other)
        if parties():  # none of them has heard that it was made
            await self.member.ledger.change_map(undone, undoes=True)
            log.warning("Undid a move of slots that was left unfinished")

    async def _sweep(self) -> None:
        async with self._sweeping:
            shard = self._view.known.shard
            assert shard is not None
            held = [run for run in self._view.runs if shard.id in (run[2].owner, run[2].target)]
            # A move that is undone leaves keys here, and the runs as they were.
            if (state := (held, shard.term, self.target.arrivals)) != self._swept:
                await sweeper.sweep(self._around, self.member.ledger)
                self._swept = state

    def may_feed(self, address: Address, node: str | None = None) -> bool:
        """Whether that server may follow this one, and so be wiped by it."""
        shard = self._view.known.shard
        if shard is None or not self.member.holds_term():
            return False
        return any(place == address and node in (None, it) for it, place in shard.members.items())

    async def claim(self, slots: frozenset[int]) -> None:
        """Slots that have no owner."""

        def take(slot: Slot) -> Slot:
            if not self.member.holds_term():
                raise ClusterError("this server does not hold its shard's term")
            if slot.owner or self._view.known.shard is None:
                raise ClusterError("some of the slots have an owner")
            return slot.given_to(self._view.known.shard.id)

        await self.member.ledger.change_map(
            lambda it: replace(it, id=it.id or self.member.new_id()).changed(slots, take)
        )

    async def move(self, name: str, slots: frozenset[int]) -> None:
        await self.source.give_slots(name, slots)
        with contextlib.suppress(ClusterError):  # it is tried again
            async with self._sweeping:
                await sweeper.sweep(self._around, self.member.ledger, slots)

    async def set_drained(self, drained: bool) -> None:
        await self.member.change_shard(lambda shard: shard.next(drained=drained))

    async def retire(self, name: str) -> None:
        """Mark another shard as drained, as its own servers may have gone."""
        ledger = self.member.ledger
        async with ledger.lock:
            await ledger.read()
            known = self._view.known
            if (shard := known.shards.get(name)) is None or shard.id in known.map.shard_ids():
                raise ClusterError("that is not a shard with no slots")
            if not await ledger.swap({SHARDS + name: encode(shard.next(drained=True).fields())}):
                raise ClusterError("the shard or the slots have changed meanwhile")

    async def forget(self, node: str) -> None:
        def without(shard: Shard) -> Shard:
            if node not in shard.members or node in (shard.primary, *shard.online):
                raise ClusterError("only a replica that is out of step can be forgotten")
            return shard.left_by(node)

        await self.member.change_shard(without)

    async def take_over(self) -> None:
        """It still waits out the primary's term, so one that goes on renewing keeps its place."""
        self.member.is_forced = True
        try:
            failure = "the primary is still renewing its term, or etcd cannot be reached"
            await wait_for(self.member.holds_term, 2 * self.member.timeout() + 2, failure)
        finally:
            self.member.is_forced = False

    async def serve(self, caller: object, request: Fields, data: bytes) -> Fields:
        """Another server's request. Tell `target.forget` when the caller has gone."""
        match request.get("do"):
            case "offer":
                self.target.offer(request)
                self.target.idle_from = self._around.clock()
                return {"together": PIECE_BYTES}
            case "begin":
                await self.target.begin(caller, request)
            case "receive":
                await self.target.receive(caller, data)
            case "settle":
                return {"record": (await self.target.settle(caller)).decode()}
            case "hold":
                await self.target.hold(request)
            case "learn":
                await self.member.ledger.learn(request)
                known = self._view.known
                own = known.shard.id if known.shard and known.is_primary() else ""
                return {"shard": own, "node": known.node, **self.member.ledger.news()}
            case "term":
                return {"node": self._view.known.node, "holds_term": self.member.holds_term()}
            case "step":
                self.member.ledger.is_stale = True
                await self.member.step()
            case _:
                raise ClusterError("the request is not one that this server knows")
        return {}

    def status(self) -> Fields:
        move, aside = self.source.move, self._around.storage.files_set_aside()
        problems = [*self.problems.values(), *(f"it has set data aside in {it}" for it in aside)]
        return {
            "holds_term": self.member.holds_term(),
            "reaches_etcd": not self.problems["etcd"],
            "problem": "; ".join(filter(None, problems)),
            "move": None if move is None else asdict(move),
            "last_pause_ms": round(1000 * self.source.last_pause),
        }
