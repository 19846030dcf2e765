"""Takes a guard's requests to its client's server or, in a cluster, to its key's primary."""

import asyncio
import time
from typing import Any

import redis

from sketchd.guard.exchange import Exchange, Request, checked
from sketchd.guard.nodes import CLUSTER_CLIENTS, Nodes, Search
from sketchd.guard.redirects import says_cluster

_HELLO: Request = ("HELLO",)
_SLOTS: Request = ("CLUSTER", "SLOTS")


class Router:
    """Every request must be safe to send twice. The first one also asks if this is a cluster."""

    def __init__(self, client: Any, is_asynchronous: bool, haste: float, silence: float) -> None:
        """`haste` is how long a request looks for the primary, unless it is given a `patience`."""
        self._client = client
        self._is_asynchronous = is_asynchronous
        self._haste = haste
        self._silence = silence
        self._exchange = Exchange(client)
        self._nodes: Nodes | None = None
        self._is_single = False
        if isinstance(client, CLUSTER_CLIENTS):
            self._nodes = Nodes(client, is_asynchronous, silence)

    def pools(self) -> list[Any]:
        """Those that it has made."""
        return list(self._nodes.pools.values()) if self._nodes else []

    def disown_connections(self) -> None:
        self._exchange.disown_connections(self.pools())

    def _goes_straight(self) -> bool:
        """A wrapper's changes to requests cannot be carried over to another node."""
        return self._is_single or (self._nodes is None and not self._exchange.is_plain())

    def _greeted(self, hello: object) -> None:
        if not says_cluster(hello):
            self._is_single = True
        elif self._nodes is None:
            self._nodes = Nodes(self._client, self._is_asynchronous, self._silence)

    def ask(self, *requests: Request, patience: float | None = None) -> list[Any]:
        """The replies, all from one connection. The first error among them is raised."""
        if self._goes_straight():
            return checked(self._exchange.ask(requests))
        if self._nodes is None:
            hello, *replies = self._exchange.ask((_HELLO, *requests))
            self._greeted(hello)
            if self._nodes is None:
                return checked(replies)
        nodes = self._nodes
        search = Search(nodes, self._haste if patience is None else patience)
        while True:
            address, survey = nodes.current, [_SLOTS] * nodes.wants_survey()
            try:
                replies = self._exchange.ask((*survey, *requests), nodes.pool(address))
                if survey:
                    nodes.surveyed(replies.pop(0))
                return checked(replies)
            except (redis.RedisError, OSError) as error:
                time.sleep(search.pause_after(address, error))

    async def ask_async(self, *requests: Request, patience: float | None = None) -> list[Any]:
        if self._goes_straight():
            return checked(await self._exchange.ask_async(requests))
        if self._nodes is None:
            hello, *replies = await self._exchange.ask_async((_HELLO, *requests))
            self._greeted(hello)
            if self._nodes is None:
                return checked(replies)
        nodes = self._nodes
        search = Search(nodes, self._haste if patience is None else patience)
        while True:
            address, survey = nodes.current, [_SLOTS] * nodes.wants_survey()
            try:
                replies = await self._exchange.ask_async((*survey, *requests), nodes.pool(address))
                if survey:
                    nodes.surveyed(replies.pop(0))
                return checked(replies)
            except (redis.RedisError, OSError) as error:
                await asyncio.sleep(search.pause_after(address, error))
