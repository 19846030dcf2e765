"""Enough of strings for HyperLogLogs, markers, locks and counters."""

from dataclasses import dataclass
from functools import partial

from sketchd import cpu
from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Block, Flag, Key, OneOf, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, WRONG_TYPE, CommandError, wrong_arity
from sketchd.commands.keyspace.expiry import set_deadline
from sketchd.interop.hyperloglog import from_string, to_string
from sketchd.pacing import BLOCK_BYTES, pace
from sketchd.protocol.spool import Spool
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.text import Text

command = Family("string")

MAX_COPIED_BYTES = 256 << 20  # into one reply of MGET

_TIMES = (
    Option("EX", "seconds"),
    Option("PX", "milliseconds"),
    Option("EXAT", "unix-time-seconds", "unix-time"),
    Option("PXAT", "unix-time-milliseconds", "unix-time"),
)
_LONGEST_INTEGER = 20
_CONDITIONS = (b"NX", b"XX", b"IFEQ", b"IFNE")
_EXPIRIES = (b"EX", b"PX", b"EXAT", b"PXAT")
_WITHOUT_VALUE = (b"NX", b"XX", b"KEEPTTL", b"PERSIST")


@dataclass
class _SetOptions:
    condition: bytes = b""
    comparand: bytes = b""
    expiry: bytes = b""
    time: bytes = b""
    get: bool = False


def _set_options(
    words: list[bytes], expiries: tuple[bytes, ...], conditions: tuple[bytes, ...]
) -> _SetOptions:
    """An option may be repeated, but not joined by another of its group."""
    options = _SetOptions()
    remaining = iter(words)
    for word in remaining:
        name = word[:16].upper()
        if name == b"GET" and conditions:
            options.get = True
            continue
        value = b"" if name in _WITHOUT_VALUE else next(remaining, None)
        if value is not None and name in conditions and options.condition in (b"", name):
            options.condition, options.comparand = name, value
        elif value is not None and name in expiries and options.expiry in (b"", name):
            options.expiry, options.time = name, value
        else:
            raise CommandError(SYNTAX)
    return options


def _deadline(call: Call, expiry: bytes, word: bytes) -> int:
    """In Unix milliseconds; 0 if none is given."""
    if expiry in (b"", b"KEEPTTL"):
        return 0
    time = parse.integer(word) * (1000 if expiry.startswith(b"EX") else 1)
    deadline: int = time if expiry.endswith(b"AT") else call.now + time
    if time <= 0 or deadline > parse.INT64_MAX:
        raise CommandError(f"ERR invalid expire time in '{call.word(0).decode().lower()}' command")
    return deadline


def _as_string(value: Sketch) -> cpu.Bytes | None:
    return value.value if isinstance(value, Text) else to_string(value)


def _string(value: Sketch | None) -> cpu.Bytes | None:
    if value is None:
        return None
    string = _as_string(value)
    if string is None:
        raise CommandError(WRONG_TYPE)
    return string


def _reply_string(call: Call, string: cpu.Bytes | None) -> None:
    if string is None:
        call.reply.null()
    elif isinstance(string, bytes) and len(string) <= BLOCK_BYTES:
        call.reply.bulk(string)
    else:
        call.reply.bulk_spool(Spool.of(string))


def _condition_holds(options: _SetOptions, old: Sketch | None) -> bool:
    if options.condition in (b"IFEQ", b"IFNE"):
        held, given = _string(old), options.comparand
        is_equal = held is not None and len(held) == len(given) and given.startswith(held)
        return is_equal == (options.condition == b"IFEQ")
    return options.condition != (b"XX" if old is None else b"NX")


def _store(call: Call, old: Sketch | None, at: int, deadline: int, keep_deadline: bool) -> None:
    key, string = call.word(1), call.view(at)
    if 0 < deadline <= call.now:
        if call.delete(key):
            call.log_as(b"DEL", key)
        return
    size = min(len(string), call.room())
    value = call.aside(len(string) >> 10, partial(from_string, string), size)
    call.reserve(_growth(call, key, old, value))
    call.store(key, value, keep_deadline)
    if deadline:
        call.set_deadline(key, deadline)


def _growth(call: Call, key: bytes, old: Sketch | None, new: Sketch) -> int:
    return new.memory() + (call.key_cost(key) if old is None else -old.memory())


@command("GET", "Give a string, or a HyperLogLog in Redis's layout.", Key())
def get(call: Call) -> None:
    _reply_string(call, _string(call.value_at(1)))


@command("STRLEN", "Give the length of what GET would give.", Key())
def strlen(call: Call) -> None:
    call.reply.integer(len(_string(call.value_at(1)) or b""))


@command(
    "SET",
    "Store a string, replacing a value of any type.",
    Key(),
    Arg("value"),
    OneOf(
        "condition",
        Flag("NX"),
        Flag("XX"),
        Option("IFEQ", "ifeq-value", "string"),
        Option("IFNE", "ifne-value", "string"),
    ),
    Flag("GET"),
    OneOf("expiration", *_TIMES, Flag("KEEPTTL")),
    write=True,
)
def set_string(call: Call) -> None:
    """What `GET` gave for a HyperLogLog, here or in Redis, becomes that HyperLogLog again.

    Redis's `IFDEQ` and `IFDNE` are not offered, as there is no `DIGEST` command.
    """
    words = [call.word(at) for at in range(3, call.word_count())]
    options = _set_options(words, (*_EXPIRIES, b"KEEPTTL"), _CONDITIONS)
    deadline = _deadline(call, options.expiry, options.time)
    old = call.value_at(1)
    old_string = _string(old) if options.get else None
    holds = _condition_holds(options, old)
    if holds:
        _store(call, old, 2, deadline, options.expiry == b"KEEPTTL")
    if holds and not options.get:
        call.reply.ok()
    else:
        _reply_string(call, old_string)


def _set_for(call: Call, expiry: bytes) -> None:
    deadline = _deadline(call, expiry, call.word(2))
    _store(call, call.value_at(1), 3, deadline, False)
    call.reply.ok()


@command("SETEX", "SET with EX.", Key(), Arg("seconds", "integer"), Arg("value"), write=True)
def setex(call: Call) -> None:
    _set_for(call, b"EX")


@command("PSETEX", "SET with PX.", Key(), Arg("milliseconds", "integer"), Arg("value"), write=True)
def psetex(call: Call) -> None:
    _set_for(call, b"PX")


@command("SETNX", "Store a string at a missing key, and say so.", Key(), Arg("value"), write=True)
def setnx(call: Call) -> None:
    is_missing = call.value_at(1) is None
    if is_missing:
        _store(call, None, 2, 0, False)
    call.reply.integer(is_missing)


@command("GETDEL", "Give a string, and delete its key.", Key(), write=True)
def getdel(call: Call) -> None:
    _reply_string(call, _string(call.value_at(1)))
    if call.delete(call.word(1)):
        call.log_as(b"DEL", call.word(1))


@command(
    "GETEX",
    "Give a string, and set or remove its TTL.",
    Key(),
    OneOf("expiration", *_TIMES, Flag("PERSIST")),
    write=True,
)
def getex(call: Call) -> None:
    options = _set_options(call.args[2:], (*_EXPIRIES, b"PERSIST"), ())
    key, string = call.word(1), _string(call.value_at(1))
    _reply_string(call, string)
    if string is None or not options.expiry:
        return
    if options.expiry != b"PERSIST":
        set_deadline(call, key, _deadline(call, options.expiry, options.time))
    elif call.deadline(key):
        call.set_deadline(key, 0)
        call.log_as(b"PERSIST", key)


@command("MGET", "Give the strings at some keys, and nil for any other.", Key(many=True))
def mget(call: Call) -> None:
    """The reply can have 256 MB, not counting strings of over 256 KB."""
    start = call.reply.size
    call.reply.array(call.word_count() - 1)
    for index in range(1, call.word_count()):
        value = call.value_at(index)
        _reply_string(call, None if value is None else _as_string(value))
        if call.reply.size - start > MAX_COPIED_BYTES:
            raise CommandError(f"ERR the reply would pass the limit of {MAX_COPIED_BYTES >> 20} MB")


@command(
    "MSET",
    "Store strings: all of them, or none.",
    Block("data", Key(), Arg("value"), many=True),
    write=True,
)
def mset(call: Call) -> None:
    if not call.word_count() & 1:
        raise wrong_arity("mset")
    strings = {call.word(at): call.view(at + 1) for at in range(1, call.word_count(), 2)}
    size = sum(map(len, strings.values()))
    values = call.aside(size >> 10, partial(_values, strings), min(size, call.room()))
    call.reserve(sum([_growth(call, key, call.lookup(key), values[key]) for key in values]))
    for key in values:
        call.store(key, values[key])
    call.reply.ok()


def _values(strings: dict[bytes, memoryview]) -> dict[bytes, Sketch]:
    values = {}
    for key in strings:
        pace()
        values[key] = from_string(strings[key])
    return values


def _increase(call: Call, amount: int) -> None:
    key, old = call.word(1), call.value_at(1)
    string = b"0" if old is None else _string(old)
    assert string is not None
    number = amount + parse.integer(bytes(string[: _LONGEST_INTEGER + 1]))
    if not -parse.INT64_MAX - 1 <= number <= parse.INT64_MAX:
        raise CommandError("ERR increment or decrement would overflow")
    new = Text(b"%d" % number)
    call.reserve(_growth(call, key, old, new))
    call.store(key, new, True)
    call.reply.integer(number)


@command("INCR", "Add 1 to the integer in a string, and give the sum.", Key(), write=True)
def incr(call: Call) -> None:
    """A missing key counts as 0, and a TTL is kept, here and in the three others like it."""
    _increase(call, 1)


@command("DECR", "Take 1 from the integer in a string.", Key(), write=True)
def decr(call: Call) -> None:
    _increase(call, -1)


@command(
    "INCRBY", "Add to the integer in a string.", Key(), Arg("increment", "integer"), write=True
)
def incrby(call: Call) -> None:
    _increase(call, parse.integer(call.word(2)))


@command(
    "DECRBY", "Take from the integer in a string.", Key(), Arg("decrement", "integer"), write=True
)
def decrby(call: Call) -> None:
    amount = parse.integer(call.word(2))
    if amount < -parse.INT64_MAX:
        raise CommandError("ERR decrement would overflow")
    _increase(call, -amount)
