"""EVAL and its kin, and SCRIPT."""

from functools import partial

from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Flag, Key, OneOf
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import CommandError
from sketchd.engine.transactions import REPLIES_TOO_LARGE, session_of
from sketchd.scripts.runner import Runner
from sketchd.server.admin.context import parts_of

command = Family("scripting")
# Not a write itself: each of its calls is admitted, logged and held for leases as what it is.
running_command = partial(command, every_key=True)

_OPERANDS = (
    Arg("numkeys", "integer"),
    Key(optional=True, many=True),
    Arg("arg", optional=True, many=True),
)


def _runner(call: Call) -> Runner:
    parts = parts_of(call)
    if not parts.settings.scripts:
        raise CommandError("ERR scripts are turned off; the setting 'scripts yes' turns them on")
    return parts.scripts


def _evaluate(call: Call, by_sha: bool, read_only: bool) -> None:
    runner, session = _runner(call), session_of(call)
    key_count = parse.integer(call.word(2))
    if key_count < 0:
        raise CommandError("ERR Number of keys can't be negative")
    if key_count > call.word_count() - 3:
        raise CommandError("ERR Number of keys can't be greater than number of args")
    script = runner.find(call.word(1)) if by_sha else runner.add(call.view(1), to_keep=False)
    if script is None:
        raise CommandError("NOSCRIPT No matching script. Please use EVAL.")
    reply = runner.run(session, script, key_count, read_only)
    if session.wake is None and call.reply.size > session.engine.max_queued_bytes:
        raise CommandError(REPLIES_TOO_LARGE)  # within EXEC, which cannot pause for the client
    call.reply.put(reply)


@running_command("EVAL", "Run a Lua script.", Arg("script"), *_OPERANDS)
def eval_(call: Call) -> None:
    """It needs the setting `scripts`, as all of these commands do. See [Scripts](scripts.md)."""
    _evaluate(call, by_sha=False, read_only=False)


@running_command("EVALSHA", "Run a cached script.", Arg("sha1"), *_OPERANDS)
def evalsha(call: Call) -> None:
    _evaluate(call, by_sha=True, read_only=False)


@running_command("EVAL_RO", "Run a Lua script that may not write.", Arg("script"), *_OPERANDS)
def eval_ro(call: Call) -> None:
    _evaluate(call, by_sha=False, read_only=True)


@running_command("EVALSHA_RO", "Run a cached script that may not write.", Arg("sha1"), *_OPERANDS)
def evalsha_ro(call: Call) -> None:
    _evaluate(call, by_sha=True, read_only=True)


@command("SCRIPT LOAD", "Cache a script, and give its SHA-1.", Arg("script"))
def script_load(call: Call) -> None:
    call.reply.bulk(_runner(call).add(call.view(2), to_keep=True).sha)


@command("SCRIPT EXISTS", "Ask whether scripts are cached.", Arg("sha1", many=True))
def script_exists(call: Call) -> None:
    runner = _runner(call)
    call.reply.value([int(runner.find(sha) is not None) for sha in call.args[2:]])


@command("SCRIPT FLUSH", "Empty the cache of scripts.", OneOf("mode", Flag("ASYNC"), Flag("SYNC")))
def script_flush(call: Call) -> None:
    runner = _runner(call)
    if [word.upper() for word in call.args[2:]] not in ([], [b"ASYNC"], [b"SYNC"]):
        raise CommandError("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
    runner.flush()
    call.reply.ok()


@command("SCRIPT KILL", "Say that no script is running.")
def script_kill(call: Call) -> None:
    """No command is served while a script runs. One that runs too long is stopped unasked."""
    _runner(call)
    raise CommandError("NOTBUSY No scripts in execution right now.")
