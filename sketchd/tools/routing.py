"""A client of a whole cluster, made from any one node.

It resends a request that a node has turned away, as that has not run. After a lost connection it
resends only reads.
"""

import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

import redis

from sketchd.cluster.slots import SLOTS, key_slot
from sketchd.guard.exchange import POOL_ARGUMENTS
from sketchd.guard.redirects import Address, is_outage, is_turned_away, moved_to, slot_ranges
from sketchd.tools.errors import ToolError
from sketchd.tools.wording import counted

Request: TypeAlias = tuple[Any, ...]

PATIENCE_SECONDS = 30.0  # for a slot to have a primary again

_SURVEY_SECONDS = 2
_LEAST_PAUSE, _MOST_PAUSE = 0.005, 0.2
# These go to the node that was given. Any other request has its key first.
_KEYLESS = frozenset({"CLUSTER", "CONFIG", "HELLO", "INFO", "PING", "SCAN", "TIME"})
_REPEATABLE = frozenset(
    """BF.SCANDUMP CF.SCANDUMP DUMP EXISTS GET GUARD.CHECK MEMORY PEXPIRETIME PTTL SKETCH.ENSURE
    SKETCH.INFO SKETCH.SCANDUMP STRLEN TYPE WINDOW.EACH WINDOW.LAST""".split()  # noqa: SIM905
)


def pipelined(client: Any, requests: Sequence[Request], atomic: bool = False) -> list[Any]:
    """One server's replies, with errors as values."""
    pipeline = client.pipeline(transaction=atomic)
    for request in requests:
        pipeline.execute_command(*request)
    return list(pipeline.execute(raise_on_error=False))


def beside(key: bytes, stem: bytes) -> bytes:
    """The start of a name in the key's slot. The stem must have no `{`."""
    return b"%b{%d}" % (stem, _tags()[key_slot(key)])


@cache
def _tags() -> dict[int, int]:
    tags: dict[int, int] = {}
    numbers = itertools.count()
    while len(tags) < SLOTS:
        number = next(numbers)
        tags.setdefault(key_slot(b"%d" % number), number)
    return tags


class ClusterClient(redis.Redis):
    """Its own pool is that of the node that was given."""

    def __init__(self, pool: Any) -> None:
        super().__init__(connection_pool=pool)
        self._settings = pool.connection_kwargs
        self.given: Address = self._settings.get("host", ""), self._settings.get("port", 0)
        self._nodes: dict[Address, Any] = {self.given: redis.Redis(connection_pool=pool)}
        self._known = [self.given]
        self._owners: list[Address | None] = [None] * SLOTS
        self._refusal: Exception | None = None  # of CLUSTER SLOTS; MOVED alone then shows the way
        self.survey()

    def close(self) -> None:
        for node in getattr(self, "_nodes", {}).values():
            node.connection_pool.disconnect()

    def node(self, address: Address) -> Any:
        """A client of that server alone."""
        if address not in self._nodes:
            self._nodes[address] = self._new_node(address)
        return self._nodes[address]

    def _new_node(self, address: Address, **more: Any) -> Any:
        kind = self.connection_pool.connection_class
        own = {it: self._settings[it] for it in self._settings if "maint" not in it} | more
        if address != self.given:
            own["host"], own["port"] = address
            kind = redis.Connection if own.pop("path", None) else kind
        return redis.Redis.from_pool(redis.ConnectionPool(kind, **own))

    def survey(self, first: Address | None = None) -> None:
        """Learn the slots from the first node that answers. Each time it starts with another."""
        self._known.append(self._known.pop(0))
        brief = {"socket_timeout": _SURVEY_SECONDS, "socket_connect_timeout": _SURVEY_SECONDS}
        for address in [first] * bool(first) + self._known:
            assert address is not None
            with contextlib.suppress(redis.RedisError), self._new_node(address, **brief) as node:
                [reply] = pipelined(node, [("CLUSTER", "SLOTS")])
                self._refusal = reply if isinstance(reply, Exception) else None
                if not self._refusal:
                    self._owners = self._read_owners(reply, address)
                return

    def _read_owners(self, reply: Any, sender: Address) -> list[Address | None]:
        owners: list[Address | None] = [None] * SLOTS
        for first, last, addresses in slot_ranges(reply, sender[0] or "127.0.0.1"):
            owners[first : last + 1] = addresses[:1] * (last + 1 - first)
            self._known += [it for it in addresses if it not in self._known]
        return owners

    def owner(self, key: bytes) -> Address:
        return self._owners[key_slot(key)] or self._known[0]

    def primaries(self) -> list[Address]:
        """Raises ToolError unless they have every slot."""
        if self._refusal:
            raise ToolError(f"the server is in a cluster, and hides its primaries: {self._refusal}")
        if unserved := self._owners.count(None):
            raise ToolError(f"the cluster has no primary for {counted(unserved, 'slot')}")
        return [it for it in dict.fromkeys(self._owners) if it]

    def heed(self, setbacks: Sequence[tuple[bytes, Exception]]) -> None:
        """Learn from what came of requests for these keys."""
        moves = {key: target for key, error in setbacks if (target := moved_to(error))}
        self.survey(next(iter(moves.values()), None))
        for key, error in setbacks:
            if key in moves:
                self._owners[key_slot(key)] = moves[key]
                self._known += [moves[key]] * (moves[key] not in self._known)
            elif self._refusal and is_outage(error):
                self._owners[key_slot(key)] = None

    def reach(self, key: bytes) -> Address:
        """The key's primary, once it takes a connection. A write can then be sent."""
        patience = Patience(self)
        while True:
            address = self.owner(key)
            if (error := self._probe(address)) is None:
                return address
            patience.bear([(key, error)])

    def _probe(self, address: Address) -> Exception | None:
        """The pool gives only a connection that is open."""
        pool = self.node(address).connection_pool
        try:
            pool.release(pool.get_connection(*POOL_ARGUMENTS))
        except redis.RedisError as error:
            if not is_outage(error):
                raise
            return error
        return None

    def execute_command(self, *words: Any, **options: Any) -> Any:
        if _command(words) in _KEYLESS:
            return self._nodes[self.given].execute_command(*words, **options)
        patience, key = Patience(self), _key(words)
        while True:
            node = self.node(self.reach(key))
            try:
                return node.execute_command(*words, **options)
            except redis.RedisError as error:
                if not (is_turned_away(error) or (is_outage(error) and _is_repeatable([words]))):
                    raise
                patience.bear([(key, error)])

    def ask(self, requests: Sequence[Request]) -> list[Any]:
        """The replies, with errors as values. Each node is sent its share in one piece."""
        if all(_command(it) in _KEYLESS for it in requests):
            return pipelined(self._nodes[self.given], requests)
        keys, replies = list(map(_key, requests)), dict[int, Any]()
        patience = Patience(self)
        while len(replies) < len(requests):
            shares, setbacks = defaultdict[Address, list[int]](list), []
            for at, key in enumerate(keys):
                if at not in replies:
                    shares[self.owner(key)].append(at)
            for address, share in shares.items():
                answers = self._try(address, [requests[at] for at in share])
                for at, answer in zip(share, answers, strict=True):
                    if is_turned_away(answer) or is_outage(answer):
                        setbacks.append((keys[at], answer))
                    else:
                        replies[at] = answer
            if setbacks:
                patience.bear(setbacks)
        return [replies[at] for at in range(len(requests))]

    def _try(self, address: Address, requests: Sequence[Request]) -> list[Any]:
        """An outage is given in place of the replies if the requests may be sent again."""
        if error := self._probe(address):
            return [error] * len(requests)
        try:
            return pipelined(self.node(address), requests)
        except redis.RedisError as lost:
            if not (is_outage(lost) and _is_repeatable(requests)):
                raise
            return [lost] * len(requests)

    def transact(self, requests: Sequence[Request]) -> list[Any]:
        """The replies of a transaction, whose keys are in one slot."""
        patience, key = Patience(self), _key(requests[0])
        while True:
            replies = pipelined(self.node(self.reach(key)), [("MULTI",), *requests, ("EXEC",)])
            if isinstance(replies[-1], list):
                return replies[-1]
            error = next(it for it in replies if isinstance(it, Exception))
            if isinstance(replies[0], Exception) or not is_turned_away(error):
                raise error
            patience.bear([(key, error)])

    def scan_pages(self, pattern: bytes, count: int) -> Iterator[list[bytes]]:
        """Every slot's keys, from a node that had the slot for the whole of its scan."""
        left, patience = set(range(SLOTS)), Patience(self)
        while left:
            self.primaries()
            address, slots = self._owners[min(left)], set(left)
            assert address is not None
            error: Exception = redis.ConnectionError("the slots keep moving")
            try:
                yield from self._scan(address, slots, pattern, count)
            except redis.RedisError as lost:
                if not is_outage(lost):
                    raise
                error, slots = lost, set()
            if slots:
                left, patience = left - slots, Patience(self)
            else:
                patience.bear([(b"", error)])

    def _scan(
        self, address: Address, slots: set[int], pattern: bytes, count: int
    ) -> Iterator[list[bytes]]:
        """Leaves in `slots` those that it has covered. A node can also hold keys of other slots,
        which are on their way in or out.
        """
        # One connection, which is never made again: a cursor does not outlast a restart.
        pool = self.node(address).connection_pool
        link = pool.connection_class(**pool.connection_kwargs)
        layout, cursor, known = ("CLUSTER", "SLOTS"), b"0", None
        try:
            while slots:
                scan = "SCAN", cursor, "MATCH", pattern, "COUNT", count
                link.send_packed_command(link.pack_commands([layout, scan, layout]), False)
                before, (cursor, keys), after = (link.read_response() for _ in range(3))
                for reply in (before, after):
                    if reply != known:
                        known, self._owners = reply, self._read_owners(reply, address)
                        slots -= {it for it in slots if self._owners[it] != address}
                yield [key for key in keys if key_slot(key) in slots]
                if cursor == b"0":
                    return
        finally:
            link.disconnect()


class Patience:
    """One piece of work's wait for a move or a failover."""

    def __init__(self, cluster: ClusterClient) -> None:
        self._cluster = cluster
        self._ends: float | None = None
        self._pause = 0.0

    def bear(self, setbacks: Sequence[tuple[bytes, Exception]]) -> None:
        """Comes before the next try, with each key's error. It raises if there is to be none."""
        if self._ends is None:
            self._ends = time.monotonic() + PATIENCE_SECONDS
        elif time.monotonic() > self._ends:
            cause = setbacks[0][1]
            raise redis.ConnectionError(f"no primary for {PATIENCE_SECONDS:g} s: {cause}")
        time.sleep(self._pause)
        self._pause = min(max(2 * self._pause, _LEAST_PAUSE), _MOST_PAUSE)
        self._cluster.heed(setbacks)


def _command(request: Request) -> str:
    return str(request[0]).partition(" ")[0]


def _key(request: Request) -> bytes:
    key = request[1]
    return key if isinstance(key, bytes) else str(key).encode()


def _is_repeatable(requests: Sequence[Request]) -> bool:
    return all(_command(it) in _REPEATABLE for it in requests)
