"""Judges a CSV's delimiter, header and width from its first lines."""

import contextlib
import csv
import re
from typing import NamedTuple

from sketchd.tools.errors import InputError
from sketchd.tools.readers.lines import MAX_LINE
from sketchd.tools.readers.rows import Reading, listed, place_of, places_of

MAX_TITLE_ROWS = 100

_DELIMITERS = ",;\t|"
_QUOTED = re.compile(r'(?:^|(?<=[,;\t|]))"[^"]*(?:""[^"]*)*"(?=[,;\t|\r\n]|$)', re.MULTILINE)
# Where each separates cells, as it does not in "Stone, Ada" or "3,5".
_SEPARATING = {",": r"(?<!\d),(?! )|,(?![\d ])", ";": r";(?! )", "|": r"\|(?! )", "\t": r"\t"}


class Layout(NamedTuple):
    delimiter: str
    width: int
    places: list[int]
    header: list[str]  # empty unless a row like it is to be skipped
    spaced: bool  # as in "id, name"
    lines: int  # before the data


class _Row(NamedTuple):
    cells: list[str]
    number: int
    last_line: int


def judge(head: list[str], reading: Reading, prefers_tabs: bool) -> Layout:
    csv.field_size_limit(4 * MAX_LINE)
    if reading.numbered:
        return _numbered(head, reading, prefers_tabs)
    delimiters = reading.delimiter or ("\t,;|" if prefers_tabs else _DELIMITERS)
    name = reading.names[0]
    found = [
        (delimiter, row)
        for delimiter in delimiters
        if (rows := [it for it in _rows(head, delimiter, reading) if places_of(name, it.cells)])
        for row in [_first_of_table(rows)]
    ]
    if not found:
        raise _no_column(head, name, delimiters, reading)
    # The earliest with several cells, since a row of data may hold the name too.
    delimiter, row = min(
        found, key=lambda it: (_filled(it[1].cells) < 2, it[1].number, -len(it[1].cells))
    )
    header = row.cells
    if _is_marked(header, _rows(head[row.last_line :], delimiter, reading), delimiter):
        header = header[1:]
    places = [place_of(name, header) for name in reading.names]
    if len(header) == 1:  # an item may well be the column's name
        return Layout(delimiter, 1, places, [], False, row.last_line)
    spaced = all(cell.startswith(" ") for cell in header[1:])
    header = [cell.lstrip(" ") for cell in header] if spaced else header
    return Layout(delimiter, len(header), places, header, spaced, row.last_line)


def _is_marked(header: list[str], below: list[_Row], delimiter: str) -> bool:
    """Whether its first cell is a mark with no column under it, as in `# date time`."""
    widths = {len(row.cells) for row in below if not row.cells[0].startswith("#")}
    is_mark = delimiter.isspace() and re.fullmatch(r"#(\w+:)?", header[0])
    return bool(is_mark) and max(widths, default=0) == len(header) - 1


def _numbered(head: list[str], reading: Reading, prefers_tabs: bool) -> Layout:
    places = [int(name) - 1 for name in reading.names]
    head = [line for line in head if line.strip() and not line.startswith("#")] or head
    delimiter = reading.delimiter or _delimiter(head, reading, places, prefers_tabs)
    rows = _rows(head, delimiter, reading)
    width = len(_first_of_table(rows).cells) if rows else 0
    if max(places) >= width:
        raise _no_column(head, max(places) + 1, delimiter, reading)
    return Layout(delimiter, width, places, [], False, 0)


def _delimiter(head: list[str], reading: Reading, places: list[int], prefers_tabs: bool) -> str:
    """With no header to go by, it has to be the only likely one, or make no difference."""
    if prefers_tabs and any("\t" in line for line in head):
        return "\t"
    text = "".join(head) if reading.quotes is False else _QUOTED.sub("x", "".join(head))
    lines = re.split(r"[\r\n]+", text.strip("\r\n"))
    counts = {it: [line.count(it) for line in lines] for it in _DELIMITERS if it in text}
    likely = [it for it in counts if len(set(counts[it])) == 1]
    if not likely:
        likely = [it for it in counts if 2 * counts[it].count(0) <= len(lines)]
    elif "\t" not in likely:  # a ragged table's cells may each hold one mark, as in "a/b; c"
        most = max(counts[it][0] for it in likely)
        ragged = [it for it in counts if min(counts[it]) >= most and it not in likely]
        likely += [it for it in ragged if re.search(_SEPARATING[it], text)]
    if not likely and not max(places):  # one column, unless its few marks do separate cells
        likely = ["\t"] if prefers_tabs else list(dict.fromkeys([",", *counts]))
    elif prefers_tabs:
        likely.append("\t")
    likely = likely or list(counts) or [","]
    widths = {it: 1 + max(counts.get(it, [0])) for it in likely}
    likely = sorted(likely, key=lambda it: -widths[it])
    likely = [it for it in likely if widths[it] > max(places)] or likely[:1]
    readings = {
        repr([row.cells[at : at + 1] for row in _rows(head, it, reading) for at in places])
        for it in likely
    }
    if len(readings) == 1:
        return likely[0]
    if counts.keys() >= set(likely) and (clear := _clear_choice(likely, counts, text)):
        return clear
    raise InputError(
        f"its cells could be separated by {' or by '.join(map(repr, likely))}; "
        "say which with --delimiter"
    )


def _clear_choice(likely: list[str], counts: dict[str, list[int]], text: str) -> str | None:
    """Of several that each row has, widest first, one that makes the others look like text."""
    widest, second, *_ = likely
    separating = [it for it in _DELIMITERS if it in likely and re.search(_SEPARATING[it], text)]
    is_ahead = max(counts[widest]) > max(counts[second])
    if "\t" in likely:  # which text seldom holds
        return "\t" if separating == ["\t"] or (widest == "\t" and is_ahead) else None
    if len(set(counts[widest])) > 1 and any(len(set(counts[it])) == 1 for it in separating):
        return None  # the cells of an even table may hold lists
    return widest if (is_ahead or separating == [","]) and separating[:1] == [widest] else None


def _rows(head: list[str], delimiter: str, reading: Reading) -> list[_Row]:
    """Those that are not empty."""
    quoting = csv.QUOTE_NONE if reading.quotes is False else csv.QUOTE_MINIMAL
    reader = csv.reader(head, delimiter=delimiter, quoting=quoting)  # type: ignore[arg-type]
    rows = []
    with contextlib.suppress(csv.Error):  # the real reading reports it
        for number, cells in enumerate(reader, 1):
            if _filled(cells):
                rows.append(_Row(cells, number, reader.line_num))
    return rows


def _first_of_table(rows: list[_Row]) -> _Row:
    """A title has one cell, and may well be a column's name."""
    return next((row for row in rows if _filled(row.cells) > 1), rows[0])


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _no_column(head: list[str], name: str | int, delimiters: str, reading: Reading) -> InputError:
    rows = [row.cells for delimiter in delimiters for row in _rows(head, delimiter, reading)]
    return InputError(
        f"there is no column {name!r} in the first {MAX_TITLE_ROWS} lines; the widest row has "
        f"{listed(max(rows, key=_filled, default=[])) or 'no cells'}. "
        "Another --delimiter or --format may suit it"
    )
