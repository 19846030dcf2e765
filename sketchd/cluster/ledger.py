"""Keeps the view in step with etcd, and makes every change there by compare-and-swap.

What etcd holds is taken only where it is no older than what this server has stored. Where it is
older or missing, as after a restore, the server puts its own back. Before it takes in news by
which a fork, or a server at its old address, could cost it keys, it sets its data aside.
"""

import asyncio
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

from sketchd.cluster import forks
from sketchd.cluster.environment import Channel, Fields, Store, Surroundings, ask
from sketchd.cluster.layout import ClusterError, Shard, SlotMap, encode
from sketchd.cluster.view import NOTE, Knowledge
from sketchd.storage.errors import reason_of
from sketchd.trust.verdict import NEVER

log = logging.getLogger(__name__)

STATE, MAP, SHARDS = "state/", "state/map", "state/shards/"

_TRIES = 20
_SAVE_SECONDS, _SAVE_SPACING = 1, 10  # from a failed save to the next: at least, and in its lengths
_MOST_REPAIRS = 50  # of other shards' records in one swap, as etcd takes 128 steps by default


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
        self._saved: Knowledge | None = None  # at which its data was last set aside
        self._saves_from, self._save_failure = NEVER, ""
        self._unstored: Knowledge | None = None
        self._repairs: dict[str, bytes] = {}
        self.own_key = SHARDS + around.settings.cluster_shard
        self.live = f"live/{around.settings.cluster_shard}/"

    async def remember(self, change: Callable[[Knowledge], Knowledge]) -> None:
        """Store it, and only then act on it.

        News that cannot be stored is part of every later change. So no term begins until it is.
        """
        async with self._storing:
            known, news = self._view.known, self._unstored
            known = change(replace(known, map=news.map, shards=news.shards) if news else known)
            try:
                if known != self._view.known:
                    await self._adopt(known)
            except BaseException:
                self._unstored, self._judged, self.is_stale = known, None, True
                raise
            self._unstored = None

    async def _adopt(self, known: Knowledge) -> None:
        if forks.endangers_keys(self._view.known, known):
            await self._set_aside()
        if forks.is_overruled(self._view.known, known):
            known = replace(known, has_lost=True)
        try:
            await self._around.storage.write_note(NOTE, known.encode())
        except OSError as error:
            raise ClusterError(f"cannot store the slot map: {reason_of(error)}") from None
        self._view.learn(known)
        self._changed()

    async def _set_aside(self) -> None:
        around = self._around
        around.storage.commit()
        around.trust.term_changed(NEVER)
        if not around.engine.keyspace.key_count() or self._saved is self._view.known:
            return
        if (began := around.clock()) < self._saves_from:
            raise ClusterError(self._save_failure)
        try:
            name = await around.storage.set_aside()
        except OSError as error:
            self._saves_from = began + max(_SAVE_SECONDS, _SAVE_SPACING * (around.clock() - began))
            self._save_failure = f"cannot set this server's data aside: {reason_of(error)}"
            raise ClusterError(self._save_failure) from None
        self._saved = self._view.known
        log.error("Its shard may go on without this server's data, so that is kept in %s", name)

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
        self,
        change: Callable[[SlotMap], SlotMap],
        also: Mapping[str, bytes] = {},
        undoes: bool = False,
    ) -> None:
        """For a primary. `change` may raise ClusterError, and is asked again after a conflict.

        It is an edit of this shard's record and of those in `also`, so that a server that has
        missed it is known to be behind.
        """
        async with self.lock:
            for _ in range(_TRIES):
                if self.is_stale:
                    await self.read()
                known = self._view.known
                if known.shard is None or not known.is_primary():
                    raise ClusterError("this server is no longer its shard's primary")
                now = self._around.storage.machine.unix_ms()
                edited = {key: Shard.of(json.loads(it)).next() for key, it in also.items()}
                edited[self.own_key] = (
                    known.shard.in_new_stint(now) if undoes else known.shard.next()
                )
                new = {key: encode(shard.fields()) for key, shard in edited.items()}
                if await self.swap({MAP: encode(change(known.map).fields()), **new}, also):
                    return
                await self.read()
                if any(self.seen.get(key) != value for key, value in also.items()):
                    raise ClusterError("the other shard has changed meanwhile")
        raise ClusterError("the slot map keeps changing")

    def news(self) -> Fields:
        """For another server to `learn`."""
        known = self._view.known
        shards = {name: shard.fields() for name, shard in known.shards.items()}
        return {"map": known.map.fields(), "shards": shards}

    async def compare(self, channel: Channel) -> Fields:
        """Tell another server. Gives its news, its `node`, and the `shard` that it leads if any."""
        return await ask(channel, {"do": "learn", **self.news()})

    async def learn(self, news: Fields) -> None:
        """From another server, which has it from etcd."""
        slots, before = SlotMap.of(news["map"]), self._view.known
        shards = {name: Shard.of(it) for name, it in dict(news.get("shards", {})).items()}
        if not (before.map.id or any(before.node in it.members for it in shards.values())):
            return  # it has no map by which to tell another cluster's
        # Only etcd tells of a shard that has no slots. The sender's may be an earlier namesake.
        ids = slots.shard_ids() | {shard.id for shard in before.shards.values()}
        await self._merge(slots, {name: it for name, it in shards.items() if it.id in ids})
        if self._view.known is not before:
            self._judged, self.is_stale = None, True

    async def _merge(self, slots: SlotMap, shards: dict[str, Shard]) -> None:
        now = self._around.storage.machine.unix_ms()
        await self.remember(lambda known: _merged(known, slots, shards, now))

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
        await self._merge(slots, shards)
        known = self._view.known
        outdated = [name for name, it in known.shards.items() if it != shards.get(name)]
        self._repairs = {
            SHARDS + name: encode(known.shards[name].fields()) for name in outdated[:_MOST_REPAIRS]
        }
        if known.map != slots:
            self._repairs[MAP] = encode(known.map.fields())
        if known.shard is not None and known.shard != shards.get(known.name):
            self._repairs[self.own_key] = encode(known.shard.fields())
        self._judged = state


def _merged(known: Knowledge, slots: SlotMap, shards: dict[str, Shard], now: int) -> Knowledge:
    merged = known.map.merged(slots)
    in_use = merged.shard_ids()

    def newer(theirs: Shard, ours: Shard | None) -> Shard:
        if ours is not None and ours.id == theirs.id:
            return forks.merged(ours, theirs, now)
        # Against one that is in use, theirs was made in an emptied etcd.
        return ours if ours is not None and ours.id in in_use else theirs

    taken = {name: newer(it, known.shards.get(name)) for name, it in shards.items()}
    return replace(known, map=merged, shards={**known.shards, **taken})
