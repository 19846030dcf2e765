"""What the subcommands that talk to a server share: the connection, progress, and errors."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import click
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sketchd.protocol.text import printable

DEFAULT_URL = "redis://127.0.0.1:6379"

_CONNECT_SECONDS = 10
_REPLY_SECONDS = 300
_LONGEST_MESSAGE = 1000
_PASSWORD = re.compile(r"(?<=://)([^:/@\s]*):\S*@|(password=)[^&\s]*", re.IGNORECASE)

url_option = click.option(
    "-u",
    "--url",
    default=DEFAULT_URL,
    envvar="SKETCHD_URL",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The server: redis://[user:password@]host:port[/db], rediss://... or unix://path.",
)


class Failure(click.ClickException):
    """Ends the program with status 1 and one line, without passwords, on standard error."""

    def __init__(self, message: str) -> None:
        super().__init__(shown(without_password(message), _LONGEST_MESSAGE))


def without_password(text: str) -> str:
    """For a URL, or a message that may quote one."""
    return _PASSWORD.sub(lambda found: f"{found[2]}***" if found[2] else f"{found[1]}:***@", text)


def shown(text: str | bytes, limit: int = 128) -> str:
    """A key or a name, safe for a terminal."""
    raw = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return printable(raw, limit)


def connect(url: str) -> redis.Redis:
    """A RESP2 client that has reached its server. It never retries: a resent add counts twice."""
    try:
        parts = urlsplit(url)
        if parts.scheme != "unix":
            int(parts.path.strip("/") or 0)  # redis-py takes "/db2" for database 0
        client = redis.Redis.from_url(
            url,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=_CONNECT_SECONDS,
            socket_timeout=_REPLY_SECONDS,
        )
        # An application's URL may ask for text, and its options override those above.
        client.get_connection_kwargs()["decode_responses"] = False
        client.ping()
    except (ValueError, TypeError):
        # The parser's own message may quote a piece of the password.
        raise Failure(
            "a server's URL is redis://[user:password@]host:port[/db], rediss://... or "
            "unix://path, with a number for db and special characters percent-encoded"
        ) from None
    except redis.RedisError as error:
        raise Failure(f"cannot use {without_password(url)}: {error}") from None
    return client


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    """Turns trouble with a server or a file into a `Failure`. Also a decorator, when called."""
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly when the reader of the output has gone
    except (redis.RedisError, OSError) as error:
        raise Failure(str(error)) from None


@contextlib.contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances a bar. It is drawn only if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich import progress as bars  # slow to import, and of no use to a script
    from rich.console import Console

    columns: list[bars.ProgressColumn] = [
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
    ]
    if total is None:
        columns += [bars.TimeElapsedColumn()]
    else:
        columns += [bars.TaskProgressColumn(), bars.TimeRemainingColumn()]
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


def fields(reply: Any) -> dict[str, Any]:
    """A RESP2 or RESP3 map, with its names as text."""
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
    return {name.decode(): value for name, value in pairs}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
