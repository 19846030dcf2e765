"""What storage takes from outside: its settings, and the machine's clocks, threads and children."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections.abc import AsyncGenerator, Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from typing import NoReturn, Protocol, TypeVar

from sketchd import cpu
from sketchd.engine.keyspace import Keyspace
from sketchd.storage import huge_pages, snapshot_file
from sketchd.storage.records import FileHeader
from sketchd.storage.recovery import BOOT_ID
from sketchd.storage.syscalls import write_all
from sketchd.trust.rule import Moment

log = logging.getLogger(__name__)

T = TypeVar("T")

# While a thread loads data, the loop waits this long for the GIL after each system call.
_SWITCH_SECONDS = 0.0002
_PIECE_BYTES = 512 * 1024


class Withdrawn(OSError):
    """A snapshot's child was ended, as nobody wanted its work any more."""


class Settings(Protocol):
    dir: str
    appendonly: bool
    appendfsync: str
    save: tuple[tuple[int, int], ...]
    auto_aof_rewrite_percentage: int
    auto_aof_rewrite_min_size: int


class Machine:
    """To run on virtual time, replace the executors, the two clocks, and the steps of a fork."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.boot_id = BOOT_ID
        self.unix_ms: Callable[[], int] = cpu.unix_ms
        self.seconds: Callable[[], float] = lambda: cpu.monotonic_ns() / 1e9
        # One thread, so that syncs and changes to the folder happen in the order asked.
        self.disk: Executor = ThreadPoolExecutor(1, "disk")
        self.background: Executor | None = None  # the loop's own
        self._child = 0
        sys.setswitchinterval(_SWITCH_SECONDS)

    def now(self) -> Moment:
        return Moment(self.unix_ms(), self.seconds())

    def on_disk_thread(self, step: Callable[[], T]) -> asyncio.Future[T]:
        return self.loop.run_in_executor(self.disk, step)

    def in_background(self, step: Callable[[], T]) -> asyncio.Future[T]:
        return self.loop.run_in_executor(self.background, step)

    async def prepare_to_fork(self, gathering_from: int) -> None:
        if huge_pages.resident_bytes() >= gathering_from:
            for stretch in await self.in_background(huge_pages.stretches):
                await self.in_background(partial(huge_pages.gather, stretch))

    def write_snapshot(
        self, file: int, header: FileHeader, data: Keyspace, spare: int
    ) -> asyncio.Future[None]:
        """Start writing the data as it is at this very moment, leaving `spare` bytes free."""
        self._child = snapshot_file.fork_writer(file, header, data, spare)
        return self.in_background(partial(self._wait_for, self._child))

    async def stream_from_child(self, pieces: Iterable[bytes]) -> AsyncGenerator[bytes, None]:
        """A child reads them as of the first step, which it takes with no wait. Raises OSError."""
        pipe, far = os.pipe()

        def write(stop_if_orphaned: object) -> None:  # a pipe fails by itself
            for piece in pieces:
                write_all(far, piece)

        with open(pipe, "rb") as near:
            try:
                self._child = snapshot_file.fork(far, write)
            finally:
                os.close(far)
            ended = self.in_background(partial(self._wait_for, self._child))
            reading = self.in_background(bytes)
            try:
                while True:
                    reading = self.in_background(partial(near.read, _PIECE_BYTES))
                    if not (piece := await asyncio.shield(reading)):
                        break
                    yield piece
                await ended
            finally:
                self.end_child()
                await asyncio.gather(ended, reading, return_exceptions=True)

    def end_child(self) -> None:
        child, self._child = self._child, 0
        if child:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)

    def stop(self) -> None:
        self.end_child()
        self.disk.shutdown()

    def halt(self, why: str) -> NoReturn:
        """End the process as a crash would, so that nothing more is sent or saved."""
        try:
            log.critical(why)
            self.end_child()
        finally:
            os._exit(1)

    def _wait_for(self, child: int) -> None:
        try:
            snapshot_file.wait_for_writer(child)
        except OSError:
            if self._child:
                raise
            raise Withdrawn("it was no longer wanted") from None
        finally:
            self._child = 0
