"""What one user may do, in the form that is checked before each of its requests."""

import re

from sketchd import cpu
from sketchd.commands.framework.declare import Command
from sketchd.commands.framework.errors import CommandError
from sketchd.commands.framework.glob import compile_glob
from sketchd.engine.session import Permit
from sketchd.protocol.request import Request

_WILD = re.compile(rb"[?[\\]|\*.*\*", re.DOTALL)


class Patterns:
    """Most are a whole name or have one star, and those are matched with no regular expression."""

    def __init__(self, globs: list[bytes]) -> None:
        plain = [glob for glob in globs if not _WILD.search(glob)]
        self._names = {glob for glob in plain if b"*" not in glob}
        self._ends = [tuple(glob.split(b"*")) for glob in plain if b"*" in glob]
        self._others = [compile_glob(glob) for glob in globs if _WILD.search(glob)]

    def match(self, request: Request, index: int) -> bool:
        data, start, end = request.data, request.word_start(index), request.word_end(index)
        for head, tail in self._ends:
            if (
                len(head) + len(tail) <= end - start
                and cpu.equal(data, start, cpu.view(head), 0, len(head))
                and cpu.equal(data, end - len(tail), cpu.view(tail), 0, len(tail))
            ):
                return True
        name = request.word(index)
        if name in self._names:
            return True
        for matches in self._others:  # noqa: SIM110 (a compiled method cannot hold a generator)
            if matches(name):
                return True
        return False


class Permissions(Permit):
    """Patterns are None where everything is allowed."""

    def __init__(
        self,
        user_name: str,
        commands: bytes,
        readable: Patterns | None,
        writable: Patterns | None,
        channels: Patterns | None,
    ) -> None:
        self.unrestricted = all(commands) and writable is None and channels is None
        self._user_name = user_name
        self._commands = commands  # a flag for each, by its number
        self._readable = readable
        self._writable = writable
        self._channels = channels

    def allows_channel(self, name: bytes) -> bool:
        return self._channels is None or self._channels.match(Request.of([name]), 0)

    def check(self, command: Command, request: Request) -> None:
        if not self._commands[command.number] and not command.no_auth:
            raise CommandError(
                f"NOPERM User {self._user_name} has no permissions"
                f" to run the '{command.name}' command"
            )
        patterns = self._writable if command.write else self._readable
        if patterns is not None:
            index = 0
            while index := command.next_key(request, index):
                if not patterns.match(request, index):
                    raise CommandError("NOPERM No permissions to access a key")
        if self._channels is not None and command.name in ("subscribe", "publish"):
            for index in range(1, request.count if command.name == "subscribe" else 2):
                if not self._channels.match(request, index):
                    raise CommandError("NOPERM No permissions to access a channel")
