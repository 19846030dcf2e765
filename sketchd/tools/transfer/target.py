"""Puts a value on the target, so that it appears whole or not at all."""

import contextlib
import secrets
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from redis import RedisError, ResponseError

from sketchd.guard.exchange import checked
from sketchd.tools.client import ask, has_code, sketch_type
from sketchd.tools.routing import ClusterClient, beside
from sketchd.tools.transfer.outcomes import Failed, Taken

_PIECE = 2**19  # within the lowest limits that a target can have
_REST_OF_REQUEST = 2**16  # allowed for a request's key and other words
_CHUNKS_A_TRIP = 8  # of sketchd's own
_ABANDONED_AFTER_MS = 600_000


class Expiry(NamedTuple):
    ms: int  # 0 for none
    is_absolute: bool = False


class Target:
    """One database. Its methods raise Taken, Failed, or the server's error."""

    def __init__(self, client: Any, replace: bool) -> None:
        self.client = client
        self.replace = replace
        # A server hangs up on a request that passes either.
        self.longest_payload = min(
            _setting(client, "proto-max-bulk-len", 2**29),
            _setting(client, "client-query-buffer-limit", 2**30) - _REST_OF_REQUEST,
        )

    def check_free(self, key: bytes) -> None:
        """This only saves work: each way of writing checks again."""
        if not self.replace and self.client.exists(key):
            raise Taken

    def set(self, key: bytes, string: bytes, expiry: Expiry) -> None:
        end = {"pxat" if expiry.is_absolute else "px": expiry.ms or None}
        if not self.client.set(key, string, nx=not self.replace, **end):
            raise Taken

    def restore(self, key: bytes, payload: bytes, expiry: Expiry) -> None:
        with self._restoring(len(payload), expiry) as options:
            self.client.execute_command("RESTORE", key, expiry.ms, payload, *options)

    def restore_pieces(
        self, key: bytes, size: int, pieces: Iterable[bytes], expiry: Expiry
    ) -> None:
        """To one server, a large payload is sent as it is read, which redis-py has no call for."""
        # A node may turn a request away, and pieces cannot be read again.
        if size <= _PIECE or isinstance(self.client, ClusterClient):
            self.restore(key, b"".join(pieces), expiry)
            return
        self.check_free(key)
        with self._restoring(size, expiry) as options, self.client.client() as single:
            before = b"*%d\r\n" % (4 + len(options)) + _bulks(b"RESTORE", key, b"%d" % expiry.ms)
            request = chain([before, b"$%d\r\n" % size], pieces, [b"\r\n" + _bulks(*options)])
            single.connection.send_packed_command(request)
            single.connection.read_response()

    @contextlib.contextmanager
    def _restoring(self, size: int, expiry: Expiry) -> Iterator[list[bytes]]:
        """Gives RESTORE's options."""
        if size > self.longest_payload:
            raise Failed(
                f"its {size:,} bytes must go in one request: raise the target's "
                "proto-max-bulk-len and client-query-buffer-limit above that, and run again"
            )
        try:
            yield [b"REPLACE"] * self.replace + [b"ABSTTL"] * expiry.is_absolute
        except ResponseError as error:
            if has_code(error, "BUSYKEY"):
                raise Taken from None
            raise

    @contextlib.contextmanager
    def temporary(self, destination: bytes) -> Iterator[bytes]:
        """A key to load chunks into, and then to publish."""
        key = temporary_key(destination if isinstance(self.client, ClusterClient) else None)
        try:
            yield key
        finally:
            with contextlib.suppress(RedisError):  # it expires by itself too
                self.client.delete(key)

    def load_own_chunks(self, temporary: bytes, chunks: Iterator[tuple[int, bytes]]) -> None:
        while trip := list(islice(chunks, _CHUNKS_A_TRIP)):
            requests: list[tuple[object, ...]] = [
                ("SKETCH.LOADCHUNK", temporary, *it) for it in trip
            ]
            # Before the last chunk, so that the key is never without a deadline.
            requests.insert(max(1, len(requests) - 1), _renewal(temporary))
            checked(ask(self.client, requests))

    def load_filter(
        self, temporary: bytes, family: str, header: bytes, chunks: Iterable[tuple[int, bytes]]
    ) -> None:
        load, renew = (f"{family}.LOADCHUNK", temporary), _renewal(temporary)
        checked(ask(self.client, [(*load, 1, header), renew], atomic=True))
        for cursor, chunk in chunks:
            requests: list[tuple[object, ...]] = [renew]
            for start in range(0, len(chunk), _PIECE):
                piece = chunk[start : start + _PIECE]
                requests.append((*load, cursor - len(chunk) + start + len(piece), piece))
            checked(ask(self.client, requests))

    def publish(self, temporary: bytes, key: bytes, expiry: Callable[[], Expiry]) -> None:
        """The expiry is asked for at the last moment."""
        if _ended_early(self.client, temporary):
            raise Failed("the source's chunks ended early")
        ms, is_absolute = expiry()
        command = "PEXPIREAT" if is_absolute else "PEXPIRE"
        end = (command, temporary, ms) if ms else ("PERSIST", temporary)
        rename = ("RENAME" if self.replace else "RENAMENX", temporary, key)
        if not checked(ask(self.client, [end, rename], atomic=True))[1]:
            raise Taken


def temporary_key(neighbour: bytes | None = None) -> bytes:
    """A cluster renames a key only within its slot, so there it needs a neighbour."""
    stem = b"sketchd-import:"
    return (stem if neighbour is None else beside(neighbour, stem)) + secrets.token_hex(16).encode()


def _setting(client: Any, name: str, usual: int) -> int:
    with contextlib.suppress(ResponseError, KeyError):
        return int(client.config_get(name)[name])
    return usual


def _bulks(*words: bytes) -> bytes:
    return b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)


def _ended_early(target: Any, temporary: bytes) -> bool:
    try:
        return sketch_type(target, temporary) == "partial"
    except ResponseError as error:
        # Redis, on the way back, has the key and lacks the command. NOPERM has a class of its own.
        if type(error) is ResponseError and target.exists(temporary):
            return False
        raise


def _renewal(temporary: bytes) -> tuple[object, ...]:
    return "PEXPIRE", temporary, _ABANDONED_AFTER_MS
