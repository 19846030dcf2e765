"""Tells from a file's first bytes what it is."""

import re

from sketchd.interop.files import export_file
from sketchd.interop.files.entries import Reader
from sketchd.interop.files.rdb_file import AOF_REMEDY, RdbReader
from sketchd.interop.files.rdb_layouts import REDIS, VALKEY
from sketchd.sketches.core.envelope import UnsupportedError

MAGIC_BYTES = 9
TELLING_BYTES = 512

_DIALECTS = {rb"REDIS(\d{4})": REDIS, rb"VALKEY(\d{3})": VALKEY}
_OTHERS = {
    rb"\Z": "it is empty",
    rb"(REDIS|VALKEY|SKEXPORT)\d*\Z": "it ends too soon, at offset {size}",
    rb"\*\d+\r\n|#TS:": f"it is an append-only file, and no RDB file: {AOF_REMEDY}",
    rb"file \S+ seq \d": f"it is an append-only file's manifest, and no RDB file: {AOF_REMEDY}",
    rb"PK\x03\x04": "it is a zip archive: unpack it first",
    rb".{257}ustar": "it is a tar archive: unpack it first",
}


def reader_for(start: bytes) -> Reader:
    for magic, dialect in _DIALECTS.items():
        if found := re.match(magic, start):
            _check_version(f"{dialect.name}'s RDB", int(found[1]), dialect.versions)
            return RdbReader(dialect)
    if start[: MAGIC_BYTES - 1] == export_file.MAGIC and len(start) >= MAGIC_BYTES:
        _check_version("export", start[MAGIC_BYTES - 1], range(1, export_file.VERSION + 1))
        return export_file.ExportReader()
    for signature, cause in _OTHERS.items():
        if re.match(signature, start, re.DOTALL):
            raise UnsupportedError(cause.format(size=len(start)))
    raise UnsupportedError(
        "it is not an RDB file or an export: the magic at offset 0 is not REDIS, VALKEY or "
        "SKEXPORT with a version"
    )


def _check_version(what: str, version: int, known: range) -> None:
    if version not in known:
        age = "older" if version < known[0] else "newer"
        raise UnsupportedError(
            f"its magic at offset 0 gives {what} version {version}, which is {age} than this "
            f"sketchd reads ({known[0] if age == 'older' else known[-1]})"
        )
