"""Keeps the view in step with etcd, and makes every change there by compare-and-swap.

What etcd holds is taken only where it is no older than what this server has stored. Where it is
older or missing, as after a restore, the server puts its own back.
"""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from sketchd.cluster.environment import Store, Surroundings
from sketchd.cluster.layout import ClusterError, Shard, SlotMap, encode
from sketchd.cluster.view import NOTE, Knowledge
from sketchd.storage.errors import reason_of

STATE, MAP, SHARDS = "state/", "state/map", "state/shards/"

_TRIES = 20


class Ledger:
    """Hold `lock` from a read to the swap that rests on it. `changed` is told of new knowledge."""

    def __init__(self, around: Surroundings, store: Store, changed: Callable[[], None]) -> None:
        self.lock = asyncio.Lock()
        self.seen: dict[str, bytes] = {}  # in etcd, at the latest read or swap
        self.is_stale = True
        self._around = around
        self._view = around.view
        self._store = store
        self._changed = changed
        self._storing = asyncio.Lock()
        self._judged: dict[str, bytes] | None = None
        self._repairs: dict[str, bytes] = {}
        self.own_key = SHARDS + around.settings.cluster_shard
        self.live = f"live/{around.settings.cluster_shard}/"

    async def remember(self, change: Callable[[Knowledge], Knowledge]) -> None:
        """Store it, and only then act on it."""
        async with self._storing:
            known = change(self._view.known)
            if known != self._view.known:
                try:
                    await self._around.storage.write_note(NOTE, known.encode())
                except OSError as error:
                    raise ClusterError(f"cannot store the slot map: {reason_of(error)}") from None
                self._view.learn(known)
                self._changed()

    async def read(self) -> None:
        """Afterwards etcd's map and this shard's record are those of the view."""
        self.is_stale = False
        try:
            self.seen = await self._store.read(STATE, self.live)
            await self._take_in()
            if self._repairs and not await self.swap(self._repairs):
                raise ClusterError("etcd holds older records than this server")
        except BaseException:
            self.is_stale = True
            raise

    async def read_live(self) -> None:
        state = {key: value for key, value in self.seen.items() if key.startswith(STATE)}
        self.seen = state | await self._store.read(self.live)

    async def swap(self, new: Mapping[str, bytes], also: Mapping[str, bytes] = {}) -> bool:
        """Only if the map, this shard's record, those keys and `also` are as they were seen."""
        expected = {key: self.seen.get(key) for key in (MAP, self.own_key, *new)}
        try:
            if not await self._store.swap(expected | dict(also), new):
                self.is_stale = True
                return False
            self.seen = {**self.seen, **new}
            await self._take_in()
        except BaseException:
            self.is_stale = True
            raise
        return True

    async def change_map(
        self, change: Callable[[SlotMap], SlotMap], also: Mapping[str, bytes] = {}
    ) -> None:
        """For a primary. `change` may raise ClusterError, and is asked again after a conflict."""
        async with self.lock:
            for _ in range(_TRIES):
                if self.is_stale:
                    await self.read()
                if not self._view.known.is_primary():
                    raise ClusterError("this server is no longer its shard's primary")
                if await self.swap({MAP: encode(change(self._view.known.map).fields())}, also):
                    return
                await self.read()
                if any(self.seen.get(key) != value for key, value in also.items()):
                    raise ClusterError("the other shard has changed meanwhile")
        raise ClusterError("the slot map keeps changing")

    async def learn_map(self, fields: Any) -> None:
        """From another server, which has it from etcd."""
        theirs = SlotMap.of(fields)
        await self.remember(lambda known: replace(known, map=known.map.merged(theirs)))
        self._judged = None

    async def _take_in(self) -> None:
        state = {key: value for key, value in self.seen.items() if key.startswith(STATE)}
        if state == self._judged:
            return
        try:
            slots = SlotMap.of(json.loads(state[MAP])) if MAP in state else SlotMap()
            shards = {
                key.removeprefix(SHARDS): Shard.of(json.loads(value))
                for key, value in state.items()
                if key.startswith(SHARDS)
            }
        except (ValueError, TypeError, KeyError, AttributeError):
            raise ClusterError("etcd holds records that are not sketchd's, or are newer") from None
        await self.remember(lambda known: _merged(known, slots, shards))
        known, self._repairs = self._view.known, {}
        if known.map != slots:
            self._repairs[MAP] = encode(known.map.fields())
        if known.shard is not None and known.shard != shards.get(known.name):
            self._repairs[self.own_key] = encode(known.shard.fields())
        self._judged = state


def _merged(known: Knowledge, slots: SlotMap, shards: dict[str, Shard]) -> Knowledge:
    merged = known.map.merged(slots)
    in_use = {shard for _, _, slot in merged.runs() for shard in (slot.owner, slot.target)}

    def is_newer(theirs: Shard, ours: Shard | None) -> bool:
        if ours is not None and ours.id == theirs.id:
            return theirs.rank() >= ours.rank()
        return ours is None or ours.id not in in_use  # or else it was made in an emptied etcd

    newer = {name: it for name, it in shards.items() if is_newer(it, known.shards.get(name))}
    return replace(known, map=merged, shards={**known.shards, **newer})
