"""SLOWLOG and MONITOR: the two places where requests are shown, and so where secrets are cut."""

import itertools
import time
from collections import deque
from typing import NamedTuple, Protocol

from sketchd.commands.framework.declare import Command
from sketchd.engine.session import Session
from sketchd.protocol.inline import quote_word
from sketchd.protocol.request import Request
from sketchd.server.config.settings import Settings, find_setting
from sketchd.server.observe.statistics import NEVER, Statistics

_REDACTED = memoryview(b"(redacted)")
# The most arguments shown of one request, and the most bytes of each.
_SLOWLOG_LIMITS = (32, 128)
_MONITOR_LIMITS = (1024, 1024)


class Client(Protocol):
    session: Session
    host: str
    address: str
    name: str
    monitoring: bool

    def push(self, message: bytes) -> None: ...


class SlowEntry(NamedTuple):
    id: int
    unix_time: int
    microseconds: int
    words: list[bytes]
    address: str
    client_name: str


class Tracer:
    def __init__(self, settings: Settings, statistics: Statistics) -> None:
        self.slowlog: deque[SlowEntry] = deque()  # newest first
        self._settings = settings
        self._statistics = statistics
        self._monitors: list[Client] = []
        self._next_id = itertools.count().__next__
        self._slow_ns = NEVER

    def start_monitor(self, client: Client) -> None:
        if not client.monitoring:
            client.monitoring = True
            self._monitors.append(client)
            self.configure()

    def stop_monitor(self, client: Client) -> None:
        if client.monitoring:
            client.monitoring = False
            self._monitors.remove(client)
            self.configure()

    def trace(self, client: Client, command: Command, request: Request, nanoseconds: int) -> None:
        most = (_MONITOR_LIMITS if self._monitors else _SLOWLOG_LIMITS)[0]
        count = request.count
        args = _without_secrets(command, [request.view(at) for at in range(min(most, count))])
        if nanoseconds >= self._slow_ns and command.name != "exec":  # its commands are there
            words = _shortened(args, count, *_SLOWLOG_LIMITS)
            when, took = int(time.time()), nanoseconds // 1000
            self.slowlog.appendleft(
                SlowEntry(self._next_id(), when, took, words, client.address, client.name)
            )
        if self._monitors and not command.admin:
            origin = client.address if client.host else "unix"
            shown = " ".join(map(quote_word, _shortened(args, count, *_MONITOR_LIMITS)))
            line = f"+{time.time():.6f} [{client.session.db} {origin}] {shown}\r\n".encode()
            for monitor in list(self._monitors):
                monitor.push(line)

    def configure(self) -> None:
        settings = self._settings
        if self.slowlog.maxlen != settings.slowlog_max_len:
            kept = itertools.islice(self.slowlog, settings.slowlog_max_len)
            self.slowlog = deque(kept, settings.slowlog_max_len)
        microseconds = settings.slowlog_log_slower_than
        self._slow_ns = NEVER if microseconds < 0 else microseconds * 1000
        self._statistics.trace_from_ns = 0 if self._monitors else self._slow_ns


def _without_secrets(command: Command, args: list[memoryview]) -> list[memoryview]:
    """Only what is known to be harmless is kept, as a mistyped request holds a password too."""
    if command.name == "auth":
        return args[:1] + [_REDACTED] * len(args[1:])
    if command.name == "acl|setuser":
        return args[:3] + [_REDACTED] * len(args[3:])
    if command.name == "hello":
        harmless = (b"2", b"3")
        return args[:1] + [
            word if at == 0 and word in harmless else _REDACTED for at, word in enumerate(args[1:])
        ]
    if command.name == "config|set":
        shown = args[:2] + [_REDACTED] * len(args[2:])
        for at in range(2, len(args) - 1, 2):
            setting = find_setting(str(args[at][:64], "latin-1"))
            if setting is not None:
                shown[at] = args[at]
            if setting is None or setting.secret:
                break  # a password with a space in it may have become several arguments
            shown[at + 1] = args[at + 1]
        return shown
    return args


def _shortened(args: list[memoryview], count: int, most_words: int, longest: int) -> list[bytes]:
    words = [
        bytes(word)
        if len(word) <= longest
        else b"%b... (%d more bytes)" % (bytes(word[:longest]), len(word) - longest)
        for word in args[:most_words]
    ]
    if count > most_words:
        words[-1] = b"... (%d more arguments)" % (count - most_words + 1)
    return words
