"""The log's commands for a key that arrives with its slot. A guard keeps its trust."""

from functools import partial

from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.sketches.core import codec, pieces
from sketchd.sketches.core.contract import Sketch

command = partial(Family("server"), write=True, internal=True)

_DEADLINE = Arg("deadline", "integer")


def _store(call: Call, value: Sketch) -> None:
    call.store(call.word(1), value)
    if deadline := parse.integer(call.word(2)):
        call.set_deadline(call.word(1), deadline)


@command("SLOT.KEY", "Store a moved value.", Key(), _DEADLINE, Arg("encoding"))
def slot_key(call: Call) -> None:
    _store(call, codec.decode(call.view(3)))


@command("SLOT.CHUNK", "Take the next chunk of a moved value.", Key(), _DEADLINE, Arg("chunk"))
def slot_chunk(call: Call) -> None:
    chunk = pieces.unpack(call.view(3))
    incoming = call.existing(pieces.Incoming) if chunk.follows else pieces.Incoming(chunk.memory)
    incoming.expect(chunk)
    if chunk.cursor == pieces.LAST:
        _store(call, call.aside(incoming.effort(), partial(incoming.finish, chunk, call.room())))
    else:
        incoming.receive(chunk)
        if not chunk.follows:
            call.store(call.word(1), incoming)
