"""Reads a load's files in turn, each by the reader for its format."""

import io
import os
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, islice
from typing import cast

from sketchd.tools.errors import InputError, ToolError
from sketchd.tools.readers import columns, json_lines, lines, patterns, streams, w3c
from sketchd.tools.readers.lines import Block
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Reading, Rows

FORMATS = ("lines", "csv", "tsv", "jsonl", "access-log", "w3c", "parquet")

_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_READERS = {"jsonl": json_lines.read, "access-log": patterns.read_access_log, "w3c": w3c.read}
_LOG_NAME = re.compile(r"[._]log([._-][\d.-]+)?$")  # as access.log, or once rotated
_JSON_OBJECT = re.compile(rb'\s*\{\s*".*"\s*:')
_BLOCKS_AHEAD = 20  # a pipe may give a line at a time


class Files:
    """The rows of all the files. The path "-" is standard input."""

    def __init__(self, paths: tuple[str, ...], reading: Reading, remarks: Remarks) -> None:
        self._paths = paths
        self._reading = reading
        self._remarks = remarks
        self._pipe: io.BufferedIOBase | None = None
        for path in paths if not reading.names else ():
            suffix = os.path.splitext(_split_name(path)[0])[1]
            is_table = suffix in (".csv", ".tsv", ".parquet") or reading.delimiter
            if (reading.format or ("csv" if is_table else "lines")) != "lines":
                raise ToolError(
                    "say which column to load, with --column NAME or, for a CSV with no header, "
                    "--field N; --format lines loads whole lines"
                )

    def size(self) -> int | None:
        """In bytes, if it is known beforehand."""
        if all(path != "-" and os.path.isfile(path) for path in self._paths):
            return sum(map(os.path.getsize, self._paths))
        return None

    def would_wait(self) -> bool:
        """Whether the next rows have yet to be written, as by `tail -f`."""
        return self._pipe is not None and not select.select([self._pipe], [], [], 0)[0]

    def batches(self, read: Callable[[int], None]) -> Iterator[Rows]:
        """`read` is told of each run of bytes."""
        for path in self._paths:
            name, compression = _split_name(path)
            named = self._reading.format or _BY_SUFFIX.get(os.path.splitext(name)[1])
            is_parquet = named == "parquet" and self._reading.names and not self._reading.pattern
            self._remarks.begin(
                "standard input" if path == "-" else path, "row" if is_parquet else "line"
            )
            with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as opened:
                stream = cast(io.BufferedIOBase, opened)
                self._pipe = None if stream.seekable() else stream
                if is_parquet:
                    batches = self._parquet(stream)
                else:
                    pieces = streams.pieces(stream, compression)
                    text = lines.blocks(pieces, self._reading.encoding, self._remarks)
                    batches = self._rows(text, named, bool(_LOG_NAME.search(name)))
                position, is_empty = 0, True
                for rows in batches:
                    is_empty = is_empty and not any(map(bytes.strip, rows.columns[0]))
                    yield rows
                    if not self._pipe:
                        read(stream.tell() - position)
                        position = stream.tell()
                self._pipe = None
            if is_empty:
                self._remarks.empty.append(self._remarks.file)

    def _parquet(self, stream: io.BufferedIOBase) -> Iterator[Rows]:
        try:
            from sketchd.tools.readers import parquet
        except ImportError as error:
            raise InputError(
                f"Parquet needs sketchd's parquet extra: pip install 'sketchd[parquet]' ({error})"
            ) from None
        return parquet.read(stream, self._reading)

    def _rows(self, text: Iterator[Block], named: str | None, is_log: bool) -> Iterator[Rows]:
        reading, remarks = self._reading, self._remarks
        if reading.pattern:
            return patterns.read(text, reading, remarks)
        if not reading.names:
            return lines.read(text, reading, remarks)
        if named in _READERS and not reading.numbered:
            return _READERS[named](text, reading, remarks)
        if not reading.numbered:
            seeming, text = _seeming_format(text, reading)
            if seeming and (seeming == "w3c" or (is_log and not named)):
                return _READERS[seeming](text, reading, remarks)
            if seeming and not reading.format:
                raise InputError(f"it does not look like CSV; try --format {seeming}")
        if reading.format == "tsv":
            reading = replace(reading, delimiter=reading.delimiter or "\t")
        return columns.read(text, reading, remarks, named == "tsv")


def _split_name(path: str) -> tuple[str, str]:
    """The name in lower case without its compression's suffix, and that suffix."""
    name, suffix = os.path.splitext(path.lower())
    return (name, suffix) if suffix in streams.COMPRESSIONS else (name + suffix, "")


def _seeming_format(text: Iterator[Block], reading: Reading) -> tuple[str | None, Iterator[Block]]:
    """One whose start could not be a CSV's header, and the text from its start again."""
    seen: list[Block] = []
    again = chain(seen, text)
    directives = (b"#", reading.comment.encode() or b"#")
    for block in islice(text, _BLOCKS_AHEAD):
        seen.append(block)
        for line in lines.records(block, "", Remarks()).columns[0]:
            if w3c.FIELDS.match(line):
                return "w3c", again
            if _JSON_OBJECT.match(line[:1000]):
                return "jsonl", again
            if not line.startswith(directives):
                return "access-log" if patterns.is_access_log(line) else None, again
    return None, again
