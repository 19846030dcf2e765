"""`python -m benchmarks.cluster`: what cluster mode costs, and how fast it moves and fails over.

It needs `etcd` and `redis-benchmark` on the PATH. Everything runs on loopback.
"""

import argparse
import base64
import itertools
import multiprocessing
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from statistics import median
from typing import Any, NamedTuple

import httpx
import redis

from benchmarks.failover import wait_for
from benchmarks.servers import ITEM, LOG_ONLY, MILLION, SERVER_CORE, SKETCHD, Server, keys, pipe
from benchmarks.workloads import BATCH, KEYS, MANY_KEYS, PIPELINED, SINGLE
from sketchd.cluster.slots import SLOTS
from sketchd.tools.cluster.moves import Mover
from sketchd.tools.cluster.survey import Servers

Row = tuple[str, str, str]  # what, the figure, and its target

_IDLE_SECONDS = 4
_SMALL_KEYS = 200_000
_LARGE_KEYS, _LARGE_CAPACITY = 4, 12 * MILLION  # 65 MB each
_WRITTEN_KEYS = 64
_names = itertools.count()


class Etcd:
    def __init__(self, url: str) -> None:
        self.url = url
        self._http = httpx.Client(base_url=url, trust_env=False)

    def is_up(self) -> bool:
        with suppress(httpx.HTTPError):
            return self._http.get("/health").is_success
        return False

    def counters(self) -> list[float]:
        """Requests, those that it logged, and bytes sent."""
        text = self._http.get("/metrics").text
        names = (
            "grpc_server_started_total",
            "etcd_server_proposals_committed_total",
            "etcd_network_client_grpc_sent_bytes_total",
        )
        return [sum(map(float, re.findall(rf"^{it}\b.* (\S+)$", text, re.M))) for it in names]

    def size(self, key: str) -> int:
        body = {"key": base64.b64encode(key.encode()).decode()}
        [pair] = self._http.post("/v3/kv/range", json=body).json()["kvs"]
        return len(base64.b64decode(pair["value"]))


def _free_url() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def running_etcd() -> Iterator[Etcd]:
    url, peer = _free_url(), _free_url()
    with tempfile.TemporaryDirectory() as folder:
        command = ["etcd", f"--data-dir={folder}", f"--initial-cluster=default={peer}"]
        command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
        command += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                wait_for((etcd := Etcd(url)).is_up)
                yield etcd
            finally:
                process.kill()


class Cluster(ExitStack):
    """Its first server has every slot."""

    def __init__(self, etcd: Etcd) -> None:
        super().__init__()
        self.name = f"bench{next(_names)}"
        self._flags = [*LOG_ONLY, "--cluster-etcd", etcd.url, "--cluster-name", self.name]
        self._shards: set[str] = set()

    def add(self, shard: str, core: int | None = None) -> Server:
        command = [*SKETCHD, *self._flags, "--cluster-shard", shard]
        server = self.enter_context(Server(shard, command, core))
        sign = "cluster_heirs" if shard in self._shards else "cluster_holds_term"
        wait_for(lambda: info(server, "cluster")[sign])
        if not self._shards:
            server.call("CLUSTER", "ADDSLOTSRANGE", 0, SLOTS - 1)
        self._shards.add(shard)
        return server


def info(server: Server, section: str) -> Any:
    return server.client.info(section)


def overhead(etcd: Etcd, scale: float, rounds: int) -> Iterator[Row]:
    with Cluster(etcd) as cluster, Server("plain", [*SKETCHD, *LOG_ONLY]) as plain:
        both = plain, cluster.add("a", SERVER_CORE)
        idle = [server.resident_bytes() / MILLION for server in both]
        yield "Resident memory when empty", "{1:.0f} MB; plain {0:.0f}".format(*idle), ""
        sizes = [_bytes_a_key(server, int(scale * _SMALL_KEYS)) for server in both]
        figure = f"{sizes[1] - sizes[0]:+.0f} bytes, on {sizes[0]:.0f}"
        yield "Resident memory for a key", figure, "+30"
        for server in both:
            server.call("FLUSHALL", "SYNC")
            server.call("BF.RESERVE", "the:one:hot:key:", 0.01, 10 * MILLION)
            pipe(server, (("BF.RESERVE", key, "0.01", 10_000) for key in keys(KEYS)))
        for shape, command in (
            (SINGLE, "BF.ADD"),
            (PIPELINED, "BF.ADD"),
            (PIPELINED, "BF.EXISTS"),
            (MANY_KEYS, "BF.ADD"),
            (BATCH, "BF.MADD"),
        ):
            words = [command, "the:one:hot:key:", *[ITEM] * shape.items]
            if shape is MANY_KEYS:
                words[1:] = ["key:__rand_int__", f"{ITEM}:__rand_int__"]
            flags = ["-c", str(shape.clients), "-P", str(shape.depth)]
            requests = max(1000, int(scale * shape.requests / 2))
            costs: dict[Server, list[float]] = {server: [] for server in both}
            for number in range(rounds):
                for server in both[:: -1 if number % 2 else 1]:
                    sample = server.drive(requests, flags, words, shape.values)
                    costs[server].append(sample.cpu_ns / shape.items)
            ratio = median(ours / base for base, ours in zip(*costs.values(), strict=True))
            figure = f"{ratio - 1:+.1%}, on {median(costs[plain]):,.0f} ns"
            yield f"CPU for an item: {command}, {shape.name}", figure, "+10%"


def _bytes_a_key(server: Server, count: int) -> float:
    before = server.resident_bytes()
    pipe(server, (("PFADD", key, "x") for key in keys(count)))
    return (server.resident_bytes() - before) / count


class Drain(NamedTuple):
    megabytes: float
    seconds: float
    longest_wait: float


def moves(etcd: Etcd, scale: float, rounds: int) -> Iterator[Row]:
    count, capacity = int(scale * _SMALL_KEYS), int(scale * _LARGE_CAPACITY)

    def small(command: str, server: Server) -> None:
        pipe(server, ((command, key, "x") for key in keys(count)))

    def large(server: Server) -> None:
        for key in keys(_LARGE_KEYS):
            server.call("BF.RESERVE", key, 1e-9, capacity, "NONSCALING")
            server.drive(
                capacity // 5000, ["-c", "2"], ["BF.MADD", key, *[ITEM] * 100]
            )  # each page

    fillers: dict[str, Callable[[Server], None]] = {
        f"{count:,} HyperLogLogs of one item": partial(small, "PFADD"),
        f"{count:,} default filters": partial(small, "BF.ADD"),
        f"{_LARGE_KEYS} large filters": large,
    }
    drains: dict[str, list[Drain]] = {what: [] for what in fillers}
    for _, (what, fill) in itertools.product(range(rounds), fillers.items()):
        with Cluster(etcd) as cluster:
            source, target = cluster.add("a"), cluster.add("b")
            fill(source)
            drains[what].append(_drain(source, target))
    for what, each in drains.items():
        rates = sorted(it.megabytes / it.seconds for it in each)
        figure = f"{median(rates):.0f} MB/s ({rates[0]:.0f} to {rates[-1]:.0f})"
        yield f"Drain of {what}", f"{figure}, of {each[0].megabytes:.0f} MB", "100 MB/s"
        longest = max(it.longest_wait for it in each)
        yield "  The longest wait for a write", f"{1000 * longest:.0f} ms", "200 ms"


def _drain(source: Server, target: Server) -> Drain:
    size, count = info(source, "memory")["used_memory"], source.client.dbsize()
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    writer = context.Process(target=_write, args=(source.port, theirs), daemon=True)
    writer.start()
    theirs.close()
    ours.recv()
    with closing(Servers(f"redis://127.0.0.1:{target.port}")) as servers:
        mover, began = Mover(servers, 30, drain=source.name), time.monotonic()
        mover.run(lambda slots: None, lambda step: None)
        seconds = time.monotonic() - began
    ours.send("stop")
    longest = ours.recv()
    writer.join()
    assert target.client.dbsize() == count + _WRITTEN_KEYS
    return Drain(size / MILLION, seconds, longest)


def _write(port: int, parent: Connection) -> None:
    """To keys in every batch of slots, about once a millisecond."""
    client, longest = redis.RedisCluster("127.0.0.1", port), 0.0
    for number in itertools.count():
        began = time.monotonic()
        client.pfadd(f"written:{number % _WRITTEN_KEYS}", number)
        if number == _WRITTEN_KEYS:
            parent.send("ready")
        elif number > _WRITTEN_KEYS:
            longest = max(longest, time.monotonic() - began)
        if parent.poll(0.001):
            parent.send(longest)
            return


def idling_and_failover(etcd: Etcd) -> Iterator[Row]:
    with Cluster(etcd) as cluster:
        primary = cluster.add("a")
        yield from _idle("one server", etcd, [primary])
        replica = cluster.add("a")
        yield from _idle("a primary and a replica", etcd, [primary, replica])
        sizes = [etcd.size(f"/{cluster.name}/state/{it}") for it in ("map", "shards/a")]
        yield "In etcd: a map of one range; that shard", "{} bytes; {}".format(*sizes), ""

        def takes_writes() -> bool:
            with suppress(redis.ResponseError):
                return bool(replica.call("PFADD", "key", "x"))
            return False

        began = time.monotonic()
        primary.kill()
        wait_for(takes_writes)
        yield "From kill -9 to the next write", f"{time.monotonic() - began:.1f} s", "7 s"


def _idle(what: str, etcd: Etcd, servers: list[Server]) -> Iterator[Row]:
    def counters() -> list[float]:
        return [sum(server.cpu_ns() for server in servers) / 1e9, *etcd.counters()]

    time.sleep(0.5)  # for the joining to end
    before = counters()
    time.sleep(_IDLE_SECONDS)
    cpu, requests, writes, sent = (
        (end - start) / _IDLE_SECONDS for start, end in zip(before, counters(), strict=True)
    )
    yield f"An idle shard of {what}", f"{cpu:.1%} of a core", ""
    figure = f"{requests:.1f} requests, {writes:.1f} writes, {sent:,.0f} bytes"
    yield "  Its load on etcd, each second", figure, ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the requests and the data")
    parser.add_argument("--rounds", type=int, default=7, help="of each comparison and drain")
    parser.add_argument("--drains-only", action="store_true")
    options = parser.parse_args()
    print(f"{'':48}{'Measured':44}Target")
    with running_etcd() as etcd:
        rows = moves(etcd, options.scale, options.rounds)
        if not options.drains_only:
            costs = overhead(etcd, options.scale, options.rounds)
            rows = itertools.chain(costs, rows, idling_and_failover(etcd))
        for what, figure, target in rows:
            print(f"{what:48}{figure:44}{target}".rstrip(), flush=True)


if __name__ == "__main__":
    main()
