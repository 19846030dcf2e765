"""What a client may do before it has logged in, and while it is subscribed."""

from typing import Protocol

from sketchd.commands.framework.declare import Command
from sketchd.commands.framework.errors import CommandError
from sketchd.engine.session import Permit, Session
from sketchd.protocol.request import Request
from sketchd.server.access.user import User

_WHILE_SUBSCRIBED = ("subscribe", "unsubscribe", "ping", "quit", "reset")


class Client(Protocol):
    session: Session
    user: User | None
    channels: dict[bytes, None]


class Confined(Permit):
    def __init__(self, client: Client) -> None:
        self._client = client

    def check(self, command: Command, request: Request) -> None:
        client = self._client
        if client.user is not None:
            client.user.permissions.check(command, request)
        elif not command.no_auth:
            raise CommandError("NOAUTH Authentication required.")
        is_listening = client.channels and not client.session.reply.resp3
        if is_listening and command.name not in _WHILE_SUBSCRIBED:
            raise CommandError(
                f"ERR Can't execute '{command.name}': only SUBSCRIBE / UNSUBSCRIBE / PING / QUIT"
                " / RESET are allowed in this context"
            )
