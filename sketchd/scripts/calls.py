"""Runs the commands that a script calls, by the same dispatch as a client's own."""

from sketchd.commands.framework.declare import Command
from sketchd.commands.framework.errors import CommandError, UnknownCommand
from sketchd.engine import dispatch
from sketchd.engine.session import Session
from sketchd.engine.state import Engine
from sketchd.protocol.request import Request

_FORBIDDEN_GROUPS = ("connection", "scripting", "transactions")
_HARMLESS = ("echo", "ping", "select", "wait")
_IDLE = [b"PING"]


class TooManyWrites(Exception):
    """The script's record in the log would be larger than a transaction may be."""


class Calls:
    """A session of its own keeps a script's replies, protocol and database from its client's.

    That session cannot be woken, so its commands run straight through. Its time stands still, so
    the journal keeps all that they change in one batch.
    """

    def __init__(self, engine: Engine) -> None:
        self._own = self._caller = Session(engine)
        self._request = Request()
        self._idle = Request.of(_IDLE)
        self._read_only = False
        self._db = self._written = 0
        self._allowed: set[Command] = set()

    def begin(self, caller: Session, read_only: bool) -> None:
        own = self._own
        self._caller, self._read_only, self._db, self._written = caller, read_only, caller.db, 0
        own.client, own.permit, own.now = caller.client, caller.permit, caller.now
        if own.db != caller.db:
            own.select(caller.db)

    def end(self) -> None:
        """The client's reply waits for whatever the script's writes have to wait for."""
        own, caller = self._own, self._caller
        if own.wrote:
            caller.wrote, own.wrote = True, False
        if own.held_until:
            caller.held_until, own.held_until = max(caller.held_until, own.held_until), 0.0
        if caller.db != self._db:
            caller.select(self._db)
        own.client = own.permit = None
        own.request, self._request, self._caller = self._idle, Request(), own

    def run(self, words: list[bytes], resp3: bool) -> bytes:
        """The command's reply in RESP, be it an error."""
        own, caller, request = self._own, self._caller, self._request
        own.reply.truncate(0)
        try:
            command = self._find(words)
            if command not in self._allowed:
                self._allow(command)
            if self._read_only and (command.write or command.name == "publish"):
                raise CommandError("ERR Write commands are not allowed from read-only scripts.")
        except CommandError as error:
            own.reply.error(str(error))
            return own.reply.take()
        if command.write:
            self._written += request.end
            if self._written > own.engine.max_queued_bytes:
                raise TooManyWrites
        own.reply.resp3 = resp3
        outcome = dispatch.execute(own, request)
        if caller.db != own.db:
            caller.select(own.db)  # for MONITOR
        if caller.observe_queued is not None:
            caller.observe_queued(command, request, outcome)
        return own.reply.take()

    def is_permitted(self, words: list[bytes]) -> bool | None:
        """None if the words are no command."""
        command = None
        try:
            command = self._find(words)
            self._own.check_permission(command, self._request)
        except CommandError:
            return None if command is None else False
        return True

    def _find(self, words: list[bytes]) -> Command:
        self._request.load(words)
        try:
            return dispatch.find(self._own, self._request)
        except CommandError as error:
            if isinstance(error, UnknownCommand) or self._own.command is None:
                raise CommandError("ERR Unknown Redis command called from script") from None
            message = "ERR Wrong number of args calling Redis command from script"
            raise CommandError(message) from None

    def _allow(self, command: Command) -> None:
        """Refuse what acts on the connection or the server, and not on data."""
        is_forbidden = command.group in _FORBIDDEN_GROUPS and command.name not in _HARMLESS
        if is_forbidden or command.admin or command.no_multi or command.name.startswith("acl|"):
            raise CommandError("ERR This Redis command is not allowed from script")
        self._allowed.add(command)
