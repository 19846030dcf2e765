import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.server.observe import values
from sketchd.server.observe.labels import item_label as label
from tests.server.scraping import fetch, scrape, watched_server
from tests.support import ROOT, as_dict, program, wait_until

_watched = pytest.fixture(watched_server, scope="module", name="_watched")


@pytest.fixture
def server(_watched):
    admin = _watched.wire()
    for line in ("FLUSHALL", "CONFIG SET metrics-values *", "CONFIG RESETSTAT"):
        assert admin(line) == b"OK"
    yield _watched
    _watched.close_clients()
    assert "Traceback" not in _watched.log()


def exported(server):
    """Without `sketchd_`."""
    samples = scrape(server.metrics_port)
    return {(name[8:], *rest): it for (name, *rest), it in samples.items() if "_value" in name}


def test_each_type_gives_its_answer_and_nothing_changes(server, wire):
    wire("PFADD", "visitors", *range(5000))
    wire("TDIGEST.CREATE latency WINDOW 3600")
    wire("TDIGEST.ADD", "latency", *range(1, 101))
    wire("TDIGEST.CREATE empty")
    wire("TOPK.RESERVE pages 2")
    wire("TOPK.INCRBY pages /a 7 /b 5 /c 1")
    wire("CMS.INITBYDIM hits 100 3")
    wire("CMS.INCRBY hits a 1000")
    wire("CF.INSERT seen ITEMS a b")
    wire("SET text secret")
    dumps = {key: wire("DUMP", key) for key in wire("KEYS *")}
    wire("CONFIG RESETSTAT")
    found = exported(server)
    assert b"keyspace_hits:0\r\n" in wire("INFO stats")
    assert dumps == {key: wire("DUMP", key) for key in wire("KEYS *")}
    low, count, high = (
        found[f"value_distinct{it}", "0", "visitors"] for it in ("_low", "", "_high")
    )
    assert count == wire("PFCOUNT visitors") and 4800 < low < 5000 < high < 5200
    assert found["value_quantile", "0", "latency", "0.99"] == float(
        wire("TDIGEST.QUANTILE latency 0.99")[0]
    )
    assert (
        found["value_quantile", "0", "latency", "1"] == found["value_items", "0", "latency"] == 100
    )
    assert str(found["value_quantile", "0", "empty", "0.5"]) == "nan"
    assert {it[2]: n for it, n in found.items() if it[0] == "value_top"} == {"/a": 7, "/b": 5}
    assert (found["value_counted", "0", "hits"], found["value_overcount", "0", "hits"]) == (
        1000,
        28,
    )
    assert found["value_items", "0", "seen"] == 2
    assert (found["values_complete",], found["values_keys_left_out",]) == (1, 0)
    page = (ROOT / "docs" / "operations.md").read_text()
    assert [name for name, *_ in found if f"`{name}`" not in page] == []


def test_the_setting_takes_effect_in_every_database(server, wire):
    for line in ("PFADD a:1 x", "PFADD b:1 x", "SELECT 3", "PFADD a:1 x y"):
        wire(line)
    for patterns, keys in (("a:*", {"0 a:1", "3 a:1"}), ("c b:?", {"0 b:1"})):
        assert wire("CONFIG", "SET", "metrics-values", patterns) == b"OK"
        assert {" ".join(it[1:]) for it in exported(server) if it[1:]} == keys
    wire("CONFIG", "SET", "metrics-values", "")
    assert exported(server) == {}


def test_a_window_slides_with_no_write(server, wire):
    wire("PFRESERVE now WINDOW 1")
    wire("PFADD now x")
    wait_until(lambda: exported(server)["value_distinct", "0", "now"] == 0)


def test_large_sketches_are_read_in_steps(server, client, wire):
    counts = [word for number in range(1, 4001) for word in (number, number)]
    for key, window in (("plain", ""), ("window", "WINDOW 3600")):
        wire(f"TOPK.RESERVE {key} 5000 {window}")
        wire("TOPK.INCRBY", key, *counts)
    wire("BF.RESERVE slices 0.01 10 WINDOW 36000 SLICES 3600")
    now = 1000 * client.time()[0]
    with client.pipeline(transaction=False) as pipeline:
        for age in range(400):
            pipeline.execute_command("WINDOW.AT", "slices", now - 10_000 * age, "BF.ADD", age)
        pipeline.execute()
    found = wait_until(lambda: (it := exported(server)).get(("value_items", "0", "slices")) and it)
    assert found["value_items", "0", "slices"] == as_dict(wire("SKETCH.INFO slices"))["items"]
    for key in ("plain", "window"):
        top = {it[2]: n for it, n in found.items() if it[0] == "value_top" and it[3] == key}
        assert top == {str(number): number for number in range(3901, 4001)}


def test_the_same_keys_are_left_out_at_each_scrape(server, wire):
    fitting = values.MAX_SERIES // (2 + values.MAX_TOP_ITEMS)
    for number in reversed(range(fitting + 5)):
        wire(f"TOPK.RESERVE a:{number:03} 500")
    wire("PFADD z x")
    wire("CONFIG", "SET", "metrics-values", "z a:*")
    for _ in range(2):
        found = exported(server)
        keys = {it[2] for it in found if it[0] in ("value_counted", "value_distinct")}
        assert keys == {"z", *(f"a:{number:03}" for number in range(fitting))}
        assert (found["values_complete",], found["values_keys_left_out",]) == (0, 5)
        wire("TOPK.ADD", "a:000", *range(500))


def test_promtool_accepts_them_whatever_the_items(server, wire):
    items = [b"\xff", rb"\xff", label(b"\xff"), b'"} 1\n', b"\\", b"", b"k" * 200, b"k" * 201]
    items += range(80)
    wire("TOPK.RESERVE", b'"\n\xff', 100)
    wire("TOPK.ADD", b'"\n\xff', *items)
    for number in range(20):
        wire("TDIGEST.CREATE", number)
    assert sum(name == "value_top" for name, *_ in exported(server)) == len(items)
    check = [program("promtool"), "check", "metrics"]
    result = subprocess.run(
        check, input=fetch(server.metrics_port)[1], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@settings(max_examples=50)
@given(st.binary(max_size=200))
def test_a_label_cannot_be_forged(raw):
    text = label(raw)
    assert text.isprintable()
    assert text.encode() == raw or label(text.encode()) != text
