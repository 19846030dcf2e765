"""The threads and tasks that make requests, so that a caller can stop waiting for one.

A client's own timeouts bound neither its retries, nor DNS, nor asking the Sentinels. The threads
are daemons, and not an executor's, so that one that hangs does not keep the program from ending.
"""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable, Coroutine
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from sketchd.guard.exchange import Request
from sketchd.guard.router import Router

_IDLE_SECONDS = 2  # after which a thread ends
_HUNG_SECONDS = 1  # a request this old is waiting for the network, where it holds no lock

_Job: TypeAlias = tuple[Callable[[], object], Callable[[object], object]]
_idle_threads: list[SimpleQueue[_Job]] = []
_tasks: set[asyncio.Task[Any]] = set()  # the loop holds only weak references
_requests: dict[int, float] = {}  # when each thread's request began
_gate = threading.Lock()  # held during a fork, so that none begins


def in_task(work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def in_thread(work: Callable[[], object], then: Callable[[object], object]) -> None:
    """`then` is given the result. Raises RuntimeError if no thread can be started."""
    try:
        jobs = _idle_threads.pop()
    except IndexError:
        jobs = SimpleQueue()
        threading.Thread(target=_serve, args=[jobs], name="sketchd.guard", daemon=True).start()
    jobs.put((work, then))


def _serve(jobs: SimpleQueue[_Job]) -> None:
    while True:
        try:
            work, then = jobs.get(timeout=_IDLE_SECONDS)
        except Empty:
            with contextlib.suppress(ValueError):  # a caller has just taken this thread
                _idle_threads.remove(jobs)
                return
            continue
        result = work()
        _idle_threads.append(jobs)  # first, so that the caller's next check finds this thread
        then(result)
        del work, then, result


def reply_to(router: Router, request: Request) -> object:
    """The reply, or the error that came in its place."""
    thread = threading.get_ident()
    with _gate:
        _requests[thread] = time.monotonic()
    try:
        return router.ask(request)[0]
    except Exception as error:
        return error
    finally:
        del _requests[thread]


async def reply_to_async(router: Router, request: Request) -> object:
    try:
        return (await router.ask_async(request))[0]
    except Exception as error:
        return error


def _before_fork() -> None:
    """A program cannot know of these requests, and its child must not inherit a lock from one."""
    _gate.acquire()
    while any(time.monotonic() - began < _HUNG_SECONDS for began in list(_requests.values())):
        time.sleep(0.001)


def _in_child() -> None:
    global _gate
    _gate = threading.Lock()  # a thread that was waiting for the old one may be halfway to it
    _idle_threads.clear()
    _requests.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=lambda: _gate.release(), after_in_child=_in_child
    )
