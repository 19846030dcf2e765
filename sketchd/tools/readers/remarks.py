"""Keeps what a load skipped, and what the user may not have meant, in bounded memory."""

from bisect import insort
from collections import Counter, defaultdict
from typing import NamedTuple

from sketchd.tools.errors import InputError

EXAMPLES = 5


class Example(NamedTuple):
    file_number: int
    line: int
    place: str
    detail: str


class Remarks:
    def __init__(self, skip_bad: bool = False) -> None:
        self._skip_bad = skip_bad
        self._file_number = 0
        self._unit = "line"
        self.file = ""  # the name of the one being read
        self.blank = 0
        self.skipped: Counter[str] = Counter()  # rows, by a phrase such as "before the window"
        self.bad_count = 0
        self.bad_rows: list[Example] = []
        self.oddities: defaultdict[str, list[Example]] = defaultdict(list)  # by what is odd
        self.empty: list[str] = []  # the files that gave no item
        self.padded = False  # some value has been kept with space at an end

    def begin(self, file: str, unit: str) -> None:
        self.file, self._unit = file, unit
        self._file_number += 1

    def bad(self, line: int, cause: str) -> None:
        """A row cannot be read. If this returns, the caller leaves the row out."""
        if not self._skip_bad:
            raise InputError(f"{self._unit} {line}: {cause} (--skip-bad goes on past such rows)")
        self.bad_count += 1
        self._add(self.bad_rows, line, cause)

    def odd(self, line: int, what: str) -> None:
        """A row is read as it stands, though that may be wrong."""
        self._add(self.oddities[what], line, "")

    def _add(self, first: list[Example], line: int, detail: str) -> None:
        # A batch goes through several checks, so its faults are not found in order.
        if len(first) < EXAMPLES or (self._file_number, line) < first[-1][:2]:
            place = f"{self._unit} {line} of {self.file}"
            insort(first, Example(self._file_number, line, place, detail))
            del first[EXAMPLES:]
