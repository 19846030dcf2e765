"""Commands that set or show a server's role, wait for replicas, or pass between the two."""

from functools import partial

from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import CommandError, wrong_arity
from sketchd.engine.transactions import session_of
from sketchd.protocol.text import printable
from sketchd.replication import report, stream
from sketchd.replication.replicas import Replica
from sketchd.replication.waits import Wait
from sketchd.server.admin.context import client_of, parts_of
from sketchd.server.config.kinds import Address
from sketchd.trust.history import PATTERN

command = partial(Family("server"), admin=True)
link_command = partial(command, no_multi=True)
connection_command = Family("connection")

_PRIMARY = Arg("host"), Arg("port")
_DEMOTED = "UNBLOCKED force unblock from blocking operation, instance state changed"
_NOT_ITS_PRIMARY = "CLUSTERDOWN this server is not the primary of that server's shard"


def _address(host: bytes, port: bytes) -> tuple[str, int] | None:
    try:
        return Address().read([word[:256].decode("latin-1") for word in (host, port)])
    except ValueError:
        raise CommandError("ERR Invalid host or port") from None


@command("SLAVEOF", "The older name of REPLICAOF.", *_PRIMARY)
@command("REPLICAOF", "Follow a primary, or with NO ONE become one.", *_PRIMARY)
def replicaof(call: Call) -> None:
    """A replica is read-only, and its data is replaced by the primary's. `CONFIG REWRITE` keeps the
    role across a restart.

    On a primary, `NO ONE` says that no replica has taken its place. If they have all gone, it
    forgets that it had any, unless a guard is still waiting for them.
    """
    parts = parts_of(call)
    primary = _address(call.args[1], call.args[2])
    if primary is None and parts.replication.link is None:
        parts.replication.reinstate()
    elif primary is None:
        parts.replication.promote()
    elif primary == parts.settings.replicaof:
        call.reply.simple("OK Already connected to specified master")
        return
    elif client_of(call).kind == "replica":
        raise CommandError("ERR Command is not valid when client is a replica.")
    else:
        parts.replication.follow(*primary)
    call.reply.ok()


@command("ROLE", "Say whether this is a primary or a replica.", while_loading=True)
def role(call: Call) -> None:
    """A primary gives `master`, its offset, and each replica's address and offset. A replica gives
    `slave`, its primary's address, the state of the link, and its offset."""
    call.reply.value(report.role(parts_of(call).replication))


@connection_command(
    "WAIT",
    "Block until some replicas have logged every write so far, and give their number.",
    Arg("numreplicas", "integer"),
    Arg("timeout", "integer"),
)
def wait(call: Call) -> None:
    """`timeout` is in milliseconds, and 0 is for ever. When it runs out the reply is the number
    reached, so compare it with the number asked for. In `MULTI` or a script it does not wait.
    """
    client = client_of(call)
    replication = parts_of(call).replication
    if replication.link is not None or client.kind == "replica":
        raise CommandError("ERR WAIT cannot be used with replica instances.")
    wanted = parse.integer(call.args[1])
    milliseconds = parse.integer(call.args[2], "ERR timeout is not an integer or out of range")
    if milliseconds < 0:
        raise CommandError("ERR timeout is negative")
    count = replication.waits.count_now()
    if count >= wanted or session_of(call).wake is None:  # as in EXEC and scripts
        call.reply.integer(count)
        return

    def answer(count: int | None) -> None:
        client.on_close.remove(forget)
        if count is None:
            client.unblock(partial(call.reply.error, _DEMOTED))
        else:
            client.unblock(partial(call.reply.integer, count))

    waiting = Wait(wanted, answer)
    forget = partial(replication.waits.forget, waiting)
    client.on_close.append(forget)
    client.block()
    replication.waits.add(waiting, milliseconds)


@link_command(
    "REPL SYNC",
    "Turn this connection into a replica's link.",
    Arg("version", "integer"),
    Arg("history"),
    Arg("offset", "integer"),
    Arg("port", "integer"),
    Arg("host", optional=True),
)
def repl_sync(call: Call) -> None:
    """The `REPL` commands are for replicas to send, and `masteruser` needs `+repl`. They give all
    the data, whatever keys the user is limited to."""
    client = client_of(call)
    if len(call.args) > 7:
        raise wrong_arity("repl|sync")
    version, history, offset, port = call.args[2:6]
    if not 1 <= (spoken := parse.integer(version)) <= stream.VERSION:
        raise CommandError(f"ERR this server speaks replication up to version {stream.VERSION}")
    if not PATTERN.fullmatch(history):
        raise CommandError("ERR a history id is 40 hexadecimal digits")
    position = history.decode(), parse.integer_in(offset, -1, parse.INT64_MAX)
    address = _address(call.args[6] if call.args[6:] else client.host.encode(), port)
    if address is None or client.kind != "normal" or client.monitoring:
        raise CommandError("ERR this connection cannot become a replica's link")
    clustering = parts_of(call).clustering
    if clustering is not None and not clustering.may_feed(address):
        raise CommandError(_NOT_ITS_PRIMARY)
    parts_of(call).replication.attach(client, address, position, spoken)
    client.kind = "replica"
    call.reply.ok()


@link_command(
    "REPL MEMBER",
    "Ask whether this is the primary of a cluster's server.",
    Arg("node-id"),
    Arg("port", "integer"),
    Arg("host", optional=True),
)
def repl_member(call: Call) -> None:
    """It is refused unless the shard's record has that server at that address."""
    if len(call.args) > 5:
        raise wrong_arity("repl|member")
    address = _address(
        call.args[4] if call.args[4:] else client_of(call).host.encode(), call.args[3]
    )
    clustering = parts_of(call).clustering
    if not (clustering and address and clustering.may_feed(address, printable(call.args[2]))):
        raise CommandError(_NOT_ITS_PRIMARY)
    call.reply.ok()


@link_command(
    "REPL ADDED",
    "Say how long ago an old primary last took an add for a guard.",
    Arg("microseconds", "integer"),
)
def repl_added(call: Call) -> None:
    """A guard whose rebuild had begun by then loses its trust."""
    microseconds = parse.integer_in(call.args[2], 0, parse.INT64_MAX)
    parts_of(call).replication.add_heard_of(microseconds / 1e6)
    call.reply.ok()


def _replica_of(call: Call) -> Replica:
    replica = parts_of(call).replication.replicas.attached.get(client_of(call))
    if replica is None:
        raise CommandError("ERR this connection is not a replica's link")
    return replica


@link_command(
    "REPL ACK", "Say how far a replica has logged. There is no reply.", Arg("offset", "integer")
)
def repl_ack(call: Call) -> None:
    replica = _replica_of(call)
    offset = parse.integer_in(call.args[2], -1, parse.INT64_MAX)
    parts_of(call).replication.acknowledged(replica, offset)


@link_command("REPL PROMOTED", "Say that a replica has become a primary. There is no reply.")
def repl_promoted(call: Call) -> None:
    parts_of(call).replication.replica_promoted(_replica_of(call))
