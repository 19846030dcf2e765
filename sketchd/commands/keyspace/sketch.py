"""SKETCH.*: what holds for a sketch of any type."""

from sketchd.commands.framework import windows
from sketchd.commands.framework.arguments import Arg, Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family, plan_of
from sketchd.commands.framework.errors import WRONG_TYPE, CommandError, wrong_arity
from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Plan, Sketch
from sketchd.sketches.text import Text

command = Family("sketch")


def _sketch(call: Call) -> Sketch:
    sketch = call.existing(Sketch)
    if isinstance(sketch, Text):
        raise CommandError(WRONG_TYPE)
    return sketch


@command(
    "SKETCH.INFO",
    "Give a sketch's dimensions, memory, and target and current error.",
    Key(),
    windowed=True,
)
def sketch_info(call: Call) -> None:
    sketch = _sketch(call)
    call.reply.value(windows.read(call, sketch, sketch.info_effort(), type(sketch).info))


@command(
    "SKETCH.PLAN",
    "Give the SKETCH.INFO of what a creating command would make, allocating nothing.",
    Arg("command"),
    Arg("argument", optional=True, many=True),
)
def sketch_plan(call: Call) -> None:
    """The key is left out: `SKETCH.PLAN BF.RESERVE 0.01 10000000 NONSCALING`."""
    call.reply.value(plan_of(call.args[1:], "SKETCH.PLAN", call.defaults())[1].info)


@command(
    "SKETCH.ENSURE",
    "Create a missing key by its template, or else like another key, and say whether it did.",
    Key(),
    Key("model", optional=True),
    write=True,
)
def sketch_ensure(call: Call) -> None:
    """If `model` exists, only a template of its family counts, and with none the key becomes an
    empty sketch with the model's parameters and no TTL. With neither, the error is `NOTEMPLATE`.
    """
    if call.word_count() > 3:
        raise wrong_arity("sketch.ensure")
    if call.value_at(1) is not None:
        call.reply.integer(0)
        return
    model = call.value_at(2) if call.word_count() == 3 else None
    if model is not None and not model.family():
        raise CommandError("WRONGTYPE A string, a guard or a half-loaded filter is no model")
    sketch = call.from_template(None if model is None else model.family())
    if sketch is None:
        if model is None:
            raise CommandError("NOTEMPLATE no template matches the key, and it has no model")
        sketch = model.blank()
        plan = Plan(sketch.info(), model.blank)
        call.reserve(max(plan.full_memory, plan.memory + call.key_cost(call.word(1))))
    call.create(sketch)
    call.reply.integer(1)


@command("SKETCH.RESET", "Empty a sketch, keeping its parameters and TTL.", Key(), write=True)
def sketch_reset(call: Call) -> None:
    call.store(call.args[1], _sketch(call).blank(), keep_deadline=True)
    call.reply.ok()


@command(
    "SKETCH.CREATE", "Store an encoded sketch.", Key(), Arg("sketch"), write=True, internal=True
)
def sketch_create(call: Call) -> None:
    call.store(call.args[1], codec.decode(call.args[2]))
