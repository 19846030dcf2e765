"""`sketchd cluster`: a cluster's state, its slots and its primaries."""

import sys
from contextlib import closing, suppress
from typing import Any

import click
from rich.filesize import decimal

from sketchd.cli.terminal import (
    is_ascii_only,
    messages_shown,
    one_line_errors,
    progress,
    url_option,
    writable,
)
from sketchd.protocol.text import format_address
from sketchd.server.config import title
from sketchd.server.config.kinds import MAX_LOCAL_SHARDS
from sketchd.tools import json_text
from sketchd.tools.cluster.failover import fail_over
from sketchd.tools.cluster.forget import forget_replica
from sketchd.tools.cluster.local import prepare
from sketchd.tools.cluster.moves import Mover
from sketchd.tools.cluster.plan import Step
from sketchd.tools.cluster.status import describe
from sketchd.tools.cluster.supervisor import Supervisor
from sketchd.tools.cluster.survey import Servers, Survey
from sketchd.tools.wording import counted, shown

_HEADINGS = ("SHARD", "SERVER", "ROLE", "SLOTS", "KEYS", "MEMORY", "LIMIT", "LAG", "STATE")
_NUMERIC = range(3, 8)
_LONGEST_LINE = 500

_skip_option = click.option(
    "--skip", multiple=True, metavar="SHARD", help="Leave this shard as it is, as when it is down."
)
_patience_option = click.option(
    "--patience",
    type=click.FloatRange(0),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="Give up after this long without progress.",
)


@click.group()
def main() -> None:
    """Run a cluster. --url names any one of its servers."""


def _safe(text: str) -> str:
    return writable(shown(text, _LONGEST_LINE), is_ascii_only())


def _row(shard: dict[str, Any], server: dict[str, Any]) -> list[str]:
    sizes = [server[name] for name in ("memory", "max_memory", "lag_bytes")]
    cells = [
        shard["name"],
        server["address"],
        server["role"],
        f"{shard['slots']:,}" if server["role"] == "primary" else "-",
        "-" if server["keys"] is None else f"{server['keys']:,}",
        *("-" if size is None else decimal(size) for size in sizes),
        server["state"] + ", drained" * shard["drained"],
    ]
    return list(map(_safe, cells))


def _print_status(found: dict[str, Any]) -> None:
    rows = [_row(shard, server) for shard in found["shards"] for server in shard["servers"]]
    widths = [max(map(len, cells)) for cells in zip(_HEADINGS, *rows, strict=True)]
    for row in (_HEADINGS, *rows):
        cells = [
            (cell.rjust if at in _NUMERIC else cell.ljust)(widths[at])
            for at, cell in enumerate(row)
        ]
        click.secho("  ".join(cells).rstrip(), bold=row is _HEADINGS)
    for move in found["moves"]:
        what = f"{counted(move['slots'], 'slot')} from {move['source']} to {move['target']}"
        sent = f", {decimal(move['sent'])} of about {decimal(move['bytes'])}" * bool(move["sent"])
        click.echo(_safe(f"Moving {what}: {move['step']}{sent}."))
    for trouble in found["trouble"]:
        click.secho(_safe(f"Trouble: {trouble}"), fg="red")


@main.command()
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@click.option(
    "--check", is_flag=True, help="Exit with 1 if there is trouble. A failure then gives 3."
)
@url_option
def status(as_json: bool, check: bool, url: str) -> None:
    """Show shards, roles, slots, memory, lag, and moves under way."""
    with one_line_errors(3 if check else 1), closing(Servers(url)) as servers:
        found = describe(servers.survey(everyone=True))
        if as_json:
            click.echo(json_text.line(found))
        else:
            _print_status(found)
    if check and found["trouble"]:
        sys.exit(1)


def _move(mover: Mover) -> Survey:
    # While a bar is drawn, sys.stdout leads to its terminal, which is wrong for redirected output.
    redirected = None if sys.stdout.isatty() else sys.stdout

    def tell(step: Step) -> None:
        slots = counted(len(step.slots), "slot")
        what = f"Gave {slots}" if step.source is None else f"Moved {slots} from {step.source}"
        print(shown(f"{what} to {step.target}.", _LONGEST_LINE), file=redirected, flush=True)

    with progress("Moving slots", sum(len(step.slots) for step in mover.steps)) as advance:
        return mover.run(advance, tell)


@main.command()
@click.option(
    "--include", multiple=True, metavar="SHARD", help="Take a drained shard back into use."
)
@_skip_option
@_patience_option
@url_option
@one_line_errors()
@messages_shown()
def rebalance(include: tuple[str, ...], skip: tuple[str, ...], patience: float, url: str) -> None:
    """Give out unowned slots, and even out the rest.

    If it is interrupted, run it again.
    """
    with closing(Servers(url)) as servers:
        survey = _move(Mover(servers, patience, include=include, skip=skip))
    counts = {name: len(survey.slots(name)) for name in sorted(survey.shards)}
    shares = ", ".join(f"{_safe(name)} {count:,}" for name, count in counts.items() if count)
    click.echo(f"Slots: {shares}.")


@main.command()
@click.argument("shard")
@_skip_option
@_patience_option
@url_option
@one_line_errors()
@messages_shown()
def drain(shard: str, skip: tuple[str, ...], patience: float, url: str) -> None:
    """Move all of a shard's slots away, so that it can be stopped.

    It gets no more until `rebalance --include`. If it is interrupted, run it again.
    """
    with closing(Servers(url)) as servers:
        _move(Mover(servers, patience, drain=shard, skip=skip))
    click.echo(_safe(f"Shard {shard} has no slots, and its servers can be stopped."))


@main.command()
@click.argument("shard")
@click.option("--to", metavar="HOST:PORT", help="The server to promote, as `status` names it.")
@click.option(
    "--force",
    is_flag=True,
    help="If the shard has no working primary, promote a server whatever writes it lacks.",
)
@url_option
@one_line_errors()
def failover(shard: str, to: str | None, force: bool, url: str) -> None:
    """Switch a shard to a replica, losing no write and no guard's trust."""
    with closing(Servers(url)) as servers:
        primary = fail_over(servers, shard, to, force)
    click.echo(_safe(f"The primary of {shard} is {format_address(primary)}."))


@main.command()
@click.argument("server", metavar="HOST:PORT")
@url_option
@one_line_errors()
def forget(server: str, url: str) -> None:
    """Take a replica that is gone for good out of its shard."""
    with closing(Servers(url)) as servers:
        shards = forget_replica(servers, server)
    click.echo(_safe(f"{server} is no longer a server of shard {', '.join(shards)}."))


def _relay(index: int, line: bytes) -> None:
    with suppress(OSError):  # the servers go on when nobody reads of them
        click.echo(f"[{index}] {writable(shown(line, sys.maxsize), is_ascii_only())}")


@main.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--shards",
    type=click.IntRange(1, MAX_LOCAL_SHARDS),
    required=True,
    metavar="N",
    help="How many servers. A data folder keeps its number for good.",
)
@click.argument(
    "settings", nargs=-1, type=click.UNPROCESSED, metavar="[conf-file] [--setting value ...]"
)
@one_line_errors()
@messages_shown()
def local(shards: int, settings: tuple[str, ...]) -> None:
    """Run a cluster on this machine, with fixed slots and no etcd.

    The servers listen on consecutive ports from --port, and keep their data in subfolders of
    --dir. One that dies is restarted. `sketchd --help` lists the settings.
    """
    title.hide_secrets()
    Supervisor(prepare(shards, list(settings)), _relay).run()
