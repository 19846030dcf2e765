"""A seeded soak: thousands of clients, some of them bad, with snapshots throughout. Linux only.

It ends by killing the server amid the traffic. It passes if the restarted server has every write
that was acknowledged, memory and descriptors stayed flat, and the server logged no fault.
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import random
import resource
import socket
import struct
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Self

import hiredis
import uvloop

from benchmarks.servers import SKETCHD, Server

Request = tuple[str | bytes | int, ...]

ROGUES = 20
FEWEST_SNAPSHOTS = 8
ALLOWED_GROWTH = 1.10
MEGABYTE = 1 << 20
MESSAGE = "x" * 200

FLAGS = ["--save", "", "--client-output-buffer-limit", "pubsub 64kb 0 0"]
SET_UP = [
    "BF.RESERVE seen 0.000001 2000000",
    "CMS.INITBYDIM left 1000 3",
    "CMS.INITBYDIM right 1000 3",
    "TOPK.RESERVE top 20",
    "TDIGEST.CREATE times",
    "CBF.RESERVE present 0.01 10000",
]
JUNK = [
    b"*1\r\n$536870912\r\n",
    b"*1048576\r\n",
    b"*2\r\n:1\r\n",
    b'ECHO "',
    b"POST / HTTP/1.1\r\n",
]


@dataclass
class Ledger:
    items: list[str] = field(default_factory=list)  # acknowledged by the filter `seen`
    increments_sent: int = 0
    increments_acknowledged: int = 0
    deeds: Counter[str] = field(default_factory=Counter)
    overheads: list[int] = field(default_factory=list)  # resident bytes that are not data
    descriptors: list[int] = field(default_factory=list)


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self._decoder = hiredis.Reader(notEnoughData=...)

    @classmethod
    async def open(cls, port: int) -> Self:
        return cls(*await asyncio.open_connection("127.0.0.1", port))

    def send(self, *requests: Request) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(b"".join(map(hiredis.pack_command, requests)))

    async def ask(self, *requests: Request) -> list[Any]:
        self.send(*requests)
        replies = []
        while len(replies) < len(requests):
            if (reply := self._decoder.gets()) is not ...:
                for part in reply if isinstance(reply, list) else [reply]:
                    if isinstance(part, Exception):
                        raise part
                replies.append(reply)
            elif data := await self.reader.read(1 << 16):
                self._decoder.feed(data)
            else:
                raise ConnectionResetError
        return replies

    def vanish(self) -> None:
        """With a reset, as a crashed machine's peer would see it."""
        if not self.writer.is_closing():
            no_linger = struct.pack("ii", 1, 0)
            peer = self.writer.get_extra_info("socket")
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        self.writer.transport.abort()


def other_request(rng: random.Random) -> Request:
    """On a bounded set of keys and items, so that the data stops growing."""
    item, key = rng.randrange(5000), f"churn:{rng.randrange(200)}"
    requests: list[Request] = [
        ("BF.EXISTS", "seen", item),
        ("PFADD", "distinct", item),
        ("PFCOUNT", "distinct"),
        ("TOPK.ADD", "top", item),
        ("TDIGEST.ADD", "times", item),
        ("CBF.ADD", "present", item),
        ("BF.ADD", key, item % 50),
        ("PEXPIRE", key, rng.randrange(1, 500)),
        ("DEL", key),
        ("SCAN", 0),
        ("PUBLISH", "news", MESSAGE),
    ]
    return rng.choice(requests)


async def behave(link: Link, name: str, pause: float, ledger: Ledger) -> None:
    rng = random.Random(name)
    for number in itertools.count():
        await asyncio.sleep(rng.expovariate(1 / pause))
        item = f"{name}:{number}"
        requests = [
            ("BF.ADD", "seen", item),
            *[other_request(rng) for _ in range(rng.randrange(6))],
        ]
        counts = rng.random() < 0.3
        if counts:
            pair: list[Request] = [("CMS.INCRBY", side, item, 1) for side in ("left", "right")]
            requests += [("MULTI",), *pair, ("EXEC",)]
        ledger.increments_sent += counts
        await link.ask(*requests)
        ledger.increments_acknowledged += counts
        ledger.items.append(item)
        ledger.deeds["requests"] += len(requests)


async def misbehave(port: int, name: str, ledger: Ledger) -> None:
    rng = random.Random(name)
    while True:
        link = await Link.open(port)
        deed = rng.choice(["vanished", "stalled", "sent junk"])
        with contextlib.suppress(ConnectionError):
            if deed == "vanished":  # inside a transaction, and inside a request
                link.send(("WATCH", rng.randbytes(8)), ("MULTI",), ("CMS.INCRBY", "left", "x", 1))
                link.writer.write(b"*1\r\n$4\r\nEX")
            elif deed == "stalled":
                link.writer.transport.pause_reading()  # type: ignore[attr-defined]
                stalls: list[list[Request]] = [[("SUBSCRIBE", "news")], [("DUMP", "left")] * 20]
                link.send(*rng.choice(stalls))
            else:
                link.writer.write(rng.choice([b"", *JUNK]) + rng.randbytes(rng.randrange(20_000)))
        await asyncio.sleep(rng.uniform(0, 1 if deed == "stalled" else 0.1))
        link.vanish()
        ledger.deeds[deed] += 1


async def watch(server: Server, seconds: float, ledger: Ledger) -> None:
    """Take one snapshot after another, and a sample after each."""
    link = await Link.open(server.port)
    end = time.monotonic() + seconds
    while time.monotonic() < end or ledger.deeds["snapshots"] < FEWEST_SNAPSHOTS:
        _, memory = await link.ask(("SAVE",), ("INFO", "memory"))
        fields = dict(line.split(b":") for line in memory.splitlines()[1:])
        ledger.overheads.append(int(fields[b"used_memory_rss"]) - int(fields[b"used_memory"]))
        ledger.descriptors.append(len(os.listdir(f"/proc/{server.process.pid}/fd")))
        ledger.deeds["snapshots"] += 1
        await asyncio.sleep(0.3)


async def soak(server: Server, options: argparse.Namespace) -> Ledger:
    ledger = Ledger()
    links = []
    for _ in range(options.connections):
        links.append(await Link.open(server.port))
        # A connection keeps its small buffers, so first grow them to the most that it will need.
        await links[-1].ask(*[("ECHO", MESSAGE)] * 8)
    pause = options.connections / options.rate
    work = [behave(link, f"{options.seed}:{at}", pause, ledger) for at, link in enumerate(links)]
    work += [misbehave(server.port, f"{options.seed}:rogue:{at}", ledger) for at in range(ROGUES)]
    tasks = [asyncio.create_task(each) for each in [*work, watch(server, options.seconds, ledger)]]
    done, _ = await asyncio.wait(
        tasks, timeout=options.seconds + 180, return_when="FIRST_COMPLETED"
    )
    server.kill()
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    if not done:
        sys.exit("FAILED: the server stopped taking snapshots")
    for task in done:
        task.result()
    return ledger


def quarters(samples: list[int]) -> tuple[float, float]:
    """The medians of the second quarter and of the last; the first is for warming up."""
    size = len(samples) // 4
    return median(samples[size : 2 * size]), median(samples[-size:])


def judge(server: Server, ledger: Ledger) -> list[str]:
    """Restart the killed server, print what was found, and give whatever is wrong."""
    faults = [line for line in server.output().splitlines() if "ERROR" in line or "Trace" in line]
    server.start()
    lost = sum(
        server.client.bf().mexists("seen", *ledger.items[at : at + 10_000]).count(0)
        for at in range(0, len(ledger.items), 10_000)
    )
    left, right = (server.client.cms().info(side).count for side in ("left", "right"))
    least, most = ledger.increments_acknowledged, ledger.increments_sent
    early, late = quarters(ledger.overheads)
    descriptors_early, descriptors_late = quarters(ledger.descriptors)
    print(", ".join(f"{count:,} {deed}" for deed, count in ledger.deeds.most_common()))
    print(f"adds: {len(ledger.items):,} acknowledged, {lost} lost")
    print(f"transactions: {least:,} acknowledged, {most:,} sent, {left:,} and {right:,} counted")
    print(f"memory beyond the data: {early / MEGABYTE:.1f} MB, then {late / MEGABYTE:.1f} MB")
    print(f"descriptors: {descriptors_early:.0f}, then {descriptors_late:.0f}")
    checks = {
        "no add was acknowledged": bool(ledger.items),
        "acknowledged adds were lost": lost == 0,
        "a transaction was lost, repeated or torn": least <= left == right <= most,
        "memory grew": late <= early * ALLOWED_GROWTH,
        "descriptors leaked": descriptors_late <= descriptors_early + 2 * ROGUES,
    }
    return faults + [problem for problem, holds in checks.items() if not holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--connections", type=int, default=5000)
    parser.add_argument("--rate", type=float, default=1500, help="good clients' rounds a second")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < options.connections + 200:
        sys.exit(f"ulimit -n allows {hard} descriptors, too few for these connections")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    room = ["--maxclients", str(options.connections + 100)]
    with Server("sketchd", SKETCHD + FLAGS + room, core=None) as server:
        for line in SET_UP:
            server.call(*line.split())
        problems = judge(server, uvloop.run(soak(server, options)))
    if problems:
        sys.exit("FAILED: " + "; ".join(problems))
    print("passed")


if __name__ == "__main__":
    main()
