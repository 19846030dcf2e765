"""The follower's requests to sketchd.

GUARD.ADD carries no token, so only the connection ties a confirmation to the adds before it. A
link is therefore one connection that is never made again: after any failure, its owner starts over.
"""

import contextlib
from collections.abc import Sequence
from typing import Any, Self

import redis

from sketchd.guard.keys import batches
from sketchd.guard.redirects import is_turned_away
from sketchd.tools.client import connect_to_one, fields, has_code, info
from sketchd.tools.follow.errors import Interrupted, Refused
from sketchd.tools.wording import without_password


class Link:
    def __init__(self, url: str, key: bytes, timeout: float) -> None:
        """`url` is one server's, not a Sentinel's."""
        self._key = key
        with contextlib.closing(connect_to_one(url, timeout)) as client:
            if info(client, "replication").get("role") == "slave":
                raise Interrupted(
                    f"{without_password(url)} is a replica: waiting until it is a primary. "
                    "A redis+sentinel:// URL finds the primary."
                )
            self.db = int(client.get_connection_kwargs().get("db", 0))
            pool: Any = client.connection_pool
            self._connection = pool.make_connection()
        self._connection.connect()
        self._is_sound = True

    def _ask(self, *requests: tuple[object, ...]) -> Any:
        """The last reply. The first error is raised, once all have been read."""
        if not self._is_sound:
            raise Interrupted("the connection to sketchd was lost")
        self._is_sound = False
        connection, replies = self._connection, []
        connection.send_packed_command(connection.pack_commands(requests), check_health=False)
        for _ in requests:
            try:
                replies.append(connection.read_response())
            except redis.ResponseError as error:
                replies.append(error)
        self._is_sound = True
        for request, reply in zip(requests, replies, strict=True):
            if isinstance(reply, redis.exceptions.NoPermissionError):
                raise Refused(f"sketchd's user may not run {request[0]}: {reply}")
            if is_turned_away(reply):
                raise Interrupted(f"the guard is moving, or its primary is being replaced: {reply}")
            if isinstance(reply, Exception):
                raise reply
        return replies[-1]

    def add(self, keys: Sequence[bytes]) -> None:
        self._ask(*[("GUARD.ADD", self._key, *batch) for batch in batches(iter(keys))])

    def load(self, token: bytes, keys: Sequence[bytes]) -> None:
        self._ask(*[("GUARD.LOAD", self._key, token, *batch) for batch in batches(iter(keys))])

    def begin(self, error: float, capacity: int, max_lag_ms: int) -> bytes:
        return bytes(self._ask(("GUARD.BEGIN", self._key, error, capacity, "MAXLAG", max_lag_ms)))

    def commit(self, token: bytes) -> None:
        self._ask(("GUARD.COMMIT", self._key, token))

    def abort(self, token: bytes) -> None:
        self._ask(("GUARD.ABORT", self._key, token))

    def reset(self) -> None:
        self._ask(("SKETCH.RESET", self._key))

    def stamp(self) -> bytes:
        return bytes(self._ask(("GUARD.STAMP", self._key)))

    def confirm(self, token: bytes, stamp: bytes) -> bool:
        """False if the stamp is stale."""
        try:
            self._ask(("GUARD.CONFIRM", self._key, token, stamp))
        except redis.ResponseError as error:
            if has_code(error, "VOIDTOKEN"):
                raise Interrupted(f"the guard has to be rebuilt: {error}") from None
            if has_code(error, "STALESTAMP"):
                return False
            raise
        return True

    def describe(self) -> dict[str, Any]:
        """SKETCH.INFO; empty if the key is missing or holds no sketch."""
        try:
            return fields(self._ask(("SKETCH.INFO", self._key)))
        except redis.ResponseError:
            return {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.disconnect()
