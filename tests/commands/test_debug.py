"""BF.DEBUG and CF.DEBUG."""

import pytest

from tests.support import as_dict


def fields(line):
    return {name: float(value) for name, value in (it.split(":") for it in line.decode().split())}


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_layout_gives_the_lines_that_redis_gives(server, protocol):
    client = server.client(protocol=protocol)
    client.execute_command("BF.RESERVE", "b", 0.01, 3, "HASH", "redis")
    client.bf().madd("b", *range(1, 8))
    assert client.execute_command("BF.DEBUG", "b") == [
        b"size:7",
        b"bytes:8 bits:64 hashes:8 hashwidth:64 capacity:3 size:3 ratio:0.005",
        b"bytes:16 bits:128 hashes:9 hashwidth:64 capacity:6 size:4 ratio:0.0025",
    ]
    client.execute_command("BF.RESERVE", "n", 1e-7, 1000, "NONSCALING", "HASH", "redis")
    assert client.execute_command("BF.DEBUG", "n") == [
        b"size:0",
        b"bytes:4200 bits:33600 hashes:24 hashwidth:64 capacity:1000 size:0 ratio:1e-07",
    ]


@pytest.mark.parametrize(
    ("options", "ratios"), [("", [0.005, 0.0025, 0.00125]), ("NONSCALING", [0.01])]
)
def test_layers_add_up_to_the_filter(run, options, ratios):
    run(f"BF.RESERVE b 0.01 10 {options}")
    run("BF.MADD", "b", *range(50))
    total, *layers = map(fields, run("BF.DEBUG b"))
    info = as_dict(run("SKETCH.INFO b"))
    assert total == {"size": info["items"]}
    assert [layer["ratio"] for layer in layers] == ratios
    for ours, name in (("size", "items"), ("bits", "bits"), ("capacity", "capacity")):
        assert sum(layer[ours] for layer in layers) == info[name]


def test_a_window_gives_its_live_slices(run):
    run("BF.RESERVE w 0.01 100 WINDOW 4 SLICES 4")
    run("BF.MADD w a b")
    run.now += 1000
    run("BF.ADD w c")
    assert [fields(line)["size"] for line in run("BF.DEBUG w")] == [3, 1, 2]
    assert fields(run("WINDOW.EACH w BF.DEBUG")[-1][-1][0]) == {"size": 1}
    run.now += 10_000
    assert run("BF.DEBUG w") == [b"size:0"]


def test_a_guard_gives_its_filter_if_it_has_one(run):
    token = run("GUARD.BEGIN g 0.01 100")
    run("GUARD.LOAD", "g", token, "a", "b")
    rebuilding = run("BF.DEBUG g")
    assert [fields(line)["size"] for line in rebuilding] == [2, 2]
    run("GUARD.COMMIT", "g", token)
    run("GUARD.BEGIN g 0.01 5000")
    assert run("BF.DEBUG g") == rebuilding
    run("SKETCH.RESET g")
    assert run("BF.DEBUG g")[0] == b"size:0"


def test_a_cuckoo_filter_has_one_line(run):
    run("CF.RESERVE c 1000 BUCKETSIZE 4 MAXITERATIONS 7 EXPANSION 2")
    run("CF.INSERT c ITEMS a b c")
    run("CF.DEL c a")
    buckets = as_dict(run("CF.INFO c"))["Number of buckets"]
    assert run("CF.DEBUG c") == (
        b"bktsize:4 buckets:%d items:2 deletes:1 filters:1 max_iterations:7 expansion:2" % buckets
    )


@pytest.mark.parametrize(("family", "other"), [("BF", "CF"), ("CF", "BF")])
def test_refusals(run, family, other):
    run(f"{family}.ADD whole a")
    run(f"{family}.LOADCHUNK", "half", *run(f"{family}.SCANDUMP whole 0"))
    assert run(f"{family}.DEBUG none") == "ERR not found"
    assert run(f"{other}.DEBUG whole").startswith("WRONGTYPE")
    assert run(f"{family}.DEBUG whole more").startswith("ERR wrong number of arguments")
    assert run(f"{family}.DEBUG half") == run(f"{family}.EXISTS half a")
