"""`sketchd info`: a table of a server's sketches, with those in trouble flagged."""

import os
from collections.abc import Iterator
from typing import Any

import click
from rich.cells import cell_len
from rich.filesize import decimal

from sketchd.cli import common

_HEADINGS = ("KEY", "TYPE", "MEMORY", "ITEMS", "FILL", "ERROR", "TARGET", "TROUBLE")
_NUMERIC = range(2, 7)
_SCAN_COUNT = 1000
_LONGEST_KEY = 60
_NEARLY_FULL = 0.9
_MANY_LAYERS = 5


def _sketches(client: Any, pattern: bytes) -> Iterator[tuple[bytes, dict[str, Any]]]:
    cursor = 0
    with common.progress("Reading keys") as advance:
        while True:
            cursor, keys = client.scan(cursor, pattern, _SCAN_COUNT)
            pipeline = client.pipeline(transaction=False)
            for key in keys:
                pipeline.execute_command("SKETCH.INFO", key)
            for key, reply in zip(keys, pipeline.execute(raise_on_error=False), strict=True):
                if not isinstance(reply, Exception):
                    yield key, common.fields(reply)
                elif not str(reply).startswith(("WRONGTYPE", "not found")):  # a string, or gone
                    raise reply
            advance(len(keys))
            if not cursor:
                return


def _number(info: dict[str, Any], name: str) -> float | None:
    return None if info.get(name) is None else float(info[name])


def _trouble(info: dict[str, Any]) -> str:
    if not info.get("trusted", True):
        return f"untrusted: {common.shown(info['reason'], 200)}"
    if info.get("missing_bytes"):
        return "incomplete: chunks are missing"
    current, target = _number(info, "current_error"), _number(info, "target_error")
    fill = _number(info, "fill") or 0
    troubles = []
    if "capacity" in info and not info.get("expansion") and fill >= _NEARLY_FULL:
        troubles.append("full" if fill >= 1 else "nearly full")
    if current is not None and target is not None and current > target:
        troubles.append("error above target")
    if info.get("layers", 0) >= _MANY_LAYERS:
        troubles.append(f"outgrown: {info['layers']} layers")
    return ", ".join(troubles)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.3g}%"


def _row(key: bytes, info: dict[str, Any]) -> tuple[str, ...]:
    count = _number(info, "items" if "items" in info else "total")
    fill = _number(info, "fill")
    return (
        common.shown(key, _LONGEST_KEY) + ("..." if len(key) > _LONGEST_KEY else ""),
        common.shown(info["type"]),
        decimal(info["memory"]),
        "-" if count is None else f"{count:,.0f}",
        "-" if fill is None else f"{fill:.0%}",
        _percent(_number(info, "current_error")),
        _percent(_number(info, "target_error")),
        _trouble(info),
    )


def _print_table(rows: list[tuple[str, ...]]) -> None:
    """Not a rich table, which is slow for many rows, and wraps keys where grep wants them whole."""
    widths = [max(map(cell_len, cells)) for cells in zip(_HEADINGS, *rows, strict=True)]

    def line(row: tuple[str, ...]) -> str:
        cells = []
        for place, cell in enumerate(row):
            gap = " " * (widths[place] - cell_len(cell))
            cells.append(gap + cell if place in _NUMERIC else cell + gap)
        return "  ".join(cells).rstrip()

    click.secho(line(_HEADINGS), bold=True)
    for row in rows:
        click.secho(line(row), fg="red" if row[-1] else None)


@click.command()
@click.argument("pattern", default="*")
@common.url_option
@common.one_line_errors()
def main(pattern: str, url: str) -> None:
    """Show the sketches whose keys match the glob PATTERN, and flag those in trouble."""
    rows = {}  # by key, as a scan may give one twice
    memory = 0
    for key, info in _sketches(common.connect(url), os.fsencode(pattern)):
        if key not in rows:
            rows[key] = _row(key, info)
            memory += info["memory"]
    if not rows:
        click.echo(f"No sketch matches {common.shown(pattern)}.")
        return
    _print_table([rows[key] for key in sorted(rows)])
    sketches = f"{len(rows):,} sketches" if len(rows) > 1 else "1 sketch"
    troubled = sum(bool(row[-1]) for row in rows.values())
    click.echo(f"{sketches} in {decimal(memory)}; {troubled:,} in trouble.")
