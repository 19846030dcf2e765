"""Opens an RDB file or an export, checks the whole of it, and names what is wrong and where."""

import contextlib
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sketchd.interop.files import formats
from sketchd.interop.files.entries import Entry
from sketchd.interop.files.stream import Stream
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.core.envelope import UnsupportedError
from sketchd.tools.errors import InputError, ToolError
from sketchd.tools.readers import streams
from sketchd.tools.wording import shown

_SUFFIXES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz", b"\x28\xb5\x2f\xfd": ".zst"}


def is_file(source: str) -> bool:
    """What looks like an address is left to `connect`, which never quotes a password."""
    if "://" in source:
        return False
    return os.path.lexists(source) or not re.search(r"@|password=|:\d+(/\d+)?$", source)


@contextlib.contextmanager
def opened(path: str) -> Iterator["Backup"]:
    """`-` is standard input. As a pipe cannot be read twice, it goes to a temporary file."""
    name = "standard input" if path == "-" else shown(path, 500)
    with contextlib.ExitStack() as stack:
        try:
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if not file.seekable() or file.tell():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
        except OSError as error:
            raise ToolError(f"cannot read {name}: {error.strerror}") from None
        yield Backup(file, name)


class Backup:
    def __init__(self, file: io.BufferedIOBase, name: str) -> None:
        self.name = name
        self.size = file.seek(0, os.SEEK_END)
        self._file = file

    def check(self, advance: Callable[[float], None]) -> None:
        """Raises InputError unless it is sound. `advance` is told of the bytes that are read."""
        stream = Stream(self._pieces(advance))
        try:
            self.reader = formats.reader_for(bytes(stream.ahead(formats.TELLING_BYTES)))
            stream.skip(formats.MAGIC_BYTES)
            self.reader.check(stream)
        except (DecodeError, InputError) as error:
            cause = _cause(error, stream)
            raise InputError(f"nothing was imported from {self.name}: {cause}") from None

    def entries(self) -> Iterator[Entry]:
        """Only after `check`."""
        stream = Stream(self._pieces(lambda amount: None))
        try:
            stream.skip(formats.MAGIC_BYTES)
            yield from self.reader.entries(stream)
        except (DecodeError, InputError) as error:
            raise InputError(f"{self.name} has changed: {_cause(error, stream)}") from None

    def _pieces(self, advance: Callable[[float], None]) -> Iterator[bytes]:
        self._file.seek(0)
        start = self._file.read(8)
        reached = self._file.seek(0)
        pieces = iter(partial(self._file.read, 4 * streams.READ_BYTES), b"")
        for magic, suffix in _SUFFIXES.items():
            if start.startswith(magic):
                pieces = streams.pieces(self._file, suffix)
        for piece in pieces:
            advance(self._file.tell() - reached)
            reached = self._file.tell()
            yield piece


def _cause(error: Exception, stream: Stream) -> str:
    if isinstance(error, UnsupportedError):
        return str(error)
    cause = f"{error}; reading stopped at offset {stream.offset}"
    if stream.entry:
        offset, key = stream.entry
        cause += f", in the key '{shown(key)}' that starts at offset {offset}"
    with contextlib.suppress(InputError):
        if isinstance(error, DecodeError) and (changed := stream.changed_byte()) is not None:
            return f"the byte at offset {changed} is damaged: {cause}"
    return cause
