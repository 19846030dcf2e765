"""Keeps lookups of keys that do not exist away from a database, and never hides a row that does.

    users = Guard(redis.Redis(), "users")
    users.add(user_id)                  # before the row is committed
    if users.check(user_id): ...        # False: there is certainly no such row

`AsyncGuard` is the same for asyncio. This module needs redis-py, and nothing of the server.
"""

import asyncio
import contextlib
import logging
import math
import numbers
import os
import threading
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from decimal import Decimal
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias, TypeVar
from uuid import UUID

import redis
import redis.asyncio

__all__ = ["AsyncGuard", "Guard", "GuardError", "Item", "to_bytes"]

Item: TypeAlias = bytes | str | int | UUID | Decimal
_Items: TypeAlias = Iterable[Item | None]
_AnyItems: TypeAlias = _Items | AsyncIterable[Item | None]
_Request: TypeAlias = tuple[str | bytes | int | float, ...]
_T = TypeVar("_T")

_BATCH = 2000  # items to a request
# A client with no timeout of its own leaves probes hanging, so only a few may start in a minute.
_MOST_HANGING = 4
_HANGING_SECONDS = 60

_log = logging.getLogger(__name__)


class GuardError(Exception):
    """An add or a rebuild was not confirmed. After an add, do not commit the row."""


def to_bytes(item: Item) -> bytes:
    """Text as UTF-8, an integer in decimal, a UUID in lower case with hyphens, bytes as they are.

    Other types have no one spelling, so two programs might disagree: they raise TypeError.
    """
    if isinstance(item, str):
        return item.encode()
    if type(item) is int:  # the usual key, ahead of the slower tests
        return b"%d" % item
    if isinstance(item, (bytes, bytearray, memoryview)):
        return bytes(item)
    if isinstance(item, numbers.Integral) and not isinstance(item, bool):
        return b"%d" % item
    if isinstance(item, UUID):
        return str(item).encode()
    if isinstance(item, Decimal) and item.is_finite() and int(item.as_tuple().exponent) >= 0:
        return b"%d" % int(item)  # as drivers give a NUMERIC column with no fraction
    raise TypeError(f"a key must be an integer, a UUID, text or bytes, not {type(item).__name__}")


class _Breaker:
    """After a failed check, lets one caller through every `retry_after` seconds, as a probe."""

    def __init__(self, name: str | bytes, retry_after: float) -> None:
        self._name = name
        self._retry_after = retry_after
        self._next_probe: float | None = None
        # There is no lock, which a fork could leave held. A race costs at most one more probe.
        self._probes: dict[object, float] = {}  # when each unfinished one began

    def admit(self) -> object | None:
        """A ticket for `ended`, or None if the server is to be left alone."""
        ticket = object()
        next_probe = self._next_probe
        if next_probe is not None:
            now = time.monotonic()
            hanging = [it for it in list(self._probes.values()) if now - it < _HANGING_SECONDS]
            if now < next_probe or len(hanging) >= _MOST_HANGING:
                return None
            self._next_probe = now + self._retry_after
            self._probes[ticket] = now
        return ticket

    def ended(self, ticket: object) -> None:
        """The request is over, which may be long after its caller stopped waiting."""
        self._probes.pop(ticket, None)

    def judge(self, reply: object, count: int) -> list[bool]:
        """The answers in a reply. For an exception, or None for no reply in time, all "maybe"."""
        if isinstance(reply, list) and len(reply) == count:
            if self._next_probe is not None:
                self._next_probe = None
                _log.info("Guard %r is answering again", self._name)
            return [answer != 0 for answer in reply]
        if str(reply) != "Too many connections":  # that is the client's pool, and over at once
            if self._next_probe is None:
                cause = "no reply in time" if reply is None else repr(reply)
                _log.warning("Guard %r lets every key through: %s", self._name, cause)
            self._next_probe = time.monotonic() + self._retry_after
        return [True] * count


class _Common:
    """All that involves no I/O."""

    def __init__(
        self,
        client: redis.Redis | redis.asyncio.Redis,
        name: str | bytes,
        *,
        timeout: float = 0.1,
        retry_after: float = 1.0,
        replicas: int = 0,
        replica_timeout: float = 1.0,
    ) -> None:
        """`name` is the guard's key in sketchd. Times are in seconds.

        A check waits `timeout` at most. After one fails, checks skip the server for `retry_after`.
        An add raises unless `replicas` replicas confirm it within `replica_timeout`.
        """
        if isinstance(client, redis.asyncio.Redis) != isinstance(self, AsyncGuard):
            raise TypeError("Guard takes a redis.Redis, and AsyncGuard a redis.asyncio.Redis")
        if not (0 < timeout < math.inf and 0 < replica_timeout < math.inf):
            raise ValueError("timeout and replica_timeout must be above 0 and finite")
        if not (retry_after >= 0 and replicas >= 0):
            raise ValueError("retry_after and replicas cannot be negative")
        self._client: Any = client
        self._name = name
        self._timeout = timeout
        self._breaker = _Breaker(name, retry_after)
        self._replicas = replicas
        self._replica_ms = math.ceil(replica_timeout * 1000)

    def _adding(self, items: Iterable[Item]) -> Any:
        """A pipeline, since WAIT speaks only of its own connection. Resending it is harmless."""
        pipeline = self._client.pipeline(transaction=False)
        for batch in _batches(map(to_bytes, items)):
            pipeline.execute_command("GUARD.ADD", self._name, *batch)
        if self._replicas and len(pipeline):
            pipeline.execute_command("WAIT", self._replicas, self._replica_ms)
        return pipeline

    def _confirm(self, replies: list[Any]) -> None:
        if self._replicas and replies and replies[-1] < self._replicas:
            raise GuardError(f"{replies[-1]} of {self._replicas} replicas confirmed the add")

    def _beginning(self, source: object, capacity: int, error: float, grace: float) -> _Request:
        if not 0 <= grace < math.inf:
            raise ValueError("grace must be 0 or more seconds")
        if grace and not callable(source):
            raise TypeError(
                "the table must be read after the grace period, and a list, a cursor or a "
                "generator expression has read it already: pass a function that gives the keys"
            )
        return "GUARD.BEGIN", self._name, error, capacity


class Guard(_Common):
    """A guard over a `redis.Redis`, which may come from Sentinel. Threads can share one."""

    def check(self, item: Item) -> bool:
        """False if the key certainly has no row. In any doubt it is True; it never raises."""
        return self.check_many([item])[0]

    def check_many(self, items: Iterable[Item]) -> list[bool]:
        """What `check` says of each. The timeout applies to every 2,000."""
        answers = []
        for batch in _batches(map(_to_bytes_or_none, items)):
            answers += _merge(batch, self._ask([item for item in batch if item is not None]))
        return answers

    def _ask(self, items: list[bytes]) -> list[bool]:
        ticket = self._breaker.admit() if items else None
        if ticket is None:
            return [True] * len(items)
        replies: SimpleQueue[object] = SimpleQueue()
        try:
            _in_background(partial(self._request, ticket, items), replies)
        except RuntimeError as error:  # no thread can be started
            self._breaker.ended(ticket)
            replies.put(error)
        reply = None
        with contextlib.suppress(Empty):
            reply = replies.get(timeout=self._timeout)
        return self._breaker.judge(reply, len(items))

    def _request(self, ticket: object, items: list[bytes]) -> object:
        try:
            return self._client.execute_command("GUARD.CHECK", self._name, *items)
        except Exception as error:
            return error
        finally:
            self._breaker.ended(ticket)

    def add(self, *items: Item) -> None:
        """Call it before committing the keys' rows. If it raises, do not commit them."""
        with _as_guard_error():
            self._confirm(self._adding(items).execute())

    def rebuild(
        self,
        source: _Items | Callable[[], _Items],
        *,
        capacity: int,
        grace: float,
        error: float = 0.01,
    ) -> int:
        """Replace the filter with one of every key in the table, and give their number.

        `source` is a function that gives the keys as any iterable; None among them is skipped. It
        is called after `grace` seconds, the longest time from a writer's add to its commit. With
        no writers, `grace` can be 0 and `source` the iterable itself. If anything fails, the
        rebuild is aborted and the old filter stays.
        """
        token = self._send(*self._beginning(source, capacity, error, grace))
        try:
            time.sleep(grace)
            count = 0
            for batch in _batches(_keys(source() if callable(source) else source)):
                self._send("GUARD.LOAD", self._name, token, *batch)
                count += len(batch)
            self._send("GUARD.COMMIT", self._name, token)
        except BaseException:
            with contextlib.suppress(GuardError):
                self._send("GUARD.ABORT", self._name, token)
            raise
        return count

    def _send(self, *request: object) -> Any:
        with _as_guard_error():
            return self._client.execute_command(*request)


class AsyncGuard(_Common):
    """`Guard`, over a `redis.asyncio.Redis`."""

    async def check(self, item: Item) -> bool:
        return (await self.check_many([item]))[0]

    async def check_many(self, items: Iterable[Item]) -> list[bool]:
        answers = []
        for batch in _batches(map(_to_bytes_or_none, items)):
            answers += _merge(batch, await self._ask([item for item in batch if item is not None]))
        return answers

    async def _ask(self, items: list[bytes]) -> list[bool]:
        ticket = self._breaker.admit() if items else None
        if ticket is None:
            return [True] * len(items)
        # It is left to finish, or a connection that is slower to make than the timeout never is.
        task = asyncio.create_task(self._request(items))
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
        task.add_done_callback(lambda _: self._breaker.ended(ticket))
        await asyncio.wait([task], timeout=self._timeout)
        reply = task.result() if task.done() and not task.cancelled() else None
        return self._breaker.judge(reply, len(items))

    async def _request(self, items: list[bytes]) -> object:
        try:
            return await self._client.execute_command("GUARD.CHECK", self._name, *items)
        except Exception as error:
            return error

    async def add(self, *items: Item) -> None:
        with _as_guard_error():
            self._confirm(await self._adding(items).execute())

    async def rebuild(
        self,
        source: _AnyItems | Callable[[], _AnyItems | Awaitable[_AnyItems]],
        *,
        capacity: int,
        grace: float,
        error: float = 0.01,
    ) -> int:
        """As `Guard.rebuild`. The function, and the iterable, may each be asynchronous."""
        token = await self._send(*self._beginning(source, capacity, error, grace))
        try:
            await asyncio.sleep(grace)
            items = source() if callable(source) else source
            count = 0
            async for batch in _any_batches(await items if isinstance(items, Awaitable) else items):
                await self._send("GUARD.LOAD", self._name, token, *batch)
                count += len(batch)
            await self._send("GUARD.COMMIT", self._name, token)
        except BaseException:
            with contextlib.suppress(GuardError):
                await self._send("GUARD.ABORT", self._name, token)
            raise
        return count

    async def _send(self, *request: object) -> Any:
        with _as_guard_error():
            return await self._client.execute_command(*request)


@contextlib.contextmanager
def _as_guard_error() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError) as error:
        raise GuardError(str(error)) from error


def _to_bytes_or_none(item: Item) -> bytes | None:
    try:
        return to_bytes(item)
    except (TypeError, ValueError):
        return None


def _merge(batch: list[bytes | None], answers: list[bool]) -> list[bool]:
    """Nothing is known of a key that has no bytes, so the database decides."""
    remaining = iter(answers)
    return [item is None or next(remaining) for item in batch]


def _keys(items: _Items) -> Iterator[bytes]:
    if isinstance(items, (str, bytes)):
        raise TypeError("a rebuild takes an iterable of keys, not one string")
    return (to_bytes(item) for item in items if item is not None)


def _batches(items: Iterator[_T]) -> Iterator[list[_T]]:
    while batch := list(islice(items, _BATCH)):
        yield batch


async def _any_batches(items: _AnyItems) -> AsyncIterator[list[bytes]]:
    if not isinstance(items, AsyncIterable):
        for batch in _batches(_keys(items)):
            yield batch
        return
    batch = []
    async for item in items:
        if item is not None:
            batch.append(to_bytes(item))
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


# A client's own timeouts bound neither its retries, nor DNS, nor asking the Sentinels. So a check
# runs on another thread, which its caller can stop waiting for. They are daemons, and not an
# executor's, so that one that hangs does not keep the program from ending.
_Job: TypeAlias = tuple[Callable[[], object], SimpleQueue[object]]
_idle_threads: list[SimpleQueue[_Job]] = []
_tasks: set[asyncio.Task[object]] = set()  # the loop holds only weak references

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_threads.clear)


def _in_background(request: Callable[[], object], replies: SimpleQueue[object]) -> None:
    try:
        jobs = _idle_threads.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_work, args=[jobs], name="sketchd.guard", daemon=True).start()
    jobs.put((request, replies))


def _work(jobs: SimpleQueue[_Job]) -> None:
    while True:
        request, replies = jobs.get()
        reply = request()
        _idle_threads.append(jobs)  # first, so that the caller's next check finds this thread
        replies.put(reply)
        del request, replies, reply
