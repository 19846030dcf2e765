"""Runs the steps that bring a local copy up to date, on a thread or as a task."""

import asyncio
import contextlib
import sys
import threading
import time
from collections.abc import Callable, Generator
from functools import partial
from typing import TypeAlias

from sketchd.guard.background import in_task, in_thread, reply_to, reply_to_async
from sketchd.guard.exchange import Request
from sketchd.guard.router import Router

# Each step is a request, which is sent its reply or its error, or None, to let others run.
Steps: TypeAlias = Generator[Request | None, object, None]


def _choose_clock() -> Callable[[], float]:
    """A lease must run out while the machine is suspended, which `time.monotonic` may not see."""
    name = "CLOCK_MONOTONIC_RAW" if sys.platform == "darwin" else "CLOCK_BOOTTIME"
    with contextlib.suppress(AttributeError, OSError):
        read = partial(time.clock_gettime, getattr(time, name))
        read()
        return read
    return time.perf_counter  # on Windows, `monotonic` may tick more slowly than a lease


clock = _choose_clock()


class Errand:
    """Every check that needs a new lease waits for the same one, until it is `release`d."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self.stepped = clock()  # when it last made progress
        self.is_long = False  # so that checks had better ask the server
        self.is_over = False  # done or abandoned, though it may not have ended yet

    def start(self, steps: Steps, ended: Callable[[], object]) -> None:
        """Raises RuntimeError if it cannot."""
        raise NotImplementedError

    def release(self) -> None:
        raise NotImplementedError

    def prolong(self) -> None:
        self.is_long = True
        self.release()

    def abandon(self) -> None:
        """It takes no further step. Any thread may call this."""
        self.is_over = True


class ThreadErrand(Errand):
    def __init__(self, router: Router) -> None:
        super().__init__(router)
        self._released = threading.Event()

    def start(self, steps: Steps, ended: Callable[[], object]) -> None:
        in_thread(partial(self._run, steps), lambda _: ended())

    def _run(self, steps: Steps) -> None:
        reply = None
        with contextlib.closing(steps), contextlib.suppress(StopIteration):
            while not self.is_over:
                request = steps.send(reply)
                self.stepped = clock()
                reply = request and reply_to(self._router, request)

    def release(self) -> None:
        self._released.set()

    def wait(self, seconds: float) -> bool:
        return seconds > 0 and self._released.wait(seconds)


class TaskErrand(Errand):
    def __init__(self, router: Router) -> None:
        super().__init__(router)
        self._released: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._task: asyncio.Task[object] | None = None

    def start(self, steps: Steps, ended: Callable[[], object]) -> None:
        self._task = in_task(self._run(steps))
        self._task.add_done_callback(lambda _: ended())

    async def _run(self, steps: Steps) -> None:
        reply = None
        with contextlib.closing(steps), contextlib.suppress(StopIteration):
            while not self.is_over:
                request = steps.send(reply)
                self.stepped = clock()
                reply = await (
                    reply_to_async(self._router, request) if request else asyncio.sleep(0)
                )

    def release(self) -> None:
        if not self._released.done():
            self._released.set_result(None)

    def abandon(self) -> None:
        super().abandon()
        if self._task is not None:
            with contextlib.suppress(RuntimeError):  # its loop is closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    async def wait(self, seconds: float) -> bool:
        return seconds > 0 and bool((await asyncio.wait([self._released], timeout=seconds))[0])
