"""Reads the W3C extended log format, as IIS and CloudFront write it."""

import re
from collections.abc import Iterator

from sketchd.tools.errors import InputError
from sketchd.tools.readers.lines import Block, records
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Reading, Rows, place_of, places_of

# With other delimiters, it heads a CSV.
FIELDS = re.compile(rb"#Fields(?::|\t)([^,;|]+)$", re.IGNORECASE)

_CELL = re.compile(rb'"([^"]*(?:""[^"]*)*)"(?!\S)|(\S+)')


def read(text: Iterator[Block], reading: Reading, remarks: Remarks) -> Iterator[Rows]:
    comment = reading.comment.encode()
    header: list[str] = []
    places: list[int] = []
    halves = None
    for block in text:
        numbers, [lines] = records(block, "", remarks)
        kept: list[int] = []
        columns: list[list[bytes]] = [[] for _ in reading.names]
        for number, line in zip(numbers, lines, strict=True):
            if line[0] == ord("#"):
                if fields := FIELDS.match(line):  # which may change at any line
                    names = fields[1].decode().strip()
                    header = names.split("\t" if "\t" in names else None)
                    places, halves = _places(header, reading)
            elif comment and line.startswith(comment):
                continue
            elif not header:
                raise InputError(f"line {number} comes before any #Fields line of a W3C log")
            elif len(cells := _cells(line, len(header), reading)) != len(header):
                remarks.bad(number, f"it has {len(cells)} fields, and #Fields names {len(header)}")
            else:
                if halves:
                    cells.append(_moment(cells[halves[0]], cells[halves[1]]))
                kept.append(number)
                for column, place in zip(columns, places, strict=True):
                    column.append(cells[place])
        yield Rows(kept, columns)


def _places(header: list[str], reading: Reading) -> tuple[list[int], list[int] | None]:
    """And those of the date and the time of day, if the event's time is the two together."""
    places = [place_of(name, header) for name in reading.names]
    halves = places_of("date", header) + places_of("time", header)
    if reading.time is None or len(halves) != 2 or places[reading.time] not in halves:
        return places, None
    places[reading.time] = len(header)
    return places, halves


def _moment(date: bytes, time: bytes) -> bytes:
    return b"-" if b"-" in (date, time) else b"%b %b" % (date, time)


def _cells(line: bytes, width: int, reading: Reading) -> list[bytes]:
    if b'"' in line and reading.quotes is not False:
        cells = [bare or quoted.replace(b'""', b'"') for quoted, bare in _CELL.findall(line)]
        if len(cells) == width or reading.quotes:  # IIS leaves a request's own quotes as they are
            return cells
    if b"\t" in line and len(cells := line.split(b"\t")) == width:
        return cells
    return line.split()
