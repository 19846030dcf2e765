"""`sketchd load`: feeds a sketch of any type from lines, a CSV column, or standard input."""

import codecs
import io
import math
import os
import shlex
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any, cast

import click
import hiredis
import redis

from sketchd.cli import common, items
from sketchd.cli.common import Failure, counted
from sketchd.cli.items import InputError

# By SKETCH.INFO's type: the command, and its words between the key and the items.
_COMMANDS: dict[str, tuple[bytes, ...]] = {
    "bloom": (b"BF.INSERT", b"NOCREATE", b"ITEMS"),
    "guard": (b"BF.INSERT", b"NOCREATE", b"ITEMS"),
    "counting_bloom": (b"CBF.MADD",),
    "cuckoo": (b"CF.INSERT", b"NOCREATE", b"ITEMS"),
    "count_min": (b"CMS.INCRBY",),
    "topk": (b"TOPK.ADD",),
    "hyperloglog": (b"PFADD",),
    "tdigest": (b"TDIGEST.ADD",),
}
_CUCKOO_REFUSAL = "the filter is full, or an item is repeated more than 2 * BUCKETSIZE times"
_REQUESTS_IN_FLIGHT = 3  # so that the server works while the next batch is read


class _Feeder:
    """Sends batches down one connection, ahead of their replies, and counts what came of them."""

    def __init__(self, client: Any, key: bytes, kind: str) -> None:
        name, *words = _COMMANDS[kind]
        self._start = (name, key, *words)
        self._kind = kind
        self._client = client.client()  # holds one connection for as long as it lives
        self._connection = self._client.connection
        self._in_flight: deque[int] = deque()
        self.loaded = 0
        self.refused = 0
        self.refusal = ""

    def send(self, batch: list[bytes]) -> None:
        words = batch
        if self._kind == "count_min":
            words = [b"1"] * (2 * len(batch))
            words[::2] = batch
        elif self._kind == "tdigest":
            _check_numbers(batch)
        self._in_flight.append(len(batch))
        self._connection.send_packed_command([hiredis.pack_command((*self._start, *words))], False)
        if len(self._in_flight) == _REQUESTS_IN_FLIGHT:
            self._receive()

    def finish(self) -> None:
        while self._in_flight:
            self._receive()

    def unconfirmed(self) -> int:
        return sum(self._in_flight)

    def _receive(self) -> None:
        refusals: list[object] = []
        try:
            reply = self._connection.read_response()
        except redis.ResponseError as error:
            refusals = [error] * self._in_flight[0]
        else:
            if isinstance(reply, list):
                refusals = self._refusals(reply)
        self.loaded += self._in_flight.popleft() - len(refusals)
        self.refused += len(refusals)
        if refusals and not self.refusal:
            self.refusal = str(refusals[0])

    def _refusals(self, reply: list[object]) -> list[object]:
        refusals: list[object] = []
        if any(issubclass(kind, Exception) for kind in set(map(type, reply))):
            refusals += [each for each in reply if isinstance(each, Exception)]
        if self._kind == "cuckoo":
            refusals += [_CUCKOO_REFUSAL] * (len(reply) - reply.count(1) - len(refusals))
        return refusals


def _check_numbers(batch: list[bytes]) -> None:
    """The server would refuse the batch without saying for which value."""
    if not _are_numbers(batch):
        value = next(value for value in batch if not _are_numbers([value]))
        raise InputError(f"'{common.shown(value)}' is not a number, written as in 1234.5")


def _are_numbers(values: list[bytes]) -> bool:
    try:
        return all(map(math.isfinite, map(float, values))) and b"_" not in b"".join(values)
    except ValueError:
        return False


class _Input:
    """The items of all the files, without the blank ones."""

    def __init__(
        self, encoding: str, column: str | int | None, delimiter: str | None, trim: bool
    ) -> None:
        self._encoding = encoding
        self._column = column
        self._delimiter = delimiter
        self._trim = trim
        self.name = ""  # of the file being read
        self.blank = 0
        self.empty: list[str] = []  # the files that gave no item
        self.short = ""  # the first row that may be a footer, or cut off
        self.padded = False  # some item has been kept with space at an end

    def batches(self, paths: tuple[str, ...], read: Callable[[int], None]) -> Iterator[list[bytes]]:
        for path in paths:
            self.name = "standard input" if path == "-" else path
            with click.open_file(path, "rb") as stream:
                text = items.blocks(cast(io.BufferedIOBase, stream), self._encoding, read)
                if self._column is None:
                    batches = items.lines(text)
                else:
                    batches = items.column(text, self._column, self._delimiter, self._note_short)
                batch = None
                for batch in filter(None, map(self._tidy, batches)):
                    yield batch
                if batch is None:
                    self.empty.append(self.name)

    def notes(self) -> Iterator[str]:
        """What the user may not have meant."""
        if self.blank:
            yield f"skipped {counted(self.blank, 'blank')}"
        if self.empty:
            yield f"found no item in {common.shown(', '.join(self.empty), 500)}"
        if self.short:
            yield f"{common.shown(self.short, 500)} has too few cells, and was loaded all the same"
        if self.padded:
            yield "some items begin or end with a space, which --trim would remove"

    def _note_short(self, row: int) -> None:
        self.short = self.short or f"row {row} of {self.name}"

    def _tidy(self, batch: list[bytes]) -> list[bytes]:
        trimmed = list(map(bytes.strip, batch))
        if self._trim or trimmed == batch:
            kept = list(filter(None, trimmed))
        else:
            kept = list(compress(batch, trimmed))
            self.padded = self.padded or kept != list(filter(None, trimmed))
        self.blank += len(batch) - len(kept)
        return kept


def _kind(client: Any, key: str) -> str:
    name = os.fsencode(key)
    if not client.exists(name):
        word = shlex.quote(key)
        raise Failure(
            f"there is no key {word}. Create the sketch first, with redis-cli or any client: "
            f"BF.RESERVE {word} 0.01 1000000 (membership), CMS.INITBYPROB {word} 0.001 0.01 "
            f"(counts), TOPK.RESERVE {word} 10 (heavy hitters), PFADD {word} (distinct count) or "
            f"TDIGEST.CREATE {word} (quantiles)"
        )
    try:
        kind: str = common.fields(client.execute_command("SKETCH.INFO", name))["type"].decode()
    except redis.ResponseError as error:
        if not str(error).startswith("WRONGTYPE"):
            raise
        kind = "string"
    if kind not in _COMMANDS:
        raise Failure(f"{key} holds a {kind}, which cannot be loaded")
    return kind


def _total_bytes(paths: tuple[str, ...]) -> int | None:
    if all(path != "-" and os.path.isfile(path) for path in paths):
        return sum(map(os.path.getsize, paths))
    return None


def _feed(feeder: _Feeder, source: _Input, paths: tuple[str, ...]) -> str:
    """Gives what stopped it, or nothing if every item was taken."""
    problem = ""
    try:
        try:
            with common.progress("Loading", _total_bytes(paths)) as advance:
                for batch in source.batches(paths, advance):
                    feeder.send(batch)
                    if feeder.refused:
                        break
        except (InputError, OSError) as error:
            problem = f"{source.name}: {error}"
        except KeyboardInterrupt:
            return f"interrupted, with {counted(feeder.unconfirmed(), 'item')} unconfirmed"
        feeder.finish()
    except redis.RedisError as error:
        unconfirmed = counted(feeder.unconfirmed(), "item")
        return f"lost the server, with {unconfirmed} unconfirmed: {str(error).rstrip('.')}"
    if feeder.refused:
        return f"the server refused {counted(feeder.refused, 'item')}: {feeder.refusal.rstrip('.')}"
    return problem


def _check_encoding(context: object, option: object, name: str) -> str:
    try:
        "".encode(name)
        codecs.getincrementaldecoder(name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding.") from None
    return name


def _check_delimiter(context: object, option: object, text: str | None) -> str | None:
    text = "\t" if text in ("tab", "\\t") else text
    if text is not None and (len(text) != 1 or text in '"\r\n'):
        raise click.BadParameter("give one character, or 'tab'.")
    return text


@click.command()
@click.argument("key")
@click.argument(
    "files",
    nargs=-1,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True),
    metavar="[FILE]...",
)
@click.option("--column", metavar="NAME", help="Read CSV, and load the column with this header.")
@click.option(
    "--field",
    type=click.IntRange(1),
    metavar="N",
    help="Read CSV that has no header, and load each row's Nth cell.",
)
@click.option(
    "--delimiter",
    callback=_check_delimiter,
    metavar="CHAR",
    help="Between a CSV's cells.  [default: comma, semicolon, tab or |, as the header has it]",
)
@click.option(
    "--encoding",
    default="utf-8",
    show_default=True,
    callback=_check_encoding,
    metavar="NAME",
    help="Of the input. Items are sent as UTF-8.",
)
@click.option("--trim", is_flag=True, help="Remove spaces and tabs from both ends of each item.")
@common.url_option
@common.one_line_errors()
def main(
    key: str,
    files: tuple[str, ...],
    column: str | None,
    field: int | None,
    delimiter: str | None,
    encoding: str,
    trim: bool,
    url: str,
) -> None:
    """Feed the sketch at KEY with the lines, or a CSV column, of each FILE or standard input."""
    started = time.monotonic()
    if column is not None and field:
        raise click.UsageError("Give --column or --field, not both.")
    is_csv = delimiter or any(path.lower().endswith((".csv", ".tsv")) for path in files)
    if is_csv and column is None and not field:
        raise Failure("say which column of the CSV to load, with --column NAME or --field N")
    client = common.connect(url)
    kind = _kind(client, key)
    feeder = _Feeder(client, os.fsencode(key), kind)
    source = _Input(encoding, field or column, delimiter, trim or kind == "tdigest")
    problem = _feed(feeder, source, files or ("-",))
    loaded = counted(feeder.loaded, "item")
    if problem:
        raise Failure(f"{problem}. Stopped with {loaded} loaded.")
    summary = f"Loaded {loaded} into {common.shown(key)} in {time.monotonic() - started:.1f} s"
    click.echo("; ".join([summary, *source.notes()]) + ".")
