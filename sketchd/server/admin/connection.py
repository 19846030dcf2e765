"""Commands about the connection itself."""

from sketchd.commands import parse
from sketchd.commands.arguments import Arg
from sketchd.commands.call import Call
from sketchd.commands.declare import Family
from sketchd.commands.errors import CommandError, wrong_arity
from sketchd.server.admin.context import client_of

command = Family("connection")

REDIS_VERSION = "8.0.0"  # clients switch features on by it
MODULES = [{"name": "bf", "ver": 80000, "path": "", "args": []}]


@command("PING", "Reply PONG, or the message.", Arg("message", optional=True))
def ping(call: Call) -> None:
    if len(call.args) > 2:
        raise wrong_arity("ping")
    if len(call.args) == 2:
        call.reply.bulk(call.args[1])
    else:
        call.reply.put(b"+PONG\r\n")


@command("ECHO", "Reply with the message.", Arg("message"), while_loading=True)
def echo(call: Call) -> None:
    call.reply.bulk(call.args[1])


@command("HELLO", "Choose a protocol.", Arg("protover", "integer", optional=True), no_auth=True)
def hello(call: Call) -> None:
    if len(call.args) > 1:
        error = "ERR Protocol version is not an integer or out of range"
        version = parse.integer(call.args[1], error)
        if version not in (2, 3):
            raise CommandError("NOPROTO unsupported protocol version")
        call.reply.resp3 = version == 3
    client = client_of(call)
    call.reply.value(
        {
            "server": "redis",
            "version": REDIS_VERSION,
            "proto": 3 if call.reply.resp3 else 2,
            "id": client.id,
            "mode": "standalone",
            "role": "replica" if client.server.settings.replicaof else "master",
            "modules": MODULES,
        }
    )
