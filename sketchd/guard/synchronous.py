"""`Guard`, for programs that block."""

import contextlib
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import redis

from sketchd.guard.background import in_thread, reply_to
from sketchd.guard.core import GuardCore, GuardError, as_guard_error
from sketchd.guard.errands import ThreadErrand, clock
from sketchd.guard.exchange import Word
from sketchd.guard.keys import Inquiry, Item, Items, batches, spelled, try_spellings
from sketchd.guard.shrinkage import Shrinkage

_Key = TypeVar("_Key", bound=Item)
_Row = TypeVar("_Row")


class Guard(GuardCore[ThreadErrand]):
    """Over a `redis.Redis`, Sentinel's included, or a `RedisCluster`. Threads can share one."""

    _errand_kind = ThreadErrand

    def check(self, item: Item) -> bool:
        """False if the key certainly has no row. In any doubt it is True; it never raises."""
        if self._copy is None:
            key = try_spellings(item, self._fold)
            return not key or True in self._ask(key, self._timeout)
        if (answer := self._copy.answer(item)) is not None:
            return answer
        return self.check_many([item])[0]

    def check_many(self, items: Iterable[Item]) -> list[bool]:
        """What `check` says of each. The timeout applies to every 2,000."""
        answers = []
        for batch in batches(iter(items)):
            answers += self._settle(Inquiry(batch, self._fold))
        return answers

    def lookup(self, key: _Key, fetch: Callable[[_Key], _Row]) -> _Row | None:
        """`fetch(key)`, which gives None for no row; or None at once if there certainly is none.

        The share `audit` of those is fetched anyway. A row found is returned, logged and counted.
        """
        if self.check(key):
            return fetch(key)
        if not self._audit.picks():
            return None
        row = fetch(key)
        self._audit.record(key, row)
        return row

    def _settle(self, inquiry: Inquiry) -> list[bool]:
        patience = self._timeout
        if self._copy is not None:
            began = clock()
            while errand := self._copy.consult(inquiry, began, self._breaker.is_calm):
                if not errand.wait(began + patience - clock()):
                    return self._give_up(inquiry, errand)
            patience -= clock() - began
        return inquiry.conclude(self._ask(inquiry.questions(), patience))

    def _ask(self, items: list[bytes], patience: float) -> list[bool]:
        ticket = self._breaker.admit() if items and patience > 0 else None
        if ticket is None:
            return [True] * len(items)
        replies: SimpleQueue[object] = SimpleQueue()
        try:
            in_thread(partial(self._request, ticket, items), replies.put)
        except RuntimeError as error:
            self._breaker.ended(ticket)
            replies.put(error)
        reply = None
        with contextlib.suppress(Empty):
            reply = replies.get(timeout=patience)
        return self._breaker.judge(reply, len(items))

    def _request(self, ticket: object, items: list[bytes]) -> object:
        try:
            return reply_to(self._router, ("GUARD.CHECK", self._name, *items))
        finally:
            self._breaker.ended(ticket)

    def add(self, *items: Item) -> None:
        """Call it before committing the keys' rows. If it raises, do not commit them."""
        if requests := self._adding(items):
            with as_guard_error():
                self._confirm(self._router.ask(*requests, patience=self._patience))

    def rebuild(
        self,
        source: Items | Callable[[], Items],
        *,
        capacity: int,
        grace: float,
        error: float = 0.01,
        min_keep: float = 0,
    ) -> int:
        """Replace the filter with one of every key in the table, and give their number.

        `source` is a function that gives the keys as any iterable; None, and a tuple that holds
        it, are skipped. It is called after `grace` seconds, the longest time from a writer's add to
        its commit. With no writers, `grace` can be 0 and `source` the iterable itself. If anything
        fails, the rebuild is aborted and the old filter stays. So it is if it has less than the
        share `min_keep` of the old filter's keys. Under half of them, a warning is logged.
        """
        begin = self._beginning(source, capacity, error, grace)
        shrinkage = Shrinkage(self._name, min_keep, self._info())
        token = self._send(*begin)
        try:
            time.sleep(grace)
            count = 0
            for batch in batches(spelled(source() if callable(source) else source, self._fold)):
                self._send("GUARD.LOAD", self._name, token, *chain.from_iterable(batch))
                count += len(batch)
            shrinkage.check(self._info())
            self._send("GUARD.COMMIT", self._name, token)
        except BaseException:
            with contextlib.suppress(GuardError):
                self._send("GUARD.ABORT", self._name, token)
            raise
        self._rebuilt()
        shrinkage.warn()
        return count

    def close(self) -> None:
        """Close the connections that it has made to a cluster's nodes. The client is left open."""
        for pool in self._router.pools():
            pool.disconnect()

    def _info(self) -> object:
        with as_guard_error():
            try:
                return self._router.ask(("SKETCH.INFO", self._name), patience=self._patience)[0]
            except redis.ResponseError as error:
                return error

    def _send(self, *request: Word) -> Any:
        with as_guard_error():
            return self._router.ask(request, patience=self._patience)[0]
