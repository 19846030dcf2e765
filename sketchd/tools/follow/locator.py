"""Finds the server that has a guard now: by its URL, from Sentinels, or in its cluster."""

import threading

import redis

from sketchd.tools.client import connect, locate, with_address
from sketchd.tools.errors import ToolError
from sketchd.tools.routing import ClusterClient


class Locator:
    """It remembers a cluster's nodes, so the one that was given may go."""

    def __init__(self, url: str, key: bytes, timeout: float) -> None:
        self._url = url
        self._key = key
        self._timeout = timeout
        self._cluster: ClusterClient | None = None
        self._has_asked = False
        self._lock = threading.Lock()  # the probe of a session that has ended may still be here

    def find(self) -> str:
        """That server's URL. Raises ToolError."""
        url = locate(self._url)
        with self._lock:
            if not self._has_asked:
                client = connect(url, self._timeout)
                self._has_asked = True
                if isinstance(client, ClusterClient):
                    self._cluster = client
                client.close()
            if (cluster := self._cluster) is None:
                return url
            try:
                cluster.ask([("SKETCH.INFO", self._key)])  # which only its primary answers
            except redis.RedisError as error:
                raise ToolError(f"cannot use the cluster: {error}") from None
            address = cluster.owner(self._key)
        return url if address == cluster.given else with_address(url, *address)
