"""`sketchd import`: copies the sketches of a running Redis or sketchd, or of a file."""

import click

from sketchd.cli import copying
from sketchd.cli.terminal import messages_shown, one_line_errors, progress, url_option
from sketchd.tools.client import connect
from sketchd.tools.errors import ToolError
from sketchd.tools.transfer import backup
from sketchd.tools.transfer.from_file import FileImport
from sketchd.tools.transfer.from_server import ServerImport
from sketchd.tools.transfer.outcomes import Expired, Taken, Transfer
from sketchd.tools.transfer.sources import sources
from sketchd.tools.wording import counted, shown


@click.command(context_settings={"allow_extra_args": True})
@click.argument("source", envvar="SKETCHD_SOURCE_URL")
@url_option
@copying.match_option
@click.option("--replace", is_flag=True, help="Overwrite keys that the target already has.")
@click.option(
    "--from-db",
    type=click.IntRange(0),
    metavar="N",
    help="Copy only this database of an RDB file, to the one that --url names.",
)
@one_line_errors()
@messages_shown()
def main(source: str, url: str, match: list[bytes], replace: bool, from_db: int | None) -> None:
    """Copy every sketch, with its TTL, from SOURCE to the server at --url.

    SOURCE is the URL of a Redis or sketchd, which may also be given as SKETCHD_SOURCE_URL. It
    copies the database that the URL names, from every primary if it is a cluster's, and changes
    nothing there. Stop the writers first: an add that reaches the source after its key was copied
    is missing from the copy.

    Or SOURCE is an RDB file of Redis or Valkey, or a file from `sketchd export`; it may be
    compressed, and - is standard input. A damaged file changes nothing. An RDB file's databases
    keep their numbers, unless --url names one.

    The exit status is 1 if any key failed, or the source may lack some.
    """
    if click.get_current_context().args:  # click's own message would quote a URL's password
        raise click.UsageError("Give one SOURCE, and the target with --url.")
    if backup.is_file(source):
        with backup.opened(source) as file:
            from_file = FileImport(file, url, match, replace)
            with progress("Checking", file.size) as advance:
                file.check(advance)
            from_file.plan(from_db)
            _run(from_file)
    elif from_db is not None:
        raise click.UsageError("--from-db is for a file. End a server's URL in /N instead.")
    else:
        _run(ServerImport(sources(source), connect(url), match, replace))


def _run(transfer: Transfer) -> None:
    copying.run("Importing", transfer)
    outcomes = transfer.outcomes
    copied = counted(outcomes["copied"], "key")
    click.echo(f"Copied {copied}, skipped {outcomes['skipped']:,}, failed {outcomes['failed']:,}.")
    # Their own lines are easily lost among those of other types.
    if transfer.skipped[Expired]:
        click.echo(f"{counted(transfer.skipped[Expired], 'key')} had expired.")
    if transfer.skipped[Taken]:
        taken = counted(transfer.skipped[Taken], "key")
        click.echo(f"The target kept its own value of {taken}: --replace takes the source's.")
    if transfer.left_out:
        click.echo(shown(transfer.left_out, 600))
    if outcomes["failed"]:
        raise ToolError(f"{counted(outcomes['failed'], 'key')} could not be copied")
