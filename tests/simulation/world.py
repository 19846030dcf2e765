"""Virtual time, on which processes run, pause, die, and talk over links that can fail."""

import asyncio
import contextlib
import heapq
import itertools
from collections import deque


class World:
    def __init__(self, random):
        self.random = random
        self.now = 0.0
        self.faults = []  # exceptions that nothing caught
        self.cut = set()  # pairs of ports, as frozensets, between which nothing passes
        self.ends = []
        self._processes = []
        self._due = []
        self._order = itertools.count()

    def spawn(self, booted_at=0.0):
        self._processes.append(Process(self, booted_at))
        return self._processes[-1]

    def schedule(self, when, process, handle):
        heapq.heappush(self._due, (max(when, self.now), next(self._order), process, handle))
        return handle

    def advance(self, seconds):
        end = self.now + seconds
        while self._due and self._due[0][0] <= end:
            self.now, _, process, handle = heapq.heappop(self._due)
            if handle.cancelled():
                continue
            if not process.alive:
                process.unrun.append(handle)
            elif process.is_paused():
                self.schedule(process.paused_until, process, handle)
            else:
                asyncio._set_running_loop(process)
                handle._run()
        asyncio._set_running_loop(None)
        self.now = end

    def heal(self, pairs):
        self.cut -= set(pairs)
        for end in self.ends:
            end.pump()

    def end(self):
        """Unwind every task, the dead processes' too, so that nothing is left to the collector."""
        for process in self._processes:
            process.alive, process.paused_until = True, 0.0
            for handle in process.unrun:
                self.schedule(self.now, process, handle)
        while tasks := [it for each in self._processes for it in each.tasks if not it.done()]:
            for task in tasks:
                task.cancel()
            self.advance(0.01)
        for process in self._processes:
            process.alive = False


class Process(asyncio.AbstractEventLoop):
    """The event loop of one run of a program. A killed one just stops."""

    def __init__(self, world, booted_at):
        self.world = world
        self.alive = True
        self.paused_until = 0.0  # as by SIGSTOP, so its clock runs on
        self.tasks = []
        self.unrun = []
        self._booted_at = booted_at
        self._disk_free_at = 0.0

    @contextlib.contextmanager
    def running(self):
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            yield
        finally:
            asyncio._set_running_loop(outer)

    def pause(self, seconds):
        self.paused_until = max(self.paused_until, self.world.now + seconds)

    def is_paused(self):
        return self.world.now < self.paused_until

    def time(self):
        return self.world.now - self._booted_at

    def call_soon(self, callback, *args, context=None):
        return self.call_later(0, callback, *args, context=context)

    def call_later(self, delay, callback, *args, context=None):
        handle = asyncio.Handle(callback, args, self, context)
        return self.world.schedule(self.world.now + delay, self, handle)

    def call_at(self, when, callback, *args, context=None):
        return self.call_later(when - self.time(), callback, *args, context=context)

    def run_in_executor(self, executor, step):
        """Steps take time, in which the process can die, and keep their order."""
        future = self.create_future()

        def run():
            try:
                outcome = future.set_result, step()
            except Exception as error:
                outcome = future.set_exception, error
            if not future.cancelled():
                outcome[0](outcome[1])

        start = max(self._disk_free_at, self.world.now)
        self._disk_free_at = start + self.world.random.uniform(0, 0.002)
        self.world.schedule(self._disk_free_at, self, asyncio.Handle(run, (), self))
        return future

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        self.tasks.append(asyncio.Task(coroutine, loop=self, **options))
        return self.tasks[-1]

    def launch(self, coroutine):
        """A task that nothing awaits, and whose exception is a fault."""
        task = self.create_task(coroutine)
        task.add_done_callback(lambda _: task.cancelled() or task.result())
        return task

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        self.world.faults.append(context.get("exception") or RuntimeError(context["message"]))


class End:
    """One end of a connection. It serves as a transport, and as a stream's writer."""

    def __init__(self, process, ports, receive, lose):
        self.process = process
        self.transport = self
        self.other = None
        self._ports = frozenset(ports)
        self._receive, self._lose = receive, lose
        self._closed = False
        self._unsent = deque()  # None is the end of the stream
        self._arrives_at = 0.0
        process.world.ends.append(self)

    def write(self, data):
        if not self._closed:
            self._unsent.append(data)
            self.pump()

    async def drain(self):
        """Nothing is ever too much."""

    def close(self):
        if not self._closed:
            self.write(None)
            self._closed = True
            self.process.call_soon(self._lose)

    def abort(self):
        """What a cut has held up is lost."""
        if not self._closed:
            self._unsent.clear()
        self.close()

    def is_closing(self):
        return self._closed

    def get_write_buffer_size(self):
        return 0

    def pump(self):
        world = self.process.world
        while self._unsent and self._ports not in world.cut:
            self._arrives_at = max(self._arrives_at, world.now + world.random.uniform(1e-4, 3e-3))
            handle = asyncio.Handle(self.other.take, (self._unsent.popleft(),), self.other.process)
            world.schedule(self._arrives_at, self.other.process, handle)

    def take(self, data):
        if data is None:
            self.abort()
        elif not self._closed:
            self._receive(data)
