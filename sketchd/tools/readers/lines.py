"""Decodes a stream, cuts it at line ends, and reads plain lines."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, cast

from sketchd.tools.errors import InputError
from sketchd.tools.readers.cells import are_tidy
from sketchd.tools.readers.remarks import EXAMPLES, Remarks
from sketchd.tools.readers.rows import Reading, Rows

MAX_LINE = 1 << 20  # characters
DAMAGED = b"\0"  # is in each line that has been reported as bad already, and in no other

_BOM = "\ufeff"
_FENCE = re.compile(r"```\w*[\r\n]")
_LONE_CR = re.compile(rb"\r(?!\n)")
_COMMENT = re.compile(rb"\n(#|//|[;!%](?= \w)|--(?= ))")
_TOTAL = re.compile(
    rb'^[\s",;|]*(grand |sub-?)?totals?\b'
    rb'|(^|[\t,;|])[ "]*(grand total|(sub-?)?total(s|e|es)?|summe|sum|gesamt)[ ":]*($|[\t,;|])',
    re.IGNORECASE,
)
_FEW_BYTES = 4096
_MARKING = "sketchd.damaged"

codecs.register_error(_MARKING, lambda error: ("\0", cast(UnicodeDecodeError, error).end))


class Block(NamedTuple):
    """Whole lines in UTF-8, and the number of the first."""

    line: int
    text: bytes


def blocks(pieces: Iterable[bytes], encoding: str, remarks: Remarks) -> Iterator[Block]:
    """The text, as it arrives."""
    decoder = codecs.getincrementaldecoder(encoding)(_MARKING)
    not_text = (
        f"it holds a NUL or is not {encoding} text; "
        "name its encoding, such as --encoding utf-16 or cp1252"
    )
    unfinished = ""
    line = 1
    too_long = 0  # the latest such line
    for data in chain(pieces, [b""]):
        try:
            text = unfinished + decoder.decode(data, final=not data)
        except UnicodeError:
            raise InputError(not_text) from None
        if len(text) > MAX_LINE and _first_length(text) > MAX_LINE:
            remarks.bad(line, f"it is longer than {MAX_LINE:,} characters")
            too_long = line
        if too_long == line:
            text = "\0" + text[_first_length(text) :]
        # A CR at the very end may be half of a CRLF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 if data else len(text)
        whole, unfinished = text[:end], text[end:]
        if _BOM in whole:  # at any line's start, since files get joined
            whole = whole.removeprefix(_BOM).replace("\n" + _BOM, "\n")
        if line == 1 and _FENCE.match(whole):
            raise InputError("it is wrapped in a Markdown fence; remove the ``` lines")
        if block := whole.encode(errors=_MARKING):  # UTF-7 can give half of a surrogate pair
            if DAMAGED in block:
                for number, each in enumerate(block.splitlines(), line):
                    if DAMAGED in each and number != too_long:
                        remarks.bad(number, not_text)
            yield Block(line, block)
            line += _line_ends(block)


def _first_length(text: str) -> int:
    return min(end if (end := text.find(mark)) >= 0 else len(text) for mark in "\r\n")


def _line_ends(text: bytes) -> int:
    ends = len(text) - len(text.replace(b"\n", b""))  # `count` looks at one byte at a time
    return ends + len(_LONE_CR.findall(text)) if b"\r" in text else ends


def split(block: Block, comment: str) -> Rows:
    """A column of the lines, without comments and damaged ones."""
    lines = block.text.splitlines()  # unlike text, bytes break only at CR and LF
    rows = Rows(range(block.line, block.line + len(lines)), [lines])
    if comment and (prefix := comment.encode()) in block.text:
        rows = rows.only([not line.startswith(prefix) for line in lines])
    if DAMAGED in block.text:
        rows = rows.only([DAMAGED not in line for line in rows.columns[0]])
    return rows


def records(block: Block, comment: str, remarks: Remarks) -> Rows:
    """As `split`, without the blank lines too."""
    rows = split(block, comment)
    if are_tidy(rows.columns[0]):
        return rows
    filled = list(map(bytes.strip, rows.columns[0]))
    remarks.blank += filled.count(b"")
    return rows.only(filled)


def watched(text: Iterable[Block], comment: str, remarks: Remarks) -> Iterator[Block]:
    """The same blocks, with remarks on lines that may not be data: comments, and a total."""
    last = Block(0, b"")
    noted = 0
    for block in text:
        # The rarer marks are not worth a search past the file's start.
        if noted < EXAMPLES and (not last.line or b"#" in block.text):
            noted += _note_comments(block, comment, remarks)
        last = last if block.text.isspace() else block
        yield block
    numbers, [lines] = records(last, comment, Remarks())
    for number, line in zip(numbers[-3:], lines[-3:], strict=True):
        if _TOTAL.search(line[:_FEW_BYTES]):
            remarks.odd(number, "what looks like a Total row was read as data")


def _note_comments(block: Block, comment: str, remarks: Remarks) -> int:
    text = b"\n" + block.text
    skipped = (comment.encode(),) if comment else ()
    marks = (it for it in _COMMENT.finditer(text) if not text.startswith(skipped, it.start(1)))
    first = list(islice(marks, EXAMPLES))
    for mark in first:
        line = block.line + _line_ends(block.text[: mark.start()])
        remarks.odd(line, f"lines that --comment {mark[1].decode()!r} would skip were read as data")
    return len(first)


def read(text: Iterator[Block], reading: Reading, remarks: Remarks) -> Iterator[Rows]:
    for block in watched(text, reading.comment, remarks):
        yield split(block, reading.comment)
