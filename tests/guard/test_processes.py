"""Local copies across processes: forks, stopped readers, restarts, and the end of a guard."""

import asyncio
import gc
import mmap
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref

import pytest
import redis
import redis.asyncio

from sketchd.guard import AsyncGuard, Guard, background
from tests.guard.flavours import EXACT, PATIENT, Flavour
from tests.support import ENVIRONMENT, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def fork(work):
    if child := os.fork():
        return child
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def succeeds(child):
    return os.waitpid(child, 0)[1] == 0


def local_guard(port, **options):
    return Guard(redis.Redis("127.0.0.1", port, **options), "g", timeout=PATIENT, local=True)


def is_right(guard):
    return guard.check_many(["nobody", "real", "new"]) == [False, True, True]


def test_no_reader_denies_a_key_whose_add_has_returned(new_server):
    """Readers ask for the next key, so they hold a lease without it, and then for the last."""
    server = new_server()
    writer = Guard(server.client(), "g", timeout=PATIENT)
    writer.rebuild([0], capacity=1000, grace=0, error=1e-6)
    shared = memoryview(mmap.mmap(-1, 64)).cast("q")  # the last key; then each reader's progress

    def read(place, guard):
        while (last := shared[0]) >= 0:
            assert guard.check(last), last
            if not guard.check(last + 1):
                shared[place] = last + 1
            time.sleep(0.0002)

    def read_with_threads():
        guard = local_guard(server.port)
        threading.excepthook = lambda _: os._exit(1)
        threading.Thread(target=read, args=[1, guard]).start()
        read(2, guard)

    def read_with_asyncio():
        read(3, Flavour(True).guard(server.port, local=True, retry_after=0.01))

    def add(count):
        for key in range(shared[0] + 1, shared[0] + 1 + count):
            writer.add(key)
            shared[0] = key

    def await_readers():
        wait_until(lambda: min(shared[1:4]) > shared[0])
        wait_until(lambda: "cmdstat_guard.lease" in server.client().info("commandstats"))

    readers = [fork(read_with_threads), fork(read_with_asyncio)]
    try:
        await_readers()
        add(20)
        for reader in readers * 3:
            os.kill(reader, signal.SIGSTOP)
            add(2)
            os.kill(reader, signal.SIGCONT)
            await_readers()
        for interrupt in (server.kill, server.stop):
            interrupt()
            server.start()
            writer = Guard(server.client(), "g")
            add(3)
            await_readers()
            add(10)
        writer.rebuild(range(shared[0] + 1), **EXACT)
        add(10)
        await_readers()
    finally:
        shared[0] = -1
        for reader in readers:
            os.kill(reader, signal.SIGCONT)
        assert [succeeds(reader) for reader in readers] == [True, True]


def test_children_use_the_copy_that_they_inherit(relay, writer):
    guard = relay.warm(local_guard(relay.port))
    writer.add("new")
    relay.counts.clear()

    def work():
        for _ in range(5):
            assert is_right(guard)
            time.sleep(0.005)

    children = [fork(work) for _ in range(3)]
    work()
    assert [succeeds(child) for child in children] == [True] * 3
    assert (relay.counts["COPY"], relay.counts["CHECK"]) == (0, 0)


@pytest.mark.parametrize("command", ["FETCH", "LEASE"])
def test_a_child_does_not_wait_for_its_parents_request(relay, writer, monkeypatch, command):
    monkeypatch.setattr(background, "_HUNG_SECONDS", 0.1)
    guard = local_guard(relay.port)
    relay.hold(command)
    wait_until(lambda: guard.check("real") and relay.counts[command])
    stuck = relay.gates.pop(command)
    writer.add("new")
    relay.counts.clear()
    is_done = mmap.mmap(-1, 1)

    def work():
        while not is_done[0]:
            assert is_right(guard)
            time.sleep(0.005)

    child = fork(work)
    try:
        wait_until(lambda: relay.counts["LEASE"] > 1)
    finally:
        is_done[0] = 1
        assert succeeds(child)
    assert relay.counts["COPY"] == (command == "FETCH")
    stuck.set()
    assert is_right(relay.warm(guard))


def test_a_fork_waits_for_a_request_that_holds_a_lock(server, writer, monkeypatch):
    class Locking(redis.Connection):
        def send_packed_command(self, *args, **options):
            with lock:
                if threading.current_thread().name == "sketchd.guard" and is_armed.is_set():
                    is_held.set()
                    time.sleep(0.05)
                super().send_packed_command(*args, **options)

    monkeypatch.setattr(background, "_HUNG_SECONDS", 10)
    lock, is_armed, is_held = threading.RLock(), threading.Event(), threading.Event()
    pool = redis.ConnectionPool(connection_class=Locking, host="127.0.0.1", port=server.port)
    guard = Guard(redis.Redis(connection_pool=pool), "g", timeout=PATIENT, local=True)
    is_armed.set()
    checker = threading.Thread(target=guard.check, args=["nobody"])
    checker.start()
    is_held.wait()
    assert succeeds(fork(lambda: lock.acquire(blocking=False) or os._exit(1)))
    is_armed.clear()
    checker.join()


def test_a_child_shares_no_socket_with_its_parents_event_loop(relay, writer):
    flavour = Flavour(True)
    guard = AsyncGuard(client := flavour.client(relay.port), "g", timeout=PATIENT, local=True)
    flavour.clients.append(client)

    async def work():
        await asyncio.sleep(0.02)
        return await guard.check_many(["nobody", "real"]) == [False, True]

    def is_local():
        relay.counts.clear()
        return flavour.settle(work()) and not relay.counts["CHECK"]

    wait_until(is_local)
    relay.counts.clear()  # the download may have fallen in the last try
    assert succeeds(fork(lambda: asyncio.run(work()) or os._exit(1)))
    assert (relay.counts["COPY"], relay.counts["CHECK"]) == (0, 0)
    assert is_local()
    flavour.close()


def test_a_dropped_guard_stops_its_download_and_frees_its_threads(relay, writer, monkeypatch):
    monkeypatch.setattr(background, "_IDLE_SECONDS", 0.01)
    monkeypatch.setattr(background, "_idle_threads", idle := [])
    others = set(threading.enumerate())
    writer.rebuild(["real"], capacity=1_000_000, grace=0)
    relay.hold("FETCH")
    guard = local_guard(relay.port)
    wait_until(lambda: guard.check("real") and relay.counts["FETCH"])
    threads = [it for it in set(threading.enumerate()) - others if it.name == "sketchd.guard"]
    dropped, guard = weakref.ref(guard), None
    wait_until(lambda: dropped() is None)
    relay.release()
    wait_until(lambda: not any(thread.is_alive() for thread in threads))
    assert threads and not idle and relay.counts["FETCH"] == 1


async def test_a_dropped_guard_cancels_its_task(relay, writer):
    relay.hold("FETCH")
    async with redis.asyncio.Redis(
        host="127.0.0.1", port=relay.port, socket_timeout=None
    ) as client:
        guard = AsyncGuard(client, "g", timeout=PATIENT, local=True)
        while not relay.counts["FETCH"]:
            assert await guard.check("nobody") is False
        (task,) = asyncio.all_tasks() - {asyncio.current_task()}
        del guard
        gc.collect()
        await asyncio.wait([task], timeout=PATIENT)
        assert task.cancelled()


PROGRAM = """
import os, sys, time
del os.fork, os.register_at_fork, time.clock_gettime
sys.modules["uvloop"] = None
import redis
from sketchd.guard import Guard

client = redis.Redis("127.0.0.1", int(sys.argv[1]), socket_timeout=None)
guard = Guard(client, "g", timeout=60, local=True)
print(guard.check_many(["real", "nobody"]))
input()
"""


def test_a_program_ends_during_a_download_and_needs_nothing_of_unix(relay, writer):
    relay.hold("FETCH")
    command = [sys.executable, "-c", PROGRAM, str(relay.port)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=ENVIRONMENT, text=True, **pipes) as program:
        wait_until(lambda: relay.counts["FETCH"] or program.poll() is not None)
        assert program.communicate("\n", PATIENT) == ("[True, False]\n", "")
    assert program.returncode == 0
