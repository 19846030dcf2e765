import random
import subprocess
import time
from collections import Counter

import pytest

from sketchd.tools.load import loader, targets
from sketchd.tools.readers import streams
from tests.support import SKETCHD, as_dict, wait_until

TIMED = "--column", "item", "--time", "at"


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(), *rows])


def counts(wire):
    """Of every key under k, by the rest of its name."""
    return {
        key[2:].decode(): as_dict(wire("TOPK.LIST", key, "WITHCOUNT")) for key in wire("KEYS k:*")
    }


@pytest.fixture
def template(wire):
    globs = []

    def template(glob, line):
        globs.append(glob)
        assert wire("CONFIG", "SET", "template", f"{glob} {line}") == b"OK"

    yield template
    for glob in globs:
        wire("CONFIG", "SET", "template", glob)


@pytest.mark.parametrize(("per", "layout"), [("hour", "%FT%H"), ("day", "%F"), ("month", "%Y-%m")])
def test_each_group_and_period_gets_its_own_rows(loaded, wire, monkeypatch, per, layout):
    monkeypatch.setattr(streams, "READ_BYTES", 500)
    monkeypatch.setattr(loader, "_MAX_HELD_ROWS", 200)
    monkeypatch.setattr(targets, "REMEMBERED", 40)
    chance = random.Random(per)
    rows = [
        (chance.choice("abc"), chance.choice("xyz-"), 1772323200 + chance.randint(-30000, 30000), n)
        for n in range(1, 600)
    ]
    exact = {}
    for item, group, at, weight in rows:
        key = f"{group}:{time.strftime(layout, time.gmtime(at))}"
        exact.setdefault(key, Counter())[item] += weight
    text = table("item group at n", rows)
    assert loaded(text, *TIMED, "--by", "group", "--per", per, "--weight", "n") == {}
    assert counts(wire) == exact
    assert f"({len(exact)} new)" in loaded.summary


def test_no_two_groups_share_a_key(loaded, wire):
    groups = [("a:b", "c"), ("a", "b:c"), ("a%3Ab", "c"), ("a%20", "c"), ("", "c"), ("a", " ")]
    loaded(table("x y", groups).partition("\n")[2], "--field", 1, "--by", 1, "--by", 2)
    assert sorted(counts(wire)) == ["a%20:c", "a%253Ab:c", "a%3Ab:c", "a:b:c"]
    assert "skipped 1 row with no value for --by 2" in loaded.summary


def test_keys_are_refused_before_the_excess_is_made(refused, feed, wire, monkeypatch):
    monkeypatch.setattr(streams, "READ_BYTES", 20)
    arguments = table("a b", [(n, n) for n in range(200)]), "--column", "a", "--by", "b"
    message = refused(*arguments, "--max-keys", 150, "--skip-bad")
    assert "more than 150 new keys" in message and "--max-keys" in message
    made = len(wire("KEYS k:*"))
    assert made <= 150 and f"{made} items loaded" in message
    assert feed(*arguments, "--max-keys", 200 - made).exit_code == 0
    assert "too long for a group" in refused(f"a,b\n1,{'x' * 2000}\n", *arguments[1:])


def test_templates_make_keys_of_any_type(feed, wire, template):
    arguments = "a,b\n1,n\n-,n\n-,set\nx,set\n", "--column", "a", "--by", "b"
    assert "no template matches" in feed(*arguments).stderr
    template("k:n", "TDIGEST.CREATE")
    template("k*", "PFRESERVE WINDOW 60 TTL 100")
    assert "skipped 1 row with a missing number" in feed(*arguments).stdout
    assert (wire("TDIGEST.MAX k:n"), wire("PFCOUNT k:set")) == (b"1", 2)
    assert feed("a\n").exit_code == 0
    assert wire("PFCOUNT k") == 1 and wire("TTL k") > 0


def test_a_plain_load_needs_no_more_than_it_uses(new_server, feed):
    server = new_server("--user", "plain on >secret ~k +ping +exists +sketch.info +pfadd")
    server.wire()("PFADD k")
    result = feed("a\n", url=server.url.replace("//", "//plain:secret@"))
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize(
    ("create", "ask", "answer"),
    [
        ("CMS.INITBYDIM k 1000 4", "CMS.QUERY k 1 2 3", [20003, 0, 0]),
        ("TOPK.RESERVE k 1", "TOPK.COUNT k 1", [20003]),
        ("TDIGEST.CREATE k", "TDIGEST.RANK k 2", [20003]),
        ("CBF.RESERVE k 0.001 10", "CBF.COUNT k 1", 15),
    ],
)
def test_a_weight_is_how_often_the_item_counts(feed, wire, create, ask, answer):
    wire(create)
    result = feed("a,n\n1,3.0\n1,2e4\n2,0\n3,-\n3,N/A\n3,\n", "--column", "a", "--weight", "n")
    assert "skipped 3 rows with a missing weight" in result.stdout
    assert wire(ask) == answer


@pytest.mark.parametrize("weight", ["1.5", "-1", "1e30", "1 000", "1e8"])
def test_a_weight_that_cannot_be_counted(refused, wire, weight):
    wire("TDIGEST.CREATE k")
    assert f"line 2: '{weight[0]}" in refused(
        f"a,n\n1,{weight}\n", "--column", "a", "--weight", "n"
    )


@pytest.mark.parametrize("create", ["PFADD k", "BF.RESERVE k 0.01 10", "CF.RESERVE k 10"])
def test_a_set_takes_no_weights(refused, wire, create):
    wire(create)
    assert "--weight has no meaning" in refused("a,n\n1,2\n", "--column", "a", "--weight", "n")


def test_a_digest_skips_and_counts_missing_values(feed, wire):
    wire("TDIGEST.CREATE k")
    summary = feed("1\n-\n n/a\nNULL\nNaN\n\n-2\n").stdout
    assert "Loaded 2 items" in summary and "skipped 4 rows with a missing number" in summary


@pytest.mark.parametrize(
    ("create", "ask"),
    [
        ("BF.RESERVE k 0.001 100", "BF.EXISTS 7"),
        ("CMS.INITBYDIM k 100 4", "CMS.QUERY 7"),
        ("TOPK.RESERVE k 3", "TOPK.COUNT 7"),
        ("PFRESERVE k", "PFCOUNT"),
        ("TDIGEST.CREATE k", "TDIGEST.RANK 8"),
    ],
)
def test_a_window_gets_each_event_at_its_own_time(feed, wire, create, ask):
    wire(f"{create} WINDOW 86400 SLICES 7")
    now = int(1000 * time.time())
    moments = [now - 60_000_000, now - 30_000_000]
    old = [(9, now - 200_000_000 - 20_000_000 * n) for n in range(300)]
    before = wire("INFO commandstats")
    summary = feed(table("item at", [*old, (9, "-"), *[(7, at) for at in moments]]), *TIMED).stdout
    assert "skipped 1 row with a missing time; skipped 300 rows before the window" in summary
    assert calls(wire("INFO commandstats")) - calls(before) == 2
    filled = [start for start, it in wire(f"WINDOW.EACH k {ask}") if it in (1, [1])]
    assert [it * 7 // 86_400_000 for it in filled] == [it * 7 // 86_400_000 for it in moments]


def calls(statistics):
    return int(statistics.partition(b"cmdstat_window.at:calls=")[2].partition(b",")[0] or 0)


def test_an_event_well_in_the_future_is_a_bad_row(refused, feed, wire):
    wire("PFRESERVE k WINDOW 3600")
    text = table("item at", [("a", time.time() + 300), ("b", time.time() + 3600)])
    assert "line 3: its time is" in refused(text, *TIMED)
    assert "skipped 1 bad row" in feed(text, *TIMED, "--skip-bad").stdout
    assert wire("PFCOUNT k") == 1


def test_an_ambiguous_date_needs_its_format(refused, loaded, wire):
    arguments = "item,at\na,03/04/2026\n", *TIMED, "--per", "day"
    message = refused(*arguments)
    assert "line 2: '03/04/2026' is ambiguous" in message and "--time-format" in message
    loaded(*arguments, "--time-format", "%d/%m/%Y")
    assert counts(wire) == {"2026-04-03": {"a": 1}}


def test_a_streams_rows_are_not_held_back(server, wire):
    wire("PFADD k")
    command = [*SKETCHD, "load", "k", "--format=jsonl", "--column=a", "--by=b", "-u", server.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b'{"a":1,"b":2}\n')
        wait_until(lambda: wire("PFCOUNT k:2"))
    assert process.returncode == 0


@pytest.mark.parametrize("line", ["BF.RESERVE 0.01 100", "CF.RESERVE 100", None])
def test_a_key_that_expires_meanwhile_is_made_again(wire, feed, template, monkeypatch, line):
    def add(*arguments):
        wire("DEL k")
        original(*arguments)

    original = loader.Sender.add
    monkeypatch.setattr(loader.Sender, "add", add)
    if line:
        template("k", line)
    else:
        wire("BF.RESERVE k 0.01 100")
    result = feed("a\nb\n")
    assert ("Loaded 2 items" in result.stdout) == wire("EXISTS k") == bool(line)
