"""Requests to another server: `CLUSTER PEER`, with JSON and any bytes, and JSON for a reply."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator

import hiredis

from sketchd.cluster.environment import Fields
from sketchd.cluster.layout import Address, ClusterError, encode
from sketchd.protocol.text import format_address, printable
from sketchd.replication import handshake
from sketchd.replication.environment import Connect, Settings, Streams
from sketchd.replication.stream import LinkError

_CONNECT_SECONDS = 2
_LONGEST_REPLY = 4 << 20  # a map in which every slot differs from the next


class Peer:
    def __init__(self, name: str, settings: Settings) -> None:
        self._name = name
        self._settings = settings
        self._streams: Streams | None = None

    @staticmethod
    async def call(connect: Connect, settings: Settings, address: Address) -> "Peer":
        """It logs in as a replica would."""
        peer = Peer(format_address(address), settings)
        async with peer._failing(_CONNECT_SECONDS):
            peer._streams = await connect(*address, _LONGEST_REPLY)
            await handshake.log_in(peer._streams, settings)
        return peer

    async def send(self, request: Fields, data: bytes = b"") -> None:
        async with self._failing(self._settings.repl_timeout):
            writer = self._open()[1]
            writer.write(hiredis.pack_command((b"CLUSTER", b"PEER", encode(request), data)))
            await writer.drain()

    async def receive(self) -> Fields:
        async with self._failing(self._settings.repl_timeout):
            reader = self._open()[0]
            line = await reader.readuntil(b"\r\n")
            if not line.startswith(b"$"):
                raise LinkError(printable(line[1:-2].removeprefix(b"ERR "), 300))
            return dict(json.loads(await reader.readuntil(b"\r\n")))

    def close(self) -> None:
        if self._streams is not None:
            self._streams[1].transport.abort()
            self._streams = None

    def _open(self) -> Streams:
        if self._streams is None or self._streams[1].is_closing():
            raise LinkError("the connection is closed")
        return self._streams

    @contextlib.asynccontextmanager
    async def _failing(self, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except (LinkError, OSError, EOFError, ValueError, asyncio.LimitOverrunError) as error:
            self.close()
            reason = "it closed the connection" if isinstance(error, EOFError) else str(error)
            raise ClusterError(f"{self._name}: {reason or 'it timed out'}") from None
