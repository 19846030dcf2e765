"""How fast `sketchd load` is, from its start to its exit, with a server of its own. Linux only.

python -m benchmarks.load [--rows 1000000] [--runs 3] [--only WORD] [--checkout FOLDER]
"""

import argparse
import gzip
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks.servers import SKETCHD, Server, sketchd

GROUPS = 300
DAYS = 3
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0"
FILTER = "BF.RESERVE k 0.01 10000000"
DISTINCT = "PFADD k"
WINDOW = f"TOPK.RESERVE k 10 WINDOW {86400 * (DAYS + 1)} SLICES 24"
PER_DAY = "--time time --per day"

# A file, the command that makes the key, and the options.
CASES = {
    "lines": ("plain.txt", FILTER, ""),
    "csv": ("bare.csv", FILTER, "--column client"),
    "csv, quoted": ("quoted.csv", FILTER, "--column client"),
    "csv, by and per": ("bare.csv", DISTINCT, f"--column client --by path {PER_DAY}"),
    "log, by and per": ("access.log", DISTINCT, f"--column client --by path {PER_DAY}"),
    "log.gz, by and per": ("access.log.gz", DISTINCT, f"--column client --by path {PER_DAY}"),
    "log, by, windows": ("access.log", WINDOW, "--column client --by path --time time"),
    "json, by and per": ("events.jsonl", DISTINCT, f"--column user.id --by path {PER_DAY}"),
}


def events(count: int) -> Iterator[tuple[str, str, datetime]]:
    """In order of time, with the groups interleaved at random."""
    chance = random.Random(0)
    start = time.time() - 86400 * DAYS
    for number in range(count):
        client = ".".join(str(chance.randrange(256)) for _ in range(4))
        moment = datetime.fromtimestamp(start + 86400 * DAYS * number / count, UTC)
        yield client, f"/pages/{chance.randrange(GROUPS)}", moment


def logged(client: str, path: str, moment: datetime) -> str:
    return (
        f'{client} - - [{moment:%d/%b/%Y:%H:%M:%S %z}] "GET {path} HTTP/1.1" 200 5120 '
        f'"https://example.com/" "{AGENT}"'
    )


def record(client: str, path: str, moment: datetime) -> str:
    stamp = moment.isoformat(timespec="milliseconds")
    user = {"id": client, "plan": "free"}
    return json.dumps({"time": stamp, "user": user, "path": path, "status": 200, "ms": 12.5})


WRITERS: dict[str, Callable[[str, str, datetime], str]] = {
    "plain.txt": lambda client, path, moment: client,
    "bare.csv": lambda client, path, moment: f"{path},{client},{moment.timestamp():.0f}",
    "quoted.csv": lambda client, path, moment: f'"{path}","{client}","{moment.timestamp():.0f}"',
    "access.log": logged,
    "access.log.gz": logged,
    "events.jsonl": record,
}


def write(path: Path, rows: int) -> None:
    opener: Any = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt") as file:
        if path.suffix == ".csv":
            file.write("path,client,time\n")
        file.writelines(WRITERS[path.name](*event) + "\n" for event in events(rows))


def run(server: Server, create: str, words: list[str], checkout: str) -> tuple[float, ...]:
    """The seconds that pass, the loader's and the server's of CPU, and the loader's peak in MB."""
    server.call("FLUSHALL")
    server.call(*create.split())
    command = [*SKETCHD, "load", "k", *words, "--url", f"redis://127.0.0.1:{server.port}"]
    began, served = time.monotonic(), server.cpu_ns()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=checkout)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert not process.returncode
    passed, own = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    return passed, own, (server.cpu_ns() - served) / 1e9, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="the cases with this in their name")
    parser.add_argument("--checkout", default=".", help="whose loader to run, for a comparison")
    options = parser.parse_args()
    print("| Case | Rows a second | For each second of CPU, of both | Loader's CPU | Peak |")
    with tempfile.TemporaryDirectory() as folder, sketchd() as server:
        for name, (file, create, flags) in CASES.items():
            if options.only not in name:
                continue
            path = Path(folder, file)
            if not path.exists():
                write(path, options.rows)
            words = [str(path), *flags.split()]
            runs = [run(server, create, words, options.checkout) for _ in range(options.runs)]
            passed, own, served, peak = map(statistics.median, zip(*runs, strict=True))
            print(
                f"| {name} | {options.rows / passed:,.0f} | {options.rows / (own + served):,.0f} "
                f"| {own:.2f} s | {peak:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
