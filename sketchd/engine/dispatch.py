"""Finds a request's command, decides whether it may run, and runs it."""

import logging

from sketchd import cpu
from sketchd.commands.framework.declare import EXEMPT, TABLE, Command
from sketchd.commands.framework.errors import (
    DEPOSED,
    HALF_DONE,
    OUT_OF_MEMORY,
    CommandError,
    Redirect,
    Refusal,
    UnknownCommand,
    wrong_arity,
)
from sketchd.engine.jobs import Waiting
from sketchd.engine.outcomes import DONE, FAILED, QUEUED, REJECTED, WAITING
from sketchd.engine.session import Session
from sketchd.protocol.framer import Framer
from sketchd.protocol.limits import ACCEPTED_BULK_LENGTH
from sketchd.protocol.request import Request
from sketchd.protocol.text import printable
from sketchd.sketches.core.contract import NoRoom, SketchError
from sketchd.trust.causes import Cause
from sketchd.trust.verdict import Deposed

log = logging.getLogger(__name__)

LOADING = "LOADING sketchd is loading the dataset in memory"

_LONGEST_NAME = 64
_QUEUED_ARGUMENT_COST = 48
_SHORT_REPLY = 64
# What a handler raises on purpose, leaving nothing that a replay would not repeat.
_DELIBERATE = CommandError, SketchError, NoRoom, Deposed

# The spellings that were used lately, and their commands, so that most lookups make no object.
_recent: list[tuple[bytes, Command | None]] = [(b"", None)] * 256


def execute(session: Session, request: Request) -> int:
    """Run one request at `session.now`, writing its reply to `session.reply`."""
    outcome = REJECTED
    try:
        command = find(session, request)
        admit(session, command)
        if session.queue is not None and not command.unqueued:
            _enqueue(session, command)
            return QUEUED
    except CommandError as error:
        _reject(session, error)
    except Waiting:
        outcome = WAITING
    else:
        if session.engine.jobs.busy and _must_wait(session, command):
            return WAITING
        return run(session, command)
    return outcome


def resume(session: Session) -> int:
    """Run a request that was WAITING again, once its session has been woken."""
    engine, now = session.engine, session.now
    if session.job is not None and session.job.is_working():
        return WAITING
    session.end_job()
    if session.job is None:
        return execute(session, session.request)
    counts = engine.keyspace_hits, engine.keyspace_misses  # as its first run left them
    try:
        if session.job.is_refusable:
            engine.journal.cut()  # a replica can wait only for the first write of a batch
        return execute(session, session.request)
    finally:
        session.job, session.now = None, now
        engine.keyspace_hits, engine.keyspace_misses = counts


def _must_wait(session: Session, command: Command) -> bool:
    """If so, the session will be woken."""
    jobs = session.engine.jobs
    if session.wake is None:
        return False
    if session.queue is not None and command.name == "exec":
        framer = Framer(ACCEPTED_BULK_LENGTH)
        framer.view(session.queued_requests)
        for queued in session.queue:
            request = framer.next()
            assert request is not None
            if jobs.blocks(queued, request, session.now):
                break
        else:
            return False
    elif not jobs.blocks(command, session.request, session.now):
        return False
    jobs.wait(session.wake)
    return True


def find(session: Session, request: Request) -> Command:
    """Make this the session's request. Gives its command, if that exists and the arity is right."""
    session.request = request
    start = request.spans[2 * request.first]
    length = request.spans[2 * request.first + 1] - start
    place = _place_of_name(request.data, start, length)
    word, command = _recent[place]
    if (
        command is None
        or length != len(word)
        or not cpu.equal(request.data, start, cpu.view(word), 0, length)
    ):
        command = _look_up(session, request, place)
    session.command = command
    if request.count < -command.arity or 0 < command.arity != request.count:
        raise wrong_arity(command.name)
    return command


def _place_of_name(data: cpu.Bytes, start: int, length: int) -> int:
    """A hash of a name's length and its last 8 bytes, which headers fill up if it is short."""
    return cpu.multiply(cpu.load64(data, start + length - 8) ^ length, 0x9E3779B97F4A7C15) >> 56


def _look_up(session: Session, request: Request, place: int) -> Command:
    word = request.word(0)
    session.command = None
    command = TABLE.get(word) or TABLE.get(word[:_LONGEST_NAME].upper())
    if command is None or (command.internal and not session.replaying):
        raise _unknown_command(request)
    if command.subcommands:
        return _find_subcommand(command, request.word(1)) if request.count > 1 else command
    if not command.internal:
        _recent[place] = word, command
    return command


def admit(session: Session, command: Command) -> None:
    engine = session.engine
    if session.permit is not None:
        session.permit.check(command, session.request)
    if engine.loading and not command.while_loading:
        raise CommandError(LOADING)
    if engine.gate is not None:
        engine.gate.check(session, command)
    if command.write and engine.write_refusal and (command, engine.write_refusal[0]) not in EXEMPT:
        raise Refusal(*engine.write_refusal)


def run(session: Session, command: Command) -> int:
    """Run an admitted command on `session.request`. An error replaces any reply begun."""
    assert command.handler is not None
    start, wrote = session.reply.size, session.wrote
    if command.write:
        session.engine.journal.begin()
        session.begin_write()
    try:
        if command.write:
            _hold_reply(session, command)
            _make_room(session, session.request)
        command.handler(session)
        if command.write:
            # On a full disk a delete is logged even if it finds nothing, as the log may lack why.
            if session.engine.write_refusal is not None:
                session.dirty = True
            session.end_write()
            session.engine.journal.end()
        return DONE
    except Waiting:
        outcome = WAITING
        session.reply.truncate(start)
        if command.write:
            session.end_write()
            session.engine.journal.end()
        session.wrote = wrote
    except Exception as fault:
        outcome = FAILED
        _fail(session, command, fault, start)
    return outcome


def _make_room(session: Session, request: Request) -> None:
    """For a write's record and its reply, while it can still be refused."""
    is_logged = session.job is not None and session.job.staged
    session.engine.journal.make_room(session.now, 0 if is_logged else request.end - request.start)
    size = _SHORT_REPLY + 4 * request.count
    if session.reply.size + size > session.reply.capacity:
        session.reply.reserve(size)


def _fail(session: Session, command: Command, fault: Exception, reply_start: int) -> None:
    session.reply.truncate(reply_start)
    if not command.write:
        error = describe(command, as_refusal(fault))
    elif session.may_have_changed() and not isinstance(fault, _DELIBERATE):
        error = give_up(session, command, fault)
    else:
        fault = as_refusal(fault)
        session.end_write()
        tell_refused(session, command, fault)
        session.engine.journal.end()
        error = describe(command, fault)
    session.reply.error(error)
    session.engine.count_error(error)


def give_up(session: Session, command: Command, fault: Exception) -> str:
    """For a change that stays unfinished. Only a server with no log sends the reply."""
    session.engine.guards.write_failed()
    log.error("%s failed midway", command.title(), exc_info=fault)
    session.logged = True
    session.end_write()
    return HALF_DONE


def as_refusal(fault: Exception) -> Exception:
    """For an exception that has changed nothing."""
    if isinstance(fault, MemoryError):
        return Refusal(Cause.MEMORY, OUT_OF_MEMORY)
    return Refusal(Cause.READ_ONLY, DEPOSED) if isinstance(fault, Deposed) else fault


def describe(command: Command, fault: Exception) -> str:
    """The error reply for what a handler raised."""
    if isinstance(fault, CommandError):
        return str(fault)
    if isinstance(fault, SketchError):
        return f"ERR {fault}"
    log.error("Fault in %s", command.title(), exc_info=fault)
    return f"ERR internal error in '{command.name}'; see the server's log"


def tell_refused(session: Session, command: Command, fault: Exception | None) -> None:
    """Let a command react, on `session.request`, if the server had no memory or no log for it."""
    if command.refused and isinstance(fault, Refusal) and fault.cause is not Cause.READ_ONLY:
        wrote = session.wrote
        session.engine.journal.begin()
        session.begin_write()
        try:
            command.refused(session, fault.cause)
        finally:
            session.logged = True  # the request itself did not run
            session.end_write()
            session.wrote = wrote
        session.engine.journal.end()
        _hold_reply(session, command)  # a guard's copies have to hear that it has lost its trust


def _hold_reply(session: Session, command: Command) -> None:
    if session.engine.guards.seconds < session.engine.guards.leases.until:
        session.outwait_leases(command)


def _enqueue(session: Session, command: Command) -> None:
    assert session.queue is not None
    assert session.queued_framer is not None
    if command.no_multi:
        raise CommandError("ERR Command not allowed inside a transaction")
    request = session.request
    size = request.count * _QUEUED_ARGUMENT_COST
    for index in range(request.count):
        size += request.word_end(index) - request.word_start(index)
    if session.queued_bytes + size > session.engine.max_queued_bytes:
        raise CommandError("ERR transaction is larger than client-query-buffer-limit")
    try:
        session.queued_framer.make_room(request.count)
        session.queued_requests.reserve(request.end - request.start)
    except MemoryError:
        raise Refusal(Cause.MEMORY, OUT_OF_MEMORY) from None
    session.queued_requests.put_span(request.data, request.start, request.end)
    session.queued_bytes += size
    session.queue.append(command)
    session.reply.put(b"+QUEUED\r\n")


def take_queued(session: Session) -> Framer:
    """End the transaction, and give its requests, which last until the next one is queued."""
    framer = session.queued_framer
    assert framer is not None
    framer.view(session.queued_requests)
    session.end_transaction()
    return framer


def abort_transaction(session: Session, error: Exception | None) -> None:
    """Drop the queued commands, which `error` keeps from running."""
    own_request, queue = session.request, session.queue or []
    session.engine.journal.begin()
    framer = take_queued(session)
    for command in queue:
        request = framer.next()
        assert request is not None
        session.request = request
        tell_refused(session, command, error)
    session.request = own_request
    session.engine.journal.end()


def _reject(session: Session, fault: CommandError) -> None:
    command = session.command
    error = str(fault)
    session.engine.count_error(error)
    if command is not None:
        tell_refused(session, command, fault)
    if session.queue is not None and command is not None and command.name == "exec":
        abort_transaction(session, fault)
        if not isinstance(fault, Redirect):
            error = f"EXECABORT Transaction discarded because of: {error.removeprefix('ERR ')}"
    elif session.queue is not None:
        session.queue_broken = True
    session.reply.error(error)


def _find_subcommand(container: Command, word: bytes) -> Command:
    command = container.subcommands.get(word[:_LONGEST_NAME].upper())
    if command is None:
        raise CommandError(
            f"ERR unknown subcommand '{printable(word)}'. Try {container.title()} HELP."
        )
    return command


def _unknown_command(request: Request) -> CommandError:
    args = request.words()
    shown = ""
    for word in args[1:129]:
        if len(shown) < 128:
            shown += f"'{printable(word, 128 - len(shown))}' "
    message = f"ERR unknown command '{printable(args[0])}'"
    return UnknownCommand(f"{message}, with args beginning with: {shown}" if shown else message)
