"""`sketchd show`: a sketch's answer with its bounds, once or live."""

import contextlib
import os
import signal
from collections.abc import Iterable

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from sketchd.cli.pictures import draw
from sketchd.cli.terminal import is_ascii_only, one_line_errors, url_option
from sketchd.tools import json_text
from sketchd.tools.client import connect
from sketchd.tools.show import look
from sketchd.tools.show.forms import Fields
from sketchd.tools.show.source import Source


def _picture(console: Console, answer: Fields, height: int | None = None) -> Text:
    lines = draw(answer, max(1, console.width), is_ascii_only(), height)
    return Text("\n", no_wrap=True, overflow="crop").join(lines[:height])


def _print(answers: Iterable[Fields], as_json: bool, live: bool) -> None:
    console = Console()
    if as_json:
        for answer in answers:
            click.echo(json_text.line(answer))
    elif live and console.is_interactive:
        with Live(console=console, auto_refresh=False, redirect_stdout=False) as screen:
            for answer in answers:
                screen.update(_picture(console, answer, max(1, console.height - 1)), refresh=True)
    else:
        for answer in answers:
            console.print(_picture(console, answer), end="\n\n" if live else "\n")


@click.command()
@click.argument("key")
@click.option(
    "--last",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="Of a window, only the newest slices that cover this long.",
)
@click.option("--watch", is_flag=True, help="Ask again every second, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print each answer as an object on a line.")
@url_option
@one_line_errors()
def main(key: str, last: int | None, watch: bool, as_json: bool, url: str) -> None:
    """Draw the answer of the sketch at KEY, with its bounds."""
    source = Source(connect(url), os.fsencode(key), last)
    if not watch:
        _print([look.look(source)], as_json, live=False)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cursor comes back
    with contextlib.suppress(KeyboardInterrupt):
        _print(look.watch(source), as_json, live=True)
