"""Commands that take snapshots or stop the server."""

from functools import partial

from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Flag, OneOf
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError
from sketchd.server.admin.context import client_of, parts_of

command = partial(Family("server"), admin=True)


@command("SAVE", "Take a snapshot, and reply when it is on disk.", no_multi=True)
def save(call: Call) -> None:
    """Only the caller waits; other clients are served meanwhile."""
    client = client_of(call)

    def reply(failure: str) -> None:
        if failure:
            client.unblock(partial(call.reply.error, f"ERR the snapshot failed: {failure}"))
        else:
            client.unblock(call.reply.ok)

    client.block()
    parts_of(call).storage.snapshots.request(reply)


@command("BGSAVE", "Start a snapshot.", Flag("SCHEDULE"))
def bgsave(call: Call) -> None:
    """With `SCHEDULE`, one that is already under way is followed by another."""
    schedule = parse.options(call.args[1:], ("SCHEDULE",), (), SYNTAX)
    snapshots = parts_of(call).storage.snapshots
    if snapshots.in_progress() and not schedule:
        raise CommandError("ERR Background save already in progress")
    call.reply.simple(f"Background saving {'scheduled' if snapshots.in_progress() else 'started'}")
    snapshots.request()


@command("BGREWRITEAOF", "Start a snapshot, which retires the log before it.")
def bgrewriteaof(call: Call) -> None:
    snapshots = parts_of(call).storage.snapshots
    when = "scheduled" if snapshots.in_progress() else "started"
    call.reply.simple(f"Background append only file rewriting {when}")
    snapshots.request()


@command("LASTSAVE", "Give the Unix time of the last snapshot.", while_loading=True)
def lastsave(call: Call) -> None:
    call.reply.integer(int(parts_of(call).storage.snapshots.last_save))


@command(
    "SHUTDOWN",
    "Sync the log and stop the server.",
    OneOf("save-selector", Flag("NOSAVE"), Flag("SAVE")),
    Flag("NOW"),
    Flag("FORCE"),
    no_multi=True,
    while_loading=True,
)
def shutdown(call: Call) -> None:
    """A last snapshot is taken with `SAVE`, or if the log is off and `save` is set.

    `NOSAVE` prevents it. `NOW` and `FORCE` are accepted and change nothing.
    """
    options = parse.options(call.args[1:], ("NOSAVE", "SAVE", "NOW", "FORCE"), (), SYNTAX)
    if "SAVE" in options and "NOSAVE" in options:
        raise CommandError(SYNTAX)
    parts = parts_of(call)
    if "SAVE" in options or "NOSAVE" in options:
        parts.save_on_stop = "SAVE" in options
    client_of(call).block()  # no reply: the connection closes with the process
    parts.stop_requested.set()
