"""Sends adds down one connection for each server, and counts what came of them."""

from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from typing import Any

from sketchd.guard.redirects import Address, is_turned_away
from sketchd.tools.client import has_code
from sketchd.tools.load.lane import Lane, Request
from sketchd.tools.load.targets import Target
from sketchd.tools.routing import ClusterClient, Patience
from sketchd.tools.wording import shown

_REQUEST_WORDS = 16_384  # even, so that an item stays with its weight
_REQUEST_BYTES = 1 << 20  # of repeated items
_WRITE_BYTES = 16 * 1024
_BYTES_IN_FLIGHT = 8 << 20  # as a request's words are kept until its reply


class Sender:
    def __init__(self, client: Any, weighted: bool, restore: Callable[[Target], bool]) -> None:
        self._restore = restore
        self._cluster = client if isinstance(client, ClusterClient) else None
        self._only = None if self._cluster else Lane(client)
        self._lanes: dict[Address | None, Lane] = {None: self._only} if self._only else {}
        self._turned_away: list[tuple[Request, Exception]] = []  # by a cluster; they have not run
        self._weighted = weighted
        self._bytes_in_flight = 0  # or more: since nothing was owed
        self.unconfirmed = 0
        self.loaded = 0
        self.too_old = 0
        self.refused = 0
        self.refusal = ""

    def add(self, target: Target, time: int | None, words: list[bytes]) -> None:
        """`words` are items, each followed by its weight if the load has weights."""
        kind = target.kind
        has_amounts = bool(kind.increase) and (self._weighted or not kind.add)
        name, *options = kind.increase if has_amounts else kind.add
        start = [name, target.key, *options]
        if time is not None:
            start = [b"WINDOW.AT", target.key, b"%d" % time, name, *options]
        if has_amounts and not self._weighted:
            items, words = words, [b"1"] * (2 * len(words))
            words[::2] = items
        for part in _repeated(words) if self._weighted and not has_amounts else _parts(words):
            request = Request(target, len(part) >> has_amounts, start, part)
            if self._queue(request).unsent.size >= _WRITE_BYTES:
                self.push()

    def _queue(self, request: Request) -> Lane:
        self.unconfirmed += request.items
        lane = self._only or self._lane_for(request.target.key)
        lane.queue(request)
        return lane

    def _lane_for(self, key: bytes) -> Lane:
        assert self._cluster is not None
        address = self._cluster.owner(key)
        if address not in self._lanes and (address := self._cluster.reach(key)) not in self._lanes:
            self._lanes[address] = Lane(self._cluster.node(address))
        return self._lanes[address]

    def _write(self) -> None:
        for lane in self._lanes.values():
            self._bytes_in_flight += lane.write()

    def push(self) -> None:
        """Write what has been added, and read replies until few are owed."""
        self._write()
        for lane in list(self._lanes.values()):
            while lane.is_crowded():
                self._count(*lane.receive())
        if self._turned_away or self._bytes_in_flight > _BYTES_IN_FLIGHT:
            self.settle()

    def settle(self) -> None:
        self._drain()
        if self._cluster is None:
            return
        patience = Patience(self._cluster)
        while True:
            # A server may go while nothing is owed, and that must not end the load.
            while self._lanes:
                self._lanes.popitem()[1].close()
            if not self._turned_away:
                return
            patience.bear([(request.target.key, error) for request, error in self._turned_away])
            again, self._turned_away = self._turned_away, []
            for request, _ in again:
                self.unconfirmed -= request.items
                self._queue(request)
            self._drain()

    def _drain(self) -> None:
        self._write()
        while owing := [lane for lane in self._lanes.values() if lane.in_flight]:
            for lane in owing:
                while lane.in_flight:
                    self._count(*lane.receive())
        self._bytes_in_flight = 0

    def _count(self, request: Request, reply: Any) -> None:
        target, count = request.target, request.items
        if self._cluster and is_turned_away(reply):
            self._turned_away.append((request, reply))
            return
        self.unconfirmed -= count
        if has_code(reply, "TOOOLD"):  # the window has moved on since they were read
            self.too_old += count
            return
        # A request that is refused whole has changed nothing, and its key may have expired.
        may_resend = isinstance(reply, Exception) and not (request.is_resent or self.refused)
        if may_resend and self._restore(target):
            self._queue(request._replace(is_resent=True))
            self._write()
            return
        refusals: list[object] = [reply] * count if isinstance(reply, Exception) else []
        if isinstance(reply, list):
            if any(issubclass(kind, Exception) for kind in set(map(type, reply))):
                refusals += [each for each in reply if isinstance(each, Exception)]
            if target.kind.refusal:
                refusals += [target.kind.refusal] * (len(reply) - reply.count(1) - len(refusals))
        self.loaded += count - len(refusals)
        self.refused += len(refusals)
        if refusals and not self.refusal:
            self.refusal = f"{str(refusals[0]).rstrip('.')}, at {shown(target.key)}"


def _parts(words: list[bytes]) -> Iterator[list[bytes]]:
    if len(words) <= _REQUEST_WORDS:
        return iter([words])
    return (words[at : at + _REQUEST_WORDS] for at in range(0, len(words), _REQUEST_WORDS))


def _repeated(words: list[bytes]) -> Iterator[list[bytes]]:
    items = chain.from_iterable(map(repeat, words[::2], map(int, words[1::2])))
    size = min(_REQUEST_WORDS, 1 + _REQUEST_BYTES // max(map(len, words)))
    return iter(lambda: list(islice(items, size)), [])
