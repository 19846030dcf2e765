"""EXPIRE, TTL and their kin. A new deadline is logged as an absolute time, or as a delete."""

from sketchd import cpu
from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Flag, Key, OneOf
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import NOT_AN_INTEGER, CommandError
from sketchd.protocol.text import printable

command = Family("generic")

_SECOND = 1000
_MILLISECOND = 1
_CONDITIONS = ("NX", "XX", "GT", "LT")
_CONDITION = OneOf("condition", *map(Flag, _CONDITIONS))


def _conditions(words: list[bytes]) -> set[str]:
    found = set()
    for word in words:
        name = word[:3].upper().decode("latin-1")
        if name not in _CONDITIONS:
            raise CommandError(f"ERR Unsupported option {printable(word)}")
        found.add(name)
    if "NX" in found and len(found) > 1:
        raise CommandError("ERR NX and XX, GT or LT options at the same time are not compatible")
    if {"GT", "LT"} <= found:
        raise CommandError("ERR GT and LT options at the same time are not compatible")
    return found


def _allowed(conditions: set[str], current: int, deadline: int) -> bool:
    if not current:  # which counts as later than any deadline
        return not conditions & {"XX", "GT"}
    holds = {"NX": False, "XX": True, "GT": deadline > current, "LT": deadline < current}
    return all(holds[condition] for condition in conditions)


def _expire(call: Call, unit: cpu.Int, since: cpu.Int) -> None:
    key = call.word(1)
    conditions = _conditions(call.args[3:]) if call.word_count() > 3 else None
    span: int = parse.integer_at(call.items(), 0, NOT_AN_INTEGER)
    span *= unit
    if not -(2**63) <= span < 2**63 or since + span >= 2**63:
        raise CommandError(f"ERR invalid expire time in '{call.word(0).decode().lower()}' command")
    deadline: cpu.Int = since + span
    if call.value_at(1) is None or (
        conditions and not _allowed(conditions, call.deadline(key), deadline)
    ):
        call.reply.integer(0)
    else:
        set_deadline(call, key, deadline)
        call.reply.integer(1)


def set_deadline(call: Call, key: bytes, deadline: cpu.Int) -> None:
    if deadline > call.now:
        call.set_deadline(key, deadline)
        call.log_as(b"PEXPIREAT", key, b"%d" % deadline)
    else:
        call.delete(key)
        call.log_as(b"DEL", key)


@command(
    "EXPIRE",
    "Have a key deleted after some seconds.",
    Key(),
    Arg("seconds", "integer"),
    _CONDITION,
    write=True,
)
def expire(call: Call) -> None:
    """A time that has passed deletes it now. Adds leave the TTL as it is.

    `NX` applies only to a key with no TTL, and `XX` to one with a TTL. `GT` only lengthens a key's
    life, and `LT` only shortens it. The reply is 0 if the key is missing or the condition fails.
    """
    _expire(call, _SECOND, call.now)


@command(
    "PEXPIRE",
    "Have a key deleted after some milliseconds.",
    Key(),
    Arg("milliseconds", "integer"),
    _CONDITION,
    write=True,
)
def pexpire(call: Call) -> None:
    _expire(call, _MILLISECOND, call.now)


@command(
    "EXPIREAT",
    "Have a key deleted at a Unix time in seconds.",
    Key(),
    Arg("unix-time-seconds", "unix-time"),
    _CONDITION,
    write=True,
)
def expireat(call: Call) -> None:
    _expire(call, _SECOND, 0)


@command(
    "PEXPIREAT",
    "Have a key deleted at a Unix time in milliseconds.",
    Key(),
    Arg("unix-time-milliseconds", "unix-time"),
    _CONDITION,
    write=True,
)
def pexpireat(call: Call) -> None:
    _expire(call, _MILLISECOND, 0)


@command("PERSIST", "Remove a key's TTL, and say whether it had one.", Key(), write=True)
def persist(call: Call) -> None:
    key = call.word(1)
    had_deadline = call.lookup(key) is not None and call.deadline(key) != 0
    if had_deadline:
        call.set_deadline(key, 0)
    call.reply.integer(int(had_deadline))


def _reply_deadline(call: Call, unit: int, since: int) -> None:
    key = call.word(1)
    if call.lookup(key) is None:
        call.reply.integer(-2)
    elif deadline := call.deadline(key):
        call.reply.integer((deadline - since + unit // 2) // unit)
    else:
        call.reply.integer(-1)


@command("TTL", "Give the seconds that a key has left.", Key())
def ttl(call: Call) -> None:
    """-1 means no TTL and -2 no key, here and in `PTTL`, `EXPIRETIME` and `PEXPIRETIME`."""
    _reply_deadline(call, _SECOND, call.now)


@command("PTTL", "Give the milliseconds that a key has left.", Key())
def pttl(call: Call) -> None:
    _reply_deadline(call, _MILLISECOND, call.now)


@command("EXPIRETIME", "Give the Unix time in seconds at which a key expires.", Key())
def expiretime(call: Call) -> None:
    _reply_deadline(call, _SECOND, 0)


@command("PEXPIRETIME", "Give the Unix time in milliseconds at which a key expires.", Key())
def pexpiretime(call: Call) -> None:
    _reply_deadline(call, _MILLISECOND, 0)
