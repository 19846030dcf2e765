"""The throwaway sketchd that each example runs against."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import redis


@contextlib.contextmanager
def running_sketchd() -> Iterator[redis.Redis]:
    with tempfile.TemporaryDirectory() as folder:
        socket, log = Path(folder, "socket"), Path(folder, "log")
        settings = ["--port", "0", "--unixsocket", socket, "--dir", folder, "--logfile", log]
        log.touch()
        with subprocess.Popen([sys.executable, "-m", "sketchd", *settings]) as server:
            try:
                while "Ready to accept" not in log.read_text():
                    if server.poll() is not None:
                        sys.exit(f"sketchd did not start\n{log.read_text()}")
                    time.sleep(0.05)
                with redis.Redis(unix_socket_path=str(socket)) as client:
                    yield client
            finally:
                server.terminate()
