import base64
import json
import re

from click.testing import CliRunner

from sketchd.cli import info
from tests.support import free_port


def table(server, *arguments):
    """Each row's cells by its key, and the last line."""
    result = CliRunner().invoke(info.main, [*arguments, "-u", server.url], catch_exceptions=False)
    assert result.exit_code == 0
    *lines, summary = result.stdout.splitlines()
    rows = [re.split(" {2,}", line) for line in lines[1:]]
    return {row[0]: row[1:] for row in rows}, summary


def test_a_healthy_sketch_of_each_type_has_a_row_and_no_flag(server, wire):
    for command in (
        "BF.RESERVE bloom 0.01 1000 NONSCALING",
        "CBF.RESERVE counting_bloom 0.01 1000",
        "CF.ADD cuckoo a",
        "CMS.INITBYPROB count_min 0.01 0.01",
        "CMS.INCRBY count_min a 1234",
        "TOPK.RESERVE topk 5",
        "TOPK.ADD topk a",
        "PFADD hyperloglog a",
        "TDIGEST.CREATE tdigest",
        "TDIGEST.ADD tdigest 1",
        "SET text value",
    ):
        wire(command)
    wire("GUARD.COMMIT", "guard", wire("GUARD.BEGIN guard 0.01 1000"))
    wire("BF.MADD", "bloom", *range(500))
    rows, summary = table(server)
    assert all(row[0] == key and len(row) == 6 for key, row in rows.items())
    assert re.fullmatch(r"8 sketches in [\d.]+ kB; 0 in trouble\.", summary)
    _, memory, items, fill, error, target = rows["bloom"]
    assert (memory, items, fill, target) == ("1.5 kB", "500", "50%", "1%")
    assert 0 < float(error.rstrip("%")) < 0.1
    assert rows["count_min"][2] == "1,234"


def test_trouble_is_named(server, wire):
    wire("GUARD.BEGIN guard 0.01 1000")
    wire("BF.RESERVE nearly 0.000001 100 NONSCALING")
    wire("BF.MADD", "nearly", *range(95))
    wire("CBF.RESERVE overfull 0.01 100")
    wire("CBF.MADD", "overfull", *range(300))
    wire("BF.MADD", "default", *range(2000))
    wire("CF.RESERVE cuckoo 100 EXPANSION 0")
    wire("CF.INSERT", "cuckoo", "ITEMS", *range(300))
    wire("GUARD.COMMIT", "busy", wire("GUARD.BEGIN busy 0.01 1000"))
    wire("GUARD.BEGIN busy 0.01 1000")
    rows, summary = table(server)
    assert {key: row[-1] for key, row in rows.items()} == {
        "busy": "(rebuilding)",
        "cuckoo": "full",
        "default": "outgrown: 5 layers",
        "guard": "untrusted: no rebuild has been committed yet",
        "nearly": "nearly full",
        "overfull": "full, error above target",
    }
    assert summary.endswith("5 in trouble.")


def test_an_abandoned_rebuild_is_flagged(server, wire, monkeypatch):
    monkeypatch.setattr("sketchd.sketches.health.ABANDONED_SECONDS", 0)
    for key in ("done", "left"):
        wire("GUARD.COMMIT", key, wire("GUARD.BEGIN", key, 0.01, 1000))
    wire("GUARD.BEGIN left 0.01 1000")
    rows, summary = table(server)
    assert summary.endswith("1 in trouble.")
    assert rows["left"][-1] == "rebuild abandoned: no load for 0 minutes"


def test_a_frozen_window_is_flagged(server, frozen_window):
    rows, summary = table(server)
    assert rows["ahead"][-1] == "frozen until 2100-01-01 00:00:00 UTC"
    assert summary.endswith("1 in trouble.")


def test_a_pattern_picks_among_many_keys(server, client):
    with client.pipeline(transaction=False) as pipeline:
        for number in range(2500):
            pipeline.pfadd(f"day:{number}")
        pipeline.execute()
    assert len(table(server, "day:1*")[0]) == 1111
    assert table(server, "week:*") == ({}, "No sketch matches week:*.")


def test_a_key_cannot_drive_the_terminal(server, wire):
    wire("PFADD", b"[red]\x1b[2J\n\xff")
    assert list(table(server)[0]) == ["[red]\\x1b[2J\\n\\xff"]


def run(url, *arguments):
    result = CliRunner().invoke(info.main, [*arguments, "-u", url], catch_exceptions=False)
    return result.exit_code, result.stdout


def test_json_keeps_every_byte_and_digit(server, wire):
    assert run(server.url, "--json") == (0, "[]\n")
    wire("CMS.INITBYDIM", b"\xff\x1b", 10, 2, "CELL_SIZE", 8)
    wire("CMS.INCRBY", b"\xff\x1b", "a", 2**62 + 1)
    wire("PFRESERVE é WINDOW 60")
    _, output = run(server.url, "--json")
    window, counts = json.loads(output)
    assert output.isascii() and output[:-1].isprintable()
    assert (base64.b64decode(counts["key_base64"]), counts["items"]) == (b"\xff\x1b", 2**62 + 1)
    assert window.pop("memory") > 0
    assert window == {
        **{"key": "é", "type": "hyperloglog", "items": 0, "fill": None, "current_error": 0},
        **{"target_error": 0.008125, "window": 60, "slices": 10},
        **{"rebuilding": False, "trouble": None},
    }


def test_trouble_lists_only_those_and_sets_the_status(server, wire):
    wire("PFADD fine a")
    assert run(server.url, "--trouble", "--json") == (0, "[]\n")
    status, output = run(server.url, "--trouble")
    assert status == 0 and re.fullmatch(r"1 sketch in .*; 0 in trouble\.\n", output)
    wire("GUARD.BEGIN guard 0.01 1000")
    status, output = run(server.url, "--trouble")
    assert status == 1 and "untrusted" in output and "fine" not in output
    status, output = run(server.url, "--trouble", "--json")
    assert (status, [each["key"] for each in json.loads(output)]) == (1, ["guard"])
    assert run(server.url, "--trouble", "f*")[0] == run(server.url, "--json")[0] == 0
    assert run(f"redis://127.0.0.1:{free_port()}", "--trouble") == (3, "")
