"""Asks a cluster's servers what they know, each by a plain connection, and puts it together."""

import contextlib
import json
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError
from redis.retry import Retry

from sketchd.cluster.layout import Address, ClusterError, Shard, SlotMap
from sketchd.guard.exchange import POOL_ARGUMENTS
from sketchd.protocol.text import format_address
from sketchd.tools.client import with_address
from sketchd.tools.errors import ToolError
from sketchd.tools.wording import without_password

_ANSWER_SECONDS = 2
_POLL_SECONDS = 0.25
_SPREAD_SECONDS = 2
_AT_ONCE = 32


class Setback(ToolError):
    """It may pass by itself, as a failover or another move does."""


class Report(NamedTuple):
    """One server's `CLUSTER STATUS`."""

    node: str
    map: SlotMap
    shards: dict[str, Shard]
    fields: dict[str, Any]


@dataclass
class Survey:
    """The newest of all that the servers said."""

    map: SlotMap = field(default_factory=SlotMap)
    shards: dict[str, Shard] = field(default_factory=dict)  # by name
    reports: dict[str, Report] = field(default_factory=dict)  # by node
    failures: dict[Address, str] = field(default_factory=dict)

    def add(self, report: Report) -> None:
        self.map = self.map.merged(report.map)
        self.reports[report.node] = report
        for name, shard in report.shards.items():
            if name not in self.shards or shard.rank() > self.shards[name].rank():
                self.shards[name] = shard

    def shard(self, name: str) -> Shard:
        if name not in self.shards:
            raise ToolError(f"there is no shard {name}; there are {', '.join(sorted(self.shards))}")
        return self.shards[name]

    def slots(self, name: str) -> frozenset[int]:
        return self.map.held_by(self.shards[name].id)

    def memory(self, name: str) -> int:
        """That its keys take, or 0 if its primary is silent."""
        report = self.reports.get(self.shards[name].primary)
        return 0 if report is None else int(report.fields["memory"])

    def why_silent(self, address: Address) -> str:
        return self.failures.get(address, "another server listens there")

    def primary(self, name: str) -> dict[str, Any]:
        """Its status. Raises Setback unless it answers and holds the term."""
        shard = self.shards[name]
        report, who = self.reports.get(shard.primary), f"the primary of {name}"
        if report is None:
            where, why = format_address(shard.address()), self.why_silent(shard.address())
            raise Setback(f"{who}, {where}, does not answer: {why}")
        if not report.fields["holds_term"]:
            raise Setback(f"{who} does not hold its term")
        return report.fields

    def any_address(self) -> Address:
        """Of a server that has answered, and reaches etcd."""
        for shard in self.shards.values():
            for node, address in shard.members.items():
                if node in self.reports and self.reports[node].fields["reaches_etcd"]:
                    return address
        raise Setback("no server reaches etcd")

    def require_etcd(self) -> None:
        if self.map.id == "fixed":
            raise ToolError("a local cluster has fixed slots and no replicas")


class Servers:
    """The URL's server is needed only at first. The others get its user, password and TLS."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._clients: dict[Address, redis.Redis] = {}
        try:
            with _client(url) as client:
                first = _report(client)
        except redis.RedisError as error:
            raise ToolError(f"cannot use {without_password(url)}: {error}") from None
        self._latest = Survey()
        self._latest.add(first)
        if not first.shards:
            raise ToolError(f"the server has yet to join a cluster: {first.fields['problem']}")

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def client(self, address: Address) -> redis.Redis:
        if address not in self._clients:
            self._clients[address] = _client(with_address(self._url, *address))
        return self._clients[address]

    def survey(self, everyone: bool = False) -> Survey:
        """Otherwise a replica is asked only where its primary is silent."""
        found = Survey(SlotMap(self._latest.map.id), dict(self._latest.shards))
        asked: set[Address] = set()
        while True:
            wanted = {shard.address() for shard in found.shards.values()}
            for shard in found.shards.values():
                if everyone or (shard.address() in asked and shard.primary not in found.reports):
                    wanted.update(shard.members.values())
            if wanted <= asked:
                break
            self._ask(wanted - asked, found)
            asked |= wanted
        if not found.reports:
            found.map = self._latest.map
        self._latest = found
        return found

    def _ask(self, addresses: Iterable[Address], found: Survey) -> None:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            answers = {it: pool.submit(_report, self.client(it)) for it in addresses}
        for address, answer in answers.items():
            try:
                found.add(answer.result())
            except (redis.RedisError, ClusterError) as error:
                found.failures[address] = str(error)

    def await_spread(self) -> Survey:
        """Briefly, until every server that answers has heard of the latest change."""
        deadline = time.monotonic() + _SPREAD_SECONDS
        while True:
            survey = self.survey(everyone=True)
            primaries = {name: shard.primary for name, shard in survey.shards.items()}
            if time.monotonic() > deadline or all(
                report.map == survey.map
                and {name: shard.primary for name, shard in report.shards.items()} == primaries
                for report in survey.reports.values()
            ):
                return survey
            time.sleep(_POLL_SECONDS / 10)

    def order(
        self,
        address: Address,
        *words: object,
        meanwhile: Callable[[dict[str, Any]], None] = lambda status: None,
    ) -> None:
        """A `CLUSTER` command, which may take any time, so long as its server is seen to live."""
        client = self.client(address)
        pool: Any = client.connection_pool
        with setbacks(address):
            connection = pool.get_connection(*POOL_ARGUMENTS)
            try:
                connection.send_command("CLUSTER", *words)
                while not connection.can_read(_POLL_SECONDS):
                    meanwhile(_report(client).fields)
                connection.read_response()
            finally:
                connection.disconnect()
                pool.release(connection)


@contextlib.contextmanager
def setbacks(address: Address) -> Iterator[None]:
    try:
        yield
    except (AuthenticationError, NoPermissionError) as error:
        raise ToolError(f"{format_address(address)}: {error}") from None
    except redis.RedisError as error:
        raise Setback(f"{format_address(address)}: {error}") from None


def _client(url: str) -> redis.Redis:
    try:
        client = redis.Redis.from_url(
            url,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=_ANSWER_SECONDS,
            socket_timeout=_ANSWER_SECONDS,
        )
        client.get_connection_kwargs()["decode_responses"] = False
        pool: Any = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)  # which refuses an unknown option
    except (ValueError, TypeError):  # whose text may quote a piece of the password
        raise ToolError(
            "a node's URL is redis://[user:password@]host:port, rediss://... or unix://path, "
            "with special characters percent-encoded"
        ) from None
    return client


def _report(client: Any) -> Report:
    reply = client.execute_command("CLUSTER", "STATUS")
    try:
        fields = json.loads(reply)
        shards = {name: Shard.of(shard) for name, shard in fields["shards"].items()}
        return Report(fields["node"], SlotMap.of(fields["map"]), shards, fields)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise redis.ResponseError("its CLUSTER STATUS is not of this version of sketchd") from None
