"""Runs a local cluster's servers: passes on what they say, restarts them, and stops them."""

import ctypes
import logging
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sketchd
from sketchd.tools.errors import ToolError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_FIRST_DELAY, _LONGEST_DELAY = 0.1, 10.0
_SETTLED_SECONDS = 30  # after which a server's end is not put down to its start
_PR_SET_PDEATHSIG = 1


@dataclass
class _Child:
    index: int
    arguments: list[str]
    process: subprocess.Popen[bytes] | None = None
    starts: int = 0
    start_at: float = 0.0  # the latest, or while there is no process, the next
    delay: float = _FIRST_DELAY
    unfinished: bytes = b""  # of its output's last line


class Supervisor:
    """`say` is given a server's number and each line of its output."""

    def __init__(self, arguments: list[list[str]], say: Callable[[int, bytes], None]) -> None:
        self._children = [_Child(*each) for each in enumerate(arguments)]
        self._say = say
        self._pipes = selectors.DefaultSelector()
        self._is_stopping = False

    def run(self) -> None:
        """Until SIGTERM or SIGINT. Raises ToolError if one cannot start, or stops uncleanly."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._ask_to_stop)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as a server does
        try:
            while not self._is_stopping:
                for child in self._children:
                    self._tend(child)
                self._relay(_POLL_SECONDS)
        finally:
            unclean = self._stop_all()
        if unclean:
            raise ToolError(f"not every shard stopped cleanly: {', '.join(map(str, unclean))}")

    def _ask_to_stop(self, number: int, frame: object) -> None:
        self._is_stopping = True

    def _tend(self, child: _Child) -> None:
        now = time.monotonic()
        if child.process is None:
            if now >= child.start_at:
                self._start(child)
        elif (status := child.process.poll()) is not None:
            self._relay(0)
            child.process = None
            if now - child.start_at >= _SETTLED_SECONDS:
                child.delay = _FIRST_DELAY
            elif child.starts == 1 and status == 1:
                raise ToolError(f"shard {child.index} cannot start")
            how = f"signal {-status}" if status < 0 else f"status {status}"
            log.warning("shard %d ended by %s, and restarts in %g s", child.index, how, child.delay)
            child.start_at, child.delay = now + child.delay, min(2 * child.delay, _LONGEST_DELAY)

    def _start(self, child: _Child) -> None:
        # Without -P, Python would prefer whatever code the current folder holds.
        is_here = Path(sketchd.__file__).parent.parent == Path.cwd()
        child.process = subprocess.Popen(
            [sys.executable, *["-P"] * (not is_here), "-m", "sketchd", *child.arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that Ctrl-C reaches each only once, from here
            preexec_fn=partial(_end_with, os.getpid()),
        )
        child.starts, child.start_at = child.starts + 1, time.monotonic()
        assert child.process.stdout is not None
        self._pipes.register(
            child.process.stdout, selectors.EVENT_READ, (child, child.process.stdout)
        )

    def _relay(self, seconds: float) -> None:
        for key, _ in self._pipes.select(seconds):
            (child, pipe), data = key.data, os.read(key.fd, 1 << 16)
            *lines, child.unfinished = (child.unfinished + (data or b"\n")).split(b"\n")
            for line in filter(None, lines):
                self._say(child.index, line)
            if not data:
                self._pipes.unregister(pipe)
                pipe.close()

    def _stop_all(self) -> list[int]:
        """Gives those that failed. One that had yet to handle signals had written nothing."""
        running = {it.index: it.process for it in self._children if it.process is not None}
        for process in running.values():
            process.terminate()
        while any(process.poll() is None for process in running.values()):
            self._relay(_POLL_SECONDS / 10)
        self._relay(0)
        return [at for at, it in running.items() if it.returncode not in (0, -signal.SIGTERM)]


def _end_with(parent: int) -> None:
    """On Linux, a supervisor that is killed leaves no server behind to hold its ports."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != parent:
            os._exit(1)
