"""What `Guard` and `AsyncGuard` share: all that involves no I/O."""

import contextlib
import logging
import math
import time
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, ClassVar, Generic, TypeVar

import redis
import redis.asyncio

from sketchd.guard.audit import Audit
from sketchd.guard.errands import Errand, clock
from sketchd.guard.exchange import Request
from sketchd.guard.keys import Inquiry, Item, batches, has_null_part, spellings
from sketchd.guard.local import LocalCopy
from sketchd.guard.redirects import is_pool_exhausted
from sketchd.guard.router import Router

# A client with no timeout of its own leaves probes hanging, so only a few may start in a minute.
_MOST_HANGING = 4
_HANGING_SECONDS = 60
_SILENT_SECONDS = 4  # beyond a WAIT, after which another node of a cluster is asked

_E = TypeVar("_E", bound=Errand)
_log = logging.getLogger("sketchd.guard")


class GuardError(Exception):
    """An add or a rebuild was not confirmed. After an add, do not commit the row."""


@contextlib.contextmanager
def as_guard_error() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError) as error:
        raise GuardError(str(error)) from error


class _Breaker:
    """After a failed check, lets one caller through every `retry_after` seconds, as a probe."""

    def __init__(self, name: str | bytes, retry_after: float) -> None:
        self._name = name
        self._retry_after = retry_after
        self._next_probe: float | None = None
        # There is no lock, which a fork could leave held. A race costs at most one more probe.
        self._probes: dict[object, float] = {}  # when each unfinished one began

    @property
    def is_calm(self) -> bool:
        return self._next_probe is None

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
        if not is_pool_exhausted(reply):  # which is no fault of the server's, and over at once
            if self._next_probe is None:
                cause = "no reply in time" if reply is None else repr(reply)
                _log.warning("Guard %r lets every key through: %s", self._name, cause)
            self._next_probe = time.monotonic() + self._retry_after
        return [True] * count


class GuardCore(Generic[_E]):
    _is_asynchronous: ClassVar[bool] = False
    _errand_kind: type[_E]

    def __init__(
        self,
        client: redis.Redis | redis.RedisCluster | redis.asyncio.Redis | redis.asyncio.RedisCluster,
        name: str | bytes,
        *,
        timeout: float = 0.1,
        retry_after: float = 1.0,
        replicas: int = 0,
        replica_timeout: float = 1.0,
        cluster_timeout: float = 10.0,
        local: bool = False,
        fold: bool = False,
        audit: float = 0.001,
    ) -> None:
        """`name` is the guard's key in sketchd. Times are in seconds.

        A check waits `timeout` at most. After one fails, checks skip the server for `retry_after`.
        An add raises unless `replicas` replicas confirm it within `replica_timeout`.
        In a cluster, an add or a rebuild looks for the key's primary for `cluster_timeout`.
        With `local`, checks are answered from a copy of the filter, as certainly as by the server.
        With `fold`, text keys match whatever their case, accents and trailing spaces.
        `audit` is the share of denied keys that `lookup` fetches anyway.
        """
        is_asynchronous = isinstance(client, (redis.asyncio.Redis, redis.asyncio.RedisCluster))
        if is_asynchronous != self._is_asynchronous:
            raise TypeError("Guard takes a redis.Redis, and AsyncGuard a redis.asyncio.Redis")
        if not (0 < timeout < math.inf and 0 < replica_timeout < math.inf):
            raise ValueError("timeout and replica_timeout must be above 0 and finite")
        if not (retry_after >= 0 and replicas >= 0 and cluster_timeout >= 0):
            raise ValueError("retry_after, replicas and cluster_timeout cannot be negative")
        self._router = Router(client, is_asynchronous, timeout, replica_timeout + _SILENT_SECONDS)
        self._patience = cluster_timeout
        self._name = name
        self._timeout = timeout
        self._fold = fold
        self._breaker = _Breaker(name, retry_after)
        self._replicas = replicas
        self._replica_ms = math.ceil(replica_timeout * 1000)
        self._audit = Audit(name, audit)
        self._copy: LocalCopy[_E] | None = None
        if local:
            self._copy = LocalCopy(self._errand_kind, self._router, name, fold, timeout)
            weakref.finalize(self, self._copy.forget)

    @property
    def audited(self) -> int:
        """How many denied keys `lookup` has fetched anyway."""
        return self._audit.sampled

    @property
    def wrongly_denied(self) -> int:
        """How many of those had a row."""
        return self._audit.wrong

    def _give_up(self, inquiry: Inquiry, errand: Errand) -> list[bool]:
        """The time is up. It is an outage, unless it mostly went on an earlier errand."""
        if clock() - errand.stepped > self._timeout / 2:
            self._breaker.judge(None, 0)
        return [answer is not False for answer in inquiry.answers]

    def _rebuilt(self) -> None:
        if self._copy is not None:
            self._copy.forget()

    def _adding(self, items: Iterable[Item]) -> list[Request]:
        """To be sent together, since WAIT speaks only of its own connection."""
        keys = (spellings(item, self._fold) for item in items if not has_null_part(item))
        requests: list[Request] = [
            ("GUARD.ADD", self._name, *batch) for batch in batches(chain.from_iterable(keys))
        ]
        if requests and self._replicas:
            requests.append(("WAIT", self._replicas, self._replica_ms))
        return requests

    def _confirm(self, replies: list[Any]) -> None:
        if self._replicas and replies[-1] < self._replicas:
            raise GuardError(f"{replies[-1]} of {self._replicas} replicas confirmed the add")

    def _beginning(self, source: object, capacity: int, error: float, grace: float) -> Request:
        if not 0 <= grace < math.inf:
            raise ValueError("grace must be 0 or more seconds")
        if grace and not callable(source):
            raise TypeError(
                "the table must be read after the grace period, and a list, a cursor or a "
                "generator expression has read it already: pass a function that gives the keys"
            )
        return "GUARD.BEGIN", self._name, error, capacity
