"""Draws docs/plots/show.svg: what `sketchd show` prints for an hour of generated traffic."""

import itertools
import math
import os
import random
import subprocess
from collections.abc import Iterator
from html import escape
from pathlib import Path

import redis
from rich.console import Console
from rich.text import Text

from benchmarks.servers import SKETCHD, Server

PICTURE = Path(__file__).parent.parent / "docs" / "plots" / "show.svg"
COMMANDS = ("pages --last 300", "latency", "visitors")
PAGES = ["/", "/search", "/cart", "/login", "/deals/winter-boots", "/checkout", "/help/returns"]

COLUMNS, CELL, LINE, MARGIN = 88, 8.4, 18, 20
INK, PAPER = "#dde3ec", "#171b24"
COLOURS = {1: "#f0797f", 2: "#8fd19e", 5: "#b79cf2", 6: "#56c2d6"}  # by ANSI number
FONTS = "ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace"
# Blocks become rectangles, as fonts leave gaps between them. Each has its eighths across and up.
BLOCKS = {block: (at, 8) for at, block in enumerate("▏▎▍▌▋▊▉█", 1)} | {"░": (8, 8), "│": (1, 8)}
BLOCKS |= {block: (8, at) for at, block in enumerate("▁▂▃▄▅▆▇", 1)}


def fill(client: redis.Redis) -> None:
    chance, ask = random.Random(1), client.execute_command
    hour = "WINDOW", 3600, "SLICES", 72
    ask("TOPK.RESERVE", "pages", len(PAGES), "WINDOW", 3600, "SLICES", 144)
    ask("TDIGEST.CREATE", "latency", *hour)
    ask("PFRESERVE", "visitors", *hour)
    now = 1000 * client.time()[0]
    pages = PAGES + [f"/item/{number}" for number in range(3000)]
    weights = list(itertools.accumulate(rank**-1.1 for rank in range(1, len(pages) + 1)))
    for age in range(0, 3600, 5):
        rush = math.exp(-(((age - 1100) / 260) ** 2))
        hits = range(int(chance.gauss(1, 0.1) * (330 - age / 25 + 420 * rush)))
        for key, add, items in (
            ("pages", "TOPK.ADD", chance.choices(pages, cum_weights=weights, k=len(hits))),
            ("latency", "TDIGEST.ADD", [chance.lognormvariate(3.4 + rush, 0.75) for _ in hits]),
            ("visitors", "PFADD", [chance.randrange(90_000) for _ in hits]),
        ):
            ask("WINDOW.AT", key, now - 1000 * age, add, *items)


def session(port: int) -> Iterator[Text]:
    env = {**os.environ, "COLUMNS": str(COLUMNS), "FORCE_COLOR": "1", "TERM": "xterm"}
    env |= {"LC_ALL": "C.UTF-8", "NO_COLOR": "", "SKETCHD_URL": f"redis://127.0.0.1:{port}"}
    for words in COMMANDS:
        yield Text.assemble(("$ ", "green"), f"sketchd show {words}")
        output = subprocess.check_output([*SKETCHD, "show", *words.split()], env=env)
        yield from map(Text.from_ansi, output.decode().splitlines())
        yield Text()


def shapes(line: Text, top: int) -> Iterator[str]:
    column, is_chart = 0, "│" in line.plain
    for text, style, _ in line.render(Console()):
        colour = COLOURS[style.color.number] if style and style.color else INK
        paint = f'fill="{colour}"' + ' opacity=".6"' * bool(style and style.dim)
        for kind, run in itertools.groupby(text, lambda it: it if it in BLOCKS else it != " "):
            word, x = "".join(run), MARGIN + CELL * column
            column += len(word)
            if kind in BLOCKS:
                across, up = BLOCKS[kind]
                gap = 0 if is_chart else 2
                height = LINE * up / 8 - 2 * gap
                place = f'x="{x:.1f}" y="{top + LINE - gap - height}" height="{height}"'
                width = CELL * (len(word) - 1 + across / 8)
                yield f'<rect {place} width="{width:.1f}" {paint}/>'
            elif kind:
                weight = ' font-weight="bold"' * bool(style and style.bold)
                yield f'<text x="{x:.1f}" y="{top + 14}" {paint}{weight}>{escape(word)}</text>'


def main() -> None:
    with Server("sketchd", SKETCHD, core=None) as server:
        fill(server.client)
        lines = list(session(server.port))[:-1]
    width, height = round(COLUMNS * CELL) + 2 * MARGIN, len(lines) * LINE + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="14">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
        '<g shape-rendering="crispEdges">',
        *("".join(shapes(line, MARGIN + LINE * row)) for row, line in enumerate(lines)),
        "</g></svg>\n",
    ]
    PICTURE.write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
