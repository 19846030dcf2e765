"""`sketchd import`: copies the sketches of a running Redis or sketchd, only ever reading there."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

import click
from redis import RedisError, ResponseError

from sketchd.cli import common
from sketchd.cli.transfer import Failed, Skipped, Taken, Transfer, survey

_SCAN_COUNT = 200


def _pages(source: Any, pattern: bytes) -> Iterator[list[bytes]]:
    cursor = 0
    while True:
        cursor, keys = source.scan(cursor, pattern, _SCAN_COUNT)
        yield keys
        if not cursor:
            return


def _info(client: Any, section: str) -> dict[str, Any]:
    """Empty where the user may not ask."""
    with contextlib.suppress(ResponseError):
        return dict(client.info(section))
    return {}


def _database(client: Any) -> int:
    return int(client.get_connection_kwargs().get("db", 0))


def _check_distinct(source: Any, target: Any) -> None:
    run_id = _info(source, "server").get("run_id")
    is_same_server = run_id is not None and run_id == _info(target, "server").get("run_id")
    if is_same_server and _database(source) == _database(target):
        raise common.Failure("the source and the target are the same database; see --url")


def _copy_all(transfer: Transfer, pattern: bytes, total: int | None) -> Counter[str]:
    # While a bar is drawn, sys.stdout leads to its terminal, which is wrong for redirected output.
    redirected = None if sys.stdout.isatty() else sys.stdout
    outcomes: Counter[str] = Counter()
    seen: set[bytes] = set()  # SCAN may give a key twice; skipped ones are too many to keep
    with common.progress("Importing", total) as advance:
        for page in _pages(transfer.source, pattern):
            keys = [key for key in dict.fromkeys(page) if key not in seen]
            for found in survey(transfer.source, keys):
                outcome, reason = "copied", ""
                try:
                    transfer.copy(found)
                except Skipped as why:
                    outcome, reason = "skipped", f": {why}"
                    outcomes["taken"] += isinstance(why, Taken)
                except (Failed, ResponseError) as why:
                    outcome, reason = "failed", f": {why}"
                except RedisError as why:
                    key = common.shown(found.key)
                    raise common.Failure(f"lost a server while copying {key}: {why}") from None
                outcomes[outcome] += 1
                if outcome != "skipped":
                    seen.add(found.key)
                line = f"{outcome} {common.shown(found.key)}{common.shown(reason, 500)}"
                print(line, file=redirected, flush=True)
                advance(1)
    return outcomes


@click.command(context_settings={"allow_extra_args": True})
@click.argument("source_url", envvar="SKETCHD_SOURCE_URL")
@common.url_option
@click.option(
    "--match", default="*", metavar="PATTERN", help="Copy only keys that match this glob."
)
@click.option("--replace", is_flag=True, help="Overwrite keys that the target already has.")
@common.one_line_errors()
def main(source_url: str, url: str, match: str, replace: bool) -> None:
    """Copy every sketch, with its TTL, from the Redis or sketchd at SOURCE_URL to the one at --url.

    It copies the database that the URL names, and changes nothing there. Stop the writers first:
    an add that reaches the source after its key was copied is missing from the copy. The exit
    status is 1 if any key failed. SOURCE_URL may also be given as SKETCHD_SOURCE_URL.
    """
    if click.get_current_context().args:  # click's own message would quote a URL's password
        raise click.UsageError("Give one SOURCE_URL, and the target with --url.")
    source, target = common.connect(source_url), common.connect(url)
    _check_distinct(source, target)
    databases = _info(source, "keyspace")
    own = databases.pop(f"db{_database(source)}", {})
    total = own.get("keys") if match == "*" else None
    outcomes = _copy_all(Transfer(source, target, replace), os.fsencode(match), total)
    copied = common.counted(outcomes["copied"], "key")
    click.echo(f"Copied {copied}, skipped {outcomes['skipped']:,}, failed {outcomes['failed']:,}.")
    if outcomes["taken"]:  # their own lines are easily lost among those of other types
        taken = common.counted(outcomes["taken"], "key")
        click.echo(f"The target kept its own value of {taken}: --replace takes the source's.")
    if databases:
        others = common.shown(", ".join(databases), 500)
        click.echo(f"The source also has keys in {others}: end both URLs in /N to copy database N.")
    if outcomes["failed"]:
        raise common.Failure(f"{common.counted(outcomes['failed'], 'key')} could not be copied")
