"""Finds the servers that hold an import's data, and refuses one that may lack part of it."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, TypeAlias

from redis import RedisError, ResponseError

from sketchd.guard.redirects import slot_ranges
from sketchd.sketches.core import pieces
from sketchd.tools.client import (
    ask,
    connect,
    connect_to_one,
    fields,
    info,
    scan_pages,
    with_address,
)
from sketchd.tools.errors import ToolError
from sketchd.tools.routing import ClusterClient
from sketchd.tools.wording import counted, without_password

_SLOTS = 16384
_SCAN_COUNT = 200
_CHECK_SECONDS = 1

_Slots: TypeAlias = list[tuple[int, int, str, int]]  # each range, and its primary's host and port


class Source:
    """One server, or all of a sketchd cluster.

    In Redis's cluster, a slot can be half moved. There `slots` is the map, which must hold for the
    whole import.
    """

    def __init__(self, url: str, client: Any, slots: _Slots | None = None) -> None:
        self.client = client
        self.name = without_password(url)
        self.is_replica = False
        self._run_id = info(self.client, "server").get("run_id")
        self._slots = slots

    def check(self) -> None:
        """Raises ToolError unless it has all of its data now."""
        if isinstance(self.client, ClusterClient):  # whose scan sees to the rest
            self.client.primaries()
            return
        try:
            doubt = self._doubt() or self._doubt_in_cluster()
        except RedisError as error:
            raise ToolError(f"cannot use {self.name}: {error}") from None
        if doubt:
            raise ToolError(f"{self.name} {doubt}")

    def pages(self, pattern: bytes) -> Iterator[list[bytes]]:
        """Its keys, for as long as it has all of its data. A key may come twice."""
        checked = time.monotonic()
        for page in scan_pages(self.client, pattern, _SCAN_COUNT):
            yield page
            if time.monotonic() - checked > _CHECK_SECONDS:
                self.check()
                checked = time.monotonic()
        self.check()

    def _doubt(self) -> str:
        if info(self.client, "server").get("run_id") != self._run_id:
            return "has restarted, so the scan may have missed keys: run again"
        state = info(self.client, "replication")
        self.is_replica = (state.get("role") or _greeting(self.client, "role")) in (
            "slave",
            "replica",
        )
        if not self.is_replica:
            return ""
        if state.get("master_sync_in_progress"):
            doubt = "is still copying its primary's data"
        elif "master_link_status" not in state:
            doubt = "does not let this user see its link with INFO"
        elif state["master_link_status"] != "up":
            doubt = "has lost the link to its primary"
        else:
            return ""
        return f"is a replica that {doubt}, so it may lack writes: use the primary"

    def _doubt_in_cluster(self) -> str:
        if self._slots is None:
            return ""
        # Only the two ends of a slot's move know of it.
        nodes = self.client.execute_command("CLUSTER", "NODES")
        is_moving = b"->-" in nodes or b"-<-" in nodes
        if is_moving or self.is_replica or _slots(self.client) != self._slots:
            return (
                "is in a cluster whose slots or primaries are changing: run again once it is calm"
            )
        return ""


def sources(url: str) -> list[Source]:
    """The server at the URL or, if it is in Redis's cluster, every primary."""
    given = Source(url, connect(url))
    found = [given]
    if isinstance(given.client, ClusterClient) and why_no_sketchd(given.client):
        try:
            slots = _slots(given.client)
        except ResponseError as error:
            raise ToolError(
                f"{given.name} is in a cluster, and hides its primaries: {error}"
            ) from None
        if unserved := _SLOTS - sum(last - first + 1 for first, last, _, _ in slots):
            raise ToolError(f"the source's cluster has no primary for {counted(unserved, 'slot')}")
        addresses = dict.fromkeys((host, port) for _, _, host, port in slots)
        urls = [with_address(url, host, port) for host, port in addresses]
        found = [Source(it, connect_to_one(it), slots) for it in urls]
    for source in found:
        source.check()
    return found


def why_no_sketchd(client: Any) -> ResponseError | None:
    [reply] = ask(client, [("SKETCH.SCANDUMP", "", pieces.LAST)])
    # NOPERM has a class of its own, and may be for this key.
    return reply if type(reply) is ResponseError else None


def _greeting(client: Any, name: str) -> str:
    """A field of HELLO's reply, which needs no permission."""
    with contextlib.suppress(ResponseError):
        reply = client.execute_command("HELLO", client.get_connection_kwargs()["protocol"])
        return str(fields(reply).get(name, b"").decode())
    return ""


def _slots(client: Any) -> _Slots:
    own_host = client.get_connection_kwargs().get("host", "127.0.0.1")  # what no host stands for
    ranges = slot_ranges(client.execute_command("CLUSTER", "SLOTS"), own_host)
    return sorted((first, last, *addresses[0]) for first, last, addresses in ranges)
