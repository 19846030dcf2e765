"""Long jobs: the work of a request that would hold up other clients, done aside and in steps.

A request that needs one changes nothing, and waits. Its job holds the request's keys, by name and
in every database: they can be read, but not written, and do not expire. Once the work is done the
request runs again, as of the time at which it began, and is given the result. So it stays one
atomic command to replay, to snapshots and to other clients.
"""

from collections import deque
from collections.abc import Callable
from typing import TypeAlias

from sketchd.commands.framework.declare import Command
from sketchd.pacing import Paced
from sketchd.protocol.request import Request
from sketchd.sketches.core.contract import Sketch

MAX_JOBS = 16  # at once; any more wait for their turn
NO_JOBS = 2**62  # as `least_effort`

Wake: TypeAlias = Callable[[], None]  # has a waiting request run again, soon but not at once


class Waiting(Exception):
    """The request has changed nothing, and is to be run again when its session is woken."""


class Job:
    def __init__(self, wake: Wake, keys: list[bytes], memory: int) -> None:
        self.wake = wake
        self.keys = keys
        self.began = 0  # Unix milliseconds; 0 if it holds nothing, and so goes by the time it ends
        self.expires = 0  # the soonest deadline of its keys, or 0
        self.memory = memory  # set aside for its result
        self.is_refusable = False  # it is a client's write
        self.built: Sketch | None = None  # the sketch that its request was about to store
        self.staged = b""  # the name under which it logs its request in parts
        self.is_logging = False
        self.abandoned = False
        self.nanoseconds = 0  # that its steps took, kept by whoever has a clock
        self.paced: Paced

    def is_working(self) -> bool:
        return not (self.abandoned or self.paced.done)


class Jobs:
    """Whoever sets `on_start` and `least_effort` has to call `step` until none is running."""

    def __init__(self) -> None:
        self.busy = False  # some job has yet to end
        self.reserved = 0  # bytes
        self.least_effort = NO_JOBS  # in microseconds; less is done on the spot
        self.on_start: Callable[[], None] = _nothing
        self.running: deque[Job] = deque()  # next first
        self.live: list[Job] = []  # those too that are done, until their requests have run
        self.holders: dict[bytes, Job] = {}
        self._waiting: dict[Wake, None] = {}  # in the order of arrival
        self._draining = False  # a request waits for all jobs, so none may start

    def blocks(self, command: Command, request: Request, now: int, own: Job | None = None) -> bool:
        """Whether the request has to wait for a job, other than its own."""
        if command.every_key:
            must_wait = len(self.live) > (own in self.live)
            self._draining |= must_wait
            return must_wait
        index = command.next_key(request, 0) if self.holders else 0
        while index:
            job = self.holders.get(request.word(index))
            # A read must not see a key expire that the job will then find, or renew.
            if job is not None and job is not own and (command.write or 0 < job.expires <= now):
                return True
            index = command.next_key(request, index)
        return False

    def has_room_for(self, keys: list[bytes]) -> bool:
        is_full = self._draining or len(self.live) >= MAX_JOBS
        return not is_full and self.holders.keys().isdisjoint(keys)

    def set_aside(self, size: int) -> None:
        """Count memory that is in no key against the limit. A negative size gives it back."""
        self.reserved += size

    def wait(self, wake: Wake) -> None:
        """Until the next job ends."""
        self._waiting[wake] = None

    def stop_waiting(self, wake: Wake) -> None:
        self._waiting.pop(wake, None)

    def start(self, job: Job, work: Callable[[], object]) -> None:
        job.paced = Paced(work)
        self.live.append(job)
        self.busy = True
        self.reserved += job.memory
        self.holders.update(dict.fromkeys(job.keys, job))
        self.running.append(job)
        self.on_start()

    def step(self, keep_going: Callable[[], bool], may_log: bool = True) -> Job | None:
        """Give the next job a step, and say which that was."""
        for job in self.running:
            if may_log or not job.is_logging:
                break
        else:
            return None
        self.running.remove(job)
        job.paced.step(keep_going)
        if job.paced.done:
            job.wake()
        else:
            self.running.append(job)
        return job

    def end(self, job: Job) -> None:
        """Let go of its keys and its memory. Its request has to run at once, or not at all."""
        if job not in self.live:
            return
        self.live.remove(job)
        self.busy = bool(self.live)
        self.reserved -= job.memory
        self._draining = False
        for key in job.keys:
            self.holders.pop(key, None)
        self.wake_all()

    def wake_all(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for wake in waiting:
            wake()

    def abandon(self, job: Job) -> None:
        """Drop its work. If its request is run again, that starts from the beginning."""
        job.abandoned = True
        if job in self.running:
            self.running.remove(job)
        job.paced.abandon()
        self.end(job)

    def restart(self, jobs: list[Job]) -> None:
        for job in jobs:
            self.abandon(job)
            job.wake()

    def restart_holder(self, key: bytes) -> None:
        """For a change that cannot wait, as when a guard loses its trust."""
        if key in self.holders:
            self.restart([self.holders[key]])


def _nothing() -> None:
    pass
