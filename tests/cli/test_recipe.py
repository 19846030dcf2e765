"""The commands of the first recipe in docs/recipes.md, run as they stand."""

import gzip
import json
import re
import shlex
import subprocess
import sys
from bisect import bisect
from collections import Counter, defaultdict
from datetime import datetime

import pytest

from tests.server.scraping import scrape
from tests.support import ENVIRONMENT, ROOT, SKETCHD, free_port, program, run_sketchd


def follow_recipe(server, folder):
    recipe = re.search(r"```sh\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.DOTALL)[1]
    programs = {
        "python": [sys.executable],
        "sketchd": SKETCHD,
        "redis-cli": [program("redis-cli"), "-e", "-u", server.url],
    }
    script = "".join(f'{name}() {{ {shlex.join(it)} "$@"; }}\n' for name, it in programs.items())
    (folder / "examples").symlink_to(ROOT / "examples")
    environment = {**ENVIRONMENT, "SKETCHD_URL": server.url}
    command = ["bash", "-ec", script + recipe]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=200)


def test_raw_logs_give_the_exact_answers_within_their_errors(new_server, tmp_path):
    metrics_port = free_port()
    server = new_server("--metrics-port", metrics_port)
    output = follow_recipe(server, tmp_path)
    wire = server.wire()
    with gzip.open(tmp_path / "events.jsonl.gz") as file:
        events = [json.loads(line) for line in file]
    with gzip.open(tmp_path / "access.log.gz", "rt") as file:
        pages = [line.split()[6] for line in file]
    times = [1000 * datetime.fromisoformat(event["time"]).timestamp() for event in events]

    visitors = defaultdict(set)
    for event in events:
        visitors[f"visitors:{event['user']['country']}:{event['time'][:10]}"].add(
            event["user"]["id"]
        )
    assert {key.decode() for key in wire("KEYS visitors:*")} == set(visitors)
    for key, users in visitors.items():
        assert wire("PFCOUNT", key) == pytest.approx(len(users), rel=0.03, abs=2)
        assert (key in output) == key.startswith("visitors:DE:")

    for options, leader in ((["--last", 300], "/sale"), ([], "/")):
        while True:  # until no slice has ended between the reads
            before = wire("WINDOW.EACH pages TOPK.INFO")[0][0]
            shown = run_sketchd("show", "pages", "--json", "-u", server.url, *options).stdout
            if before == wire("WINDOW.EACH pages TOPK.INFO")[0][0]:
                break
        answer = json.loads(shown)
        exact = Counter(pages[bisect(times, answer["course"][0]["start"] - 1) :])
        assert answer["top"][0]["item"] == leader
        assert all(row["count"] == exact[row["item"]] for row in answer["top"])
        assert [row["count"] for row in answer["top"]] == [n for _, n in exact.most_common(10)]

    p99 = scrape(metrics_port)["sketchd_value_quantile", "0", "latency", "0.99"]
    latencies = sorted(event["ms"] for event in events[bisect(times, before - 1) :])
    assert bisect(latencies, p99) / len(latencies) == pytest.approx(0.99, abs=0.002)
