"""Applies logged changes, from the log or from a primary."""

from collections.abc import Callable

from sketchd.commands.declare import TABLE, Command
from sketchd.commands.errors import OUT_OF_MEMORY, CommandError
from sketchd.engine import dispatch
from sketchd.engine.session import Session
from sketchd.engine.state import Engine
from sketchd.protocol.framer import Framer, ProtocolError
from sketchd.sketches.codec import NEWER_SKETCHD

_LONGEST_LOGGED_BULK = 2**40  # it was accepted once, whatever the settings are now


class ReplayError(Exception):
    """A logged request cannot have the effect that it had."""

    @property
    def is_newer(self) -> bool:
        """Whether the cause is a later version's command or layout, and not damage."""
        return str(self).startswith("ERR unknown command") or str(self).endswith(NEWER_SKETCHD)


def _raise(error: ReplayError) -> None:
    raise error


class Replayer:
    """`on_error` raises by default. If it returns, that request is skipped."""

    def __init__(self, engine: Engine, on_error: Callable[[ReplayError], None] = _raise) -> None:
        self._session = Session(engine)
        self._session.replaying = True
        self._framer = Framer(_LONGEST_LOGGED_BULK)
        self._on_error = on_error
        self.requests = 0

    def apply(self, time: int, requests: bytes) -> None:
        """Run whole batches of the journal, as of their own time."""
        session = self._session
        framer = self._framer
        session.now = time
        framer.feed(requests)
        try:
            args = framer.next()
            while args is not None:
                args = self._apply_and_read_on(args)
            if framer.unread() or session.db:
                raise ProtocolError("a batch is cut short")
        except ProtocolError as error:
            self._framer = Framer(_LONGEST_LOGGED_BULK)
            session.select(0)
            self._on_error(ReplayError(str(error)))

    def _apply_and_read_on(self, args: list[bytes]) -> list[bytes] | None:
        """Single adds to one key are run as one request, so that their cache misses overlap."""
        following = self._framer.next()
        try:
            command = dispatch.find(self._session, args)
            if command.many_form and _adds_to_same_key(following, args):
                while following is not None and _adds_to_same_key(following, args):
                    args.append(following[2])
                    following = self._framer.next()
                    self.requests += 1
                command = TABLE[command.many_form]
            self._session.args = args
            self._run(command)
        except CommandError as error:
            self._on_error(ReplayError(str(error)))
        return following

    def _run(self, command: Command) -> None:
        session = self._session
        if not command.write and command.name != "select":
            raise CommandError(f"{command.title()} is not a write")
        if dispatch.run(session, command):
            # A request can change something and then fail. One that only fails was never logged.
            error = session.reply.take()[1:-2].decode()
            if error == OUT_OF_MEMORY:
                raise MemoryError("there is not enough memory for the logged data")
            if not (command.write and session.dirty):
                raise CommandError(f"{command.title()} failed: {error}")
        session.reply.truncate(0)
        self.requests += 1


def _adds_to_same_key(request: list[bytes] | None, first: list[bytes]) -> bool:
    if request is None or len(request) != 3:
        return False
    word = request[0]
    key = request[1]
    return word == first[0] and key == first[1]
