"""What `sketchd import` and `sketchd export` share: the choice of keys, and a line for each."""

import contextlib
import os
import sys

import click

from sketchd.cli.terminal import progress
from sketchd.tools.transfer.outcomes import Transfer
from sketchd.tools.wording import shown

match_option = click.option(
    "--match",
    default=["*"],
    multiple=True,
    metavar="PATTERN",
    callback=lambda context, option, patterns: list(map(os.fsencode, patterns)),
    help="Copy only keys that match this glob, or any of several.",
)


def run(label: str, transfer: Transfer, copied: str = "copied") -> None:
    # While a bar is drawn, sys.stdout leads to its terminal, which is wrong for redirected output.
    redirected = None if sys.stdout.isatty() else sys.stdout
    with (
        progress(label, transfer.total) as advance,
        contextlib.closing(transfer.copy_all()) as each,
    ):
        for key, outcome, reason, db in each:
            word = copied if outcome == "copied" else outcome
            where = "" if db is None else f" in db{db}"
            why = shown(f": {reason}", 500) if reason else ""
            print(f"{word} {shown(key)}{where}{why}", file=redirected, flush=True)
            advance(1)
