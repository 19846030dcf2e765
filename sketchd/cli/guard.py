"""`sketchd guard rebuild`: fills a guard from an SQL query."""

import contextlib
import math
import os
import re
import signal
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from sketchd.cli import common
from sketchd.cli.common import Failure, counted
from sketchd.guard import Guard, GuardError, to_bytes

if TYPE_CHECKING:
    from sqlalchemy import Connection

_ROOM_TO_GROW = 2
_SMALLEST_CAPACITY = 1000
_LONGEST_GRACE = 7 * 86400
_FETCH_ROWS = 10_000
_QUOTED_NAME = re.compile(r"""\s*select\s+(?:distinct\s+)?['"](\w+)['"]\s+from\b""", re.IGNORECASE)


class _Table:
    """The query's one column. Each reading has a new connection, and so a new snapshot."""

    def __init__(self, url: str, query: str) -> None:
        self._url = url
        self._query = query.rstrip("; \t\r\n")
        self.rows: int | None = None  # as counted beforehand
        self.keys = 0
        self.nulls = 0

    @contextlib.contextmanager
    def _connect(self) -> Iterator["Connection"]:
        try:
            import sqlalchemy
        except ImportError:
            raise Failure("this needs SQLAlchemy: install sketchd with its [sql] extra") from None
        try:
            engine = sqlalchemy.create_engine(self._url, poolclass=sqlalchemy.NullPool)
        except ImportError as error:
            raise Failure(f"the database's driver is not installed: {error}") from None
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise Failure(
                "--db takes an SQLAlchemy URL, such as postgresql+psycopg://user@host/name or "
                "sqlite:///path"
            ) from None
        try:
            with engine.connect() as connection:
                # The query goes as it was typed: no % or : in it stands for a parameter.
                yield connection.execution_options(no_parameters=True)
        except (sqlalchemy.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise Failure(f"the database said: {cause}") from None

    def count(self) -> int:
        with self._connect() as connection, common.progress("Counting rows"):
            counting = f"SELECT count(*) FROM (\n{self._query}\n) guarded"
            rows: int = connection.exec_driver_sql(counting).scalar_one()
        self.rows = rows
        return rows

    def read(self) -> Iterator[bytes]:
        with self._connect() as connection, common.progress("Loading keys", self.rows) as advance:
            streaming = connection.execution_options(stream_results=True)
            with streaming.exec_driver_sql(self._query) as result:
                if (width := len(result.keys())) != 1:
                    raise Failure(f"the query must give one column, and gives {width}")
                for values in result.scalars().partitions(_FETCH_ROWS):
                    self._refuse_constant(values)
                    yield from self._spell([value for value in values if value is not None])
                    self.nulls += values.count(None)
                    advance(len(values))

    def _refuse_constant(self, values: Sequence[Any]) -> None:
        """'id' is text, and so is "id" in MySQL, or in SQLite if there is no such column."""
        quoted = _QUOTED_NAME.match(self._query)
        if quoted and not self.keys and values.count(quoted[1]) == len(values):
            raise Failure(
                f"the query gives the text {quoted[1]!r} for every row, so the guard would deny "
                "them all; check the column's name and its quotes"
            )

    def _spell(self, values: list[Any]) -> list[bytes]:
        self.keys += len(values)
        # CHAR(n) comes back padded with spaces, which the database ignores when it compares.
        values += [it.rstrip(" ") for it in values if isinstance(it, str) and it.endswith(" ")]
        try:
            return list(map(to_bytes, values))
        except (TypeError, ValueError) as error:
            raise Failure(f"{error}; cast it to the text that the application sends") from None


def _wait(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with common.progress("Waiting for open transactions", seconds) as advance:
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
            advance(min(left, 0.1))


@click.group()
def main() -> None:
    """Manage guards: filters of a table's keys that never deny a real row."""


@main.command()
@click.argument("key")
@click.option(
    "--db",
    required=True,
    envvar="SKETCHD_DB",
    show_envvar=True,
    metavar="URL",
    help="The database, as an SQLAlchemy URL. Not a replica that lags.",
)
@click.option("--query", required=True, metavar="SQL", help="Gives every key, in one column.")
@click.option(
    "--grace",
    required=True,
    type=click.FloatRange(0, _LONGEST_GRACE),
    metavar="SECONDS",
    help="The longest that a writer can take from adding a key to committing its row.",
)
@click.option(
    "--error",
    default=0.01,
    show_default=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="RATE",
    help="The share of absent keys that may get through.",
)
@click.option(
    "--capacity",
    type=click.IntRange(1),
    metavar="KEYS",
    help="Size the filter for this many, without counting the rows.  [default: twice the rows]",
)
@common.url_option
@common.one_line_errors()
def rebuild(
    key: str, db: str, query: str, grace: float, error: float, capacity: int | None, url: str
) -> None:
    """Create or rebuild the guard at KEY from a query, while it keeps answering."""
    if math.isnan(grace):
        raise click.BadParameter("nan is not a time.", param_hint="'--grace'")
    started = time.monotonic()
    # SIGTERM must unwind the stack, so that the rebuild is aborted.
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, usual))
    client = common.connect(url)
    name = os.fsencode(key)
    table = _Table(db, query)
    capacity = capacity or max(_ROOM_TO_GROW * table.count(), _SMALLEST_CAPACITY)

    def keys_after_grace() -> Generator[bytes, None, None]:
        _wait(grace)  # here, to show its progress
        yield from table.read()

    try:
        with contextlib.closing(keys_after_grace()) as keys:
            Guard(client, name).rebuild(keys, capacity=capacity, error=error, grace=0)
    except GuardError as refusal:
        raise Failure(f"the rebuild of {key} failed: {refusal}") from None
    click.echo(
        f"Rebuilt {common.shown(key)} from {counted(table.keys, 'key')}, with room for "
        f"{capacity:,}, in {time.monotonic() - started:.1f} s; "
        f"skipped {counted(table.nulls, 'NULL')}."
    )
