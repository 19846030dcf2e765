"""Checks a column's cells as text, numbers or weights, and leaves out the rows that fail."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import compress

from sketchd.tools.readers.cells import are_tidy
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Rows
from sketchd.tools.wording import shown

_MISSING = {b"", b"-", b"--", b"n/a", b"#n/a", b"na", b"nan", b"null", b"none", rb"\n"}
_MAX_WEIGHT = 2**63 - 1
_DECIMAL = re.compile(rb"\+?\d+(\.\d*)?([eE][+-]?\d\d?)?")


def filled(rows: Rows, index: int, trim: bool, remarks: Remarks) -> Rows:
    """Without the rows whose cell is blank."""
    cells = rows.columns[index]
    if are_tidy(cells):
        return rows
    trimmed = list(map(bytes.strip, cells))
    if trim:
        rows.columns[index] = trimmed
    elif not remarks.padded:
        remarks.padded = list(compress(cells, trimmed)) != list(filter(None, trimmed))
    return rows if all(trimmed) else rows.only(trimmed)


def converted(
    rows: Rows,
    index: int,
    convert: Callable[[bytes], object],
    noun: str,
    remarks: Remarks,
    among: Iterable[bool] | None = None,
) -> Rows:
    """With that column converted, in all rows or in those that `among` marks.

    Where `convert` raises ValueError, the value is missing or the row is bad.
    """
    cells = rows.columns[index]
    marks = [True] * len(cells) if among is None else list(among)
    known: dict[bytes, object] = {}
    causes: dict[bytes, str] = {}
    for cell in set(compress(cells, marks)):
        try:
            known[cell] = convert(cell)
        except ValueError as error:
            causes[cell] = "" if cell.strip().lower() in _MISSING else str(error)
    if all(marks):
        rows.columns[index] = list(map(known.get, cells))
    else:
        rows.columns[index] = [
            known.get(cell) if mark else cell for cell, mark in zip(cells, marks, strict=True)
        ]
    if not causes:
        return rows
    kept = [value is not None for value in rows.columns[index]]
    for line, cell, is_kept in zip(rows.lines, cells, kept, strict=True):
        if is_kept:
            continue
        if causes[cell]:
            remarks.bad(line, f"'{shown(cell, 80)}' {causes[cell]}")
        else:
            remarks.skipped[f"with a missing {noun}"] += 1
    return rows.only(kept)


def are_numbers(cells: list[bytes]) -> bool:
    """And as the server reads them, which would refuse a batch without saying for which."""
    try:
        finite = all(map(math.isfinite, map(float, cells)))
    except ValueError:
        return False
    return finite and b"_" not in b"".join(cells) and are_tidy(cells)


def number(cell: bytes) -> bytes:
    if not are_numbers([cell := cell.strip()]):
        raise ValueError("is not a number, written as in 1234.5")
    return cell


def weight(cell: bytes) -> bytes:
    """As the server reads it."""
    if cell.isdigit() and len(cell) < 19:
        return b"%d" % int(cell)
    if _DECIMAL.fullmatch(cell := cell.strip()):
        exact = Decimal(cell.decode())
        if exact <= _MAX_WEIGHT and exact == int(exact):
            return b"%d" % int(exact)
    raise ValueError("is not a weight: a whole number from 0 to 2^63 - 1, written as in 1234")
