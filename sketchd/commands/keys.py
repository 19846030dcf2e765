"""Commands on keys of any type."""

from sketchd.commands import parse
from sketchd.commands.arguments import Arg, Key
from sketchd.commands.call import Call
from sketchd.commands.declare import Family

command = Family("generic")
connection_command = Family("connection")


@command("DEL", "Delete keys.", Key(many=True), write=True)
def delete(call: Call) -> None:
    call.reply.integer(sum(call.delete(key) for key in call.args[1:]))


@command("FLUSHALL", "Delete every key of every database.", write=True, dangerous=True)
def flushall(call: Call) -> None:
    call.flush(every_database=True)
    call.reply.ok()


@connection_command("SELECT", "Change database.", Arg("index", "integer"), while_loading=True)
def select(call: Call) -> None:
    call.select(parse.integer(call.args[1]))
    call.reply.ok()
