"""Measured against promised error for every sketch: python -m benchmarks.accuracy [--plots DIR].

Every sweep is seeded and drives the engine's commands in this process, so its figures are the same
on any machine. A broken hard guarantee, such as a false negative, stops the run.
"""

import argparse
import random
from bisect import bisect_left, bisect_right
from collections import Counter, deque
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import accumulate, pairwise
from operator import truediv
from pathlib import Path
from statistics import fmean

from tests.support import Driver, Error, as_dict

BATCH = 20_000
PROBES = 1_000_000  # for each figure, shared among its sets of items
EVENTS = [1000, 10_000, 100_000, 1_000_000]


@dataclass
class Series:
    name: str
    promised: float
    measured: list[float]
    note: str = ""

    def ratios(self):
        return [measured / self.promised for measured in self.measured]


@dataclass
class Sweep:
    title: str
    measure: str
    axis: str
    steps: list[float]
    series: list[Series]


class Key:
    """One sketch in an engine of its own."""

    def __init__(self, creation=None):
        self._driver = Driver()
        if creation:
            self(*creation.split())

    def __call__(self, command, *arguments):
        reply = self._driver(command, "key", *arguments)
        self._driver.engine.journal.take()
        require(not isinstance(reply, Error), reply)
        return reply

    def each(self, command, words):
        """Send many arguments in batches, and join the replies that are arrays."""
        replies = []
        for start in range(0, len(words), BATCH):
            reply = self(*command.split(), *words[start : start + BATCH])
            replies += reply if isinstance(reply, list) else []
        return replies

    def info(self, field):
        return float(as_dict(self("SKETCH.INFO"))[field])


def require(holds, failure):
    if not holds:
        raise SystemExit(f"accuracy: {failure}")


def names(seed, start, stop):
    return [b"%d:%d" % (seed, number) for number in range(start, stop)]


def spans(sizes):
    """The (start, stop) of what must be added to reach each size in turn."""
    return pairwise([0, *map(int, sizes)])


@cache
def zipf(exponent):
    """A million events over a million keys."""
    keys = names(0, 0, EVENTS[-1])
    weights = list(accumulate(rank**-exponent for rank in range(1, len(keys) + 1)))
    return random.Random(1).choices(keys, cum_weights=weights, k=EVENTS[-1])


@cache
def absent_names():
    return names(-1, 0, PROBES)


def filter_series(creation, error, capacity, fills):
    """The share of absent items that pass, averaged over as many sets of items as time allows."""
    family = creation.partition(".")[0]
    add = "CF.INSERT ITEMS" if family == "CF" else f"{family}.MADD"
    by_fill = error * PROBES < 100  # too rare to find by probing
    sets = max(1, min(1000, int(1_000_000 / (capacity * fills[-1]))))
    rates = [[] for _ in fills]
    for seed in range(sets):
        key = Key(creation.format(error=error, capacity=capacity))
        absent = absent_names()[seed * PROBES // sets : (seed + 1) * PROBES // sets]
        for found, (start, stop) in zip(rates, spans(capacity * f for f in fills), strict=True):
            key.each(add, names(seed, start, stop))
            if by_fill:
                found.append(key.info("current_error"))
            else:
                found.append(sum(key.each(f"{family}.MEXISTS", absent)) / len(absent))
        require(all(key.each(f"{family}.MEXISTS", names(seed, 0, stop))), "a false negative")
    note = f"{8 * key.info('memory') / stop:.1f} bits an item" + (", judged by fill" * by_fill)
    return Series(f"{capacity:,} at {error:g}", error, [fmean(found) for found in rates], note)


def filter_sweep(title, creation, fills, shapes):
    series = [filter_series(creation, error, capacity, fills) for capacity, error in shapes]
    return Sweep(title, "false-positive rate", "items ÷ capacity", fills, series)


def filter_sweeps():
    within = [0.25, 0.5, 0.75, 1]
    shapes = [(20, 0.1), (100, 0.01), (100, 1e-6), (10_000, 0.001), (1_000_000, 0.01)]
    yield filter_sweep("Bloom", "BF.RESERVE {error} {capacity} NONSCALING", within, shapes)
    yield filter_sweep(
        "Bloom, scaling",
        "BF.RESERVE {error} {capacity}",
        [1, 10, 100, 1000, 10_000],
        [(1, 0.1), (10, 0.01), (100, 0.001), (100, 1e-6)],
    )
    yield filter_sweep("Counting Bloom", "CBF.RESERVE {error} {capacity}", within, shapes[1:])
    yield filter_sweep(
        "Cuckoo",
        "CF.RESERVE {capacity} ERROR {error} EXPANSION 2",
        [0.5, 1, 4, 16],
        [(100, 0.01), (1000, 0.001), (60_000, 0.01), (60_000, 0.0001)],
    )


def count_min_series(error, option=""):
    key = Key(f"CMS.INITBYPROB {error} 0.01 {option}")
    events, truth, measured = zipf(1.0), Counter(), []
    for start, stop in spans(EVENTS):
        key.each("CMS.INCRBY", [word for event in events[start:stop] for word in (event, b"1")])
        truth.update(events[start:stop])
        estimates = zip(key.each("CMS.QUERY", list(truth)), truth.values(), strict=True)
        excess = sorted(estimate - count for estimate, count in estimates)
        require(excess[0] >= 0, "Count-Min undercounted")
        measured.append(excess[len(excess) * 99 // 100] / stop)
    name = f"ε {error:g} {option.lower()}".strip()
    return Series(name, error, measured, f"mean overcount {fmean(excess):,.1f}")


def count_min_sweep():
    series = [count_min_series(error) for error in (0.01, 0.001, 0.0001)]
    series.append(count_min_series(0.001, "CONSERVATIVE"))
    return Sweep("Count-Min", "99th percentile of overcount ÷ total", "events", EVENTS, series)


def top_k_series(k, exponent):
    key = Key(f"TOPK.RESERVE {k}")
    events, truth, measured = zipf(exponent), Counter(), []
    for start, stop in spans(EVENTS):
        key.each("TOPK.ADD", events[start:stop])
        truth.update(events[start:stop])
        bounds = zip(key.each("TOPK.BOUNDS", list(truth)), truth.values(), strict=True)
        widest = 0
        for (low, high), count in bounds:
            require(low <= count <= high, "a count is outside its Top-K bounds")
            widest = max(widest, high - count)
        measured.append(widest / stop)
    least = truth.most_common(k)[-1][1]
    found = sum(truth[item] >= least for item in key("TOPK.LIST"))
    note = f"finds {found:,} of the top {k:,}"
    return Series(f"k {k:,}, Zipf {exponent}", key.info("target_error"), measured, note)


def top_k_sweep():
    series = [top_k_series(*shape) for shape in ((10, 0.8), (100, 0.8), (100, 1.0), (1000, 0.8))]
    return Sweep("Top-K", "largest overcount ÷ total", "events", EVENTS, series)


def hyperloglog_sweep():
    sizes = [100, 1000, 10_000, 40_000, 100_000, 300_000]
    squares, covered = [[] for _ in sizes], []
    for seed in range(100):
        key = Key()
        for found, (start, stop) in zip(squares, spans(sizes), strict=True):
            key.each("PFADD", names(seed, start, stop))
            found.append((key("PFCOUNT") / stop - 1) ** 2)
            low, high = key("PFBOUNDS")
            covered.append(low <= stop <= high)
    measured = [fmean(found) ** 0.5 for found in squares]
    note = f"PFBOUNDS held {fmean(covered):.1%} of the time"
    series = [Series("100 sets", key.info("target_error"), measured, note)]
    return Sweep("HyperLogLog", "root mean square of relative error", "items", sizes, series)


def theta_series(k, sizes):
    squares, covered = [[] for _ in sizes], []
    for seed in range(100):
        key = Key(f"THETA.RESERVE K {k}")
        for found, (start, stop) in zip(squares, spans(sizes), strict=True):
            key.each("THETA.ADD", names(seed, start, stop))
            estimate, low, high = key("THETA.COUNT")
            found.append((estimate / stop - 1) ** 2)
            covered += [low <= stop <= high] * (low < high)
    note = f"bounds held {fmean(covered):.1%} of the time"
    return Series(f"K {k:,}", key.info("target_error"), [fmean(it) ** 0.5 for it in squares], note)


def theta_sweep():
    sizes = [1000, 10_000, 100_000, 300_000]
    series = [theta_series(k, sizes) for k in (256, 4096, 16_384)]
    return Sweep("Theta", "root mean square of relative error", "items", sizes, series)


def overlap_sweep():
    """Here the promise is the error of Apache DataSketches, on the same sets and at the same K."""
    import datasketches

    overlaps, k, squares, covered = [500, 2000, 8000], 65_536, Counter(), []
    for seed in range(60):
        run, large = Driver(), [b"%d:%d" % (seed, number) for number in range(1_000_000)]
        theirs = [datasketches.update_theta_sketch(k.bit_length() - 1) for _ in range(4)]
        sets = [large, *[large[:size] + names(seed, -10_000, -size) for size in overlaps]]
        for key, items in enumerate(sets):
            run("THETA.RESERVE", key, "K", k)
            for start in range(0, len(items), BATCH):
                run("THETA.ADD", key, *items[start : start + BATCH])
            deque(map(theirs[key].update, map(bytes.decode, items)), 0)
        for key, size in enumerate(overlaps, 1):
            both = datasketches.theta_intersection()
            both.update(theirs[0])
            both.update(theirs[key])
            estimate, low, high = run("THETA.INTER", 2, 0, key)
            squares["ours", size] += (estimate / size - 1) ** 2 / 60
            squares["theirs", size] += (both.get_result().get_estimate() / size - 1) ** 2 / 60
            covered.append(low <= size <= high)
    ours, peer = (
        [squares[whose, size] ** 0.5 for size in overlaps] for whose in ("ours", "theirs")
    )
    note = f"at 500, {ours[0]:.1%} beside {peer[0]:.1%}; bounds held {fmean(covered):.1%}"
    series = [Series(f"K {k:,}", 1, list(map(truediv, ours, peer)), note)]
    return Sweep("Theta, overlap", "error ÷ DataSketches' error", "shared items", overlaps, series)


STREAMS = {
    "uniform": lambda rng, count: [rng.random() for _ in range(count)],
    "log-normal": lambda rng, count: [rng.lognormvariate(0, 2) for _ in range(count)],
    "sorted": lambda rng, count: sorted(rng.lognormvariate(0, 2) for _ in range(count)),
    "10 values": lambda rng, count: [float(rng.randrange(10)) for _ in range(count)],
    "two sizes": lambda rng, count: [100.0 if 37 * i % 250 < 128 else 5e3 for i in range(count)],
    "hits, misses": lambda rng, count: [
        rng.lognormvariate(0 if rng.random() < 0.9 else 5, 0.2) for _ in range(count)
    ],
}


def rank_errors(stream, compression, count, shares):
    """How far each share is from the true rank of its quantile, at worst over several seeds."""
    worst = [0.0] * len(shares)
    for seed in range(min(20, 500_000 // count)):
        values = STREAMS[stream](random.Random(seed), count)
        key = Key(f"TDIGEST.CREATE COMPRESSION {compression}")
        key.each("TDIGEST.ADD", values)
        values.sort()
        for at, estimate in enumerate(map(float, key("TDIGEST.QUANTILE", *shares))):
            low, high = bisect_left(values, estimate), bisect_right(values, estimate)
            worst[at] = max(worst[at], low / count - shares[at], shares[at] - high / count)
    return worst


def tdigest_sweeps():
    sizes = [1000, 10_000, 100_000, 500_000]
    medians, tails = [], []
    shapes = [(stream, 100) for stream in STREAMS] + [("log-normal", 20), ("log-normal", 500)]
    for stream, compression in shapes:
        errors = [rank_errors(stream, compression, size, (0.5, 0.999)) for size in sizes]
        median, tail = map(list, zip(*errors, strict=True))
        name = stream if compression == 100 else f"compression {compression}"
        medians.append(Series(name, 1 / compression, median))
        if compression == 100:
            tails.append(Series(name, 0.001, tail))
    yield Sweep("t-digest, median", "worst error in rank", "values", sizes, medians)
    yield Sweep("t-digest, p99.9", "worst error in rank", "values", sizes, tails)


def guaranteed_series(stream, error, sizes):
    shares, measured = [at / 1000 for at in range(1000)], []
    for count in sizes:
        values = STREAMS[stream](random.Random(0), count)
        key = Key(f"TDIGEST.CREATE ERROR {error}")
        key.each("TDIGEST.ADD", values)
        values.sort()
        truths = [values[int(share * count)] for share in shares]
        pairs = zip(map(float, key("TDIGEST.QUANTILE", *shares)), truths, strict=True)
        measured.append(max(abs(estimate - truth) / (truth or 1) for estimate, truth in pairs))
        require(measured[-1] <= error, "a quantile is outside its guarantee")
    name = stream if error == 0.01 else f"ERROR {error}"
    return Series(name, error, measured, f"{key.info('memory') / 1000:.1f} KB")


def guaranteed_sweep():
    sizes = [1000, 10_000, 100_000, 500_000]
    shapes = [(stream, 0.01) for stream in STREAMS] + [("log-normal", 0.001)]
    series = [guaranteed_series(*shape, sizes) for shape in shapes]
    return Sweep("Digest with ERROR", "worst relative error in value", "values", sizes, series)


def sweeps():
    yield from filter_sweeps()
    yield count_min_sweep()
    yield top_k_sweep()
    yield hyperloglog_sweep()
    yield theta_sweep()
    yield overlap_sweep()
    yield from tdigest_sweeps()
    yield guaranteed_sweep()


def table(sweep):
    """Markdown, as docs/accuracy.md has it."""
    rows = [["Case", "Promised", *[f"{step:,}" for step in sweep.steps], "At the last step"]]
    for series in sweep.series:
        ratios = [f"{ratio:.2f}" for ratio in series.ratios()]
        rows.append([series.name, f"{series.promised:g}", *ratios, series.note])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    lines = ["| " + " | ".join(row) + " |" for row in zip(*padded, strict=True)]
    lines.insert(1, "|" + "|".join("-" * (len(column[0]) + 2) for column in padded) + "|")
    caption = f"Measured: the {sweep.measure}. Columns: {sweep.axis}."
    return "\n".join([f"### {sweep.title}", "", caption, "", *lines, ""])


def plot(results, folder):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 11), layout="constrained")
    figure.suptitle("Measured ÷ promised error: the promise is the dashed line")
    for axes, sweep in zip(figure.subplots(4, 3).flat, results, strict=True):
        for series in sweep.series:
            axes.plot(sweep.steps, series.ratios(), marker="o", markersize=3, label=series.name)
        axes.axhline(1, color="black", linestyle="--", linewidth=1)
        axes.set(title=sweep.title, xlabel=sweep.axis, yticks=[0, 0.5, 1])
        axes.set_ylim(-0.03, 1.75 * max(1, *[max(series.ratios()) for series in sweep.series]))
        axes.set_xscale("log" if sweep.steps[-1] > 1 else "linear")
        axes.minorticks_off()
        axes.legend(fontsize=7, loc="upper left", ncols=2, frameon=False, columnspacing=0.8)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "accuracy.png", dpi=85)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plots", type=Path, metavar="DIR", help="also draw DIR/accuracy.png")
    options = parser.parse_args()
    if options.plots and not find_spec("matplotlib"):
        parser.error("--plots needs matplotlib: pip install -e '.[plots]'")
    results = []
    for sweep in sweeps():
        print(table(sweep), flush=True)
        results.append(sweep)
    if options.plots:
        plot(results, options.plots)


if __name__ == "__main__":
    main()
