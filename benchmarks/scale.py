"""`make bench-scale`: memory for each key, stalls, and restart speed, on large data.

It needs about 4 GB of memory and 3 GB of disk.
"""

import argparse
import itertools
import multiprocessing
import re
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from statistics import median

import hiredis

from benchmarks.servers import ITEM, LOG_ONLY, SKETCHD, Server

MILLION = 1_000_000


def sketchd() -> Server:
    """Not pinned, so that a snapshot's child can have the other core."""
    return Server("sketchd", SKETCHD + LOG_ONLY, core=None)


def pipe(server: Server, requests: Iterable[tuple[str | int, ...]], depth: int = 1000) -> None:
    remaining = iter(requests)
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        while batch := list(itertools.islice(remaining, depth)):
            link.sendall(b"".join(map(hiredis.pack_command, batch)))
            replies = b""
            while replies.count(b"\n") < len(batch):
                replies += link.recv(1 << 16)
            assert b"-" not in replies, replies[:200]


def keys(count: int) -> Iterator[str]:
    return (f"key:{number:012}" for number in range(count))


def _ping(port: int, parent: Connection) -> None:
    longest = 0.0
    with socket.create_connection(("127.0.0.1", port)) as link:
        for number in itertools.count():
            if parent.poll(0.001):
                break
            started = time.perf_counter()
            link.sendall(b"SET probe %d\r\n" % number)
            link.recv(64)
            longest = max(longest, time.perf_counter() - started)
    parent.send(longest)


@contextmanager
def longest_wait(server: Server, during: str) -> Iterator[None]:
    """Another process makes a logged write each millisecond."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=_ping, args=(server.port, theirs), daemon=True).start()
    time.sleep(0.5)
    yield
    ours.send(None)
    print(f"longest wait {during}: {1000 * ours.recv():.1f} ms")


def restart(server: Server) -> tuple[int, int, float]:
    """The writes replayed, the bytes read and the seconds taken, as the server reports them."""
    server.kill()
    server.start()
    found = re.search(r"replayed (\d+) writes, (\d+) bytes in all, in ([\d.]+) s", server.output())
    assert found
    return int(found[1]), int(found[2]), float(found[3])


def memory() -> None:
    for what, add in (("default Bloom filter", "BF.ADD"), ("small HyperLogLog", "PFADD")):
        with sketchd() as server:
            resident, used = server.resident_bytes(), server.client.info()["used_memory"]
            pipe(server, ((add, key, "item") for key in keys(MILLION)))
            resident = (server.resident_bytes() - resident) / MILLION
            used = (server.client.info()["used_memory"] - used) / MILLION
            print(f"{what}, of a million: {resident:.0f} bytes resident, {used:.0f} in used_memory")
            with longest_wait(server, "while they are snapshotted"):
                server.call("SAVE")
            _, size, seconds = restart(server)
            print(f"their snapshot, of {size / 1e6:.0f} MB, loads in {seconds:.1f} s")


def reserve() -> None:
    with sketchd() as server:
        times = []
        for _ in range(5):
            started = time.perf_counter()
            server.call("BF.RESERVE", "k", 0.01, 1000 * MILLION)
            times.append(time.perf_counter() - started)
            server.call("DEL", "k")
        print(f"reserving for a billion items: at most {1000 * max(times):.2f} ms")


def growth() -> None:
    def cost(server: Server, words: list[str], values: int) -> float:
        flags = ["-c", "50", "-P", "16"]
        return median(server.drive(400_000, flags, words, values).cpu_ns for _ in range(5))

    for count in (100, 10_000, 100_000, MILLION):
        with Server("sketchd", SKETCHD + LOG_ONLY) as server:
            pipe(server, (("BF.ADD", key, "item") for key in keys(count)))
            words = ["BF.EXISTS", "key:__rand_int__", "item"]
            print(f"pipelined BF.EXISTS over {count:,} keys: {cost(server, words, count):.0f} ns")
    for capacity in (10 * MILLION, 100 * MILLION, 1000 * MILLION):
        with Server("sketchd", SKETCHD + LOG_ONLY) as server:
            server.call("BF.RESERVE", "k", 0.01, capacity)
            spent = cost(server, ["BF.ADD", "k", ITEM], 10**9)
            print(f"pipelined BF.ADD at capacity {capacity:,}: {spent:.0f} ns")


def snapshot() -> None:
    with sketchd() as server:
        server.call("BF.RESERVE", "k", 0.01, 820 * MILLION, "NONSCALING")
        server.drive(2000, ["-c", "4"], ["BF.MADD", "k", *[ITEM] * 1000])  # touches every page
        time.sleep(2)
        with longest_wait(server, "while 1 GB is snapshotted"):
            server.call("SAVE")
        _, size, seconds = restart(server)
        print(f"that snapshot, of {size / 1e6:.0f} MB, loads at {size / 1e6 / seconds:.0f} MB/s")


def expiry() -> None:
    with sketchd() as server:
        started = time.time()
        pipe(server, (("BF.ADD", key, "item") for key in keys(MILLION)))
        deadline = int(time.time() + 2 * (time.time() - started)) + 5  # after the last is set
        pipe(server, (("EXPIREAT", key, deadline) for key in keys(MILLION)))
        time.sleep(deadline - time.time() - 1)
        with longest_wait(server, "while a million keys expire at once"):
            while server.client.dbsize() > 1:
                time.sleep(0.1)


def replay() -> None:
    for what, flags, count in (
        ("50 pipelining clients", "-c 50 -P 16", 3 * MILLION),
        ("50 clients that wait for each reply", "-c 50", MILLION),
        ("one client, so a record each", "-c 1", MILLION),
    ):
        with sketchd() as server:
            server.call("BF.RESERVE", "k", 0.01, 10 * MILLION)
            server.drive(count, flags.split(), ["BF.ADD", "k", ITEM])
            writes, _, seconds = restart(server)
            print(f"replay of single adds from {what}: {writes / seconds:,.0f} a second")


PARTS: dict[str, Callable[[], None]] = {
    part.__name__: part for part in (memory, reserve, growth, snapshot, expiry, replay)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    for name in parser.parse_args().only:
        PARTS[name]()
