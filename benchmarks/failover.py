"""`python -m benchmarks.failover`: how long writes stop when a primary is killed.

Each round has a primary, two replicas, and three Sentinels with conf/sentinel.conf. redis-py's
Sentinel client adds items throughout, and confirms them with WAIT.
"""

import argparse
import contextlib
import itertools
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import redis

from benchmarks.servers import SKETCHD, Server

_CONF = Path(__file__).parent.parent / "conf" / "sentinel.conf"
_NAME = "sketchd"


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the servers did not settle within a minute")
        time.sleep(0.05)


def start_sentinels(stack: contextlib.ExitStack, primary: Server) -> list[Server]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    sentinels = []
    for number in range(3):
        conf = folder / f"{number}.conf"
        conf.write_text(_CONF.read_text().replace(" 6379 ", f" {primary.port} "))
        sentinel = Server("sentinel", ["redis-sentinel", str(conf)], None)
        sentinels.append(stack.enter_context(sentinel))

    def knows_all(sentinel: Server) -> bool:
        known = sentinel.client.sentinel_master(_NAME)
        return (known["num-slaves"], known["num-other-sentinels"]) == (2, 2)

    wait_for(lambda: all(map(knows_all, sentinels)))
    return sentinels


def one_round(stack: contextlib.ExitStack) -> float:
    """The seconds from the kill to the next add that is accepted."""
    primary = stack.enter_context(Server("primary", SKETCHD, None))
    for _ in range(2):
        follow = ["--replicaof", "127.0.0.1", str(primary.port)]
        stack.enter_context(Server("replica", SKETCHD + follow, None))
    primary.call("BF.RESERVE", "k", 1e-9, 100_000)
    primary.call("WAIT", 2, 0)
    addresses = [("127.0.0.1", each.port) for each in start_sentinels(stack, primary)]
    client = redis.Sentinel(addresses, socket_timeout=0.5).master_for(_NAME, retry=None)
    killed_at: list[float] = []

    def kill() -> None:
        primary.kill()
        killed_at.append(time.monotonic())

    threading.Timer(1, kill).start()
    confirmed = []
    for item in itertools.count():
        is_after_kill = bool(killed_at)
        try:
            client.execute_command("BF.ADD", "k", item)
            if is_after_kill:
                break
            if client.wait(2, 100) == 2:
                confirmed.append(item)
        except redis.RedisError:
            time.sleep(0.01)
    seconds = time.monotonic() - killed_at[0]
    lost = len(confirmed) - sum(client.execute_command("BF.MEXISTS", "k", *confirmed))
    print(f"writes resumed after {seconds:.2f} s; {lost} of {len(confirmed)} confirmed adds lost")
    if lost:
        sys.exit(1)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    times = []
    for _ in range(parser.parse_args().rounds):
        with contextlib.ExitStack() as stack:
            times.append(one_round(stack))
    print(f"median {median(times):.2f} s, longest {max(times):.2f} s")


if __name__ == "__main__":
    main()
