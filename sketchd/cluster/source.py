"""Gives something away: slots to another shard, or the shard's term to a replica.

A move marks its slots in etcd, sends their keys and then their writes, pauses them, and swaps their
owner. The mark is stored here first, and is the fence: after a restart, a promotion, or a swap of
unknown outcome, marked slots are not served until etcd has taken either the swap or an undo.
"""

import asyncio
import logging
from collections.abc import Coroutine, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from sketchd.cluster import cargo, sweeper
from sketchd.cluster.environment import Channel, Surroundings, ask
from sketchd.cluster.layout import ClusterError, Shard, Slot, SlotMap
from sketchd.cluster.ledger import SHARDS
from sketchd.cluster.member import Member, wait_for
from sketchd.cluster.slots import SLOTS, key_slot, ranges_of
from sketchd.storage.errors import reason_of

log = logging.getLogger(__name__)

LONGEST_PAUSE = 1.0  # seconds, after which a move is given up

_PIECE_BYTES = 512 * 1024
_PIECES_IN_FLIGHT = 8
_SHORT_TAIL = 1 << 20
_LONG_TAIL = cargo.MAX_TAIL_BYTES // 4
_CATCH_UP_ROUNDS, _FREE_ROUNDS = 20, 2
_BRAKE_SECONDS, _LOOK_SECONDS = 0.05, 0.005
_WATCH_SECONDS = 0.1
_STAGED_SECONDS = 30
# Gathering huge pages can take as long as the move. Below this, a fork is short enough without.
_GATHERING_FROM = 4 << 30


@dataclass
class Move:
    target: str
    slots: int
    step: str = "measuring"
    bytes: int = 0  # that its keys take in memory
    sent: int = 0
    rounds: int = 0  # of catching up


@contextmanager
def _meanwhile(work: Coroutine[None, None, None]) -> Iterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()


class Source:
    def __init__(self, around: Surroundings, member: Member) -> None:
        self.move: Move | None = None
        self.is_busy = False
        self.last_pause = 0.0  # seconds
        self._around = around
        self._view = around.view
        self._member = member
        self._in_flight = 0
        self._together = 0  # the largest key that the target takes in a SLOT.KEYS, if it knows that

    def _claim(self) -> Shard:
        known = self._view.known
        if known.shard is None or not (known.is_primary() and self._member.holds_term()):
            raise ClusterError("this server does not hold its shard's term")
        moving = [slot for _, _, slot in self._view.runs if slot.target]
        if self.is_busy or any(known.shard.id in (slot.owner, slot.target) for slot in moving):
            raise ClusterError("this shard is busy with another move")
        self.is_busy = True
        return known.shard

    def _reach(self, step: str) -> None:
        assert self.move is not None
        self.move.step = step
        log.info("Moving %d slots to %s: %s", self.move.slots, self.move.target, step)

    async def give_slots(self, name: str, slots: frozenset[int]) -> None:
        """After a failure the slots may still be marked. The member's next step undoes that."""
        own = self._claim()
        try:
            target = self._view.known.shards.get(name)
            if target is None or target.id == own.id:
                raise ClusterError("the target has to be another shard of this cluster")
            self.move = Move(name, len(slots))
            channel = await self._around.call(target.address())
            with closing(channel), _meanwhile(self._watch(channel, name, target)):
                marks = await self._mark(channel, own, target, slots)
                await self._carry(channel, name, marks)
        except OSError as error:
            raise ClusterError(f"cannot read the keys: {reason_of(error)}") from None
        finally:
            self.move, self.is_busy = None, False
            self._view.pause(frozenset())

    async def _watch(self, channel: Channel, name: str, target: Shard) -> None:
        """A target that hangs never closes the channel, and its successor needs this one free."""
        while self._view.known.shards.get(name, target).term == target.term:
            await asyncio.sleep(_WATCH_SECONDS)
        channel.close()

    async def _mark(
        self, channel: Channel, own: Shard, target: Shard, slots: frozenset[int]
    ) -> dict[int, Slot]:
        around, move = self._around, self.move
        assert move is not None
        move.bytes = sum((await sweeper.weigh(around.engine, slots)).values())
        now = around.storage.machine.unix_ms()
        offer = {"do": "offer", "shard": target.id, "bytes": move.bytes, "now": now}
        self._together = (await ask(channel, offer)).get("together", 0)

        def mark(slot: Slot) -> Slot:
            if slot.owner != own.id or slot.target:
                raise ClusterError("some of the slots are not this shard's")
            return slot.marked(target.id)

        self._reach("marking")
        self._view.may_have_swapped = False
        await self._member.ledger.change_map(lambda it: it.changed(slots, mark))
        marked, news = self._view.known.map, self._member.ledger.news()
        await ask(channel, {"do": "begin", "slots": ranges_of(slots), **news})
        return {number: marked.slots[number] for number in slots}

    async def _carry(self, channel: Channel, name: str, marks: dict[int, Slot]) -> None:
        storage, flags = self._around.storage, cargo.flags_of(frozenset(marks))
        tail, self._in_flight = cargo.Tail(flags), 0
        try:
            with _meanwhile(self._brake(frozenset(marks), tail)):
                self._reach("copying")
                await self._send_keys(channel, flags, tail)
                self._reach("catching up")
                await self._catch_up(channel, tail)
            await self._swap(channel, name, marks, tail)
        finally:
            if tail.take in storage.subscribers:
                storage.subscribers.remove(tail.take)

    async def _brake(self, slots: frozenset[int], tail: cargo.Tail) -> None:
        """Slows writes that outrun the move by short pauses, so that the last one is short too."""
        assert self.move is not None
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            if tail.size > (_LONG_TAIL if self.move.rounds < _FREE_ROUNDS else _SHORT_TAIL // 2):
                self._pause(slots)
                await asyncio.sleep(_BRAKE_SECONDS)
                self._view.pause(frozenset())

    async def _catch_up(self, channel: Channel, tail: cargo.Tail) -> None:
        assert self.move is not None
        while self.move.rounds < _CATCH_UP_ROUNDS:
            await self._send_tail(channel, tail)
            await ask(channel, {"do": "settle"})
            async with self._member.ledger.lock:  # rather than pause while etcd is away
                await self._member.ledger.read()
            self.move.rounds += 1
            if tail.size <= _SHORT_TAIL * self.move.rounds:
                return
        raise ClusterError(cargo.OUTRUN)

    async def _send_keys(self, channel: Channel, flags: bytes, tail: cargo.Tail) -> None:
        engine, storage = self._around.engine, self._around.storage
        async with storage.snapshots.turn(_GATHERING_FROM):
            while engine.keyspace.staged:  # the tail has to see a large request from its start
                failure = "large requests keep the log busy"
                await wait_for(lambda: not engine.keyspace.staged, _STAGED_SECONDS, failure)
            storage.commit()
            storage.subscribers.append(tail.take)
            order, now = engine.keyspace.database(0).order, storage.machine.unix_ms()
            pieces = storage.machine.stream_from_child(
                cargo.snapshot(order, flags, now, self._together)
            )
            async with aclosing(pieces):
                async for piece in pieces:
                    await self._send(channel, piece)
                    if tail.failure:
                        raise ClusterError(tail.failure)

    async def _send(self, channel: Channel, data: bytes) -> None:
        assert self.move is not None
        for start in range(0, len(data), _PIECE_BYTES):
            await channel.send({"do": "receive"}, data[start : start + _PIECE_BYTES])
            self._in_flight += 1
            await self._await_replies(channel, _PIECES_IN_FLIGHT)
        self.move.sent += len(data)

    async def _await_replies(self, channel: Channel, leaving: int) -> None:
        while self._in_flight > leaving:
            await channel.receive()
            self._in_flight -= 1

    async def _send_tail(self, channel: Channel, tail: cargo.Tail) -> None:
        """As much as there is now."""
        self._around.storage.commit()
        left = tail.size
        while left > 0 and not tail.failure:
            data = tail.pop(_PIECE_BYTES)
            left -= len(data)
            await self._send(channel, data)
        await self._await_replies(channel, 0)
        if tail.failure:
            raise ClusterError(tail.failure)

    async def _swap(
        self, channel: Channel, name: str, marks: dict[int, Slot], tail: cargo.Tail
    ) -> None:
        around, view = self._around, self._view
        self._reach("pausing")
        began = around.clock()
        try:
            async with asyncio.timeout(LONGEST_PAUSE):
                leases_end = self._pause(frozenset(marks))
                await self._send_tail(channel, tail)
                record = (await ask(channel, {"do": "settle"}))["record"].encode()
                await self._outwait(leases_end)
        except TimeoutError:
            raise ClusterError("the target took too long over the last writes") from None

        def swap(slots: SlotMap) -> SlotMap:
            around.storage.commit()
            if any(slots.slots[number] != mark for number, mark in marks.items()):
                raise ClusterError("the move has been undone")
            if tail.size or not (around.trust.vouches and around.storage.is_sound()):
                raise ClusterError("this server cannot vouch for its data now")
            view.may_have_swapped = True
            return slots.changed(marks, lambda it: it.given_to(it.target))

        self._reach("swapping")
        # If etcd is slow, the requests are refused rather than kept.
        timer = around.storage.machine.loop.call_later(LONGEST_PAUSE, self._give_up_pause)
        try:
            await self._member.ledger.change_map(swap, {SHARDS + name: record})
            with suppress(ClusterError, TimeoutError):  # or else it hears from etcd
                async with asyncio.timeout(LONGEST_PAUSE / 10):
                    await self._member.ledger.compare(channel)
        finally:
            timer.cancel()
        self.last_pause = around.clock() - began
        self._reach(f"done, after a pause of {1000 * self.last_pause:.0f} ms")

    def _give_up_pause(self) -> None:
        self._view.may_have_swapped = True
        self._view.pause(frozenset())

    def _pause(self, slots: frozenset[int]) -> float:
        """Gives the time by which the leases on their guards have run out."""
        jobs = self._around.engine.jobs
        self._view.pause(slots)
        jobs.restart([job for job in jobs.live if slots.intersection(map(key_slot, job.keys))])
        return self._around.engine.guards.leases.until

    async def _outwait(self, time: float) -> None:
        while (left := time - self._around.clock()) > 0:
            await asyncio.sleep(max(left, 0.001))

    async def hand_over(self, wanted: str) -> None:
        """To that heir, or else to the first that has everything."""
        shard, around, member = self._claim(), self._around, self._member
        feed = around.replication.feed

        def ready() -> list[str]:
            nodes = member.in_step(shard, feed.offset)
            return [node for node in nodes if node in shard.heirs and wanted in ("", node)]

        try:
            if not any(wanted in ("", node) for node in shard.online):
                raise ClusterError("no such replica is in step")
            await self._outwait(self._pause(frozenset(range(SLOTS))))
            around.storage.commit()
            feed.flush()
            await wait_for(ready, LONGEST_PAUSE, "no replica has caught up")
            await member.change_shard(partial(self._resigned, ready()[0], feed.offset))
            around.trust.add_told(around.trust.untold_add())  # its successor has every add
            await self._nudge_successor()
        finally:
            self.is_busy = False
            self._view.pause(frozenset())

    def _resigned(self, heir: str, offset: int, shard: Shard) -> Shard:
        around, feed = self._around, self._around.replication.feed
        around.storage.commit()
        if feed.offset != offset or heir not in shard.heirs or not around.trust.vouches:
            raise ClusterError("this server cannot vouch for its replica's data now")
        self._member.end_term()  # only a renewal, which voids the swap, brings it back
        return shard.succeeded_by(heir, [feed.history, offset], around.storage.machine.unix_ms())

    async def _nudge_successor(self) -> None:
        shard = self._view.known.shard
        assert shard is not None
        with suppress(ClusterError, TimeoutError):  # or else it hears from etcd
            async with asyncio.timeout(LONGEST_PAUSE):
                with closing(await self._around.call(shard.address())) as channel:
                    await ask(channel, {"do": "step"})
