"""Commands on a whole database: choosing it, listing its keys, emptying it."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Flag, OneOf, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family, Traits
from sketchd.commands.framework.errors import SYNTAX, CommandError
from sketchd.commands.framework.glob import compile_glob, glob_effort
from sketchd.pacing import BLOCK_BYTES, pace
from sketchd.protocol.spool import Spool
from sketchd.trust.causes import Cause

command = Family("generic")
connection_command = Family("connection")

_DEFAULT_SCAN_COUNT = 10
_RANDOM_TRIES = 100
_UNPACED_EFFORT = 4000  # microseconds, at worst
_FLUSH = Traits(
    write=True, dangerous=True, every_key=True, despite=(Cause.DISK_FULL, Cause.RESERVE_SPENT)
)
_FLUSH_MODE = OneOf("flush-type", Flag("ASYNC"), Flag("SYNC"))


@connection_command("SELECT", "Change database.", Arg("index", "integer"), while_loading=True)
def select(call: Call) -> None:
    call.select(parse.integer(call.args[1]))
    call.reply.ok()


@command("DBSIZE", "Count the keys of this database.")
def dbsize(call: Call) -> None:
    """An expired key counts until it is reclaimed, which is tried ten times a second."""
    call.reply.integer(call.key_count())


def _list_keys(
    call: Call, cursor: int | None, count: int, pattern: bytes, type_name: bytes | None = None
) -> None:
    """Replies as SCAN does or, with no cursor, as KEYS does."""
    following, first, others = call.scan(cursor or 0, count, type_name)
    effort = glob_effort(pattern, first) + (min(count, call.key_count()) if others else 0)
    if not (others or call.would_wait(effort)):
        found = list(filter(compile_glob(pattern), first))
        call.reply.value(found if cursor is None else [b"%d" % following, found])
        return
    work = partial(_spool_matches, pattern, chain([first], others))
    # The cursor is the first run's too.
    following, length, spool = call.aside(effort, lambda: (following, *work()), holding=False)
    if cursor is not None:
        call.reply.array(2)
        call.reply.bulk(b"%d" % following)
    call.reply.array(length)
    call.reply.attach(spool)


def _spool_matches(pattern: bytes, batches: Iterable[list[bytes]]) -> tuple[int, Spool]:
    matches, length, spool = compile_glob(pattern), 0, Spool()
    for batch in batches:
        is_cheap = glob_effort(pattern, batch) <= _UNPACED_EFFORT
        found = list(filter(matches, batch if is_cheap else _paced(batch)))
        length += len(found)
        if sum(map(len, found)) <= BLOCK_BYTES:
            spool.write(b"".join([b"$%d\r\n%b\r\n" % (len(key), key) for key in found]))
        else:
            for key in found:
                for part in (b"$%d\r\n" % len(key), key, b"\r\n"):
                    spool.write(part)
    return length, spool


def _paced(keys: list[bytes]) -> Iterator[bytes]:
    for key in keys:
        pace()
        yield key


@command("KEYS", "List the keys that match a pattern.", Arg("pattern", "pattern"), dangerous=True)
def keys(call: Call) -> None:
    """It gives the keys of one instant, and other clients are served while it reads them."""
    _list_keys(call, None, call.key_count(), call.args[1])


@command(
    "SCAN",
    "List some keys, and give the cursor that lists the next ones.",
    Arg("cursor", "integer"),
    Option("MATCH", "pattern", "pattern"),
    Option("COUNT", "count"),
    Option("TYPE", "type", "string"),
)
def scan(call: Call) -> None:
    """Start at cursor 0 and go on until 0 comes back.

    A key that exists all that while is listed at least once. A call looks at `count` keys, 10 by
    default, before it filters them, so it can list none before the end.
    """
    cursor = call.args[1]
    if not cursor.isdigit() or len(cursor) > 20 or int(cursor) >> 64:
        raise CommandError("ERR invalid cursor")
    options = parse.options(call.args[2:], (), ("MATCH", "COUNT", "TYPE"), SYNTAX)
    if len(call.args) % 2:
        raise CommandError(SYNTAX)
    count = parse.integer(options["COUNT"]) if "COUNT" in options else _DEFAULT_SCAN_COUNT
    if count < 1:
        raise CommandError(SYNTAX)
    type_name = options["TYPE"].lower() if "TYPE" in options else None
    place = min(int(cursor), parse.INT64_MAX)
    _list_keys(call, place, count, options.get("MATCH", b"*"), type_name)


@command("RANDOMKEY", "Give a key chosen at random.")
def randomkey(call: Call) -> None:
    for _ in range(min(_RANDOM_TRIES, call.key_count())):
        place = 1 + int.from_bytes(call.random_bytes(8)) % call.key_count()
        if found := call.scan(place, 1)[1]:
            call.reply.bulk(found[0])
            return
    # Nearly all have expired, and are yet to be reclaimed.
    _, first, others = call.scan(0, call.key_count())
    live = chain(first, chain.from_iterable(others))
    call.reply.value(call.aside(call.key_count(), partial(next, live, None), holding=False))


def _flush(call: Call, every_database: bool) -> None:
    if [word.upper() for word in call.args[1:]] not in ([], [b"SYNC"], [b"ASYNC"]):
        raise CommandError(SYNTAX)
    call.flush(every_database)
    call.reply.ok()


@command("FLUSHDB", "Delete every key of this database.", _FLUSH_MODE, **_FLUSH)
def flushdb(call: Call) -> None:
    """With `ASYNC` or without, the keys are gone at once and their memory is freed soon after."""
    _flush(call, every_database=False)


@command("FLUSHALL", "Delete every key of every database.", _FLUSH_MODE, **_FLUSH)
def flushall(call: Call) -> None:
    """As with `FLUSHDB`, `ASYNC` is the same as `SYNC`."""
    _flush(call, every_database=True)
