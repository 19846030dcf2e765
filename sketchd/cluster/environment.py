"""What the cluster takes from outside: settings, etcd, other servers, and this one's parts."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from sketchd.cluster.layout import Address, ClusterError
from sketchd.cluster.view import View
from sketchd.engine.state import Engine
from sketchd.replication.replication import Replication
from sketchd.storage.storage import Storage
from sketchd.trust.rule import Trust

Fields: TypeAlias = dict[str, Any]


class Unreachable(ClusterError):
    """What was asked of etcd may have been done, or may yet be."""


class Settings(Protocol):
    cluster_shard: str
    cluster_node_timeout: int
    replicaof: tuple[str, int] | None


class Store(Protocol):
    """etcd. Each call raises Unreachable."""

    async def read(self, *prefixes: str) -> dict[str, bytes]: ...
    async def swap(
        self, expected: Mapping[str, bytes | None], new: Mapping[str, bytes]
    ) -> bool: ...
    async def watch(self, prefix: str, changed: Callable[[], None]) -> None: ...
    async def close(self) -> None: ...


class Channel(Protocol):
    """To another server, which answers in order. Each call raises ClusterError."""

    async def send(self, request: Fields, data: bytes = b"") -> None: ...
    async def receive(self) -> Fields: ...
    def close(self) -> None: ...


@dataclass
class Surroundings:
    settings: Settings
    engine: Engine
    trust: Trust
    storage: Storage
    replication: Replication
    view: View
    call: Callable[[Address], Awaitable[Channel]]

    def clock(self) -> float:
        return self.storage.machine.seconds()


async def ask(channel: Channel, request: Fields) -> Fields:
    await channel.send(request)
    return await channel.receive()
