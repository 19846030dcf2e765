"""Writes the keys of a running sketchd to a file, which appears whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from redis import ResponseError

from sketchd.guard.exchange import checked
from sketchd.interop.files.export_file import ExportWriter
from sketchd.sketches.core import pieces
from sketchd.tools.client import ask, connect, fields
from sketchd.tools.errors import ToolError
from sketchd.tools.transfer.key_copy import ATTEMPTS, Changed, Found, own_chunks
from sketchd.tools.transfer.outcomes import GONE, Failed, Result, Skipped
from sketchd.tools.transfer.scan import Scan
from sketchd.tools.transfer.sources import Source, why_no_sketchd
from sketchd.tools.wording import shown


class Export(Scan):
    def __init__(self, url: str, path: str, patterns: list[bytes]) -> None:
        self._source = Source(url, connect(url))
        self._source.check()
        if error := why_no_sketchd(self._source.client):
            raise ToolError(f"{self._source.name} is no sketchd that can export: {error}")
        super().__init__([self._source], patterns, "end the URL in /N to export database N")
        self._path = path

    def copy_all(self) -> Generator[Result, None, None]:
        """It stops at a key that fails, as a file that lacks one must not replace an older one."""
        with _replacing(self._path) as file:
            writer = ExportWriter(file)
            for result in self._copy_from(self._source, partial(self._copy, writer)):
                if result.outcome == "failed":
                    key = shown(result.key)
                    raise ToolError(f"no file was written, as {key} failed: {result.reason}")
                yield result
            writer.finish()

    def _copy(self, writer: ExportWriter, found: Found) -> None:
        """A payload cannot go stale, and chunks have no size limit."""
        key = found.key
        if found.size is not None and found.size <= pieces.PIECE_BYTES:
            self._copy_payload(writer, key)
            return
        for _ in range(ATTEMPTS):
            with contextlib.suppress(Changed):
                self._copy_chunks(writer, key)
                return
        try:
            self._copy_payload(writer, key)
        except ResponseError as error:
            raise Failed(
                f"it changed during each of {ATTEMPTS} attempts, and cannot go as one payload "
                f"({error}): stop its writers, and run again"
            ) from None

    def _copy_payload(self, writer: ExportWriter, key: bytes) -> None:
        deadline, [payload] = self._read(key, ("DUMP", key))
        if payload is None:
            raise Skipped(GONE)
        writer.add_payload(key, deadline, payload)

    def _copy_chunks(self, writer: ExportWriter, key: bytes) -> None:
        deadline, _ = self._read(key)

        def chunks() -> Iterator[bytes]:
            for number, (_, chunk) in enumerate(own_chunks(self._source.client, key)):
                # From the first chunk on, a new deadline would make the cursor stale.
                if not number and self._read(key)[0] != deadline:
                    raise Changed
                yield chunk

        writer.add_chunks(key, deadline, chunks())

    def _read(self, key: bytes, *requests: tuple[object, ...]) -> tuple[int, list[bytes | None]]:
        """The key's deadline after the requests, 0 for none, and their replies."""
        *replies, info = ask(
            self._source.client, [*requests, ("PEXPIRETIME", key), ("SKETCH.INFO", key)]
        )
        *replies, deadline = checked(replies)
        if deadline == -2:
            raise Skipped(GONE)
        if not isinstance(info, ResponseError) and fields(info)["type"] == b"partial":
            raise Skipped("its chunks are still being loaded")
        return max(deadline, 0), replies


@contextlib.contextmanager
def _replacing(name: str) -> Iterator[BinaryIO]:
    """A file that takes the name only once it is whole and on disk. A link is followed."""
    path = Path(os.path.realpath(name))
    if name == "-" or not os.path.basename(name) or (os.path.exists(name) and not path.is_file()):
        raise ToolError(f"cannot write {shown(name, 500)}: an export goes to a regular file")
    temporary = path.with_name(f"sketchd-export-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(path, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise ToolError(f"cannot write {shown(name, 500)}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
