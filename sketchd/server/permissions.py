"""What one user may do, in the form that is checked before each of its requests."""

from collections.abc import Callable
from typing import TypeAlias

from sketchd.commands.declare import Command
from sketchd.commands.errors import CommandError

Matcher: TypeAlias = Callable[[bytes], object]


class Permissions:
    """A list of patterns is None where everything is allowed."""

    def __init__(
        self,
        user_name: str,
        commands: bytes,
        readable: list[Matcher] | None,
        writable: list[Matcher] | None,
        channels: list[Matcher] | None,
    ) -> None:
        self.unrestricted = all(commands) and writable is None and channels is None
        self._user_name = user_name
        self._commands = commands  # a flag for each, by its number
        self._readable = readable
        self._writable = writable
        self._channels = channels

    def check(self, command: Command, args: list[bytes]) -> None:
        if not self._commands[command.number] and not command.no_auth:
            raise CommandError(
                f"NOPERM User {self._user_name} has no permissions"
                f" to run the '{command.name}' command"
            )
        patterns = self._writable if command.write else self._readable
        if patterns is not None:
            for key in command.keys(args):
                if not _matches(patterns, key):
                    raise CommandError("NOPERM No permissions to access a key")
        if self._channels is not None and command.group == "pubsub":
            for channel in _channels_named(command, args):
                if not _matches(self._channels, channel):
                    raise CommandError("NOPERM No permissions to access a channel")


def _matches(patterns: list[Matcher], name: bytes) -> bool:
    for pattern in patterns:  # noqa: SIM110 (a compiled function cannot hold a generator)
        if pattern(name):
            return True
    return False


def _channels_named(command: Command, args: list[bytes]) -> list[bytes]:
    return {"subscribe": args[1:], "publish": args[1:2]}.get(command.name, [])
