"""`make bench`: sketchd beside a peer, in items for each second of the server's CPU time.

The two sides of a comparison take turns, since a machine drifts, and a ratio is the median of the
rounds' ratios. A comparison is left out if the peer lacks its command.
"""

import argparse
import contextlib
import json
import shlex
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from typing import TypedDict

import redis

from benchmarks import mixed
from benchmarks.servers import CLIENT_CORE, LOG_ONLY, SERVER_CORE, SKETCHD, Server, paused
from benchmarks.workloads import GROUPS, Comparison, Load, Shape

_USER = ["--user", "app on >secret ~app:* ~k* +@all"]
# With two cores a replica has to share one, and either choice bends the result.
_REPLICA_CORES = {"replica by client": CLIENT_CORE, "replica by server": SERVER_CORE}


class Row(TypedDict):
    name: str
    shape: str
    speed: float  # items for each CPU second
    base_speed: float
    ratio: float
    lowest: float
    highest: float


class Servers(contextlib.ExitStack):
    """Each is started when it is first wanted. "twin" is a second sketchd."""

    def __init__(self, peer: str) -> None:
        super().__init__()
        self._commands = {
            "peer": shlex.split(peer) + LOG_ONLY,
            "echo": [sys.executable, "-m", "benchmarks.echo"],
        }
        self._running: dict[str, Server] = {}

    def get(self, name: str) -> Server:
        if name not in self._running:
            command = self._commands.get(name, SKETCHD + LOG_ONLY + _USER)
            server = self._running[name] = self.enter_context(Server(name, command))
            if name in _REPLICA_CORES:
                follow = ["--replicaof", "127.0.0.1", str(server.port)]
                core = _REPLICA_CORES[name]
                self.enter_context(Server("replica", SKETCHD + LOG_ONLY + follow, core))
                while server.call("WAIT", 1, 1000) != 1:
                    time.sleep(0.1)
        return self._running[name]

    def cost(self, server: Server, load: Load, shape: Shape) -> float:
        """Nanoseconds of CPU for each item."""
        with paused([other for other in self._running.values() if other is not server]):
            if len(load.requests) > 1:
                return mixed.drive(server, shape, load.requests)
            flags = ["-c", str(shape.clients), "-P", str(shape.depth), *load.flags]
            words = load.requests[0].split()
            return server.drive(shape.requests, flags, words, shape.values).cpu_ns / shape.items


def measure(servers: Servers, comparison: Comparison, rounds: int) -> Row:
    load, base, shape = comparison.load, comparison.base, comparison.shape
    sides = [
        (servers.get("twin" if base.server == load.server else base.server), base),
        (servers.get(load.server), load),
    ]
    for server, side in sides:
        server.call("FLUSHALL")
        side.prepare(server)
    costs = [[servers.cost(server, side, shape) for server, side in sides] for _ in range(rounds)]
    ratios = [theirs / ours for theirs, ours in costs]
    return Row(
        name=comparison.name,
        shape=shape.name,
        speed=1e9 / median(ours for _, ours in costs),
        base_speed=1e9 / median(theirs for theirs, _ in costs),
        ratio=median(ratios),
        lowest=min(ratios),
        highest=max(ratios),
    )


def chosen(only: list[str]) -> list[Comparison]:
    """Those of the named groups, names and shapes. A kind that is not named limits nothing."""
    labelled = [
        ((group, row.name, row.shape.name), row) for group in GROUPS for row in GROUPS[group]
    ]
    kinds = [set(only) & {labels[kind] for labels, _ in labelled} for kind in range(3)]
    if unknown := set(only).difference(*kinds):
        sys.exit(f"there is no group, comparison or shape named {unknown.pop()!r}")
    return [
        row
        for labels, row in labelled
        if all(label in named or not named for label, named in zip(labels, kinds, strict=True))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--peer",
        default="redis-server",
        metavar="COMMAND",
        help="its command line, to which the port, folder and log settings are added",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="NAME",
        help=f"groups ({', '.join(GROUPS)}), comparisons or shapes",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows there")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the ratios to the peer")
    options = parser.parse_args()
    if not shutil.which("redis-benchmark"):
        sys.exit("redis-benchmark must be on PATH; conda-forge's redis-server has it")
    rows = []
    print(f"{'':28}{'shape':10}{'items/CPU s':>12}{'of the base':>12}  ratio (lowest, highest)")
    with Servers(options.peer) as servers:
        for comparison in chosen(options.only):
            try:
                rows.append(measure(servers, comparison, options.rounds))
            except redis.ResponseError as error:
                print(f"{comparison.name:28}{comparison.shape.name:10}left out: {error}")
                continue
            line = "{name:28}{shape:10}{speed:12,.0f}{base_speed:12,.0f}  {ratio:5.2f}"
            print((line + " ({lowest:.2f}, {highest:.2f})").format(**rows[-1]), flush=True)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    if options.plot:
        from benchmarks import speed_plot  # needs matplotlib, which nothing else here does

        speed_plot.draw(rows, options.plot)


if __name__ == "__main__":
    main()
