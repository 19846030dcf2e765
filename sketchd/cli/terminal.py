"""What the subcommands share: the server's option, their progress, and why they failed."""

import contextlib
import locale
import logging
import sys
import traceback
from collections.abc import Callable, Iterator

import click
import redis

from sketchd.tools.errors import ToolError
from sketchd.tools.wording import shown, without_password

_LONGEST_MESSAGE = 1000

url_option = click.option(
    "-u",
    "--url",
    default="redis://127.0.0.1:6379",
    envvar="SKETCHD_URL",
    show_default=True,
    show_envvar=True,
    metavar="URL",
    help="The server: redis://[user:password@]host:port[/db], rediss://..., unix://path or "
    "redis+sentinel://host:port[,host:port...]/service[/db].",
)


def is_ascii_only() -> bool:
    """The locale is asked too, as under `LC_ALL=C` Python writes UTF-8 all the same."""
    encodings = sys.stdout.encoding, locale.getencoding()
    return not all(name.lower().startswith("utf") for name in encodings)


def writable(text: str, ascii_only: bool) -> str:
    return text.encode("ascii", "backslashreplace").decode() if ascii_only else text


def _worded(message: str, error: BaseException | None) -> str:
    """One safe line, then the error's notes whole, as they are SQL to be run."""
    notes = [f"  {shown(note, sys.maxsize)}" for note in getattr(error, "__notes__", ())]
    return "\n".join([shown(without_password(message), _LONGEST_MESSAGE), *notes])


@contextlib.contextmanager
def one_line_errors(status: int = 1) -> Iterator[None]:
    """As a decorator, ends a failed command with that status and one line, without passwords."""
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly when the reader of the output has gone
    except (ToolError, redis.RedisError, OSError) as error:
        click.echo(f"Error: {_worded(str(error), error)}", err=True)
        sys.exit(status)
    except click.ClickException:
        raise
    except Exception:
        traceback.print_exc()
        sys.exit(status)  # Python's own status, 1, can stand for a result


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = _worded(record.getMessage(), record.exc_info[1] if record.exc_info else None)
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        with contextlib.suppress(OSError):  # work goes on when nobody reads of it
            print(prefix + message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def messages_shown(level: int = logging.WARNING) -> Iterator[None]:
    """As a decorator, prints what the tools and the guard log."""
    logger, handler = logging.getLogger("sketchd"), _Messages(level)
    usual = logger.level
    logger.addHandler(handler)
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(usual)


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
