"""The nodes of a guard's cluster: which one has its key, and a pool of connections for each.

No slot is worked out here. Any node names the key's primary with MOVED, so after a failure it is
enough to ask another.
"""

import math
import time
from typing import Any

import redis
import redis.asyncio

from sketchd.guard.redirects import Address, is_outage, is_turned_away, moved_to, slot_ranges

CLUSTER_CLIENTS: tuple[type, ...] = (redis.RedisCluster, redis.asyncio.RedisCluster)

_GIVEN: Address = ("", 0)  # wherever the client itself connects, which may be a Unix socket
_SURVEY_SECONDS = 10
_PROMPT_TRIES = 3
_LEAST_PAUSE, _MOST_PAUSE = 0.002, 0.1

# What a client or its pool has added for its own use. Its retries would be spent on a dead node.
_NOT_COPIED = ("maint", "orig_", "oss_", "himport", "response_callbacks", "retry", "parser_class")


class Nodes:
    """Threads share it with no lock. A race costs at most a redirection."""

    def __init__(self, client: Any, is_asynchronous: bool, silence: float) -> None:
        """`silence` is the timeout for a client that has none, as a node may hang for good."""
        self._library: Any = redis.asyncio if is_asynchronous else redis
        self._remap = getattr(getattr(client, "nodes_manager", None), "address_remap", None)
        self._seeds, self._pool_kind = [_GIVEN], self._library.ConnectionPool
        is_whole: bool = isinstance(client, CLUSTER_CLIENTS)
        if is_whole and is_asynchronous:
            self._seeds = [(it.host, it.port) for it in client.nodes_manager.startup_nodes.values()]
            settings = {**client.connection_kwargs, "redis_connect_func": None}
        elif is_whole:
            self._seeds = [(it.host, it.port) for it in client.get_nodes()]
            node = client.get_redis_connection(client.get_nodes()[0])
            settings = self._copy(node.connection_pool)
            # Its own sends READONLY, and a replica cannot deny a key.
            settings["redis_connect_func"] = client.user_on_connect_func
        else:
            settings = self._copy(client.connection_pool)
        self._settings = {it: settings[it] for it in settings if not it.startswith(_NOT_COPIED)}
        for name in ("socket_timeout", "socket_connect_timeout"):
            self._settings[name] = settings.get(name) or silence
        self._known = self._seeds
        self._turn = 0
        self._surveyed_at = -math.inf
        self.pools: dict[Address, Any] = {}
        self.current = self._seeds[0]

    def _copy(self, pool: Any) -> dict[str, Any]:
        own = {"connection_class": pool.connection_class, "max_connections": pool.max_connections}
        if isinstance(pool, self._library.BlockingConnectionPool):
            self._pool_kind, own["timeout"] = self._library.BlockingConnectionPool, pool.timeout
        return {**pool.connection_kwargs, **own}

    def pool(self, address: Address) -> Any:
        if (pool := self.pools.get(address)) is not None:
            return pool
        settings = dict(self._settings)
        if address != _GIVEN:
            settings["host"], settings["port"] = address
            if settings.pop("path", None):
                del settings["connection_class"]
        return self.pools.setdefault(address, self._pool_kind(**settings))

    def wants_survey(self) -> bool:
        return time.monotonic() - self._surveyed_at > _SURVEY_SECONDS

    def surveyed(self, slots: object) -> None:
        """Takes a reply to CLUSTER SLOTS. A user who may not ask knows only what MOVED names."""
        self._surveyed_at = time.monotonic()
        if isinstance(slots, list) and slots:
            ranges = slot_ranges(slots, self._settings.get("host") or "localhost")
            found = [self._reachable(it) for _, _, addresses in ranges for it in addresses]
            self._known = list(dict.fromkeys([*found, *self._seeds]))

    def _reachable(self, address: Address) -> Address:
        return self._remap(address) if self._remap else address

    def failed(self, address: Address, error: Exception) -> bool:
        """Chooses the node for the next try. False if none would do better."""
        if target := moved_to(error):
            self.current = target = self._reachable(target)
            if target not in self._known:
                self._known, self._surveyed_at = [*self._known, target], -math.inf
        elif not (is_outage(error) or is_turned_away(error)):
            return False
        elif address == self.current:
            others = [it for it in self._known if it != address] or [address]
            self._turn += 1
            self.current, self._surveyed_at = others[self._turn % len(others)], -math.inf
        return True


class Search:
    """One request's tries, for as long as its patience lasts."""

    def __init__(self, nodes: Nodes, patience: float) -> None:
        self._nodes = nodes
        self._ends = time.monotonic() + patience
        self._tries = 0

    def pause_after(self, address: Address, error: Exception) -> float:
        """The seconds until the next try. It raises if there is to be none."""
        if not self._nodes.failed(address, error):
            raise error
        self._tries += 1
        left = self._ends - time.monotonic()
        if self._tries <= _PROMPT_TRIES and (left > 0 or moved_to(error)):
            return 0
        if left <= 0:
            raise redis.ConnectionError(f"no node of the cluster serves the guard: {error}")
        return min(_LEAST_PAUSE * self._tries, _MOST_PAUSE, left)
