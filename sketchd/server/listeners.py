"""Opens the sockets that clients connect to."""

import asyncio
import errno
import os
from typing import TYPE_CHECKING, cast

from sketchd.server.connection import Connection
from sketchd.server.errors import StartError
from sketchd.server.settings import Settings

if TYPE_CHECKING:
    from sketchd.server.server import Server

_WILDCARDS = {"*": "0.0.0.0", "::*": "::"}


async def listen(server: "Server") -> list[asyncio.Server]:
    settings = server.settings
    listening = []
    for address in settings.bind:
        host = address.removeprefix("-")
        try:
            listening.append(
                await server.loop.create_server(
                    lambda: cast(asyncio.Protocol, Connection(server)),
                    _WILDCARDS.get(host, host),
                    settings.port,
                    backlog=settings.tcp_backlog,
                )
            )
        except OSError as error:
            if host == address or error.errno == errno.EADDRINUSE:
                reason = os.strerror(code) if (code := error.errno or 0) > 0 else error.strerror
                raise StartError(f"cannot listen on {host}:{settings.port}: {reason}") from None
    return listening


def describe(settings: Settings) -> str:
    return ", ".join(f"{address.removeprefix('-')}:{settings.port}" for address in settings.bind)
