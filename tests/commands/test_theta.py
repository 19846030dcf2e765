import random
import struct
from statistics import fmean

import datasketches
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.sketches.theta import Theta, algebra
from tests.support import COMPILED, Driver, as_dict, contents, wait_until

MAX_THETA = 2**63 - 1


def names(start, stop, seed=0):
    return [b"%d:%d" % (seed, number) for number in range(start, stop)]


def theirs(items, k=4096):
    sketch = datasketches.update_theta_sketch(k.bit_length() - 1)
    for item in items:
        sketch.update(item.decode())
    return sketch


def exported(run, key):
    return datasketches.compact_theta_sketch.deserialize(run("THETA.EXPORT", key))


def compact(hashes, theta=MAX_THETA, flags=0x1A):
    head = 3, 3, 3, flags, 0x93CC, len(hashes), theta
    return struct.pack(f"<BBB2xBHI4xQ{len(hashes)}Q", *head, *hashes)


def test_the_hash_is_datasketches(run):
    assert run("THETA.ADD k ada") == 1
    assert run("THETA.ADD k ada") == 0
    assert list(exported(run, "k")) == [0x23DCD0509F5275E1]
    assert run("THETA.ADD", "k", "") == 1


small_sets = st.lists(st.sets(st.integers(0, 29)), min_size=1, max_size=4)


@settings(max_examples=60)
@given(small_sets)
def test_small_sets_are_exact(sets):
    run, keys = Driver(), range(len(sets))
    for key, items in enumerate(sets):
        if items:
            run(f"THETA.RESERVE {key} K 16" + " WINDOW 5" * (key % 2))
            run("THETA.ADD", key, *items)
        assert run("THETA.COUNT", key) == [len(items)] * 3
    for name, operation in (
        ("UNION", set.union),
        ("INTER", set.intersection),
        ("DIFF", set.difference),
    ):
        exact = [len(operation(*sets))] * 3
        assert run(f"THETA.{name}", len(sets), *keys) == exact
        assert run("THETA.STORE", "out", name.lower(), len(sets), *keys) == exact
        assert run("THETA.COUNT out") == exact
    assert contents(run.replayed()) == contents(run.engine)


@settings(max_examples=30)
@given(st.integers(0, 3000), st.sampled_from([16, 64, 512]))
def test_it_keeps_the_smallest_hashes_however_the_items_come(count, k):
    run, items = Driver(), names(0, count + 1)
    hashes = sorted(theirs(items))
    for key in ("one", "a", "b", "window WINDOW 10"):
        run(f"THETA.RESERVE {key} K {k}")
    run("THETA.ADD", "one", *items)
    random.Random(count).shuffle(items)
    for start in range(0, len(items), 400):
        run("THETA.ADD", "ab"[start // 400 % 2], *items[start : start + 450])
        run("WINDOW.AT", "window", run.now - 3 * start, "THETA.ADD", *items[start : start + 450])
        run("THETA.COUNT window")
    run("THETA.STORE a UNION 2 a b")
    assert run("DUMP a") == run("DUMP one")
    assert run("THETA.EXPORT window") == run("THETA.EXPORT one")
    assert run("SKETCH.INFO a") == run("SKETCH.INFO one")
    kept = exported(run, "one")
    assert list(kept) == hashes[: k * 15 // 8]
    assert kept.theta64 == [*hashes, *[MAX_THETA] * 1000][k * 15 // 8]
    info = as_dict(run("SKETCH.INFO window"))
    assert info["memory"] <= info["full_memory"]


@pytest.mark.parametrize("count", [0, 1, 2, 500, 9000])
@pytest.mark.parametrize("ordered", [True, False])
def test_sketches_go_both_ways(run, count, ordered):
    items, more = names(0, count), names(count // 2, count + 300)
    sketch = theirs(items)
    assert run("THETA.IMPORT", "k", sketch.compact(ordered).serialize()) == b"OK"
    assert run("THETA.EXPORT k") == sketch.compact(True).serialize()
    assert run("THETA.COUNT k")[0] == round(sketch.get_estimate())
    run("THETA.ADD", "more", *more)
    both = datasketches.theta_intersection()
    both.update(sketch)
    both.update(exported(run, "more"))
    only = datasketches.theta_a_not_b().compute(exported(run, "more"), sketch)
    for request, result in (("INTER 2 k more", both.get_result()), ("DIFF 2 more k", only)):
        run(f"THETA.STORE out {request}")
        ours = exported(run, "out")
        assert (list(ours), ours.theta64) == (sorted(result), result.theta64)


GOOD = theirs(names(0, 200), 32).compact().serialize()


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "cut short"),
        (GOOD[:12], "cut short"),
        (GOOD[:-1], "cut short"),
        (GOOD + b"\0", "bytes to spare"),
        (GOOD[:8] + b"\xff" * 4 + GOOD[12:], "cut short"),
        (GOOD[:6] + b"ab" + GOOD[8:], "another seed"),
        (b"\7" + GOOD[1:], "preamble"),
        (GOOD[:2] + b"\2" + GOOD[3:], "not a compact sketch"),
        (theirs(names(0, 200)).compact().serialize(True), "version 4, and not 3: serialize"),
        (datasketches.hll_sketch(10).serialize_compact(), "its family is 7"),
        (compact([5], 0), "theta or its count"),
        (compact([5], 2**63), "theta or its count"),
        (compact([5], 5), "not between 0 and theta"),
        (compact([0, 5]), "not between 0 and theta"),
        (compact([6, 5]), "out of order"),
        (compact([5, 6, 5], flags=0x0A), "repeated"),
        (compact([*range(1, 3000), 7], flags=0x0A), "repeated"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_payload_is_refused_by_its_cause(run, payload, cause):
    run("THETA.ADD k a")
    stored = contents(run.engine)
    assert cause in run("THETA.IMPORT", "k", payload)
    assert contents(run.engine) == stored


@pytest.mark.parametrize("first", [1, 2**62, MAX_THETA - 500])
def test_hashes_that_were_chosen_to_be_alike_do_no_harm(run, first):
    alike = list(range(first, first + 400))
    run("THETA.IMPORT", "k", compact(alike))
    run("THETA.ADD", "k", *names(0, 2000))
    assert list(exported(run, "k")) == sorted([*alike, *theirs(names(0, 2000))])


def test_an_extreme_theta_gives_a_count_that_fits_a_reply(run):
    run("THETA.IMPORT", "k", compact([1, 2], 3))
    size, low, high = run("THETA.COUNT k")
    assert 2 <= low < size < high == 2**63 - 1


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("THETA.RESERVE new K 1000", "ERR K must be a power of two from 16 to 1048576"),
        ("THETA.RESERVE new K 2097152", "ERR K must be"),
        ("THETA.RESERVE new K", "ERR K must be"),
        ("THETA.RESERVE new SIZE 16", "ERR syntax"),
        ("THETA.RESERVE k", "ERR item exists"),
        ("THETA.ADD text a", "WRONGTYPE"),
        ("THETA.INTER 2 k text", "WRONGTYPE"),
        ("THETA.UNION 0 k", "ERR numkeys"),
        ("THETA.UNION 10001 k", "ERR numkeys"),
        ("THETA.DIFF 2 k", "ERR wrong number of keys"),
        ("THETA.STORE new XOR 1 k", "ERR syntax"),
        ("THETA.STORE text UNION 1 k", "WRONGTYPE"),
        ("THETA.STORE window UNION 1 k", "ERR cannot store into a window"),
    ],
)
def test_a_bad_request_changes_nothing(run, request_, error):
    for setup in ("THETA.ADD k a", "SET text x", "THETA.RESERVE window WINDOW 5"):
        run(setup)
    stored = contents(run.engine)
    assert run(request_).startswith(error)
    assert contents(run.engine) == stored


def test_memory_grows_with_the_items_up_to_the_plan(run):
    plan = as_dict(run("SKETCH.PLAN THETA.RESERVE K 256"))
    run("THETA.RESERVE k K 256")
    assert as_dict(run("SKETCH.INFO k")) == plan
    assert plan["memory"] < 1000
    run("THETA.ADD", "k", *range(100))
    run.engine.max_memory = run.engine.keyspace.memory
    assert run("THETA.ADD", "k", *range(100)) == 0
    assert run("THETA.ADD", "k", *range(200)).startswith("OOM")
    run.engine.max_memory = 2**30
    run("THETA.ADD", "k", *range(5000))
    assert as_dict(run("SKETCH.INFO k"))["memory"] == plan["full_memory"]


@pytest.mark.skipif(not COMPILED, reason="both builds give the same figures")
def test_the_bounds_hold_and_the_error_is_no_worse_than_datasketches():
    held, ours, their_errors = [], [], []
    for seed in range(300):
        large, small = names(0, 2000, seed), names(1800, 2400, seed)
        a, b = Theta(64), Theta(64)
        a.add_many(large)
        b.add_many(small)
        results = a, algebra.union([a, b]), algebra.intersection([a, b]), algebra.difference([b, a])
        for result, truth in zip(results, (2000, 2400, 200, 400), strict=True):
            _, low, high = result.count()
            held.append(low <= truth <= high)
        both = datasketches.theta_intersection()
        both.update(theirs(large, 64))
        both.update(theirs(small, 64))
        ours.append((results[2].count()[0] - 200) ** 2)
        their_errors.append((both.get_result().get_estimate() - 200) ** 2)
    assert 0.95 <= fmean(held) <= 0.985
    assert fmean(ours) <= fmean(their_errors)


def test_permissions_cover_every_source(new_server):
    wire = new_server("--user", "analyst on nopass ~a* +@theta").wire()
    wire("AUTH analyst x")
    assert wire("THETA.STORE a UNION 1 ab") == [0, 0, 0]
    for request in ("THETA.INTER 2 a b", "THETA.STORE a DIFF 2 a b", "THETA.STORE b UNION 1 a"):
        assert wire(request).startswith("NOPERM")


def test_large_sketches_reach_a_replica_and_survive_a_snapshot_and_a_crash(new_server):
    primary = new_server("--template", "w* THETA.RESERVE K 4096 WINDOW 36000")
    replica = new_server("--replicaof", "127.0.0.1", primary.port).wire()
    wire = primary.wire()
    wire("THETA.ADD", "window", *names(0, 20_000))
    wait_until(lambda: replica("EXISTS window") == 1)
    assert wire("THETA.IMPORT", "k", theirs(names(0, 40_000), 2**16).compact(False).serialize())
    assert wire("SAVE") == b"OK"
    size, low, high = wire("THETA.STORE out DIFF 2 k window")
    assert low < 20_000 < high < 1.1 * size
    assert wire("WAIT 1 30000") == 1
    dumps = [wire("DUMP", key) for key in ("window", "k", "out")]
    primary.kill()
    for ask in (replica, primary.start().wire()):
        assert [ask("DUMP", key) for key in ("window", "k", "out")] == dumps
