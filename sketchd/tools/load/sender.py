"""Sends adds down one connection, ahead of their replies, and counts what came of them."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import redis

from sketchd.protocol.reply import Reply
from sketchd.tools.client import has_code
from sketchd.tools.load.packing import pack
from sketchd.tools.load.targets import Target
from sketchd.tools.wording import shown

_REQUEST_WORDS = 16_384  # even, so that an item stays with its weight
_REQUEST_BYTES = 1 << 20  # of repeated items
_WRITE_BYTES = 16 * 1024
_ITEMS_IN_FLIGHT = 16_384  # so that the server works while the next batch is read
_REQUESTS_IN_FLIGHT = 1024
_BYTES_IN_FLIGHT = 8 << 20  # as a request's words are kept until its reply


class _Request(NamedTuple):
    target: Target
    items: int
    start: list[bytes]
    words: list[bytes]
    is_resent: bool = False


class Sender:
    def __init__(self, client: Any, weighted: bool, restore: Callable[[Target], bool]) -> None:
        self._restore = restore
        self._client = client.client()  # holds one connection for as long as it lives
        self._connection = self._client.connection
        self._weighted = weighted
        self._unsent = Reply()
        self._in_flight: deque[_Request] = deque()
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
            self._queue(_Request(target, len(part) >> has_amounts, start, part))
            if self._unsent.size >= _WRITE_BYTES:
                self.push()

    def _queue(self, request: _Request) -> None:
        pack(self._unsent, request.start, request.words)
        self._in_flight.append(request)
        self.unconfirmed += request.items

    def _write(self) -> None:
        if self._unsent.size:
            self._bytes_in_flight += self._unsent.size
            self._connection.send_packed_command([self._unsent.take()], False)

    def push(self) -> None:
        """Write what has been added, and read replies until few are owed."""
        self._write()
        while len(self._in_flight) > _REQUESTS_IN_FLIGHT or (
            len(self._in_flight) > 2 and self.unconfirmed > _ITEMS_IN_FLIGHT
        ):
            self._receive()
        if self._bytes_in_flight > _BYTES_IN_FLIGHT:
            self.settle()

    def settle(self) -> None:
        self._write()
        while self._in_flight:
            self._receive()
        self._bytes_in_flight = 0

    def _receive(self) -> None:
        request = self._in_flight[0]
        target, count = request.target, request.items
        try:
            reply = self._connection.read_response()
        except redis.ResponseError as error:
            reply = error
        self._in_flight.popleft()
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
