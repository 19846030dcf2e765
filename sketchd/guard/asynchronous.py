"""`AsyncGuard`, for asyncio."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import redis

from sketchd.guard.background import in_task, reply_to_async
from sketchd.guard.core import GuardCore, GuardError, as_guard_error
from sketchd.guard.errands import TaskErrand, clock
from sketchd.guard.exchange import Word
from sketchd.guard.keys import BATCH, Inquiry, Item, Items, batches, spelled, try_spellings
from sketchd.guard.shrinkage import Shrinkage

_AnyItems: TypeAlias = Items | AsyncIterable[Item | None]
_Key = TypeVar("_Key", bound=Item)
_Row = TypeVar("_Row")


class AsyncGuard(GuardCore[TaskErrand]):
    """`Guard`, over a `redis.asyncio.Redis` or `RedisCluster`."""

    _is_asynchronous = True
    _errand_kind = TaskErrand

    async def check(self, item: Item) -> bool:
        if self._copy is None:
            key = try_spellings(item, self._fold)
            return not key or True in await self._ask(key, self._timeout)
        if (answer := self._copy.answer(item)) is not None:
            return answer
        return (await self.check_many([item]))[0]

    async def check_many(self, items: Iterable[Item]) -> list[bool]:
        answers = []
        for batch in batches(iter(items)):
            answers += await self._settle(Inquiry(batch, self._fold))
        return answers

    async def lookup(
        self, key: _Key, fetch: Callable[[_Key], Awaitable[_Row] | _Row]
    ) -> _Row | None:
        """As `Guard.lookup`. The function may be asynchronous."""
        is_denied = not await self.check(key)
        if is_denied and not self._audit.picks():
            return None
        fetched = fetch(key)
        row: _Row = await fetched if isinstance(fetched, Awaitable) else fetched
        if is_denied:
            self._audit.record(key, row)
        return row

    async def _settle(self, inquiry: Inquiry) -> list[bool]:
        patience = self._timeout
        if self._copy is not None:
            began, has_waited = clock(), False
            while errand := self._copy.consult(inquiry, began, self._breaker.is_calm):
                if not await errand.wait(began + patience - clock()):
                    return self._give_up(inquiry, errand)
                has_waited = True
            if not has_waited and None not in inquiry.answers:
                await asyncio.sleep(0)  # or a run of hits would starve the errands, and the loop
            patience -= clock() - began
        return inquiry.conclude(await self._ask(inquiry.questions(), patience))

    async def _ask(self, items: list[bytes], patience: float) -> list[bool]:
        ticket = self._breaker.admit() if items and patience > 0 else None
        if ticket is None:
            return [True] * len(items)
        # It is left to finish, or a connection that is slower to make than the timeout never is.
        task = in_task(reply_to_async(self._router, ("GUARD.CHECK", self._name, *items)))
        task.add_done_callback(lambda _: self._breaker.ended(ticket))
        await asyncio.wait([task], timeout=patience)
        reply = task.result() if task.done() and not task.cancelled() else None
        return self._breaker.judge(reply, len(items))

    async def add(self, *items: Item) -> None:
        if requests := self._adding(items):
            with as_guard_error():
                self._confirm(await self._router.ask_async(*requests, patience=self._patience))

    async def rebuild(
        self,
        source: _AnyItems | Callable[[], _AnyItems | Awaitable[_AnyItems]],
        *,
        capacity: int,
        grace: float,
        error: float = 0.01,
        min_keep: float = 0,
    ) -> int:
        """As `Guard.rebuild`. The function, and the iterable, may each be asynchronous."""
        begin = self._beginning(source, capacity, error, grace)
        shrinkage = Shrinkage(self._name, min_keep, await self._info())
        token = await self._send(*begin)
        try:
            await asyncio.sleep(grace)
            items = source() if callable(source) else source
            count = 0
            items = await items if isinstance(items, Awaitable) else items
            async for batch in _any_batches(items, self._fold):
                await self._send("GUARD.LOAD", self._name, token, *chain.from_iterable(batch))
                count += len(batch)
            shrinkage.check(await self._info())
            await self._send("GUARD.COMMIT", self._name, token)
        except BaseException:
            with contextlib.suppress(GuardError):
                await self._send("GUARD.ABORT", self._name, token)
            raise
        self._rebuilt()
        shrinkage.warn()
        return count

    async def close(self) -> None:
        for pool in self._router.pools():
            await pool.disconnect()

    async def _info(self) -> object:
        with as_guard_error():
            try:
                request = "SKETCH.INFO", self._name
                return (await self._router.ask_async(request, patience=self._patience))[0]
            except redis.ResponseError as error:
                return error

    async def _send(self, *request: Word) -> Any:
        with as_guard_error():
            return (await self._router.ask_async(request, patience=self._patience))[0]


async def _any_batches(items: _AnyItems, fold: bool) -> AsyncIterator[list[list[bytes]]]:
    if not isinstance(items, AsyncIterable):
        for batch in batches(spelled(items, fold)):
            yield batch
        return
    batch = []
    async for item in items:
        batch += spelled([item], fold)
        if len(batch) == BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
