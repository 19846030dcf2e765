"""Reads the columns of a CSV or TSV."""

from collections.abc import Iterator
from itertools import chain

from sketchd.tools.errors import InputError
from sketchd.tools.readers import cells
from sketchd.tools.readers.layout import MAX_TITLE_ROWS, Layout, judge
from sketchd.tools.readers.lines import MAX_LINE, Block, watched
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Reading, Rows

MAX_ROW = 4 * MAX_LINE  # bytes, within which a quote has to close

_ALWAYS_QUOTING = ",;"  # other delimiters are often chosen so that nothing need be quoted


def read(
    text: Iterator[Block], reading: Reading, remarks: Remarks, prefers_tabs: bool = False
) -> Iterator[Rows]:
    comment = reading.comment.encode()
    line, head = _head(text, comment)
    if not b"".join(head).strip() and not any(block.text.strip() for block in text):
        return
    sample = ["\n" if comment and it.startswith(comment) else it.decode() for it in head]
    layout = judge(sample[: MAX_TITLE_ROWS + 1], reading, prefers_tabs)
    scanner = cells.Scanner(
        layout.delimiter.encode(),
        layout.width,
        layout.places,
        [cell.encode() for cell in layout.header],
        reading.quotes is not False,
        layout.spaced,
        comment,
    )
    line += layout.lines
    data = chain([Block(line, b"".join(head[layout.lines :]))], text)
    rest = b""
    for block in chain(watched(data, reading.comment, remarks), [None]):
        rest += block.text if block else b""
        while True:
            rest = rest[scanner.scan(rest, line, block is None) :]
            line = scanner.line
            for fault in scanner.faults:
                _report(*fault, layout, reading, remarks)
            yield Rows(scanner.lines, scanner.columns)
            if len(rest) <= MAX_ROW:
                break
            _report(line, cells.STRAY_QUOTE, 0, layout, reading, remarks)
            rest = rest[len(rest.splitlines(keepends=True)[0]) :]
            line += 1


def _head(text: Iterator[Block], comment: bytes) -> tuple[int, list[bytes]]:
    """Enough lines to judge by, from the first that is no comment, and the number of that one."""
    line = 1
    head: list[bytes] = []
    while len(head) <= MAX_TITLE_ROWS and (block := next(text, None)):
        for each in block.text.splitlines(keepends=True):
            if not head and comment and each.startswith(comment):
                line += 1
            else:
                head.append(each)
    return line, head


def _report(
    line: int, fault: str, count: int, layout: Layout, reading: Reading, remarks: Remarks
) -> None:
    if fault == cells.STRAY_QUOTE:
        hint = ", or for such a log --format access-log" if layout.delimiter == " " else ""
        remarks.bad(line, f"a quote is unbalanced; if quotes are plain text give --quotes no{hint}")
    elif fault == cells.LONG:
        remarks.bad(
            line,
            f"the row has {count} cells and the table has {layout.width}: quote values that "
            f"contain {layout.delimiter!r}, or name the right --delimiter",
        )
    elif fault == cells.SHORT:
        remarks.odd(line, "rows with too few cells were read as they stand")
    elif reading.quotes is None:
        if layout.delimiter not in _ALWAYS_QUOTING:
            raise InputError(
                f"line {line}: a pair of quotes encloses what may be other cells or rows; give "
                "--quotes no if quotes are plain text, or --quotes yes if that is one cell"
            )
        remarks.odd(line, "quotes enclose what --quotes no would read as other cells or rows")
