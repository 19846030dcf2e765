"""`make simulate`: runs and checks seeded histories of a replicated guard, and of a cluster."""

import argparse
import multiprocessing
import sys
import time
from collections import Counter
from functools import partial

from tests.simulation import history
from tests.simulation.sharded import history as sharded


def outcome(simulate, seed):
    try:
        return seed, simulate(seed), ""
    except Exception as error:
        return seed, Counter(), repr(error)


def run(simulate, seeds, kind, label, jobs):
    """Gives the number that failed."""
    started = time.monotonic()
    failures, counts = 0, Counter()
    with multiprocessing.Pool(jobs) as pool:
        for seed, counted, failure in pool.imap_unordered(partial(outcome, simulate), seeds, 5):
            counts += counted
            if failure:
                failures += 1
                print(f"seed {seed} of the {kind}: {failure}", flush=True)
    print(f"{len(seeds)} {kind} in {time.monotonic() - started:.0f} s: {failures} failed")
    for what, count in sorted(counts.items()):
        print(f"{count:9} {label}{what}")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=2000)
    parser.add_argument("--cluster-histories", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first history's seed")
    parser.add_argument("--jobs", type=int, help="processes; one for each core by default")
    parser.add_argument("--replay", type=int, metavar="SEED", help="show one, step by step")
    parser.add_argument("--replay-cluster", type=int, metavar="SEED", help="or one of a cluster")
    options = parser.parse_args()
    if options.replay is not None:
        history.simulate(options.replay, print)
    elif options.replay_cluster is not None:
        sharded.simulate(options.replay_cluster, print)
    else:
        kinds = [
            (history.simulate, options.histories, "histories", "right denials by "),
            (sharded.simulate, options.cluster_histories, "cluster histories", ""),
        ]
        failures = [
            run(simulate, range(options.first, options.first + count), *names, options.jobs)
            for simulate, count, *names in kinds
            if count
        ]
        sys.exit(any(failures))


if __name__ == "__main__":
    main()
