"""WINDOW.AT, WINDOW.LAST and WINDOW.EACH."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.commands.framework.declare import ALL
from tests.support import Driver, Error, as_dict, contents, pack, wait_until

# The creating command, an add and a read without their key, and that read's reply for item 7.
FAMILIES = {
    "bloom": ("BF.RESERVE k 0.001 100", "BF.ADD {}", "BF.EXISTS 7", 0, 1),
    "count_min": ("CMS.INITBYDIM k 500 4", "CMS.INCRBY {} 1", "CMS.QUERY 7", [0], [1]),
    "topk": ("TOPK.RESERVE k 3", "TOPK.ADD {}", "TOPK.LIST", [], [b"7"]),
    "hyperloglog": ("PFRESERVE k", "PFADD {}", "PFCOUNT", 0, 1),
    "theta": ("THETA.RESERVE k", "THETA.ADD {}", "THETA.COUNT", [0, 0, 0], [1, 1, 1]),
    "buckets": ("TDIGEST.CREATE k ERROR 0.01", "TDIGEST.ADD {}", "TDIGEST.MAX", b"nan", b"7"),
    "tdigest": ("TDIGEST.CREATE k", "TDIGEST.ADD {}", "TDIGEST.MAX", b"nan", b"7"),
}
every_family = pytest.mark.parametrize(
    ("create", "add", "read", "no", "yes"), FAMILIES.values(), ids=FAMILIES
)


def keyed(command):
    name, _, rest = command.partition(" ")
    return f"{name} k {rest}"


@every_family
def test_an_event_counts_from_its_own_time(run, create, add, read, no, yes):
    run(f"{create} WINDOW 10")
    start = run.now
    run.now += 500
    assert not isinstance(run(f"WINDOW.AT k {start - 3200} {add.format(7)}"), Error)
    assert run(f"WINDOW.EACH k {read}") == [
        [start + 1000 * second, yes if second == -4 else no] for second in range(-10, 1)
    ]
    lasts = [run(f"WINDOW.LAST k {seconds} {read}") for seconds in (1, 3, 4, 10)]
    assert lasts == [no, no, yes, yes]
    run.now = start + 6999
    assert run(keyed(read)) == yes
    run.now += 1
    assert run(keyed(read)) == no


@every_family
def test_the_edges_of_the_window(run, create, add, read, no, yes):
    run(f"{create} WINDOW 10")
    start, add = run.now, add.format(7)
    run.now += 500
    stored = contents(run.engine)
    assert run(f"WINDOW.AT k {start - 10_001} {add}").startswith("TOOOLD")
    assert run(f"WINDOW.AT k {start + 1501} {add}").startswith("TOONEW")
    assert contents(run.engine) == stored
    run(f"WINDOW.AT k {start + 1500} {add}")
    run(f"WINDOW.AT k {start - 10_000} {add}")
    assert [reply for _, reply in run(f"WINDOW.EACH k {read}")] == [yes, *[no] * 9, yes]
    assert "frozen_until" not in as_dict(run("SKETCH.INFO k"))


events = st.lists(
    st.tuples(st.integers(0, 900), st.integers(0, 5000), st.integers(1, 12), st.integers(1, 4)),
    max_size=30,
)


@settings(max_examples=40)
@given(events)
def test_late_events_give_the_exact_answers_of_each_stretch_of_time(events):
    """The sketches are large enough to be exact. Each read comes between writes, to fill caches."""
    run, added = Driver(), []
    for key, (create, *_) in FAMILIES.items():
        run(f"{create.replace(' k', f' {key}')} WINDOW 4 SLICES 8".replace("topk 3", "topk 12"))

    def check(ask, items):
        counts = Counter(items)
        assert ask("bloom", "BF.CARD") == ask("hyperloglog", "PFCOUNT") == len(counts)
        assert ask("bloom", "BF.MEXISTS 1 2 3") == [int(item in counts) for item in (1, 2, 3)]
        assert ask("count_min", "CMS.QUERY 1 2 3") == [counts[item] for item in (1, 2, 3)]
        listed = ask("topk", "TOPK.LIST WITHCOUNT")
        assert dict(zip(map(int, listed[::2]), listed[1::2], strict=True)) == counts
        assert ask("tdigest", "TDIGEST.MIN") == (b"%d" % min(items) if items else b"nan")
        assert ask("buckets", "TDIGEST.MAX") == (b"%d" % max(items) if items else b"nan")
        assert ask("theta", "THETA.COUNT") == [len(counts)] * 3
        assert as_dict(ask("tdigest", "SKETCH.INFO"))["items"] == len(items)

    def between(first, last):
        return [item for time, item in added if first // 500 <= time // 500 <= last // 500]

    for step, age, item, seconds in events:
        run.now += step
        time = run.now - age
        is_live = time // 500 >= run.now // 500 - 8
        for key, (_, add, *_) in FAMILIES.items():
            reply = run(f"WINDOW.AT {key} {time} {add.format(item)}")
            assert isinstance(reply, Error) != is_live
            if key == "bloom" and is_live:
                assert reply == (item not in between(run.now - 4000, run.now))
        added += [(time, item)] * is_live
        check(
            lambda key, read: run(keyed(read).replace(" k ", f" {key} ")),
            between(run.now - 4000, run.now),
        )
        check(
            lambda key, read, seconds=seconds: run(f"WINDOW.LAST {key} {seconds} {read}"),
            between(run.now - 1000 * seconds, run.now),
        )
    for place, (start, _) in enumerate(run("WINDOW.EACH bloom BF.CARD")):
        check(
            lambda key, read, place=place: run(f"WINDOW.EACH {key} {read}")[place][1],
            between(start, start),
        )
    replayed = run.replayed()
    assert contents(replayed) == contents(run.engine)
    assert replayed.keyspace.memory == run.engine.keyspace.memory
    for key in FAMILIES:
        run("RESTORE", "copy", 0, run("DUMP", key), "REPLACE")
        assert run("SKETCH.INFO copy") == run("SKETCH.INFO", key)


def test_an_older_slice_of_a_filter_grows_and_keeps_the_error(run):
    run("BF.RESERVE k 0.01 20 EXPANSION 1 WINDOW 10")
    run("BF.ADD k new")
    for start in range(0, 3000, 100):
        run("WINDOW.AT", "k", run.now - 5000, "BF.MADD", *range(start, start + 100))
    assert all(run("BF.MEXISTS", "k", *range(3000)))
    assert sum(run("BF.MEXISTS", "k", *range(10_000, 20_000))) <= 100
    assert as_dict(run("SKETCH.INFO k"))["layers"] < 20


def test_a_clock_that_has_stepped_back_loses_no_event(run):
    run("CMS.INITBYDIM k 100 2 WINDOW 10")
    run("CMS.INCRBY k a 1")
    run.now -= 60_000
    assert run(f"WINDOW.AT k {run.now} CMS.INCRBY a 1") == [2]
    assert run("WINDOW.LAST k 1 CMS.QUERY a") == [2]


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ("WINDOW.AT k $now DEL", "ERR WINDOW.AT takes one of BF.ADD, "),
        ("WINDOW.AT k $now PFCOUNT", "ERR WINDOW.AT takes one of"),
        ("WINDOW.AT k $now WINDOW.AT $now PFADD a", "ERR WINDOW.AT takes one of"),
        ("WINDOW.AT k $now BF.ADD a", "WRONGTYPE"),
        ("WINDOW.AT k $now BF.ADD", "ERR wrong number of arguments for 'bf.add'"),
        ("WINDOW.AT k -1 PFADD a", "ERR the time must be"),
        ("WINDOW.AT k 1.5 PFADD a", "ERR the time must be"),
        ("WINDOW.AT k 9223372036854775807 PFADD a", "TOONEW"),
        ("WINDOW.AT plain $now PFADD a", "WRONGTYPE The key is not a window"),
        ("WINDOW.AT missing $now PFADD a", "ERR no such key"),
        ("WINDOW.LAST k 5 PFADD a", "ERR WINDOW.LAST takes one of BF.CARD, "),
        ("WINDOW.LAST k 5 DUMP", "ERR WINDOW.LAST takes one of"),
        ("WINDOW.LAST k 5 PFCOUNT plain", "ERR PFCOUNT is given without its key"),
        ("WINDOW.LAST k 0 PFCOUNT", "ERR seconds must be from 1 to the window's 10"),
        ("WINDOW.LAST k 11 PFCOUNT", "ERR seconds must be"),
        ("WINDOW.LAST plain 5 PFCOUNT", "WRONGTYPE"),
        ("WINDOW.EACH k TOPK.LIST", "WRONGTYPE"),
        ("WINDOW.EACH missing PFCOUNT", "ERR no such key"),
        ("WINDOW.EACH fine CMS.QUERY" + " a" * 278, "ERR the slices times the arguments"),
    ],
)
def test_a_bad_request_changes_nothing(run, request_, error):
    run("PFRESERVE k WINDOW 10")
    run("PFADD plain a")
    run("CMS.INITBYDIM fine 10 1 WINDOW 3600 SLICES 3600")
    stored = contents(run.engine)
    assert run(request_.replace("$now", str(run.now))).startswith(error)
    assert contents(run.engine) == stored


def test_a_failed_add_leaves_the_next_one_at_the_present(run):
    run("TDIGEST.CREATE k WINDOW 10")
    assert isinstance(run(f"WINDOW.AT k {run.now - 5000} TDIGEST.ADD x"), Error)
    run("TDIGEST.ADD k 7")
    assert run("WINDOW.LAST k 1 TDIGEST.MAX") == b"7"


def test_every_read_of_a_windowed_family_can_be_nested():
    groups = {each.group for each in ALL if each.windowed and each.write}
    reads = [each for each in ALL if each.group in groups and not each.write]
    assert [each.name for each in reads if not each.windowed] == [
        "bf.scandump",
        *[f"theta.{name}" for name in ("union", "inter", "diff", "export")],
    ]


def test_the_nested_command_needs_its_own_permission(new_server):
    rules = "on nopass ~k +@window +pfcount +cms.incrby +multi +exec"
    wire = new_server("--user", "analyst", *rules.split()).wire()
    wire("PFRESERVE k WINDOW 10")
    now = int(wire("TIME")[0]) * 1000
    wire("AUTH analyst x")
    assert wire("WINDOW.LAST k 5 PFCOUNT") == 0
    for request in (f"WINDOW.AT k {now} PFADD a", "WINDOW.EACH k PFBOUNDS"):
        assert wire(request).startswith("NOPERM")
        wire("MULTI")
        wire(request)
        assert wire("EXEC")[0].startswith("NOPERM")
    assert wire("WINDOW.LAST other 5 PFCOUNT").startswith("NOPERM")


def test_late_events_reach_a_replica_and_survive_a_crash(new_server):
    primary = new_server()
    replica = new_server("--replicaof", "127.0.0.1", primary.port).wire()
    wire = primary.wire()
    wire("CMS.INITBYDIM k 2000 8 WINDOW 36000 SLICES 100")
    wait_until(lambda: replica("EXISTS k") == 1)
    now = int(wire("TIME")[0]) * 1000
    for age in range(0, 30_000_000, 360_000):
        wire(f"WINDOW.AT k {now - age} CMS.INCRBY a 1")
    large = [word for n in range(2500) for word in (b"%01000d" % n, 1)]  # a job, logged in parts
    assert min(wire("WINDOW.AT", "k", now - 7_200_000, "CMS.INCRBY", *large)) >= 1
    assert wire("WAIT 1 30000") == 1
    dump = wire("DUMP k")
    assert replica("DUMP k") == dump
    assert sum(count for _, [count] in replica("WINDOW.EACH k CMS.QUERY a")) >= 84
    assert replica("WINDOW.LAST", "k", 3600, "CMS.QUERY", large[0]) == [0]
    primary.kill()
    assert primary.start().wire()("DUMP k") == dump


@pytest.mark.parametrize("protocol", [2, 3])
def test_a_long_read_gives_its_own_reply_in_its_place(wire, protocol):
    wire("HELLO", protocol)
    wire("TDIGEST.CREATE k WINDOW 360000 SLICES 3600")
    wire("TDIGEST.ADD k 1.5")
    wire.socket.sendall(pack("WINDOW.EACH", "k", "TDIGEST.QUANTILE", 0.5) + pack("PING"))
    course = wire.read()
    assert len(course) == 3601
    assert (1.5 if protocol == 3 else b"1.5") in [median for _, [median] in course[-2:]]
    assert wire.read() == b"PONG"
    assert wire("WINDOW.EACH k TDIGEST.QUANTILE 2") == "ERR T-Digest: quantile should be in [0,1]"
