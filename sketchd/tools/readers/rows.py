"""What a reader is asked for, and what it gives."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

from sketchd.tools.errors import InputError


@dataclass(frozen=True)
class Reading:
    """How to read. Whatever is None is judged from each file."""

    names: tuple[str, ...] = ()  # of the wanted columns, the item's first; none for whole lines
    numbered: bool = False  # the names are cells' numbers, as there is no header
    time: int | None = None  # which of the names is the event's time
    format: str | None = None
    pattern: re.Pattern[str] | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    comment: str = ""
    encoding: str = "utf-8"


class Rows(NamedTuple):
    """A column for each name, in which an absent value is empty, and each row's line number."""

    lines: Sequence[int]
    columns: list[list[Any]]

    def only(self, kept: Sequence[object]) -> "Rows":
        columns = [list(compress(column, kept)) for column in self.columns]
        return Rows(list(compress(self.lines, kept)), columns)


def places_of(name: str, header: Sequence[str]) -> list[int]:
    exact = [place for place, cell in enumerate(header) if cell == name]
    return exact or [place for place, cell in enumerate(header) if _folded(cell) == _folded(name)]


def place_of(name: str, header: Sequence[str]) -> int:
    places = places_of(name, header)
    if not places:
        raise InputError(f"there is no column {name!r}, only {listed(header)}")
    if len(places) > 1:
        raise InputError(f"more than one column is named {name!r}")
    return places[0]


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:20]) + (", ..." if names[20:] else "")


def _folded(name: str) -> str:
    spaced = unicodedata.normalize("NFKC", name).replace("_", " ").replace("-", " ")
    return " ".join(spaced.casefold().split()).strip('"')
