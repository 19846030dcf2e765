"""Gives a file's bytes in bounded pieces, decompressed if its suffix says so."""

import bz2
import io
import lzma
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from zlib_ng import gzip_ng, zlib_ng

from sketchd.tools.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

READ_BYTES = 64 * 1024

_XZ_MEMORY = 128 << 20  # twice what `xz -9` needs, and zstd's own default limit
_DAMAGE: Any = (OSError, zlib_ng.error, lzma.LZMAError, zstd.ZstdError)
_SIGNATURES = {
    rb"\x1f\x8b": "is gzip data; name the file .gz, or pipe it through zcat",
    rb"BZh\d1AY&SY": "is bzip2 data; name the file .bz2, or pipe it through bzcat",
    rb"\xfd7zXZ\0": "is xz data; name the file .xz, or pipe it through xzcat",
    rb"\x28\xb5\x2f\xfd|.\x2a\x4d\x18": "is zstd data; name the file .zst, or pipe it from zstdcat",
    rb"PK\x03\x04": "is a zip archive or a workbook; unpack it, or save it as CSV",
    rb".{257}ustar[\0 ][0 ][0\0]": "is a tar archive; unpack it first",
    rb"PAR1\x15": "is Parquet; give --format parquet and --column",
}


def _plain(stream: io.BufferedIOBase) -> Iterator[bytes]:
    return iter(partial(stream.read1, READ_BYTES), b"")


def _gzip(stream: io.BufferedIOBase) -> Iterator[bytes]:
    opener: Any = gzip_ng.open
    with opener(stream) as unpacked:
        yield from _plain(unpacked)


def _members(begin: Callable[[], Any], stream: io.BufferedIOBase) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` take a damaged later member for the file's end, in silence."""
    member = None
    for data in _plain(stream):
        while data or (member and not member.needs_input):
            if member is None:
                data = data.lstrip(b"\0")  # padding
                if not data:
                    break
                member = begin()
            if piece := member.decompress(data, READ_BYTES):
                yield piece
            data, member = (member.unused_data, None) if member.eof else (b"", member)
    if member:
        raise EOFError


COMPRESSIONS: dict[str, Callable[[io.BufferedIOBase], Iterator[bytes]]] = {
    ".gz": _gzip,
    ".bz2": partial(_members, bz2.BZ2Decompressor),
    ".xz": partial(_members, partial(lzma.LZMADecompressor, memlimit=_XZ_MEMORY)),
    ".zst": partial(_members, zstd.ZstdDecompressor),
}


def pieces(stream: io.BufferedIOBase, suffix: str) -> Iterator[bytes]:
    source = _decompressed(stream, suffix) if suffix in COMPRESSIONS else _plain(stream)
    if first := next(source, b""):
        for signature, remedy in _SIGNATURES.items():
            if re.match(signature, first, re.DOTALL):
                raise InputError(f"{'what it holds' if suffix in COMPRESSIONS else 'it'} {remedy}")
        yield first
        yield from source


def _decompressed(stream: io.BufferedIOBase, suffix: str) -> Iterator[bytes]:
    try:
        yield from COMPRESSIONS[suffix](stream)
    except EOFError:
        raise InputError(f"it is truncated: its {suffix} data ends too soon") from None
    except _DAMAGE as error:
        raise InputError(
            f"it cannot be decompressed, and may be corrupt or not {suffix} data ({error})"
        ) from None
