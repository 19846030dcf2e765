"""The receiving end of a move. It logs what comes as its own, and so its replicas get it too."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from sketchd.cluster import sweeper
from sketchd.cluster.environment import Channel, Fields, Surroundings, ask
from sketchd.cluster.layout import ClusterError, Shard, Slot
from sketchd.cluster.member import Member, wait_for
from sketchd.cluster.slots import slots_in
from sketchd.engine.replay import Replayer, ReplayError
from sketchd.replication import stream
from sketchd.storage.errors import reason_of
from sketchd.storage.records import RECORD_HEADER

MAX_SKEW_MS = 1000

_UNSENT_BYTES = 8 << 20  # it takes no more while a replica has this much to take
_GROWTH_A_TURN = 1 << 20  # bytes of new keys, after which clients are served
_PATIENCE_SECONDS = 30


@dataclass
class _Arrival:
    caller: object  # the connection that it comes by
    marks: dict[int, Slot]
    term: int
    replayer: Replayer
    parser: stream.Parser = field(default_factory=stream.Parser)
    heirs: dict[str, Channel] = field(default_factory=dict)


class Target:
    def __init__(self, around: Surroundings, member: Member) -> None:
        self.idle_from = around.clock()  # or it is busy, with `arrival`
        self.arrivals = 0  # that have begun
        self._arrival: _Arrival | None = None
        self._beginning: object = None  # the caller of the latest `begin`, while it is connected
        self._around = around
        self._member = member
        self._checked: object = None  # the knowledge by which the arrival last held

    @property
    def arrival(self) -> _Arrival | None:
        """One that is undone or outlived is dropped, as a source that hangs never hangs up."""
        arrival, known = self._arrival, self._around.view.known
        if arrival is not None and known is not self._checked:
            slots, self._checked = known.map.slots, known
            is_in_term = known.shard is not None and known.shard.term == arrival.term
            if not is_in_term or any(slots[it] != mark for it, mark in arrival.marks.items()):
                self.forget(arrival.caller)
        return self._arrival

    def _shard(self) -> Shard:
        known = self._around.view.known
        if known.shard is None or not (known.is_primary() and self._member.holds_term()):
            raise ClusterError("the target does not hold its shard's term")
        if not self._around.storage.is_sound():
            raise ClusterError("the target's log cannot take writes")
        return known.shard

    def offer(self, request: Fields) -> None:
        """Refuses before anything has begun."""
        engine = self._around.engine
        if self._shard().id != request["shard"]:
            raise ClusterError("another shard listens where the target did")
        if self.arrival is not None:
            raise ClusterError("the target is taking other slots")
        room = engine.max_memory - engine.keyspace.memory - engine.jobs.reserved
        if request["bytes"] > room:
            raise ClusterError(
                f"the target lacks the memory: the slots take {request['bytes']} bytes, "
                f"and maxmemory leaves {max(0, room)}"
            )
        if abs(skew := self._around.storage.machine.unix_ms() - request["now"]) > MAX_SKEW_MS:
            raise ClusterError(f"the two clocks differ by {abs(skew)} ms, over {MAX_SKEW_MS}")

    async def begin(self, caller: object, request: Fields) -> None:
        around, self._beginning = self._around, caller
        await self._member.ledger.learn(request)
        shard, slots = self._shard(), slots_in(request["slots"])
        marks = {number: around.view.known.map.slots[number] for number in slots}
        is_free = self.arrival is None and self._beginning is caller
        if not is_free or any(it.target != shard.id for it in marks.values()):
            raise ClusterError("the move has been undone, or another has begun")
        self._arrival = _Arrival(caller, marks, shard.term, Replayer(around.engine))
        self.arrivals += 1
        if set(shard.heirs) - set(shard.online):  # those would lack the slots
            await self._member.change_shard(lambda it: it.next(heirs=it.online))
        await sweeper.delete(around, slots, lambda: bool(self._current(caller)))

    def _current(self, caller: object) -> _Arrival:
        self._shard()
        if (arrival := self.arrival) is None or arrival.caller is not caller:
            raise ClusterError("the move has been undone")
        return arrival

    async def receive(self, caller: object, data: bytes) -> None:
        around, storage = self._around, self._around.storage
        await wait_for(
            lambda: (
                not (storage.catch_up() or around.replication.replicas.are_behind(_UNSENT_BYTES))
            ),
            _PATIENCE_SECONDS,
            "the target's disk or replicas do not keep up",
        )
        try:
            for run in self._current(caller).parser.feed(data):
                if not isinstance(run, stream.Run):
                    raise stream.LinkError("a message came in place of a record")
                batches, at = deque(run.batches), 0
                while batches:
                    at = self._apply_some(self._current(caller).replayer, batches, run.data, at)
                    await asyncio.sleep(0)
        except (ReplayError, stream.LinkError, MemoryError) as error:
            # What is in memory alone lies in slots that are not this shard's, and will be swept.
            self.forget(caller)
            raise ClusterError(f"the target cannot take the keys: {reason_of(error)}") from None

    def _apply_some(
        self, replayer: Replayer, batches: deque[tuple[int, bytes]], framed: bytes, start: int
    ) -> int:
        """They lie in `framed` from `start`. Gives where those that are left do."""
        storage, keyspace = self._around.storage, self._around.engine.keyspace
        storage.commit()
        end, before, full = start, replayer.requests, keyspace.memory + _GROWTH_A_TURN
        while batches and keyspace.memory < full:
            stamp, requests = batches.popleft()
            replayer.apply(stamp, requests)
            end += RECORD_HEADER.size + len(requests)
        storage.append_received(framed[start:end], replayer.requests - before)
        return end

    async def settle(self, caller: object) -> bytes:
        """Have all on the disks of this server and its heirs. Gives the record that names those."""
        around, ledger = self._around, self._member.ledger
        async with ledger.lock:
            if ledger.is_stale:
                await ledger.read()
            arrival, shard, feed = self._current(caller), self._shard(), around.replication.feed
            around.storage.commit()
            feed.flush()
            self._member.heirs_from, record = feed.offset, ledger.seen[ledger.own_key]
        request = {"do": "hold", "history": feed.history, "offset": self._member.heirs_from}
        for node in shard.heirs:
            if node not in arrival.heirs:
                arrival.heirs[node] = await around.call(shard.members[node])
                if arrival is not self._arrival:  # it was forgotten meanwhile
                    arrival.heirs[node].close()
        holds = [ask(arrival.heirs[node], request) for node in shard.heirs]
        for outcome in await asyncio.gather(self._sync(), *holds, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        return record

    async def hold(self, request: Fields) -> None:
        """On a replica: have its primary's log on disk up to an offset."""
        feed = self._around.replication.feed
        await wait_for(
            lambda: (
                feed.active
                and feed.history == request["history"]
                and feed.offset >= request["offset"]
            ),
            self._member.timeout(),
            "a replica of the target has not caught up",
        )
        await self._sync()

    async def _sync(self) -> None:
        try:
            await self._around.storage.sync()
        except OSError as error:
            raise ClusterError(f"cannot sync the log: {reason_of(error)}") from None

    def forget(self, caller: object) -> None:
        """Its connection has closed."""
        if self._beginning is caller:
            self._beginning = None
        if self._arrival is not None and self._arrival.caller is caller:
            for channel in self._arrival.heirs.values():
                channel.close()
            self._arrival, self.idle_from = None, self._around.clock()
