"""`make bench`: sketchd beside its peers, in items for each second of the server's CPU time.

The servers take turns within each round, since a machine drifts, and each figure is the median of
the rounds. Y is the cost of redis-server's PFADD in the same shape. A server is left out where it
lacks the command, or cannot answer each client once in a second.
"""

import argparse
import contextlib
import json
import shlex
import shutil
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import redis

from benchmarks.servers import (
    CLIENT_CORE,
    ITEM,
    LOG_ONLY,
    SERVER_CORE,
    SKETCHD,
    Sample,
    Server,
    paused,
)


@dataclass(frozen=True)
class Shape:
    name: str
    clients: int
    depth: int  # of each client's pipeline
    items: int  # in a request
    requests: int


@dataclass(frozen=True)
class Case:
    name: str
    create: str
    command: str
    batch_command: str = ""
    item: str = ITEM
    preloaded: int = 0  # items added first with BF.MADD
    warm_up: str = ""  # an add that is first repeated until every slice of a window has some
    core: bool = False  # one of the commands that every RedisBloom server can be compared on

    def words(self, items: int) -> list[str]:
        command = self.batch_command if items > 1 and self.batch_command else self.command
        return command.split() + self.item.split() * items


SHAPES = [
    Shape("single", 50, 1, 1, 50_000),
    Shape("pipelined", 50, 16, 1, 400_000),
    Shape("batch", 10, 1, 100, 12_000),
]
_BLOOM = "BF.RESERVE k 0.01 10000000"
_CMS = "CMS.INITBYPROB k 0.001 0.01"
_TOPK = "TOPK.RESERVE k 100 1000 5 0.9"
_WINDOW_SECONDS = 5
_WINDOW = f" WINDOW {_WINDOW_SECONDS}"
_TOPK_ADD = f"TOPK.ADD k {ITEM}"
CASES = [
    Case("PFADD", "PFADD k x", "PFADD k", core=True),
    Case("BF.EXISTS", _BLOOM, "BF.EXISTS k", "BF.MEXISTS k", preloaded=3_000_000, core=True),
    Case("BF.ADD", _BLOOM, "BF.ADD k", "BF.MADD k", preloaded=3_000_000, core=True),
    Case("CMS.INCRBY", _CMS, "CMS.INCRBY k", item=f"{ITEM} 1", core=True),
    Case("TOPK.ADD", _TOPK, "TOPK.ADD k", core=True),
    Case("CBF.ADD", "CBF.RESERVE k 0.01 10000000", "CBF.ADD k", "CBF.MADD k"),
    Case("CF.ADD", "CF.RESERVE k 10000000", "CF.ADD k", "CF.INSERT k ITEMS"),
    Case("TDIGEST.ADD", "TDIGEST.CREATE k", "TDIGEST.ADD k", item="1.__rand_int__"),
    Case("TOPK.QUERY", _TOPK, "TOPK.QUERY k", warm_up=_TOPK_ADD),
    Case("windowed PFADD", "PFRESERVE k" + _WINDOW, "PFADD k", warm_up=f"PFADD k {ITEM}"),
    Case("windowed BF.ADD", _BLOOM + _WINDOW, "BF.ADD k", "BF.MADD k", warm_up=f"BF.ADD k {ITEM}"),
    Case(
        "windowed CMS.INCRBY",
        _CMS + _WINDOW,
        "CMS.INCRBY k",
        item=f"{ITEM} 1",
        warm_up=f"CMS.INCRBY k {ITEM} 1",
    ),
    Case("windowed TOPK.ADD", _TOPK + _WINDOW, "TOPK.ADD k", warm_up=_TOPK_ADD),
    Case(
        "windowed TDIGEST.ADD",
        "TDIGEST.CREATE k" + _WINDOW,
        "TDIGEST.ADD k",
        item="1.__rand_int__",
        warm_up="TDIGEST.ADD k 1.__rand_int__",
    ),
    Case("windowed TOPK.QUERY", _TOPK + _WINDOW, "TOPK.QUERY k", warm_up=_TOPK_ADD),
]
_YARDSTICK = Case("Y", "", "PFADD y")
_SLOW_SECONDS = 0.0005  # a server that takes this long for one request gets less work
_SAMPLE_SECONDS = 1
_PROBES = 20

Results = dict[tuple[str, str, str], list[Sample]]  # by case, shape and server


def affordable(server: Server, words: list[str], wanted: int) -> int:
    """How many such requests to send, so that a slow peer does not make a run take hours."""
    quickest = 1.0
    # Many tries, since a new sketch's first requests are slow only from touching its pages.
    for attempt in range(_PROBES):
        unique = (f"{attempt:02}{at:010}" for at in range(len(words)))
        filled = [word.replace("__rand_int__", next(unique)) for word in words]
        before = server.cpu_ns()
        server.call(*filled)
        quickest = min(quickest, (server.cpu_ns() - before) / 1e9)
        if quickest < _SLOW_SECONDS:
            return wanted
    return min(wanted, int(_SAMPLE_SECONDS / quickest))


def prepare(server: Server, case: Case) -> bool:
    """Make the case's sketch afresh. False if the server lacks it."""
    server.call("DEL", "k")
    try:
        server.call(*case.create.split())
    except redis.ResponseError:
        return False
    if case.preloaded:
        words = ["BF.MADD", "k", *[ITEM] * 200]
        server.drive(affordable(server, words, case.preloaded // 200), ["-c", "4"], words)
    end = time.monotonic() + _WINDOW_SECONDS
    while case.warm_up and time.monotonic() < end:
        server.drive(20_000, ["-c", "4", "-P", "16"], case.warm_up.split())
    return True


def sample(servers: list[Server], server: Server, case: Case, shape: Shape) -> list[Sample]:
    """One sample, or none if the server is too slow for the shape."""
    words = case.words(shape.items)
    requests = affordable(server, words, shape.requests)
    if requests < shape.clients * shape.depth:
        return []
    with paused([other for other in servers if other is not server]):
        return [server.drive(requests, ["-c", str(shape.clients), "-P", str(shape.depth)], words)]


def measure(servers: list[Server], cases: list[Case], shapes: list[Shape], rounds: int) -> Results:
    results: Results = defaultdict(list)
    named = {server.name: server for server in servers}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        for case in cases:
            able = [server for server in servers if server.name != "echo" and prepare(server, case)]
            for shape in shapes:
                # Taken anew beside each case, as the machine drifts even within a round.
                yardstick = sample(servers, named["redis"], _YARDSTICK, shape)
                results[case.name, shape.name, "Y"] += yardstick
                for server in [*able, named["echo"]] if case is cases[0] else able:
                    is_yardstick = (server.name, case.name) == ("redis", "PFADD")
                    taken = yardstick if is_yardstick else sample(servers, server, case, shape)
                    results[case.name, shape.name, server.name] += taken
    return results


def summarize(results: Results) -> list[dict[str, str | float | None]]:
    """Each ratio is the median of the ratios within a round."""

    def ratio(ours: list[Sample] | None, theirs: list[Sample] | None) -> float | None:
        if not ours or not theirs:
            return None
        return median(a.cpu_ns / b.cpu_ns for a, b in zip(ours, theirs, strict=False))

    items = {shape.name: shape.items for shape in SHAPES}
    return [
        {
            "command": case,
            "shape": shape,
            "server": server,
            "items/CPU s": 1e9 * items[shape] / median(each.cpu_ns for each in samples),
            "requests/s": median(each.requests_a_second for each in samples),
            "p50 ms": median(each.p50_ms for each in samples),
            "p99 ms": median(each.p99_ms for each in samples),
            "cost in Y": ratio(samples, results[case, shape, "Y"]),
            "sketchd's lead": ratio(samples, results.get((case, shape, "sketchd"))),
        }
        for (case, shape, server), samples in results.items()
        if samples and server != "Y"
    ]


def show(rows: list[dict[str, str | float | None]]) -> None:
    def cell(value: str | float | None) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if value >= 1000 else f"{value:.2f}"
        return value or ""

    table = [list(rows[0]), *[[cell(value) for value in row.values()] for row in rows]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        cells = zip(line, widths, strict=True)
        print("  ".join(f"{text:{'<>'[at > 2]}{width}}" for at, (text, width) in enumerate(cells)))


def start_servers(stack: contextlib.ExitStack, options: argparse.Namespace) -> list[Server]:
    commands = {"sketchd": SKETCHD + LOG_ONLY, "redis": ["redis-server", *LOG_ONLY]}
    commands["echo"] = [sys.executable, "-m", "benchmarks.echo"]
    if shutil.which("kvrocks") and not options.quick:
        commands["kvrocks"] = ["kvrocks", "--bind", "127.0.0.1"]
    for number, command in enumerate(options.peer, 1):
        commands[f"peer {number}"] = shlex.split(command)
    servers = [stack.enter_context(Server(name, command)) for name, command in commands.items()]
    if options.replica:
        primary = stack.enter_context(Server("with a replica", SKETCHD + LOG_ONLY))
        core = CLIENT_CORE if options.replica == "client" else SERVER_CORE
        follow = ["--replicaof", "127.0.0.1", str(primary.port)]
        stack.enter_context(Server("replica", SKETCHD + LOG_ONLY + follow, core))
        time.sleep(2)
        if primary.call("WAIT", 1, 10_000) != 1:
            sys.exit("the replica did not attach")
        servers.append(primary)
    return servers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="COMMAND",
        help="another server's command line, to which --port and --dir are added",
    )
    parser.add_argument(
        "--replica", choices=["client", "server"], help="add a sketchd with a replica on that core"
    )
    parser.add_argument("--quick", action="store_true", help="the core commands, and no kvrocks")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="commands or shapes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows there")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the core commands' costs")
    options = parser.parse_args()
    if not (shutil.which("redis-benchmark") and shutil.which("redis-server")):
        sys.exit("redis-server and redis-benchmark must be on PATH; conda-forge has them")
    cases = [case for case in CASES if case.name in options.only]
    cases = cases or [case for case in CASES if case.core or not options.quick]
    shapes = [shape for shape in SHAPES if shape.name in options.only] or SHAPES
    with contextlib.ExitStack() as stack:
        rows = summarize(measure(start_servers(stack, options), cases, shapes, options.rounds))
    show(rows)
    if options.plot:
        from benchmarks import speed_plot  # needs matplotlib, which nothing else here does

        speed_plot.draw(rows, [case.name for case in cases if case.core], options.plot)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
