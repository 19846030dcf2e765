import base64
import contextlib
import fcntl
import json
import os
import pty
import random
import re
import signal
import struct
import subprocess
import termios

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from sketchd.cli import show
from sketchd.tools.show import histogram
from tests.support import ENVIRONMENT, SKETCHD


def invoke(server, key, *options, width=80, charset="utf-8", url=None):
    runner = CliRunner(charset, env={"COLUMNS": str(width)})
    arguments = [*map(str, options), "-u", url or server.url, "--", os.fsdecode(key)]
    return runner.invoke(show.main, arguments, catch_exceptions=False)


def picture(server, key, *options, width=80, charset="utf-8"):
    result = invoke(server, key, *options, width=width, charset=charset)
    assert result.exit_code == 0, result.output
    for line in result.stdout.split("\n"):
        assert line.isprintable() and cell_len(line) <= width
    return result.stdout


def answer(server, key, *options):
    output = invoke(server, key, "--json", *options).stdout
    assert output.isascii() and output.count("\n") == 1
    return json.loads(output, parse_constant=pytest.fail)


def exact(fields, name):
    encoded = fields.get(f"{name}_base64")
    return fields[name].encode() if encoded is None else base64.b64decode(encoded)


def test_a_top_k_has_bars_and_bounds(server, wire):
    wire("TOPK.RESERVE top 2 CANDIDATES 2 FILTER 0")
    assert "Nothing has been counted" in picture(server, "top")
    wire("TOPK.INCRBY top a 100 b 20 c 30")
    assert answer(server, "top")["top"] == [
        {"item": "a", "count": 100, "low": 100, "high": 100},
        {"item": "c", "count": 50, "low": 30, "high": 50},
    ]
    assert re.search(
        r"█{26} +100  66.7%  a\n█{8}░{5} +30 –  50  33.3%  c\n", picture(server, "top")
    )
    wire("TOPK.INCRBY", "top", "a", 2**62 + 1)
    assert answer(server, "top")["top"][0]["count"] == 2**62 + 101


def test_a_long_list_is_cut_only_in_the_picture(server, wire):
    wire("TOPK.RESERVE top 1200")
    wire("TOPK.ADD", "top", *range(1200))
    assert "And 1,100 more." in picture(server, "top")
    assert len(answer(server, "top")["top"]) == 1200


def test_counts_and_filters(server, wire):
    wire("PFADD", "visitors", *range(20000))
    found = answer(server, "visitors")
    assert found["count"] == wire("PFCOUNT visitors")
    assert 19000 < found["low"] < 20000 < found["high"] < 21000
    wire("CMS.INITBYDIM hits 100 5")
    wire("CMS.INCRBY hits a 1000")
    for key, family in (("bloom", "BF"), ("counting", "CBF")):
        wire(f"{family}.RESERVE {key} 0.01 100")
        wire(f"{family}.MADD", key, *range(50))
    wire("CF.ADD cuckoo a")
    wire("GUARD.BEGIN new 0.01 100")
    wire("GUARD.COMMIT", "guard", wire("GUARD.BEGIN guard 0.01 100"))
    wire("BF.LOADCHUNK", "half", *wire("BF.SCANDUMP bloom 0"))
    for key, words in {
        "visitors": f"From {found['low']:,} to {found['high']:,}",
        "hits": "at most 28 too high",
        "bloom": "█" * 24 + "░" * 24 + "  50% full",
        "counting": "50 items, of a capacity of 100",
        "cuckoo": "1 item,",
        "new": "untrusted: no rebuild",
        "guard": "Trusted",
        "half": "chunks are missing",
    }.items():
        assert words in picture(server, key)
        picture(server, key, width=12, charset="ascii")
        assert answer(server, key)["key"] == key


_chance = random.Random(0)
DIGESTS = {
    "empty": [],
    "one": [3.5],
    "equal": [7] * 500,
    "negative": [_chance.gauss(-50, 20) for _ in range(2000)],
    "long tail": [_chance.paretovariate(0.8) for _ in range(2000)],
    "on the edges": list(range(11)),
    "extreme": [-1.7e308, 0, 1.7e308],
}


@pytest.mark.parametrize("name", DIGESTS)
def test_a_digests_histogram_is_near_the_truth(server, wire, name):
    values = DIGESTS[name]
    wire("TDIGEST.CREATE digest WINDOW 3600")
    wire("TDIGEST.ADD", "digest", *values)
    found = answer(server, "digest")
    assert (found["min"], found["max"]) == (min(values, default=None), max(values, default=None))
    assert sum(each["count"] for each in found["histogram"]) == found["count"] == len(values)
    for each in found["histogram"][:-1]:
        true = sum(each["from"] <= value < each["to"] for value in values)
        assert abs(each["count"] - true) <= 0.02 * len(values)
        assert true <= 0.5 * len(values)
    assert ("p99.9" if values else "no values") in picture(server, "digest")
    picture(server, "digest", width=24, charset="ascii")


@settings(max_examples=60)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=5, max_size=5))
def test_any_values_have_a_few_bins_in_order(marks):
    edges = histogram.edges(*sorted(marks))
    assert (edges[0], edges[-1]) == (min(marks), max(marks)) and len(edges) <= 17
    assert edges == sorted(set(edges)) or edges == [marks[0]] * 2


def test_a_window_has_its_course(server, client, wire):
    hour, now = 3_600_000, 1000 * client.time()[0]
    wire(f"TOPK.RESERVE top 5 WINDOW {3600 * 3600} SLICES 3600")
    for age, item, count in ((3000, "old", 900), (2, "new", 40)):
        wire("WINDOW.AT", "top", now - age * hour, "TOPK.INCRBY", item, count)
    course = answer(server, "top")["course"]
    assert len(course) == 3601
    assert {each["start"] // hour: each["count"] for each in course if each["count"]} == {
        now // hour - 3000: 900,
        now // hour - 2: 40,
    }
    assert re.search(r"900 \| +#\n", picture(server, "top", width=30, charset="ascii"))
    last = answer(server, "top", "--last", 5 * 3600)
    assert [row["item"] for row in last["top"]] == ["new"]
    assert [each["count"] for each in last["course"] if each["count"]] == [last["total"]] == [40]
    assert len(last["course"]) == 6
    assert "last 5 h of 150 d" in picture(server, "top", "--last", 5 * 3600)


def test_what_has_no_answer_is_an_error(server, wire):
    for line in ("SET text x", "PFADD plain x", "PFRESERVE window WINDOW 60"):
        wire(line)
    for arguments, status, words in (
        (["missing"], 1, "there is no key missing"),
        (["text", "--json"], 1, "holds a string"),
        (["plain", "--last", 5, "--watch"], 1, "--last needs a window"),
        (["window", "--last", 61], 1, "the window's 60 seconds"),
        (["window", "--last", 0], 2, "--last"),
    ):
        result = invoke(server, *arguments)
        assert (result.exit_code, result.stdout) == (status, "") and words in result.stderr


def test_a_user_who_may_only_read_can_look(new_server):
    server = new_server("--user", "reader on >pw %R~app:* +@read")
    url = server.url.replace("//", "//reader:pw@")
    for key, line in (("app:top", "TOPK.RESERVE {} 5"), ("app:digest", "TDIGEST.CREATE {}")):
        server.wire()(line.format(key) + " WINDOW 60")
        server.wire()(line.partition(".")[0] + ".ADD", key, 1, 2)
        assert invoke(server, key, "--last", 60, url=url).exit_code == 0
    assert "permission" in invoke(server, "other", "--watch", url=url).stderr


PIECES = ["\x1b[2J", "\x9b", "\r\n", "\t", "\u202e", "\u2028", "[red]", "[/]", ":smile:", "\\", " "]
PIECES += ["日本語", "שלום", "\u0301" * 9, "❤\ufe0f", "👩\u200d💻", "é", "x" * 300]
texts = st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=4), max_size=5)


@settings(max_examples=40)
@given(
    st.lists(texts.map(b"".join), min_size=1, max_size=4, unique=True),
    st.integers(16, 120),
    st.sampled_from(["utf-8", "ascii"]),
)
def test_users_text_cannot_break_the_picture(server, wire, items, width, charset):
    key = items[0]
    wire("FLUSHALL")
    wire("TOPK.RESERVE", key, 5)
    wire("TOPK.ADD", key, *items)
    rows = picture(server, key, width=width, charset=charset).split("\n\n")[1].split("\n")
    assert (
        len({re.match(r"[█#]* ?1  (\S+%  )?(?=\S)", row).end() for row in rows[: len(items)]}) == 1
    )
    assert rows[len(items)].startswith(f"{len(items)} counted")
    found = answer(server, key)
    assert exact(found, "key") == key
    assert [exact(row, "item") for row in found["top"]] == sorted(items)


@contextlib.contextmanager
def watching(server, *arguments, output):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"  # even under `&`
        "from sketchd.tools.show import look; look.WATCH_SECONDS = 0.02; import sketchd.__main__"
    )
    command = [SKETCHD[0], "-c", program, "show", *arguments, "--watch", "-u", server.url]
    env = {"PYTHONPATH": ENVIRONMENT["PYTHONPATH"], "TERM": "xterm", "LC_ALL": "C.UTF-8"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=env, **streams) as process:
        try:
            yield process
            assert process.stderr.read() == b""
        finally:
            process.kill()


def test_a_watch_into_a_pipe_outlives_its_key_and_its_connection(server, wire):
    with watching(server, "k", "--json", output=subprocess.PIPE) as process:
        answers = map(json.loads, process.stdout)
        assert next(answers)["error"] == "there is no key k"
        for line, count in (("PFADD k a", 1), ("PEXPIRE k 1", None), ("PFADD k a b", 2)):
            wire(line)
            assert any(each.get("count") == count for each in answers)
        assert wire("CLIENT KILL TYPE normal") >= 1
        wire("PFADD k c")
        assert any(each.get("count") == 3 for each in answers)
        process.stdout.close()
        process.wait(60)


def test_a_watch_on_a_terminal_fits_it_and_ends_on_ctrl_c(server, wire):
    wire("TOPK.RESERVE top 50 WINDOW 3600")
    wire("TOPK.ADD", "top", b"\x1b[2J", *range(40))
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 20, 60, 0, 0))
    with open(ours, "rb", 0) as terminal, watching(server, "top", output=theirs) as process:
        os.close(theirs)
        seen = b""
        for words in (b" now", b"fresh"):
            while words not in seen:
                seen += terminal.read(65536)
            wire("TOPK.INCRBY top fresh 9")
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while more := terminal.read(65536):
                seen += more
        assert process.wait(60) == 0
    assert b"\x1b[2J" not in seen and b"\\x1b[2J" in seen
    assert seen.endswith(b"\x1b[?25h")
    assert b"\x1b[1A\x1b[2K" * 20 not in seen
