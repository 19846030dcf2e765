"""`sketchd export`: writes the keys of a running sketchd to a file."""

import signal
import sys

import click

from sketchd.cli import copying
from sketchd.cli.terminal import messages_shown, one_line_errors, url_option
from sketchd.tools.transfer.export import Export
from sketchd.tools.wording import counted, shown


@click.command(context_settings={"allow_extra_args": True})
@click.argument("file")
@url_option
@copying.match_option
@one_line_errors()
@messages_shown()
def main(file: str, url: str, match: list[bytes]) -> None:
    """Write the keys of the sketchd at --url, with their TTLs, to a FILE that `import` reads.

    It takes the database that the URL names. Each key is of one moment, but not all of the same.
    If a key fails, the exit status is 1, nothing is written, and an older FILE stays as it was.
    """
    if click.get_current_context().args or "://" in file:  # click would quote a URL's password
        raise click.UsageError("Give one FILE, and the server with --url.")
    export = Export(url, file, match)
    usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:  # so that the unfinished file is removed
        copying.run("Exporting", export, "exported")
    finally:
        signal.signal(signal.SIGTERM, usual)
    exported, skipped = counted(export.outcomes["copied"], "key"), export.outcomes["skipped"]
    click.echo(f"Exported {exported} to {shown(file, 500)}, skipped {skipped:,}.")
    if export.left_out:
        click.echo(shown(export.left_out, 600))
