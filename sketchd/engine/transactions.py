"""MULTI, EXEC and WATCH."""

from sketchd.commands.framework.arguments import Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import EXEMPT, Command, Family
from sketchd.commands.framework.errors import CommandError, Refusal
from sketchd.engine import dispatch, lookahead
from sketchd.engine.session import Session
from sketchd.engine.watches import Watch
from sketchd.protocol.framer import Framer
from sketchd.protocol.limits import ACCEPTED_BULK_LENGTH

command = Family("transactions")

MAX_WATCHED_KEYS = 1_000_000
REPLIES_TOO_LARGE = "ERR the replies are larger than client-query-buffer-limit"

_WATCH_COST = 512  # a key's places in the session's and the engine's tables


def session_of(call: Call) -> Session:
    assert isinstance(call, Session)
    return call


@command("MULTI", "Start a transaction.", unqueued=True, while_loading=True)
def multi(call: Call) -> None:
    session = session_of(call)
    if session.queue is not None:
        raise CommandError("ERR MULTI calls can not be nested")
    framer = Framer(ACCEPTED_BULK_LENGTH)
    call.reply.ok()
    session.queue, session.queued_framer = [], framer


@command("EXEC", "Run the queued commands as one.", unqueued=True, while_loading=True)
def exec_(call: Call) -> None:
    """No other command runs in between, and the log keeps all of them or none.

    Once the replies pass `client-query-buffer-limit`, each further read gets an error in its place.
    Writes still run.
    """
    session = session_of(call)
    queue = session.queue
    if queue is None:
        raise CommandError("ERR EXEC without MULTI")
    try:
        writes, watch_broken = _writes(queue), _is_watch_broken(session)
        refusal = _admit(session, queue) if writes else None
    except MemoryError as fault:
        refusal = dispatch.as_refusal(fault)
    if session.queue_broken:
        dispatch.abort_transaction(session, refusal)
        raise CommandError("EXECABORT Transaction discarded because of previous errors.")
    if refusal:
        dispatch.abort_transaction(session, refusal)
        raise CommandError(f"EXECABORT Transaction discarded because of: {refusal}")
    if watch_broken:
        session.end_transaction()
        call.reply.null_array()
    else:
        _run_whole(session, queue, writes)


def _admit(session: Session, queue: list[Command]) -> Exception | None:
    """Make room to log the transaction's writes, or say why they are refused."""
    if standing := session.engine.write_refusal:
        for queued in queue:
            if queued.write and (queued, standing[0]) not in EXEMPT:
                return Refusal(*standing)
    session.engine.journal.make_room(session.now, session.queued_requests.size)
    return None


def _is_watch_broken(session: Session) -> bool:
    watch = session.watch
    return watch is not None and (watch.is_broken or 0 < watch.deadline <= session.now)


def _writes(queue: list[Command]) -> bool:
    for queued in queue:  # noqa: SIM110
        if queued.write:
            return True
    return False


def _run_whole(session: Session, queue: list[Command], writes: bool) -> None:
    """A queued command can fail alone. Whatever cuts the queue short leaves it unfinished."""
    own_request, journal = session.request, session.engine.journal
    wake, session.wake = session.wake, None
    if writes:
        journal.begin()
    try:
        _run_queue(session, queue, dispatch.take_queued(session))
    except Exception as fault:
        if not writes:
            raise
        assert session.command is not None
        raise CommandError(dispatch.give_up(session, session.command, fault)) from None
    finally:
        session.request, session.wake = own_request, wake
    if writes:
        journal.end()


def _run_queue(session: Session, queue: list[Command], framer: Framer) -> None:
    reply = session.reply
    full = reply.size + reply.attached + session.engine.max_queued_bytes
    reply.array(len(queue))
    for queued in queue:
        request = lookahead.next_request(session, framer)
        assert request is not None
        session.request = request
        try:
            dispatch.admit(session, queued)
            if reply.size + reply.attached > full and "read" in queued.categories():
                raise CommandError(REPLIES_TOO_LARGE)
        except CommandError as error:
            reply.error(str(error))
            continue
        outcome = dispatch.run(session, queued)
        if session.observe_queued is not None:
            session.observe_queued(queued, request, outcome)


@command("DISCARD", "Drop the queued commands.", unqueued=True, while_loading=True)
def discard(call: Call) -> None:
    session = session_of(call)
    if session.queue is None:
        raise CommandError("ERR DISCARD without MULTI")
    session.end_transaction()
    call.reply.ok()


@command(
    "WATCH",
    "Make the next EXEC fail if any of these keys changes.",
    Key(many=True),
    unqueued=True,
    while_loading=True,
)
def watch(call: Call) -> None:
    """The keys count towards the size of the transaction."""
    session = session_of(call)
    if session.queue is not None:
        raise CommandError("ERR WATCH inside MULTI is not allowed")
    if session.watch is None:
        session.watch = Watch()
    _watch_keys(session, session.watch, call.args[1:])
    call.reply.ok()


def _watch_keys(session: Session, watch: Watch, keys: list[bytes]) -> None:
    if watch.count + len(keys) > MAX_WATCHED_KEYS:
        raise CommandError(f"ERR a client can watch at most {MAX_WATCHED_KEYS} keys")
    keys = session.engine.watches.new_keys(watch, session.db, keys)
    size = sum(map(len, keys)) + len(keys) * _WATCH_COST
    if session.queued_bytes + size > session.engine.max_queued_bytes:
        raise CommandError("ERR the watched keys are larger than client-query-buffer-limit")
    session.queued_bytes += size
    session.engine.watches.add(watch, session.db, keys)
    for key in keys:
        if session.lookup(key) is not None:
            watch.databases.add(session.db)
            deadline = session.deadline(key)
            if deadline and not 0 < watch.deadline < deadline:
                watch.deadline = deadline


@command("UNWATCH", "Forget the watched keys.", while_loading=True)
def unwatch(call: Call) -> None:
    session_of(call).end_transaction()  # inside MULTI it is queued, so only watches are left here
    call.reply.ok()
