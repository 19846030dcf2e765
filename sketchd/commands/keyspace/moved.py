"""The log's commands for a key that arrives with its slot. A guard keeps its trust."""

from functools import partial

from sketchd import cpu
from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.sketches.core import codec, pieces
from sketchd.sketches.core.codec import Decoder
from sketchd.sketches.core.contract import Sketch

command = partial(Family("server"), write=True, internal=True)

_DEADLINE = Arg("deadline", "integer")


def _store(call: Call, key: bytes, value: Sketch, deadline: cpu.Int) -> None:
    call.store(key, value)
    if deadline:
        call.set_deadline(key, deadline)


@command("SLOT.KEYS", "Store moved values.", Key(), Arg("keys"))
def slot_keys(call: Call) -> None:
    """Each is a blob for its key, a uint for its deadline, and its sketch. The key is any one."""
    source: Decoder = Decoder(call.view(2))
    arrivals = []  # all are read first, as replay passes over a failure that follows a change
    while source.remaining():
        key = source.blob("a key's length")
        call.foresee(key)
        arrivals.append((key, source.uint("a deadline"), source.sketch(Sketch)))
    for key, deadline, value in arrivals:
        _store(call, key, value, deadline)


@command("SLOT.KEY", "Store a moved value.", Key(), _DEADLINE, Arg("encoding"))
def slot_key(call: Call) -> None:
    """Only an older source sends it."""
    _store(call, call.word(1), codec.decode(call.view(3)), parse.integer(call.word(2)))


@command("SLOT.CHUNK", "Take the next chunk of a moved value.", Key(), _DEADLINE, Arg("chunk"))
def slot_chunk(call: Call) -> None:
    chunk = pieces.unpack(call.view(3))
    incoming = call.existing(pieces.Incoming) if chunk.follows else pieces.Incoming(chunk.memory)
    incoming.expect(chunk)
    if chunk.cursor == pieces.LAST:
        value = call.aside(incoming.effort(), partial(incoming.finish, chunk, call.room()))
        _store(call, call.word(1), value, parse.integer(call.word(2)))
    else:
        incoming.receive(chunk)
        if not chunk.follows:
            call.store(call.word(1), incoming)
