"""Sends requests, and proves that the replies are theirs.

A signal or a cancelled task can leave replies unread on a connection, which redis-py may hand to
its next user. So requests go between two random markers that the server sends back. It replies in
order, so what comes between the markers answers what was sent between them.
"""

import contextlib
import inspect
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import redis
import redis.asyncio
from redis.client import NEVER_DECODE

Word: TypeAlias = str | bytes | int | float
Request: TypeAlias = tuple[Word, ...]

# The first that the user may run is used. The last needs no permission: its error quotes the rest.
_ECHOES = ("ECHO", "PING", "NO-SUCH-COMMAND")
_BINARY = ("GUARD.COPY", "GUARD.FETCH", "GUARD.LEASE")  # their replies are not text

# Before redis-py 5.3 a pool must be given a command's name, and since then it warns of one.
_NAME = inspect.signature(redis.ConnectionPool.get_connection).parameters.get("command_name")
POOL_ARGUMENTS = ("ECHO",) if _NAME and _NAME.default is _NAME.empty else ()

_inherited: list[object] = []  # collecting a parent's connection would take it off its event loop


class _OutOfStep(redis.RedisError):
    def __init__(self) -> None:
        super().__init__("the server's replies do not match the requests")


class _Bracket:
    """One attempt: all that is to be sent, and the replies so far."""

    def __init__(self, requests: Sequence[Request], echo: str, db: int) -> None:
        marker = os.urandom(12).hex()
        # Connecting can be interrupted before its SELECT, and an add to no guard is confirmed.
        select = [("SELECT", db)] if db else []
        self.requests = [(echo, marker + "a"), *select, *requests, (echo, marker + "z")]
        self._first = 1 + len(select)
        self.echo = echo
        self._replies: list[Any] = []

    def take(self, reply: object) -> None:
        request = self.requests[len(self._replies)]
        if request[0] == self.echo:
            if str(request[1]) not in repr(str(reply) if isinstance(reply, Exception) else reply):
                raise _OutOfStep
        elif reply in (b"QUEUED", "QUEUED"):  # someone left a transaction open
            raise _OutOfStep
        self._replies.append(reply)

    def answers(self) -> list[Any]:
        checked(self._replies[1 : self._first])
        return self._replies[self._first : -1]


def checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies


class Exchange:
    """Uses a pool, by default its client's, and that pool's retries."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._echo = _ECHOES[0]

    def disown_connections(self, others: Sequence[Any]) -> None:
        """After a fork. A blocking pool sees to this itself, and one for asyncio does not."""
        pool = getattr(self._client, "connection_pool", None)
        sentinels = getattr(getattr(pool, "sentinel_manager", None), "sentinels", [])
        for each in (pool, *others, *(sentinel.connection_pool for sentinel in sentinels)):
            if isinstance(each, redis.asyncio.ConnectionPool):
                _inherited.append(dict(vars(each)))
                each.reset()  # type: ignore[no-untyped-call]

    def _attempts(self) -> tuple[str, ...]:
        """A second mismatch is on a new connection, so it means that the echo is forbidden."""
        return self._echo, *_ECHOES[_ECHOES.index(self._echo) :]

    def is_plain(self) -> bool:
        """A subclass's or a wrapper's own pipeline may alter requests, as by prefixing keys."""
        method = getattr(self._client.pipeline, "__func__", None)
        is_usual = method in (redis.Redis.pipeline, redis.asyncio.Redis.pipeline)
        return is_usual and hasattr(self._client, "connection_pool")

    def _pipelines(self, requests: Sequence[Request]) -> Iterator[tuple[_Bracket, Any]]:
        for echo in self._attempts():
            pipeline = self._client.pipeline(transaction=False)
            pool = getattr(pipeline, "connection_pool", None)
            settings = getattr(pool, "connection_kwargs", {})
            bracket = _Bracket(requests, echo, settings.get("db", 0))
            for request in bracket.requests:
                is_raw = request[0] in _BINARY and settings.get("decode_responses", not settings)
                pipeline.execute_command(*request, **({NEVER_DECODE: True} if is_raw else {}))
            yield bracket, pipeline

    def _is_proof(self, bracket: _Bracket, replies: list[Any]) -> bool:
        try:
            for reply in replies:
                bracket.take(reply)
        except _OutOfStep:
            return False
        self._echo = bracket.echo
        return True

    def ask(self, requests: Sequence[Request], pool: Any = None) -> list[Any]:
        """The replies, all from one connection, with errors as values."""
        if pool is None and not self.is_plain():
            for attempt, pipeline in self._pipelines(requests):
                if self._is_proof(attempt, pipeline.execute(raise_on_error=False)):
                    return attempt.answers()
                with contextlib.suppress(AttributeError, TypeError):  # not every pool can
                    pipeline.connection_pool.disconnect(inuse_connections=False)
            raise _OutOfStep
        pool = pool or self._client.connection_pool
        connection = pool.get_connection(*POOL_ARGUMENTS)
        try:
            bracket: _Bracket = connection.retry.call_with_retry(
                lambda: self._prove(connection, requests), lambda _: connection.disconnect()
            )
        except BaseException:
            connection.disconnect()
            raise
        finally:
            pool.release(connection)
        return bracket.answers()

    def _prove(self, connection: Any, requests: Sequence[Request]) -> _Bracket:
        for echo in self._attempts():
            bracket = _Bracket(requests, echo, connection.db)
            connection.send_packed_command(connection.pack_commands(bracket.requests))
            try:
                for _ in bracket.requests:
                    try:
                        reply = connection.read_response(disable_decoding=True)
                    except redis.ResponseError as error:
                        reply = error
                    bracket.take(reply)
            except _OutOfStep:
                connection.disconnect()
            else:
                self._echo = echo
                return bracket
        raise _OutOfStep

    async def ask_async(self, requests: Sequence[Request], pool: Any = None) -> list[Any]:
        if pool is None and not self.is_plain():
            for attempt, pipeline in self._pipelines(requests):
                if self._is_proof(attempt, await pipeline.execute(raise_on_error=False)):
                    return attempt.answers()
                with contextlib.suppress(AttributeError, TypeError):
                    await pipeline.connection_pool.disconnect(inuse_connections=False)
            raise _OutOfStep
        pool = pool or self._client.connection_pool
        connection = await pool.get_connection(*POOL_ARGUMENTS)
        try:
            bracket: _Bracket = await connection.retry.call_with_retry(
                lambda: self._prove_async(connection, requests),
                lambda _: connection.disconnect(nowait=True),
            )
        except BaseException:
            await connection.disconnect(nowait=True)
            raise
        finally:
            await pool.release(connection)
        return bracket.answers()

    async def _prove_async(self, connection: Any, requests: Sequence[Request]) -> _Bracket:
        for echo in self._attempts():
            bracket = _Bracket(requests, echo, connection.db)
            await connection.send_packed_command(connection.pack_commands(bracket.requests))
            try:
                for _ in bracket.requests:
                    try:
                        reply = await connection.read_response(disable_decoding=True)
                    except redis.ResponseError as error:
                        reply = error
                    bracket.take(reply)
            except _OutOfStep:
                await connection.disconnect(nowait=True)
            else:
                self._echo = echo
                return bracket
        raise _OutOfStep
