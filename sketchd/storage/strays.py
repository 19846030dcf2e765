"""Finds files that someone may have meant the server to load, and says how each is loaded."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sketchd.protocol.text import printable
from sketchd.storage import folder, records

_MOST_ENTRIES = 1000  # that are looked at, the shallowest first
_MOST_REPORTED = 10

_RESTORE = f"put it alone in an empty folder, as {folder.SNAPSHOT}, and start with --dir there"
_IMPORT = "start a Redis or Valkey on it, and run `sketchd import redis://its-host:port`"
_SNAPSHOT = f"a sketchd snapshot. To load it, {_RESTORE}"
_LOG = "a sketchd log. To load it, start with --dir at the whole folder that it belongs to"
_RDB = "a Redis snapshot. To load it, run `sketchd import` on it"
_AOF = f"a Redis append-only file, which sketchd cannot read. To load it, {_IMPORT}"
_PACKED = f"compressed or an archive. Unpack it; to load a sketchd snapshot, {_RESTORE}"

_BY_SUFFIX = {".aof": _AOF, ".rdb": _RDB}
_BY_START = (
    ((records.SNAPSHOT_MAGIC,), _SNAPSHOT),
    ((records.LOG_MAGIC,), _LOG),
    ((b"REDIS0", b"VALKEY0"), _RDB),
    ((b"*2\r\n$6\r\nSELECT\r\n",), _AOF),
    # gzip, Zstandard, xz, bzip2, LZ4 and zip
    (
        (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh", b"\x04\x22\x4d\x18", b"PK\3\4"),
        _PACKED,
    ),
)
_TAR_MAGIC, _TAR_MAGIC_AT = b"ustar", 257


def describe(path: Path) -> list[str]:
    """A sentence for each such file in a data folder, or below it."""
    files = islice(_foreign_entries(path), _MOST_ENTRIES)
    kinds = ((file, kind) for file in files if (kind := _kind_of(file)))
    return [
        f"'{printable(os.fsencode(file.relative_to(path)), 300)}' is {kind}"
        for file, kind in islice(kinds, _MOST_REPORTED)
    ]


def _foreign_entries(top: Path) -> Iterator[Path]:
    folders = deque([top])
    while folders:
        parent = folders.popleft()
        with contextlib.suppress(OSError), os.scandir(parent) as entries:
            for entry in entries:
                if parent != top or not folder.holds_data(entry.name):
                    yield Path(entry)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry))


def _kind_of(file: Path) -> str:
    try:
        # Opening a pipe would wait for its writer, and closing the empty `lock` would unlock it.
        if not (file.is_file() and file.stat().st_size):
            return ""
        with file.open("rb") as opened:
            start = opened.read(_TAR_MAGIC_AT + len(_TAR_MAGIC))
    except OSError as error:
        return f"not readable: {error.strerror}"
    for magics, kind in _BY_START:
        if start.startswith(magics):
            return kind
    return _PACKED if start[_TAR_MAGIC_AT:] == _TAR_MAGIC else _BY_SUFFIX.get(file.suffix, "")
