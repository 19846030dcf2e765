"""What a replica says to its primary before the stream begins."""

import asyncio
import os

import hiredis

from sketchd.protocol.text import printable
from sketchd.replication.environment import Settings, Streams
from sketchd.replication.stream import VERSION, LinkError
from sketchd.storage.storage import Position

_CLOCK_RATE = 0.999  # two machines' monotonic clocks agree in rate more closely than this


async def log_in(streams: Streams, settings: Settings) -> None:
    if settings.masterauth:
        credentials = map(os.fsencode, [settings.masteruser or "default", settings.masterauth])
        if refusal := await _ask(streams, b"AUTH", *credentials):
            # The rest of it might repeat the password.
            raise LinkError(f"it refused masteruser and masterauth ({_code(refusal)})")


async def claim_place(streams: Streams, settings: Settings, node: str) -> None:
    """In a cluster. The primary's address may be another shard's by now, or a single server's."""
    refusal = await _ask(streams, "REPL", "MEMBER", node, *_own_address(settings))
    if refusal and _code(refusal) != "ERR":  # an older primary goes by the address alone
        raise LinkError(f"it replied {refusal}")


async def tell_of_add(streams: Streams, seconds_ago: float) -> str:
    """The refusal, or "" if the primary has taken note."""
    return await _ask(streams, "REPL", "ADDED", max(0, int(seconds_ago * _CLOCK_RATE * 1e6)))


async def ask_to_follow(
    streams: Streams, settings: Settings, position: Position, refusal: str
) -> int:
    """Gives the version of the stream. `refusal` is that of `tell_of_add`."""
    words: list[bytes | str | int] = [*position, *_own_address(settings)]
    if not (refusal := refusal or await _ask(streams, "REPL", "SYNC", VERSION, *words)):
        return VERSION
    # Version 1 answers ERR to what it does not know. Most passing troubles have their own codes.
    if _code(refusal) == "ERR" and not await _ask(streams, "REPL", "SYNC", 1, *words):
        return 1
    raise LinkError(f"it replied {refusal}")


def _own_address(settings: Settings) -> list[bytes | int]:
    ports = [settings.port, settings.tls_port]
    if settings.tls_replication:
        ports.reverse()
    words: list[bytes | int] = [settings.replica_announce_port or ports[0] or ports[1]]
    if settings.replica_announce_ip:
        words.append(os.fsencode(settings.replica_announce_ip))
    return words


def _code(refusal: str) -> str:
    return refusal.split()[0]


async def _ask(streams: Streams, *words: bytes | str | int) -> str:
    """The refusal, or "" for OK."""
    reader, writer = streams
    writer.write(hiredis.pack_command(words))
    try:
        line = await reader.readuntil(b"\r\n")
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        raise LinkError("it gave no reply; check tls-replication and the port") from None
    return "" if line == b"+OK\r\n" else printable(line.lstrip(b"-").strip(), 200).strip() or "?"
