"""Lines, bars and charts that fit a terminal's width, and users' text that cannot disturb them."""

import itertools
import math
import textwrap
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from sketchd.cli.terminal import writable
from sketchd.tools.wording import shown

COLOUR = "cyan"

_ACROSS = " ▏▎▍▌▋▊▉█"
_UPWARDS = " ▁▂▃▄▅▆▇█"
_ASCII_UPWARDS = " ...::::#"
_EMOJI_STYLE = "\ufe0f"  # some terminals widen the character before it, and some do not
_MOST_MARKS = 3  # on one character; a pile of them spills into other lines
_WIDEST_COLUMN = 8


class Canvas:
    def __init__(self, width: int, ascii_only: bool) -> None:
        self.width = width
        self.ascii_only = ascii_only
        self.lines: list[Text] = []

    def sign(self, usual: str, plain: str) -> str:
        return plain if self.ascii_only else usual

    def line(self, *parts: str | Text | tuple[str, str]) -> None:
        """Of parts that are safe already, each with an optional style."""
        line = Text.assemble(*parts)
        line.rstrip()
        if line.cell_len > self.width:
            line.truncate(self.width - 1, overflow="crop")
            line.append(self.sign("…", "~"))
        self.lines.append(line)

    def say(self, words: str, style: str = "") -> None:
        """Wrapped, and in ASCII, where a character is sure to be one cell."""
        for line in textwrap.wrap(writable(shown(words, 1000), True), self.width):
            self.line((line, style))

    def fitted(self, text: str, room: int) -> str:
        """A key or an item, escaped, and cut to that many cells."""
        safe = shown(text[: 4 * room + 1], 16 * room + 4).replace(_EMOJI_STYLE, "\\ufe0f")
        if not safe or safe != safe.strip():
            safe = f'"{safe}"'
        characters: list[str] = []
        marks = _MOST_MARKS  # a mark at the start would join what is before it
        for character in safe:
            marks = 0 if cell_len(character) else marks + 1
            characters += writable(character, self.ascii_only or marks > _MOST_MARKS)
        ends = list(itertools.accumulate(map(cell_len, characters)))
        if ends[-1] <= room and len(text) <= 4 * room:
            return "".join(characters)
        more = self.sign("…", "...")[:room]
        return "".join(characters[: sum(end <= room - len(more) for end in ends)]) + more

    def bar(self, share: float, cells: int, possible: float = 0.0, style: str = COLOUR) -> Text:
        """Solid up to one share of the cells, and shaded from there up to a possible one."""
        eighths = max(share > 0, round(8 * cells * min(share, 1)))
        shaded = round(cells * min(possible, 1)) - round(eighths / 8)
        if self.ascii_only or (shaded > 0 and possible > share):
            solid = self.sign("█", "#") * round(eighths / 8)
            solid = solid or ("|" if eighths and shaded <= 0 else "")
        else:
            solid = ("█" * (eighths // 8) + _ACROSS[eighths % 8]).rstrip()
        shade = self.sign("░", "-") * min(shaded, cells - len(solid)) if possible > share else ""
        return Text.assemble(
            (solid, style), (shade, f"dim {style}"), " " * (cells - len(solid + shade))
        )

    def columns(self, values: Sequence[float | None], room: int) -> tuple[list[float | None], int]:
        """A value for each cell of a chart, and of how many values each is the highest."""
        room = max(1, room)
        if len(values) <= room:
            cells = min(room // len(values), _WIDEST_COLUMN)
            gap = [None] * (cells > 2)
            return [it for value in values for it in [*[value] * (cells - len(gap)), *gap]], 1
        # Counted from the newest, so that only the oldest group can be short.
        size = math.ceil(len(values) / room)
        groups = [values[max(0, end - size) : end] for end in range(len(values), 0, -size)][::-1]
        return [max((it for it in group if it is not None), default=None) for group in groups], size

    def chart(self, shares: Sequence[float | None], labels: Sequence[str], style: str) -> None:
        """A row for each label, the top one first. A share of 0 still shows, and None does not."""
        blocks = self.sign(_UPWARDS, _ASCII_UPWARDS)
        rows = len(labels)
        heights = [0 if it is None else max(1, round(8 * rows * it)) for it in shares]
        for row, label in enumerate(labels):
            floor = 8 * (rows - 1 - row)
            cells = "".join(blocks[min(8, max(0, height - floor))] for height in heights)
            self.line((f"{label} {self.sign('│', '|')}", "dim"), (cells, style))
