"""TDIGEST.CREATE with an ERROR."""

import random
import sys
from fractions import Fraction
from statistics import fmean

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support import Driver, as_dict, contents

SHARES = [at / 200 for at in range(201)]


def is_within(estimate, truth, error):
    return abs(Fraction(float(estimate)) - Fraction(truth)) <= Fraction(error) * abs(
        Fraction(truth)
    )


def assert_guarantee(run, values, error):
    values = sorted(values)
    for share, estimate in zip(SHARES, run("TDIGEST.QUANTILE", "k", *SHARES), strict=True):
        truth = values[min(int(share * len(values)), len(values) - 1)]
        assert is_within(estimate, truth, error), (share, estimate, truth)


def hits_and_misses(chance):
    return chance.gauss(2, 0.2) if chance.random() < 0.9 else chance.gauss(200, 20)


STREAMS = {
    "two sizes": lambda at, chance: 100 if 37 * at % 250 < 128 else 5000,
    "tied sizes": lambda at, chance: chance.choices([0, 43, 512, 2326, 10**6], [5, 30, 20, 9, 1])[
        0
    ],
    "hits and misses": lambda at, chance: hits_and_misses(chance),
    "both signs": lambda at, chance: chance.choice([-1, 0, 1]) * chance.lognormvariate(0, 4),
    "falling": lambda at, chance: 1.004**-at,
}


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("error", [0.01, 0.001])
def test_every_quantile_is_within_the_error(run, stream, error):
    chance = random.Random(1)
    values = [STREAMS[stream](at, chance) for at in range(5000)]
    run("TDIGEST.CREATE", "k", "ERROR", error)
    run("TDIGEST.ADD", "k", *values)
    assert_guarantee(run, values, error)
    assert as_dict(run("SKETCH.INFO k"))["collapsed"] == 0
    middle = sorted(values)[500:4500]
    mean = float(run("TDIGEST.TRIMMED_MEAN k 0.1 0.9"))
    assert mean == pytest.approx(fmean(middle), abs=error * fmean(map(abs, middle)))


@settings(max_examples=150)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=16),
    st.floats(0.0001, 0.9),
)
@example([5e-324 * n for n in (0, 1, 2, 3, 7, 51, 52, 99, 2**52 - 1, 2**52, 2**53)], 0.01)
@example([0, *[sys.float_info.max] * 3, 1.79e308, -1.79e308, *[-sys.float_info.max] * 2], 0.3)
def test_any_values_keep_the_guarantee(values, error):
    run = Driver()
    run("TDIGEST.CREATE", "k", "ERROR", error)
    run("TDIGEST.ADD", "k", *values)
    ranks = range(len(values))
    for command, reverse in (("TDIGEST.BYRANK", False), ("TDIGEST.BYREVRANK", True)):
        pairs = zip(run(command, "k", *ranks), sorted(values, reverse=reverse), strict=True)
        assert all(is_within(estimate, truth, error) for estimate, truth in pairs)
    shares = list(map(float, run("TDIGEST.CDF", "k", *sorted(values))))
    assert shares == sorted(shares)
    assert contents(run.replayed()) == contents(run.engine)


def test_values_that_are_far_apart_rank_as_in_a_plain_digest(run):
    asked = [-100, -8, -5, -1, 0, 0.5, 1, 4, 16, 17]
    reads = [[name, *asked] for name in ("RANK", "REVRANK", "CDF")] + [["MIN"], ["MAX"]]
    for key, options in (("k", "ERROR 0.01"), ("plain", "")):
        run(f"TDIGEST.CREATE {key} {options}")
    for values in ([], [-8, -1, -1, 0, 0, 1, 4, 4, 4, 16]):
        for key in ("k", "plain") * bool(values):
            run("TDIGEST.ADD", key, *values)
        for name, *words in reads:
            assert run(f"TDIGEST.{name}", "k", *words) == run(f"TDIGEST.{name}", "plain", *words)
    info = as_dict(run("TDIGEST.INFO k"))
    assert list(info) == list(as_dict(run("TDIGEST.INFO plain")))
    assert (info["Observations"], info["Merged weight"], info["Merged nodes"]) == (10, 10, 5)
    run("TDIGEST.RESET k")
    assert run("SKETCH.INFO k") == run("SKETCH.PLAN TDIGEST.CREATE ERROR 0.01")


@pytest.mark.parametrize("decades", [3, 250])
def test_a_merge_and_a_window_are_the_digest_of_one_pass(run, decades):
    chance = random.Random(decades)
    values = [chance.choice([-1, 1]) * 10 ** chance.uniform(-decades, decades) for _ in range(900)]
    for key in ("k", "a", "b", "window WINDOW 10"):
        run(f"TDIGEST.CREATE {key} ERROR 0.02")
    run("TDIGEST.ADD", "k", *sorted(values), -0.0)
    for at, key in enumerate("aba"):
        for target in (key, "window"):
            run("TDIGEST.ADD", target, *values[at::3], *[0] * (at == 1))
        run("TDIGEST.MAX window")
        run.now += 1000 * at
    run("TDIGEST.MERGE a 1 b")
    run("TDIGEST.MERGE new 1 window")
    assert run("DUMP a") == run("DUMP new") == run("DUMP k")


def test_past_the_cap_only_the_smallest_values_lose_the_guarantee(run):
    values = [1.7**power for power in range(-500, 500)]
    run("TDIGEST.CREATE k ERROR 0.01")
    run("TDIGEST.ADD", "k", *values)
    info = as_dict(run("SKETCH.INFO k"))
    assert info["memory"] <= info["full_memory"] < 60_000
    assert info["current_error"] == b"1"
    least = float(info["guaranteed_from"])
    assert values[-1] / least >= 2**64
    assert 0 < info["collapsed"] <= sum(value < least for value in values)
    pairs = zip(run("TDIGEST.BYRANK", "k", *range(1000)), values, strict=True)
    assert all(is_within(estimate, truth, 0.01) for estimate, truth in pairs if truth >= least)
    run("RESTORE", "copy", 0, run("DUMP k"))
    assert run("SKETCH.INFO copy") == run("SKETCH.INFO k")


def test_an_outlier_costs_no_other_value_its_guarantee(run):
    values = [1e300, 1e-300, *range(1, 999)]
    run("TDIGEST.CREATE k ERROR 0.01")
    run("TDIGEST.ADD", "k", *values)
    assert_guarantee(run, values, 0.01)


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("CREATE new ERROR 0", "ERROR must be from 0.0001 to below 1"),
        ("CREATE new ERROR 1", "ERROR must be"),
        ("CREATE new ERROR nan", "error parsing ERROR"),
        ("CREATE new ERROR 0.01 COMPRESSION 100", "has no COMPRESSION"),
        ("CREATE k ERROR 0.01", "already exists"),
        ("ADD k 1 inf", "finite"),
        ("MERGE k 1 other", "ERROR is not equal"),
        ("MERGE k 1 plain", "one without"),
        ("MERGE plain 1 k", "one without"),
        ("MERGE new 1 k COMPRESSION 5", "has no COMPRESSION"),
    ],
)
def test_a_bad_request_changes_nothing(run, request_, error):
    for words in ("k ERROR 0.01", "other ERROR 0.02", "plain"):
        run(f"TDIGEST.CREATE {words}")
    stored = contents(run.engine)
    assert error in run(f"TDIGEST.{request_}")
    assert contents(run.engine) == stored
