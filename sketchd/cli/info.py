"""`sketchd info`: a table of a server's sketches, with those in trouble flagged."""

import os
import sys

import click
from rich.cells import cell_len
from rich.filesize import decimal

from sketchd.cli.terminal import is_ascii_only, one_line_errors, progress, url_option, writable
from sketchd.tools import json_text
from sketchd.tools.client import connect
from sketchd.tools.inventory import Summary, summaries
from sketchd.tools.wording import percent, shown

_HEADINGS = ("KEY", "TYPE", "MEMORY", "ITEMS", "FILL", "ERROR", "TARGET", "TROUBLE")
_NUMERIC = range(2, 7)
_LONGEST_KEY = 60
_REBUILDING = "(rebuilding)"


def _row(key: bytes, sketch: Summary) -> tuple[str, ...]:
    return (
        shown(key, _LONGEST_KEY) + ("..." if len(key) > _LONGEST_KEY else ""),
        shown(sketch.type),
        decimal(sketch.memory),
        "-" if sketch.items is None else f"{sketch.items:,}",
        "-" if sketch.fill is None else f"{sketch.fill:.0%}",
        percent(sketch.current_error),
        percent(sketch.target_error),
        sketch.trouble or (_REBUILDING if sketch.rebuilding else ""),
    )


def _print_table(rows: list[tuple[str, ...]]) -> None:
    """Not a rich table, which is slow for many rows, and wraps keys where grep wants them whole."""
    ascii_only = is_ascii_only()
    rows = [tuple(writable(cell, ascii_only) for cell in row) for row in rows]
    widths = [max(map(cell_len, cells)) for cells in zip(_HEADINGS, *rows, strict=True)]

    def line(row: tuple[str, ...]) -> str:
        cells = []
        for place, cell in enumerate(row):
            gap = " " * (widths[place] - cell_len(cell))
            cells.append(gap + cell if place in _NUMERIC else cell + gap)
        return "  ".join(cells).rstrip()

    click.secho(line(_HEADINGS), bold=True)
    for row in rows:
        click.secho(line(row), fg=None if row[-1] in ("", _REBUILDING) else "red")


def _print_report(found: dict[bytes, Summary], listed: list[bytes], pattern: str) -> None:
    if not found:
        click.echo(f"No sketch matches {writable(shown(pattern), is_ascii_only())}.")
        return
    if listed:
        _print_table([_row(key, found[key]) for key in listed])
    sketches = f"{len(found):,} sketches" if len(found) > 1 else "1 sketch"
    memory = sum(sketch.memory for sketch in found.values())
    troubled = sum(bool(sketch.trouble) for sketch in found.values())
    click.echo(f"{sketches} in {decimal(memory)}; {troubled:,} in trouble.")


@click.command()
@click.argument("pattern", default="*")
@click.option(
    "--trouble",
    is_flag=True,
    help="List only those in trouble, and exit with 1 if there are any. A failure then gives 3.",
)
@click.option("--json", "as_json", is_flag=True, help="Print an array, with an object for each.")
@url_option
def main(pattern: str, trouble: bool, as_json: bool, url: str) -> None:
    """List the sketches whose keys match the glob PATTERN, and flag those in trouble."""
    with one_line_errors(3 if trouble else 1):
        client = connect(url)
        with progress("Reading keys") as advance:
            found = summaries(client, os.fsencode(pattern), advance)
        listed = [key for key in sorted(found) if found[key].trouble or not trouble]
        if as_json:
            objects = [{**json_text.exact("key", key), **found[key]._asdict()} for key in listed]
            click.echo(json_text.line(objects))
        else:
            _print_report(found, listed, pattern)
    if trouble and listed:
        sys.exit(1)
