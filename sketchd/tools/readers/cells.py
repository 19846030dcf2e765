"""Picks columns out of CSV, making no object for the other cells.

It reads as the csv module's strict dialect does. Unlike that, it knows each row's line, and can go
on from the line after a stray quote.
"""

from sketchd import cpu
from sketchd.tools.readers.remarks import EXAMPLES

# What can be wrong with a row. The first two leave it out.
STRAY_QUOTE = "stray quote"
LONG = "long"
SHORT = "short"
SWALLOWING = "swallowing"  # without its quotes it would be several full rows, or one and not short


class Scanner:
    """After `scan`, `columns` and `lines` hold the rows, and `faults` (line, kind, cells)."""

    def __init__(
        self,
        delimiter: bytes,
        width: int,
        places: list[int],
        header: list[bytes],
        quotes: bool,
        spaced: bool,
        comment: bytes,
    ) -> None:
        self._delimiter = delimiter
        self._mark = cpu.view(delimiter)
        self._mark_size = len(delimiter)
        self._width = width
        self._places = places
        self._header = header
        self._quotes = quotes
        self._spaced = spaced
        self._comment = comment
        self._table = cpu.zeros(16 * width)
        self._spans = cpu.i64(self._table)  # each cell's start and end, with its quotes

    def scan(self, text: bytes, line: int, is_whole: bool) -> int:
        """How far it got. Unless `is_whole`, that is short of a row whose quote is still open."""
        self._data = cpu.view(text)
        self._size = len(text)
        self.columns: list[list[bytes]] = [[] for _ in self._places]
        self.lines: list[int] = []
        self.faults: list[tuple[int, str, int]] = []
        self._short = 0
        has_damage = b"\0" in text
        has_comments = len(self._comment) > 0
        at = 0
        while at < self._size:
            if has_comments and text.startswith(self._comment, at):
                end = -1
            else:
                end = self._row(at)
                if end > self._size and not is_whole:
                    break
                end = end if end <= self._size else -1
                if has_damage and b"\0" in text[at : end if end >= 0 else self._line_end(at)]:
                    pass  # reported already
                elif not self._take(at, end, line):
                    end = -1
            if end < 0:
                end = self._line_end(at)
                self._breaks = 0
            line += self._breaks + 1
            at = self._next_line(end)
        self.line = line
        return at

    def _row(self, at: int) -> int:
        """Where it ends: past the text if a quote is open, and -1 if text follows a closing one."""
        self._count = self._breaks = 0
        self._is_long = self._has_doubled = False
        while True:
            while self._spaced and at < self._size and self._data[at] == ord(" "):
                at += 1
            start = at
            quoted = self._is_quote(at)
            at = self._after_quoted(at + 1) if quoted else self._after_bare(at)
            if at > self._size:
                return at
            if self._count < self._width:
                self._spans[2 * self._count] = start
                self._spans[2 * self._count + 1] = at
            elif not self._is_blank(start + quoted, at - quoted):
                self._is_long = True
            self._count += 1
            if at == self._size or _is_line_end(self._data[at]):
                return at
            if not self._is_delimiter(at):
                return -1
            at += self._mark_size

    def _take(self, start: int, end: int, line: int) -> bool:
        """False if a stray quote hides where the row ends."""
        is_short = self._count < self._width
        swallows = end >= 0 and (is_short or self._breaks > 0) and self._swallows(start, end)
        if end < 0 or (swallows and self._is_long):
            self.faults.append((line, STRAY_QUOTE, 0))
            return False
        if self._is_long:
            self.faults.append((line, LONG, self._count))
            return True
        if swallows:
            self.faults.append((line, SWALLOWING, self._count))
        elif is_short and self._short < EXAMPLES and not self._is_blank(start, end):
            self._short += 1
            self.faults.append((line, SHORT, self._count))
        if not self._is_header():  # which joined files repeat
            for index in range(len(self._places)):
                column = self.columns[index]
                column.append(self._cell(self._places[index]))
            self.lines.append(line)
        return True

    def _is_header(self) -> bool:
        if len(self._header) != self._count:
            return False
        for place in range(self._count):
            name = self._header[place]
            start, end = self._spans[2 * place], self._spans[2 * place + 1]
            quoted = self._is_quote(start)
            if self._has_doubled:
                if self._cell(place) != name:
                    return False
            elif end - start - 2 * quoted != len(name) or not cpu.equal(
                self._data, start + quoted, cpu.view(name), 0, len(name)
            ):
                return False
        return True

    def _cell(self, place: int) -> bytes:
        if place >= self._count:
            return b""
        start, end = self._spans[2 * place], self._spans[2 * place + 1]
        if self._is_quote(start):
            cell = cpu.extract(self._data, start + 1, end - 1)
            return cell.replace(b'""', b'"') if self._has_doubled else cell
        return cpu.extract(self._data, start, end)

    def _swallows(self, at: int, end: int) -> bool:
        full = 0
        while at < end:
            cells = 1
            while at < end and not _is_line_end(self._data[at]):
                cells += self._is_delimiter(at)
                at += 1
            full += cells == self._width
            at = self._next_line(at)
        return full > min(self._breaks, 1)

    def _after_bare(self, at: int) -> int:
        while at < self._size and not self._is_delimiter(at) and not _is_line_end(self._data[at]):
            at += 1
        return at

    def _after_quoted(self, at: int) -> int:
        while at < self._size:
            if _is_line_end(self._data[at]):
                self._breaks += 1
                at = self._next_line(at)
                continue
            at += 1
            if self._data[at - 1] == ord('"'):
                if at == self._size or self._data[at] != ord('"'):
                    return at
                self._has_doubled = True
                at += 1
        return self._size + 1

    def _line_end(self, at: int) -> int:
        while at < self._size and not _is_line_end(self._data[at]):
            at += 1
        return at

    def _next_line(self, end: int) -> int:
        if end + 1 >= self._size:
            return self._size
        return end + 1 + (self._data[end] == ord("\r") and self._data[end + 1] == ord("\n"))

    def _is_blank(self, start: int, end: int) -> bool:
        while start < end and self._data[start] <= ord(" "):
            start += 1
        return start == end

    def _is_quote(self, at: int) -> bool:
        return self._quotes and at < self._size and self._data[at] == ord('"')

    def _is_delimiter(self, at: int) -> bool:
        return self._data[at] == self._mark[0] and (
            self._mark_size == 1
            or (
                at + self._mark_size <= self._size
                and cpu.equal(self._data, at, self._mark, 0, self._mark_size)
            )
        )


def _is_line_end(byte: int) -> bool:
    return byte == ord("\n") or byte == ord("\r")


def are_tidy(cells: list[bytes]) -> bool:
    """True only if none is empty, or has space at an end."""
    for cell in cells:
        data = cpu.view(cell)
        if len(cell) == 0 or data[0] <= ord(" ") or data[len(cell) - 1] <= ord(" "):
            return False
    return True
