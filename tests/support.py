"""Real servers, raw sockets and an in-process engine, for every kind of test."""

import os
import random
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import hiredis
import pytest
import redis

from sketchd.engine import dispatch, load_commands
from sketchd.engine.replay import Replayer
from sketchd.engine.session import Session
from sketchd.engine.state import Engine
from sketchd.protocol.request import Request
from sketchd.sketches.core import codec

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SKETCHD = [sys.executable, "-m", "sketchd"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT)}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # or every server compiles the source again
COMPILED = not dispatch.__file__.endswith(".py")

# Below the kernel's range for outgoing connections, so that a port stays free across a restart.
_PORT_BLOCKS = range(10000, 32000, 500)

load_commands()


def unavailable(what):
    """Skip for lack of something from outside; in CI, which installs it all, fail."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing, and CI must provide it")
    pytest.skip(f"{what} is missing")


def program(name):
    return shutil.which(name) or unavailable(name)


def _binds(probe, port):
    try:
        probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


def _own_ports():
    """Each once, from blocks that UDP sockets claim, so no other test gets a stopped server's."""
    with ExitStack() as claims:
        for first in _PORT_BLOCKS:
            if _binds(claims.enter_context(socket.socket(type=socket.SOCK_DGRAM)), first):
                for port in range(first, first + _PORT_BLOCKS.step):
                    with socket.socket() as probe:
                        is_free = _binds(probe, port)
                    if is_free:
                        yield port


free_port = _own_ports().__next__


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.01)
    return result


def run_sketchd(*arguments, **options):
    """Run the program to its end."""
    command = [*SKETCHD, *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": 120, "env": ENVIRONMENT, **options}
    return subprocess.run(command, check=False, **options)


class ServerProcess:
    """A sketchd, or with `command` another server that takes Redis's flags, on its own port."""

    def __init__(self, folder, *arguments, command=SKETCHD, port=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.dir = folder / "data"
        self.dir.mkdir(exist_ok=True)
        self.log_path = folder / "server.log"
        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.command = list(command)
        self.arguments = [str(argument) for argument in arguments]  # a conf file comes first
        self.process = None
        self._clients = []

    def start(self, wait=True):
        flags = ["--port", str(self.port), "--dir", str(self.dir)]
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*self.command, *self.arguments, *flags],
                stdout=log,
                stderr=subprocess.STDOUT,
                env=ENVIRONMENT,
                start_new_session=True,
            )
        if wait:
            wait_until(
                lambda: "Ready to accept" in self.log() or self.process.poll() is not None, 90
            )
            assert self.process.poll() is None, self.log()
        return self

    def log(self):
        """What it has said since its latest start."""
        return self.log_path.read_text(errors="replace")

    def client(self, **options):
        """A redis-py client that never retries, so that a lost connection shows."""
        options = {"socket_timeout": 60, "retry": None, **options}
        self._clients.append(redis.Redis("127.0.0.1", self.port, **options))
        return self._clients[-1]

    def wire(self):
        self._clients.append(Wire(self.port))
        return self._clients[-1]

    def stop(self):
        """SIGTERM; gives the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """SIGKILL to the server alone, as a crash would be."""
        self.process.kill()
        self.process.wait()

    def restart(self):
        assert self.stop() == 0, self.log()
        return self.start()

    def close_clients(self):
        while self._clients:
            self._clients.pop().close()

    def dispose(self):
        self.close_clients()
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def pack(*words):
    return hiredis.pack_command(words)


def split(words):
    """A lone string is a whole command line."""
    return words[0].split() if len(words) == 1 and isinstance(words[0], str) else words


class Error(str):
    """An error reply, which compares equal to its text."""


def new_reader():
    return hiredis.Reader(replyError=lambda text: Error(text), notEnoughData=...)


class Wire:
    """A socket that shows replies as they are, with errors as values."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self._reader = new_reader()

    def __call__(self, *words):
        self.socket.sendall(pack(*split(words)))
        return self.read()

    def read(self):
        while (reply := self._reader.gets()) is ...:
            data = self.socket.recv(1 << 16)
            if not data:
                raise ConnectionError("the server closed the connection")
            self._reader.feed(data)
        return reply

    def read_to_end(self):
        """Raw bytes, until the server closes the connection."""
        return b"".join(iter(lambda: self.socket.recv(1 << 16), b""))

    def close(self):
        self.socket.close()

    def abort(self):
        """Close with a reset, which the server can tell from the end of its requests."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()


class Driver:
    """The engine with no server, and a clock that the test moves: `driver.now += 1000`."""

    def __init__(self, seed=0):
        self.engine = Engine(random.Random(seed).randbytes)
        self.session = Session(self.engine)
        self.now = 1_800_000_000_000
        self.batches = []

    def __call__(self, *words):
        args = [word if isinstance(word, bytes) else str(word).encode() for word in split(words)]
        self.session.now = self.now
        dispatch.execute(self.session, Request.of(args))
        reader = new_reader()
        reader.feed(self.session.reply.take())
        reply = reader.gets()
        assert not str(reply).startswith("ERR internal error"), reply
        return reply

    def logged(self):
        """Every batch journalled so far."""
        self.batches += self.engine.journal.take()
        return self.batches

    def replayed(self):
        """A new engine that has been given only the journal."""
        engine = Engine(None)
        replayer = Replayer(engine)
        for batch_time, requests in self.logged():
            replayer.apply(batch_time, requests)
        return engine


def contents(engine):
    """Everything stored, in a form that compares equal only if the bytes are."""
    return {
        (db, entry.key): (entry.deadline, codec.encode(entry.value))
        for db, database in enumerate(engine.keyspace.databases)
        for entry in database.order
    }


def as_dict(reply):
    """A RESP2 or RESP3 map, with its names as text."""
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
    return {name.decode(): value for name, value in pairs}
