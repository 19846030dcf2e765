"""Commands about the connection itself."""

from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Block, Option
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError, wrong_arity
from sketchd.protocol.text import printable
from sketchd.server.admin.client import checked_name
from sketchd.server.admin.context import client_of, parts_of
from sketchd.server.observe.info import REDIS_VERSION

command = Family("connection")

MODULES = [{"name": "bf", "ver": 80000, "path": "", "args": []}]


@command("PING", "Reply PONG, or the message.", Arg("message", optional=True))
def ping(call: Call) -> None:
    """A primary that has replicas replies `MISCONF` while its log is failing, so that Sentinel
    replaces it.
    """
    if len(call.args) > 2:
        raise wrong_arity("ping")
    parts = parts_of(call)
    if (refusal := parts.storage.refusal()) and parts.replication.link is None:
        replicas = parts.replication.replicas.attached.values()
        if any(replica.state == "online" for replica in replicas):
            raise CommandError(refusal)
    if not call.reply.resp3 and client_of(call).channels:
        call.reply.value([b"pong", b"".join(call.args[1:])])
    elif len(call.args) == 2:
        call.reply.bulk(call.args[1])
    else:
        call.reply.put(b"+PONG\r\n")


@command("ECHO", "Reply with the message.", Arg("message"), while_loading=True)
def echo(call: Call) -> None:
    call.reply.bulk(call.args[1])


@command(
    "HELLO",
    "Choose a protocol, and optionally log in and take a name.",
    Block(
        "arguments",
        Arg("protover", "integer"),
        Arg("auth", "block", optional=True, token="AUTH", parts=(Arg("username"), Arg("password"))),
        Option("SETNAME", "clientname", "string"),
        optional=True,
    ),
    no_auth=True,
)
def hello(call: Call) -> None:
    client = client_of(call)
    version = 3 if call.reply.resp3 else 2
    if len(call.args) > 1:
        error = "ERR Protocol version is not an integer or out of range"
        version = parse.integer(call.args[1], error)
        if version not in (2, 3):
            raise CommandError("NOPROTO unsupported protocol version")
    credentials, name = _hello_options(call.args)
    if credentials:
        _log_in(call, *credentials)
    if client.user is None:
        raise CommandError(
            "NOAUTH HELLO must be called with the client already authenticated, or with"
            " AUTH <user> <pass> after the protocol version"
        )
    if name is not None:
        client.name = name
    call.reply.resp3 = version == 3
    call.reply.value(
        {
            "server": "redis",
            "version": REDIS_VERSION,
            "proto": version,
            "id": client.id,
            "mode": "standalone",
            "role": "replica" if parts_of(call).settings.replicaof else "master",
            "modules": MODULES,
        }
    )


@command("AUTH", "Log in.", Arg("username", optional=True), Arg("password"), no_auth=True)
def auth(call: Call) -> None:
    """With a password alone, the user is `default`."""
    if len(call.args) > 3:
        raise CommandError(SYNTAX)
    if len(call.args) == 2 and parts_of(call).users.default.nopass:
        raise CommandError(
            "ERR AUTH <password> called without any password configured for the default user."
            " Are you sure your configuration is correct?"
        )
    _log_in(call, call.args[1] if len(call.args) == 3 else b"default", call.args[-1])
    call.reply.ok()


@command("QUIT", "Close the connection.", no_auth=True, unqueued=True, arity=-1)
def quit_(call: Call) -> None:
    client_of(call).close_after_replies()
    call.reply.ok()


@command("RESET", "Make the connection as it was when new.", no_auth=True, unqueued=True)
def reset(call: Call) -> None:
    client = client_of(call)
    if client.kind == "replica":
        raise CommandError("ERR can only reset normal client connections")
    client.session.end_transaction()
    parts_of(call).registry.leave_streams(client)
    parts_of(call).registry.log_out(client)
    client.name, client.muted = "", 0
    client.no_evict = client.no_touch = False
    call.select(0)
    call.reply.resp3 = False
    call.reply.simple("RESET")


def _hello_options(args: list[bytes]) -> tuple[list[bytes], str | None]:
    credentials, name = [], None
    at = 2
    while at < len(args):
        option = args[at].upper()
        if option == b"AUTH" and at + 2 < len(args):
            credentials = args[at + 1 : at + 3]
            at += 3
        elif option == b"SETNAME" and at + 1 < len(args):
            name = checked_name(args[at + 1], "Client names")
            at += 2
        else:  # after AUTH, a stray word may be part of a password
            shown = "(redacted)" if credentials else printable(args[at])
            raise CommandError(f"ERR Syntax error in HELLO option '{shown}'")
    return credentials, name


def _log_in(call: Call, name: bytes, password: bytes) -> None:
    user = parts_of(call).users.authenticate(name, password)
    if user is None:
        parts_of(call).statistics.note("acl_access_denied_auth")
        raise CommandError("WRONGPASS invalid username-password pair or user is disabled.")
    client_of(call).log_in(user)
