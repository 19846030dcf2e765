"""Copies one key between servers, so that it appears whole or not at all."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from redis import ResponseError

from sketchd.guard.exchange import checked
from sketchd.interop import hyperloglog
from sketchd.sketches.core import envelope, pieces
from sketchd.tools.client import ask, has_code, sketch_type
from sketchd.tools.transfer import kinds
from sketchd.tools.transfer.kinds import FAMILIES, SKETCH_TYPES
from sketchd.tools.transfer.outcomes import GONE, HALF_LOADED, Failed, Skipped
from sketchd.tools.transfer.target import Expiry, Target, temporary_key
from sketchd.tools.wording import shown

CHUNKED_FROM = 32 * 2**20  # a DUMP of more would stall the source for too long
ATTEMPTS = 3

_STALE = "STALECURSOR"


class Changed(Exception):
    """The value changed between two of its chunks."""


class _NoChunks(Exception):
    """The source gives none of this key, or the target takes none."""


class _KeptChanging(Exception):
    pass


@dataclass(frozen=True)
class Found:
    key: bytes
    type: str | ResponseError
    size: int | None  # a string's length, or another value's memory; None if that was refused


def survey(source: Any, keys: list[bytes]) -> list[Found]:
    """What it takes to pass over most other keys, in two round trips for them all."""
    types = [
        reply if isinstance(reply, ResponseError) else shown(reply)
        for reply in ask(source, [("TYPE", key) for key in keys])
    ]
    questions = {
        key: ("STRLEN" if kind == "string" else "MEMORY USAGE", key)
        for key, kind in zip(keys, types, strict=True)
        if kind == "string" or kind in SKETCH_TYPES
    }
    replies = zip(questions, ask(source, list(questions.values())), strict=True)
    sizes = {key: reply for key, reply in replies if isinstance(reply, int)}
    return [Found(key, kind, sizes.get(key)) for key, kind in zip(keys, types, strict=True)]


def own_chunks(source: Any, key: bytes) -> Iterator[tuple[int, bytes]]:
    """Those of SKETCH.SCANDUMP, with their cursors. Raises Changed, or Skipped if the key goes."""
    cursor = 0
    while cursor != pieces.LAST:
        [reply] = ask(source, [("SKETCH.SCANDUMP", key, cursor)])
        if has_code(reply, _STALE):
            raise Changed
        if isinstance(reply, ResponseError) and not source.exists(key):
            raise Skipped(GONE)
        [(cursor, chunk)] = checked([reply])
        yield cursor, chunk


class KeyCopier:
    def __init__(self, source: Any, target: Target) -> None:
        self.source = source
        self.target = target
        self._has_own_chunks: bool | None = None  # at both ends; None until it matters

    def copy(self, found: Found) -> None:
        """Raises Skipped, Failed, or a server's error."""
        if isinstance(found.type, ResponseError):
            raise found.type
        if found.type == "string" and found.size is not None:
            self._copy_hyperloglog(found.key, found.size)
            return
        if found.type == "none":
            raise Skipped(GONE)
        if found.type == "partial":
            raise Skipped("its chunks are still being loaded")
        kinds.check_type(found.type)
        self.target.check_free(found.key)
        self._copy_sketch(found.key, found.type, found.size)

    def _read(self, command: str, key: bytes) -> tuple[Any, Expiry]:
        """A command's reply, and the time that the key has left after it."""
        reply, ttl = checked(ask(self.source, [(command, key), ("PTTL", key)]))
        if reply is None or ttl in (-2, 0):
            raise Skipped(GONE)
        return reply, Expiry(max(ttl, 0))

    def _copy_hyperloglog(self, key: bytes, length: int) -> None:
        """As a string, whose form does not depend on the source's RDB version."""
        if length not in hyperloglog.LENGTHS:
            raise Skipped(kinds.NOT_A_HYPERLOGLOG)
        value, expiry = self._read("GET", key)
        kinds.check_hyperloglog(value)
        self.target.set(key, value, expiry)

    def _copy_payload(self, key: bytes, only_ours: bool = False) -> None:
        """`only_ours` is for a string with no length to give, as a window of HyperLogLogs is."""
        payload, expiry = self._read("DUMP", key)
        if payload.startswith(envelope.MAGIC):
            if sketch_type(self.source, key) == "partial":
                raise Skipped(HALF_LOADED)
        elif only_ours:
            raise Failed("the source refused to give its length")
        self.target.restore(key, payload, expiry)

    def _copy_sketch(self, key: bytes, kind: str, size: int | None) -> None:
        """A payload cannot go stale, and chunks have no size limit. Each way backs up the other."""
        if size is not None and size <= min(CHUNKED_FROM, self.target.longest_payload // 2):
            try:
                self._copy_payload(key)
            except ResponseError as first:  # DUMP is forbidden, or the target cannot read it
                try:
                    self._copy_chunks(key, kind)
                except (_NoChunks, _KeptChanging):
                    raise Failed(first) from None
                except ResponseError as second:
                    raise Failed(f"{first}; and in chunks: {second}") from None
            return
        is_too_large = size is not None and size > self.target.longest_payload
        try:
            self._copy_chunks(key, kind)
        except _KeptChanging:
            if is_too_large:
                raise Failed(
                    f"it changed during each of {ATTEMPTS} attempts, and is too large for one "
                    "payload: stop its writers, and run again"
                ) from None
        except _NoChunks:
            if is_too_large and kind in FAMILIES:
                raise Failed(
                    "it is too large for one payload, and its chunks need SKETCH.SCANDUMP on the "
                    "source and SKETCH.LOADCHUNK on the target"
                ) from None
        else:
            return
        self._copy_payload(key, only_ours=kind == "string")

    def _copy_chunks(self, key: bytes, kind: str) -> None:
        load = self._loader(key, kind)
        for _ in range(ATTEMPTS):
            with contextlib.suppress(Changed), self.target.temporary(key) as temporary:
                load(key, temporary)
                self.target.publish(temporary, key, lambda: self._read("EXISTS", key)[1])
                return
        raise _KeptChanging

    def _loader(self, key: bytes, kind: str) -> Callable[[bytes, bytes], None]:
        """What loads the key under a temporary name, or raises Changed."""
        if self._both_have_own_chunks(key):
            with contextlib.suppress(ResponseError):  # as for a plain string, which stays behind
                if sketch_type(self.source, key) == "partial":
                    raise Skipped(HALF_LOADED)
                return self._load_own_chunks
        if kind not in FAMILIES:
            raise _NoChunks
        return partial(self._load_filter, FAMILIES[kind])

    def _both_have_own_chunks(self, key: bytes) -> bool:
        """Both requests change nothing. Redis and an older sketchd know neither."""
        if self._has_own_chunks is None:
            [given] = ask(self.source, [("SKETCH.SCANDUMP", key, pieces.LAST)])
            [taken] = ask(self.target.client, [("SKETCH.LOADCHUNK", temporary_key(), 0, b"")])
            self._has_own_chunks = given == [0, b""] and str(taken) == "not found"
        return self._has_own_chunks

    def _load_own_chunks(self, key: bytes, temporary: bytes) -> None:
        self.target.load_own_chunks(temporary, own_chunks(self.source, key))

    def _header(self, key: bytes, family: str) -> bytes | None:
        """None for a guard, a window, an empty cuckoo filter of Redis's, or a key that is gone."""
        with contextlib.suppress(ResponseError):
            cursor, header = self.source.execute_command(f"{family}.SCANDUMP", key, 0)
            return bytes(header) if cursor else None
        return None

    def _load_filter(self, family: str, key: bytes, temporary: bytes) -> None:
        """In Redis's way, where only the header shows that the chunks are of several states."""
        header = self._header(key, family)
        if not header:
            raise _NoChunks
        try:
            self.target.load_filter(temporary, family, header, self._tables(family, key))
        except ResponseError as error:
            if not has_code(error, _STALE) and self._header(key, family) == header:
                raise
            raise Changed from None
        if self._header(key, family) != header:  # it holds the counts of adds and deletes
            raise Changed

    def _tables(self, family: str, key: bytes) -> Iterator[tuple[int, bytes]]:
        cursor = 1
        while True:
            cursor, chunk = self.source.execute_command(f"{family}.SCANDUMP", key, cursor)
            if not cursor:
                return
            yield cursor, chunk
