import pytest
import redis

from tests.redis_samples import items, scandump
from tests.support import as_dict, contents

REPEATED = "ERR too many copies of this item: the limit is 2 * BUCKETSIZE"


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_helper_of_redis_py(server, protocol):
    if protocol == 3 and redis.VERSION < (5, 0, 8):
        pytest.skip("with hiredis, this redis-py takes RESP3's false for an unfinished reply")
    cf = server.client(protocol=protocol).cf()
    assert cf.create("c", 1000, expansion=2, bucket_size=4, max_iterations=30)
    assert [cf.add("c", "x"), cf.addnx("c", "x"), cf.addnx("c", "y")] == [1, 0, 1]
    assert cf.insert("c", ["x", "z"]) == [1, 1]
    assert cf.insertnx("new", ["x", "x"], capacity=100) == [1, 0]
    assert (cf.count("c", "x"), cf.delete("c", "x"), cf.exists("c", "x")) == (2, 1, 1)
    assert cf.mexists("c", "y", "other") == [1, 0]
    info = cf.info("c")
    if isinstance(info, dict):
        assert list(info.values())[2:] == [1, 3, 1, 4, 2, 30]
    else:
        assert (info.insertedNum, info.deletedNum, info.bucketSize) == (3, 1, 4)
    for cursor, data in scandump(lambda _, key, at: cf.scandump(key, at), "CF", "c"):
        cf.loadchunk("twin", cursor, data)
    assert cf.mexists("twin", "x", "y", "z", "other") == [1, 1, 1, 0]
    with pytest.raises(redis.ResponseError, match="not found"):
        cf.insert("none", ["x"], nocreate=True)


def test_the_plan_is_what_reserve_makes(run):
    plan = run("SKETCH.PLAN CF.RESERVE 100000 ERROR 0.001 BUCKETSIZE 4 EXPANSION 0")
    run("CF.RESERVE c 100000 ERROR 0.001 BUCKETSIZE 4 EXPANSION 0")
    assert run("SKETCH.INFO c") == plan
    assert as_dict(plan)["fingerprint_bits"] == 13
    run("CF.ADD c x")
    run("SKETCH.RESET c")
    assert run("SKETCH.INFO c") == plan


@pytest.mark.parametrize("options", ["ERROR 0", "ERROR 1", "ERROR 1e-10", "ERROR x", "ERROR", "X"])
def test_bad_options_create_nothing(run, options):
    assert run(f"CF.RESERVE c 100 {options}") != b"OK"
    assert run("EXISTS c") == 0


def test_repeats_are_refused_and_take_no_memory(run):
    run("CF.RESERVE c 1000 EXPANSION 2")
    size = as_dict(run("CF.INFO c"))["Size"]
    assert [run("CF.ADD c x") for _ in range(6)] == [1, 1, 1, 1, REPEATED, REPEATED]
    assert run("CF.INSERT", "c", "ITEMS", *["y"] * 1000) == [1] * 4 + [-1] * 996
    assert as_dict(run("CF.INFO c"))["Size"] == size
    run("CF.DEL c x")
    assert run("CF.ADD c x") == 1


def test_a_full_filter_refuses_in_the_words_of_redis(run):
    run("CF.RESERVE c 4 EXPANSION 0")
    assert set(run("CF.INSERT", "c", "ITEMS", *items(200))) == {1, -1}
    assert run("CF.ADD c more") == "Filter is full"
    assert run("CF.INSERTNX c ITEMS item:0 more") == [0, -1]


def test_growth_ends_at_the_layer_limit(monkeypatch, run):
    run("CF.RESERVE c 4 BUCKETSIZE 1 EXPANSION 1")
    monkeypatch.setattr("sketchd.sketches.cuckoo.sizing.MAX_LAYERS", 8)
    monkeypatch.setattr("sketchd.sketches.cuckoo.sizing.MAX_DOUBLINGS", 1)
    run("CF.INSERT", "c", "ITEMS", *items(400))
    assert run("CF.ADD c more") == "Maximum expansions reached"
    assert as_dict(run("CF.INFO c"))["Number of filters"] == 9
    assert as_dict(run("SKETCH.INFO c"))["at_limit"]


def test_adds_that_need_no_memory_go_on_at_the_limit_and_replay_alike(run):
    run("CF.RESERVE c 100")
    run.engine.max_memory = run.engine.keyspace.memory
    assert run("CF.INSERT", "c", "ITEMS", *items(100)) == [1] * 100
    refused = next(item for item in items(400)[100:] if run("CF.ADD", "c", item) != 1)
    before = contents(run.engine)
    assert run("CF.ADD", "c", refused).startswith("OOM")
    assert run("CF.INSERT", "c", "ITEMS", refused).startswith("OOM")
    assert contents(run.engine) == before
    assert run.engine.keyspace.memory == run.engine.max_memory


@pytest.mark.parametrize("command", ["CF.INSERT", "CF.INSERTNX"])
@pytest.mark.parametrize(("key", "room"), [("c", 0), ("c", 1000), ("missing", 2500)])
def test_a_batch_that_runs_out_of_memory_changes_no_byte(run, command, key, room):
    run("CF.RESERVE c 100")
    run("CF.INSERT", "c", "ITEMS", *items(180, "old"))
    before, memory = contents(run.engine), run.engine.keyspace.memory
    run.engine.max_memory = memory + room
    assert run(command, key, "ITEMS", *items(2000)).startswith("OOM")
    assert (contents(run.engine), run.engine.keyspace.memory) == (before, memory)
    assert run(command, key, "ITEMS", "x") == [1]


def test_without_auto_create_only_a_stated_capacity_creates(run):
    run.engine.auto_create = False
    for request in ("CF.ADD c x", "CF.ADDNX c x", "CF.INSERT c ITEMS x", "CF.INSERTNX c ITEMS x"):
        assert run(request) == "ERR not found"
    assert run("CF.INSERT c CAPACITY 1024 ITEMS x") == [1]


def test_compact_gives_memory_back(run):
    run("CF.RESERVE c 200")
    small = run.engine.keyspace.memory
    run("CF.INSERT", "c", "ITEMS", *items(1000))
    assert run.engine.keyspace.memory > 2 * small
    for item in items(850):
        assert run("CF.DEL", "c", item) == 1
    assert run("CF.COMPACT c") == b"OK"
    assert run.engine.keyspace.memory == small
    assert run("CF.MEXISTS", "c", *items(1000)[850:]) == [1] * 150


@pytest.mark.parametrize("command", ["EXISTS", "MEXISTS", "COUNT", "DEL", "ADD"])
def test_another_type_is_an_error(run, command):
    run("BF.ADD b x")
    assert run(f"CF.{command} b x").startswith("WRONGTYPE")
