"""Checks a column's cells as text, numbers or weights, and leaves out the rows that fail."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import compress, repeat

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
    if among is None:
        with contextlib.suppress(ValueError):
            rows.columns[index] = list(map(convert, cells))
            return rows
    results: list[object] = []
    missing = 0
    for line, cell, applies in zip(rows.lines, cells, among or repeat(True), strict=False):
        try:
            results.append(convert(cell) if applies else cell)
        except ValueError as error:
            results.append(None)
            if cell.strip().lower() in _MISSING:
                missing += 1
            else:
                remarks.bad(line, f"'{shown(cell, 80)}' {error}")
    remarks.skipped[f"with a missing {noun}"] += missing
    rows.columns[index] = results
    return rows.only([result is not None for result in results])


def are_numbers(cells: list[bytes]) -> bool:
    """And as the server reads them, which would refuse a batch without saying for which."""
    try:
        finite = all(map(math.isfinite, map(float, cells)))
    except ValueError:
        return False
    return finite and b"_" not in b"".join(cells) and are_tidy(cells)


def number(cell: bytes) -> bytes:
    try:
        if math.isfinite(float(cell)) and b"_" not in cell:
            return cell.strip()
    except ValueError:
        pass
    raise ValueError("is not a number, written as in 1234.5")


def weight(cell: bytes) -> bytes:
    """As the server reads it."""
    if cell.isdigit() and len(cell) < 19:
        return cell.lstrip(b"0") or b"0"
    if _DECIMAL.fullmatch(cell := cell.strip()):
        exact = Decimal(cell.decode())
        if exact <= _MAX_WEIGHT and exact == int(exact):
            return b"%d" % int(exact)
    raise ValueError("is not a weight: a whole number from 0 to 2^63 - 1, written as in 1234")
