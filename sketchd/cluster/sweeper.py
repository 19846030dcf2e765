"""Finds the keys of some slots, and deletes those that belong to another shard."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import closing

from sketchd.cluster import cargo
from sketchd.cluster.environment import Surroundings
from sketchd.cluster.layout import ClusterError, SlotMap
from sketchd.cluster.ledger import Ledger
from sketchd.cluster.slots import SLOTS
from sketchd.engine import dispatch
from sketchd.engine.deadlines import Entry
from sketchd.engine.session import Session
from sketchd.engine.state import Engine
from sketchd.protocol.request import Request

_KEYS_A_TURN = 2000


async def _stretches(engine: Engine) -> AsyncIterator[tuple[list[Entry], int, int]]:
    """From the top down, as SCAN goes, so that no key that stays is missed."""
    top = len(engine.keyspace.database(0).order)
    while top:
        order = engine.keyspace.database(0).order
        end = min(top, len(order))
        top = max(0, end - _KEYS_A_TURN)
        yield order, top, end
        await asyncio.sleep(0)


async def weigh(engine: Engine, slots: frozenset[int]) -> dict[int, int]:
    """The memory of each of those slots that has keys."""
    flags, table = cargo.flags_of(slots), bytearray(8 * SLOTS)
    if slots:
        async for stretch in _stretches(engine):
            cargo.weigh(*stretch, flags, table)
    return {slot: size for slot, size in enumerate(memoryview(table).cast("q")) if size}


async def delete(around: Surroundings, slots: frozenset[int], may: Callable[[], bool]) -> None:
    """For as long as `may` says so, and this is a primary that can write."""
    session, flags = Session(around.engine), cargo.flags_of(slots)
    async for stretch in _stretches(around.engine):
        if not (may() and around.view.known.is_primary() and around.storage.is_sound()):
            raise ClusterError("the slots or the roles changed while keys were being deleted")
        if keys := cargo.keys_among(*stretch, flags):
            session.now = around.storage.machine.unix_ms()
            request = Request.of([b"DEL", *keys])
            dispatch.run(session, dispatch.find(session, request))
            session.reply.truncate(0)
            around.storage.commit_soon()


async def sweep(around: Surroundings, ledger: Ledger, moved: Collection[int] = ()) -> None:
    """A slot's keys go only once its owner has stored that it is. So no copy is ever the last.

    Given the slots that have just moved, it does not look for others.
    """
    known, own = around.view.known, around.view.known.shard
    assert own is not None
    foreign = known.map.where(lambda it: bool(it.owner) and own.id not in (it.owner, it.target))
    held = foreign.intersection(moved or await weigh(around.engine, foreign))
    for owner in sorted(known.map.shard_ids()):
        if not (slots := known.map.held_by(owner) & held):
            continue
        shard = known.owner_of(known.map.slots[min(slots)])
        if shard is None:
            raise ClusterError("some keys here belong to a shard that is unknown")
        with closing(await around.call(shard.address())) as channel:
            reply = await ledger.compare(channel)
        await ledger.learn(reply)
        if reply["shard"] != owner or not slots <= SlotMap.of(reply["map"]).held_by(owner):
            raise ClusterError("some keys here belong to a shard that does not claim them")
        await delete(around, slots, lambda: around.view.known.map is known.map)
