"""DUMP and RESTORE: a key's value as one payload, in sketchd's format or in Redis's."""

import contextlib
from functools import partial

from sketchd import cpu
from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Flag, Key, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError
from sketchd.interop import compression, payload
from sketchd.protocol.spool import Spool
from sketchd.sketches.core.contract import NoRoom, Sketch

command = Family("generic")

MAX_PAYLOAD = 2**30

_PACKING_EFFORT = 4  # times that of a plain copy
_BRIEF_BYTES = 4 << 20  # a larger value is not loaded on the spot


@command("DUMP", "Give a key's value as a payload for RESTORE.", Key())
def dump(call: Call) -> None:
    """Strings, HyperLogLogs and sketches in Redis's layout come in Redis's format. Any other comes
    in sketchd's, which Redis refuses. A payload has at most 1 GB; move a larger value with
    `SKETCH.SCANDUMP`.
    """
    sketch = call.lookup(call.args[1])
    if sketch is None:
        call.reply.null()
    else:
        effort = _PACKING_EFFORT * sketch.effort()
        call.reply.bulk_spool(call.aside(effort, partial(_payload, sketch)))


def _payload(sketch: Sketch) -> Spool:
    spool = Spool()

    def collect(piece: cpu.Bytes) -> None:
        if spool.size + len(piece) > MAX_PAYLOAD:
            raise CommandError(f"ERR the payload would pass the limit of {MAX_PAYLOAD >> 30} GB")
        spool.write(piece)

    payload.dump_either(sketch, collect)
    return spool


def _restore_options(words: list[bytes]) -> dict[str, bytes]:
    options = parse.options(words, ("REPLACE", "ABSTTL"), ("IDLETIME", "FREQ"), SYNTAX)
    idle, frequency = options.get("IDLETIME"), options.get("FREQ")
    if b"" in (idle, frequency) or (idle and frequency):
        raise CommandError(SYNTAX)
    if idle and parse.integer(idle) < 0:
        raise CommandError("ERR Invalid IDLETIME value, must be >= 0")
    if frequency and not 0 <= parse.integer(frequency) <= 255:
        raise CommandError("ERR Invalid FREQ value, must be >= 0 and <= 255")
    return options


def _loaded(call: Call, data: memoryview, room: int) -> Sketch:
    """A short payload can stand for much, if it is packed or has many parts that are all zeros."""
    load = payload.load_either
    effort = len(data) * compression.BEST_RATIO >> 10
    if effort < _BRIEF_BYTES >> 10 and not call.would_wait(effort):
        with contextlib.suppress(NoRoom):
            return load(data, min(room, _BRIEF_BYTES))
        effort = _BRIEF_BYTES >> 10
    return call.aside(effort, partial(load, data, room), min(len(data), call.room()))


def _deadline(raw: bytes, since: int) -> int:
    ttl = parse.integer(raw)
    if ttl < 0:
        raise CommandError("ERR Invalid TTL value, must be >= 0")
    if ttl + since > parse.INT64_MAX:
        raise CommandError("ERR invalid expire time in 'restore' command")
    return ttl + since if ttl else 0


@command(
    "RESTORE",
    "Create a key from a payload that DUMP gave, here or in Redis.",
    Key(),
    Arg("ttl", "integer"),
    Arg("payload"),
    Flag("REPLACE"),
    Flag("ABSTTL"),
    Option("IDLETIME", "seconds"),
    Option("FREQ", "frequency"),
    write=True,
    dangerous=True,
)
def restore(call: Call) -> None:
    """`ttl` is in milliseconds, or with `ABSTTL` a Unix time in milliseconds; 0 means none.
    `IDLETIME` and `FREQ` have no effect, as nothing is ever evicted. A guard arrives untrusted.
    """
    key, ttl, data = call.word(1), call.word(2), call.view(3)
    options = _restore_options([call.word(at) for at in range(4, call.word_count())])
    old = call.lookup(key)
    if old is not None and "REPLACE" not in options:
        raise CommandError("BUSYKEY Target key name already exists.")
    deadline = _deadline(ttl, 0 if "ABSTTL" in options else call.now)
    room = call.room() + (-call.key_cost(key) if old is None else old.memory())
    sketch = _loaded(call, data, max(room, 0))
    if 0 < deadline <= call.now:
        if call.delete(key):
            call.log_as(b"DEL", key)
    else:
        if sketch.memory() > room:
            raise NoRoom
        sketch.relocate()
        call.store(key, sketch)
        if deadline:
            call.set_deadline(key, deadline)
    call.reply.ok()
