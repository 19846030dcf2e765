"""Reads lines by a regular expression: the user's own, or that of an access log."""

import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from sketchd.tools.readers.lines import Block, records
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Reading, Rows, place_of
from sketchd.tools.wording import shown

_LOG_COLUMNS = ("client", "user", "time", "method", "path", "status", "bytes", "referer", "agent")
# A user's name may have spaces. Were that allowed after any identity, a line that begins with a
# virtual host would match, with that for its client.
_LOG_LINE = re.compile(
    rb"""
    (?P<client>[^ ]+) [ ] (?: -(?=[ ]) | [^ ]+(?=[ ][^ ]+[ ]\[) ) [ ] (?P<user>[^ ]+|[^[]+?)
    [ ] \[ (?P<time>[^]]{1,40}) ]
    [ ] "(?> (?: (?P<method>[A-Za-z_-]+) [ ] (?P<path>[^"]+(?=[ ]HTTP/)|[^" ]+) )? [^"]* )"
    [ ] (?P<status>\d{3}|-) [ ] (?P<bytes>\d+|-)
    (?: [ ] " (?: (?P<referer>[^"]*) " (?: [ ] " (?: (?P<agent>[^"]*) " | (?P<cut_agent>[^"]*$) ) )?
                | (?P<cut_referer>[^"]*$) ) )?
    (?: $ | [ \t] (?!.*\]\ ") )  # more fields may follow, but not another line's
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(rb"\\x([0-9A-Fa-f]{2})")


def is_access_log(line: bytes) -> bool:
    return bool(_LOG_LINE.match(_without_escaped_quotes(line)))


def read(text: Iterator[Block], reading: Reading, remarks: Remarks) -> Iterator[Rows]:
    assert reading.pattern
    groups = list(reading.pattern.groupindex)
    names = [groups[place_of(name, groups)] for name in reading.names]
    for block in text:
        rows = records(block, reading.comment, remarks)
        matches = list(map(reading.pattern.search, map(bytes.decode, rows.columns[0])))
        numbers, [found] = _matched(rows, matches, "does not match --regex", remarks)
        yield Rows(numbers, [[(it[name] or "").encode() for it in found] for name in names])


def read_access_log(text: Iterator[Block], reading: Reading, remarks: Remarks) -> Iterator[Rows]:
    names = [_LOG_COLUMNS[place_of(name, _LOG_COLUMNS)] for name in reading.names]
    for line, written in text:
        has_escapes = b"\\" in written
        block = Block(line, _without_escaped_quotes(written) if has_escapes else written)
        rows = records(block, reading.comment, remarks)
        matches = list(map(_LOG_LINE.match, rows.columns[0]))
        rows = _matched(rows, matches, "is not in the common or combined log format", remarks)
        numbers, [matches] = _whole_enough(rows, names, remarks)
        yield Rows(numbers, [_log_column(matches, name, has_escapes) for name in names])


def _matched(rows: Rows, matches: list[Any], cause: str, remarks: Remarks) -> Rows:
    found = Rows(rows.lines, [matches])
    if all(matches):
        return found
    for number, line, match in zip(rows.lines, rows.columns[0], matches, strict=True):
        if not match:
            remarks.bad(number, f"'{shown(line, 80)}' {cause}")
    return found.only(matches)


def _whole_enough(rows: Rows, names: list[str], remarks: Remarks) -> Rows:
    """A line that is cut off in its last quoted field still has the columns before that."""
    lost = {"cut_agent": {"agent"}, "cut_referer": {"referer", "agent"}}
    endings = [match.lastgroup for match in rows.columns[0]]
    if lost.keys().isdisjoint(endings):
        return rows
    kept = [lost.get(ending, set()).isdisjoint(names) for ending in endings]
    for number, ending, is_kept in zip(rows.lines, endings, kept, strict=True):
        if not is_kept:
            remarks.bad(number, f"it is cut off in its {ending.removeprefix('cut_')}")
        elif ending in lost:
            remarks.odd(number, "lines that are cut off after the wanted columns were loaded")
    return rows.only(kept)


def _log_column(matches: list[Any], name: str, has_escapes: bool) -> list[bytes]:
    cells = list(map(itemgetter(_LOG_LINE.groupindex[name]), matches))
    if not all(cells):
        absent = b"-" if name in ("method", "path") else b""  # the request was not HTTP
        cells = [cell or absent for cell in cells]
    if has_escapes:
        cells = [_unescaped(cell) if b"\\" in cell else cell for cell in cells]
    return cells


def _without_escaped_quotes(text: bytes) -> bytes:
    """Apache's escapes as nginx writes them, so that any quote ends its field."""
    return text.replace(rb"\\", rb"\x5C").replace(rb"\"", rb"\x22")


def _unescaped(cell: bytes) -> bytes:
    """Bytes that are not text stay as the log spells them."""
    raw = _ESCAPE.sub(lambda found: bytes.fromhex(found[1].decode()), cell)
    return raw if raw.decode(errors="surrogateescape").isprintable() else cell
