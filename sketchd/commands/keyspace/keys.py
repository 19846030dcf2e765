"""Commands on named keys of any type."""

from sketchd import cpu
from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Flag, Key, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError
from sketchd.sketches.core.contract import Sketch
from sketchd.trust.causes import Cause

command = Family("generic")
server_command = Family("server")

_FORESEEN = 8  # keys ahead


@command(
    "UNLINK", "Delete keys, as DEL does.", Key(many=True), write=True, despite=(Cause.DISK_FULL,)
)
@command(
    "DEL",
    "Delete keys, and count those that existed.",
    Key(many=True),
    write=True,
    despite=(Cause.DISK_FULL,),
)
def delete(call: Call) -> None:
    count: cpu.Int = 0
    at: cpu.Int
    for at in range(1, call.word_count()):
        if at + _FORESEEN < call.word_count():
            call.foresee(call.word(at + _FORESEEN))
        count += call.delete(call.word(at))
    call.reply.integer(count)


@command("EXISTS", "Count the given keys that exist.", Key(many=True))
def exists(call: Call) -> None:
    call.reply.integer(sum([call.value_at(at) is not None for at in range(1, call.word_count())]))


@command("TYPE", "Give the type of a key's value, by Redis's name for it.", Key())
def type_(call: Call) -> None:
    """A HyperLogLog is a `string`, and a missing key is `none`."""
    value = call.lookup(call.args[1])
    call.reply.simple("none" if value is None else value.redis_type())


@server_command(
    "MEMORY USAGE",
    "Give the bytes that a key and its value take.",
    Key(),
    Option("SAMPLES", "count"),
)
def memory_usage(call: Call) -> None:
    """Nothing is sampled, so `SAMPLES` has no effect."""
    options = parse.options(call.args[3:], (), ("SAMPLES",), SYNTAX)
    samples = options.get("SAMPLES", b"0")
    if not samples or parse.integer(samples) < 0:
        raise CommandError(SYNTAX)
    key = call.args[2]
    value = call.lookup(key)
    call.reply.value(None if value is None else call.key_cost(key) + value.memory())


def _arrive(call: Call, key: bytes, value: Sketch, deadline: int) -> None:
    value.relocate()
    call.store(key, value)
    if deadline:
        call.set_deadline(key, deadline)


def _rename(call: Call, replace: bool) -> bool:
    old, new = call.args[1:]
    value = call.existing(Sketch, "ERR no such key")
    if call.lookup(new) is None:
        call.reserve(call.key_cost(new) - call.key_cost(old))
    elif old == new or not replace:
        return False
    deadline = call.deadline(old)
    call.delete(old)
    _arrive(call, new, value, deadline)
    return True


@command("RENAME", "Rename a key, replacing any other.", Key(), Key("newkey"), write=True)
def rename(call: Call) -> None:
    """The TTL moves with it. A guard loses its trust."""
    _rename(call, replace=True)
    call.reply.ok()


@command("RENAMENX", "Rename a key, unless the name is taken.", Key(), Key("newkey"), write=True)
def renamenx(call: Call) -> None:
    call.reply.integer(int(_rename(call, replace=False)))


@command(
    "COPY",
    "Copy a key with its TTL, and say whether that was done.",
    Key("source"),
    Key("destination"),
    Option("DB", "destination-db"),
    Flag("REPLACE"),
    write=True,
)
def copy(call: Call) -> None:
    """It works on every type. The copy of a guard is not trusted."""
    source, destination = call.args[1:3]
    options = parse.options(call.args[3:], ("REPLACE",), ("DB",), SYNTAX)
    if options.get("DB") == b"":
        raise CommandError(SYNTAX)
    home = call.db
    db = parse.integer(options["DB"]) if "DB" in options else home
    if db == home and source == destination:
        raise CommandError("ERR source and destination objects are the same")
    value = call.lookup(source)
    deadline = 0 if value is None else call.deadline(source)
    call.select(db)
    try:
        if value is None or (call.lookup(destination) is not None and "REPLACE" not in options):
            call.reply.integer(0)
            return
        memory = call.key_cost(destination) + value.memory()
        call.reserve(memory)
        _arrive(call, destination, call.aside(value.effort(), value.copy, memory), deadline)
        call.reply.integer(1)
    finally:
        call.select(home)
