"""make compare PEER=host:port [ARGS='--seeds 100 --first 0 --steps 500']"""

import argparse
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.comparison.compare import Comparison, Uncovered
from tests.comparison.link import Lost
from tests.comparison.side import Occupied
from tests.comparison.templates import LEFT_OUT
from tests.support import ServerProcess


def address(text):
    host, _, port = text.rpartition(":")
    if not host:
        raise ValueError(text)
    return host.strip("[]"), int(port)


def summarise(comparison, seeds, failures):
    for reason, names in LEFT_OUT.items():
        print(f"Left out, as it {reason}: {', '.join(names)}")
    for line, count in comparison.known.most_common():
        print(f"{count:8} listed: {line}")
    sent = comparison.shared & comparison.sent.keys()
    if idle := comparison.shared.difference(comparison.accepted, *LEFT_OUT.values()):
        print(f"Never accepted by both: {', '.join(sorted(idle))}")
    print(
        f"{comparison.sent.total():,} requests of {len(sent)} of the {len(comparison.shared)} "
        f"shared commands, from {seeds} seeds in RESP2 and RESP3: {failures} unlisted differences"
    )


def compare(comparison, options):
    comparison.prepare()
    failures = 0
    for seed in range(options.first, options.first + options.seeds):
        for protocol in (2, 3):
            try:
                report = comparison.run(seed, protocol, options.steps)
            except Lost as error:
                raise Lost(f"seed {seed}, RESP{protocol}: {error}") from None
            if report:
                failures += 1
                print(report, flush=True)
    summarise(comparison, options.seeds, failures)
    return failures


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.comparison", description=__doc__)
    parser.add_argument("peer", type=address, help="host:port of an empty Redis with no password")
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--steps", type=int, default=500, help="in each sequence")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = ServerProcess(folder, "--appendonly", "no", "--scripts", "yes")
        stack.callback(server.dispose)
        try:
            comparison = Comparison(("127.0.0.1", server.start().port), options.peer)
            return 1 if compare(stack.enter_context(closing(comparison)), options) else 0
        except (Lost, Occupied, Uncovered, OSError) as error:
            print(f"Stopped: {error}", file=sys.stderr)
            return 2


if __name__ == "__main__":
    sys.exit(main())
