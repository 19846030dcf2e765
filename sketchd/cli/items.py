"""Reads items from lines or from a column of a CSV, in batches.

Well-formed input is handled a batch at a time by C code, with no Python for each item.
"""

import codecs
import contextlib
import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import chain, islice
from operator import itemgetter

from sketchd.cli.cells import column_of

MAX_LINE = 1 << 20  # characters, in a line or a cell
MAX_TITLE_ROWS = 100

_READ_BYTES = 64 * 1024
_BATCH_ITEMS = 4096
_ROWS_AT_ONCE = 256  # more lists than this alive at a time keep waking the garbage collector
_DELIMITERS = ",;\t|"
_BOM = "\ufeff"
_FENCE = re.compile(r"```\w*[\r\n]")


class InputError(Exception):
    """Names what is wrong with the input, and what to do about it."""


def blocks(stream: io.BufferedIOBase, encoding: str, read: Callable[[int], None]) -> Iterator[str]:
    """The text, as it arrives, in runs of whole lines. `read` is told of each run of bytes."""
    decoder = codecs.getincrementaldecoder(encoding)()
    unfinished = ""
    is_first = True
    while True:
        data = stream.read1(_READ_BYTES)
        read(len(data))
        try:
            text = unfinished + decoder.decode(data, final=not data)
        except UnicodeError:
            raise _not_text(encoding) from None
        if "\0" in text:
            raise InputError(f"it holds a NUL, so {_not_text(encoding)}")
        # A CR at the very end may be half of a CRLF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 if data else len(text)
        block, unfinished = text[:end], text[end:]
        if len(text) > MAX_LINE and not any(text.find(c, 0, MAX_LINE + 1) >= 0 for c in "\r\n"):
            raise InputError(f"a line is longer than {MAX_LINE:,} characters")
        if _BOM in block:  # at any line's start, since files get joined
            block = block.removeprefix(_BOM).replace("\n" + _BOM, "\n")
        if block:
            if is_first and _FENCE.match(block):
                raise InputError("it is wrapped in a Markdown fence; remove the ``` lines")
            is_first = False
            yield block
        if not data:
            return


def _not_text(encoding: str) -> InputError:
    return InputError(
        f"it is not {encoding} text; name its encoding, such as --encoding utf-16 or cp1252"
    )


def lines(text: Iterator[str]) -> Iterator[list[bytes]]:
    for block in text:
        yield block.encode().splitlines()  # unlike text, bytes break only at CR and LF


def column(
    text: Iterator[str], wanted: str | int, delimiter: str | None, short: Callable[[int], None]
) -> Iterator[list[bytes]]:
    """The cells below the header that `wanted` names, or with a number, that cell of every row.

    `short` is told the number of each row that ends early, at that cell, as a footer may.
    """
    csv.field_size_limit(MAX_LINE)
    source = chain.from_iterable(map(_lines_of, text))
    head: list[str] = []
    while len(head) <= MAX_TITLE_ROWS and (block := next(text, "")):
        head += _lines_of(block)
    if not "".join(head).strip() and not any(line.strip() for line in source):
        return
    layout = _Layout(head[: MAX_TITLE_ROWS + 1], wanted, delimiter or _DELIMITERS)
    for block in chain(["".join(head[layout.lines_read :])], text):
        cells = layout.split(block)
        if cells is None:  # from here on, a cell may go on into the next block
            yield from layout.parse(chain(_lines_of(block), source), short)
            return
        yield cells


def _lines_of(block: str) -> Iterator[str]:
    return io.StringIO(block, newline="")


class _Layout:
    """Where the column is, judged from a CSV's first lines, and how far the file has been read."""

    def __init__(self, head: list[str], wanted: str | int, delimiters: str) -> None:
        # Each is a row that could be the header: its delimiter, cells, number and last line.
        candidates = []
        for delimiter in delimiters:
            rows = _rows(head, delimiter)
            if isinstance(wanted, str):
                rows = [row for row in rows if _places(row[0], wanted)]
            # A title has one cell, and may well be the column's name.
            rows = [row for row in rows if _filled(row[0]) > 1] or rows
            candidates += [(delimiter, *row) for row in rows[:1]]
        if not candidates:
            raise _no_column(head, wanted, delimiters)
        # The earliest with several cells, since a row of data may hold the name too.
        best = min(candidates, key=lambda it: (_filled(it[1]) < 2, it[2], -len(it[1])))
        self.delimiter, first, self.rows_read, self.lines_read = best
        self.width = len(first)
        self.spaced = False  # as in "id, name"
        self.header: list[str] | None = None
        if isinstance(wanted, int):
            if wanted > self.width:
                raise _no_column(head, wanted, delimiters)
            self.place = wanted - 1
            self.rows_read = self.lines_read = 0
            return
        self.place, *others = _places(first, wanted)
        if others:
            raise InputError(f"more than one column is named {wanted!r}")
        if self.width > 1:
            self.spaced = all(cell.startswith(" ") for cell in first[1:])
            self.header = [cell.lstrip(" ") for cell in first] if self.spaced else first

    def split(self, block: str) -> list[bytes] | None:
        """The column, faster than by `parse`, if each line is a full row and none the header."""
        if self.spaced or not self.delimiter.isascii():
            return None
        cells = column_of(block.encode(), ord(self.delimiter), self.place, self.width)
        if cells is None or (self.header and self.header[self.place].encode() in cells):
            return None
        self.rows_read += len(cells)
        self.lines_read += len(cells)
        return cells

    def parse(self, source: Iterator[str], short: Callable[[int], None]) -> Iterator[list[bytes]]:
        reader = csv.reader(
            source, delimiter=self.delimiter, skipinitialspace=self.spaced, strict=True
        )
        batch: list[bytes] = []
        try:
            while rows := list(islice(reader, _ROWS_AT_ONCE)):
                batch += map(str.encode, self._cells(rows, short))
                self.rows_read += len(rows)
                if len(batch) >= _BATCH_ITEMS:
                    yield batch
                    batch = []
        except csv.Error as error:
            line = self.lines_read + reader.line_num
            raise InputError(f"a quote is unbalanced at or before line {line} ({error})") from None
        yield batch

    def _cells(self, rows: list[list[str]], short: Callable[[int], None]) -> Iterator[str]:
        if set(map(len, rows)) == {self.width} and self.header not in rows:
            return map(itemgetter(self.place), rows)
        cells = []
        for number, row in enumerate(rows, self.rows_read + 1):
            if _filled(row[self.width :]):
                raise InputError(
                    f"row {number} has {len(row)} cells and the table has {self.width}: quote "
                    f"values that contain {self.delimiter!r}, or name the right --delimiter"
                )
            if len(row) == self.place + 1 < self.width and row[-1].strip():
                short(number)
            if row != self.header:  # which joined files repeat
                cells.append(row[self.place] if self.place < len(row) else "")
        return iter(cells)


def _rows(head: list[str], delimiter: str) -> list[tuple[list[str], int, int]]:
    """The rows that are not empty, each with its number and that of its last line."""
    reader = csv.reader(head, delimiter=delimiter)
    rows = []
    with contextlib.suppress(csv.Error):  # the real reading reports it
        for number, row in enumerate(reader, 1):
            if _filled(row):
                rows.append((row, number, reader.line_num))
    return rows


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _places(row: list[str], name: str) -> list[int]:
    exact = [place for place, cell in enumerate(row) if cell == name]
    return exact or [place for place, cell in enumerate(row) if _folded(cell) == _folded(name)]


def _folded(name: str) -> str:
    spaced = unicodedata.normalize("NFKC", name).replace("_", " ").replace("-", " ")
    return " ".join(spaced.casefold().split()).strip('"')


def _no_column(head: list[str], wanted: str | int, delimiters: str) -> InputError:
    rows = [row for delimiter in delimiters for row, _, _ in _rows(head, delimiter)]
    likeliest = max(rows, key=_filled, default=[])
    return InputError(
        f"there is no column {wanted!r} in the first {MAX_TITLE_ROWS} lines; the widest row has "
        + (", ".join(map(repr, likeliest[:20])) or "no cells")
    )
