"""`sketchd export`, and the import of what it writes."""

import pytest
from click.testing import CliRunner

from sketchd.cli import export, import_
from sketchd.tools.transfer import key_copy
from tests.redis_samples import CHUNKS, PAYLOADS
from tests.support import FIXTURES, Error

FAR = 4_102_444_800_000


def invoke(command, *arguments):
    return CliRunner().invoke(command.main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "keys"


@pytest.fixture
def after_first_chunk(monkeypatch, wire):
    """Requests, of which the server gets one after each dump's first chunk."""
    pending = []

    def meddle(client, requests, ask=key_copy.ask):
        replies = ask(client, requests)
        if pending and requests[:1] == [("SKETCH.SCANDUMP", b"big", 0)]:
            wire(pending.pop())
        return replies

    monkeypatch.setattr(key_copy, "ask", meddle)
    return pending


def test_every_type_comes_back_with_its_ttl(server, wire, file):
    for request in (
        "BF.RESERVE bloom 0.01 9000000",
        "BF.MADD bloom x y",
        f"PEXPIREAT bloom {FAR}",
        "CF.ADD cuckoo x",
        "CBF.RESERVE counting 0.01 100",
        "CMS.INITBYDIM cms 10 2 WINDOW 1000",
        "TOPK.RESERVE topk 3",
        "TDIGEST.CREATE digest",
        "THETA.ADD theta x",
        "PFADD hll x",
        "PFRESERVE window WINDOW 1000",
        f"SET text hello PXAT {FAR}",
    ):
        assert not isinstance(wire(request), Error), request
    wire("SET", b"\xff\n", b"long" * 200_000)
    wire("SET", "", "")
    wire("RESTORE", "theirs", 0, PAYLOADS["cuckoo, scaled"])
    before = {key: (wire("DUMP", key), wire("PEXPIRETIME", key)) for key in wire("KEYS *")}
    for guard, capacity in (("guard", 100), ("large-guard", 1_000_000)):
        wire("GUARD.COMMIT", guard, wire("GUARD.BEGIN", guard, "0.01", capacity))
        assert wire("GUARD.CHECK", guard, "x") == [0]
    wire("BF.LOADCHUNK", "half", *CHUNKS["bloom, scaled"][0])

    result = invoke(export, file, "--url", server.url)
    assert result.output.endswith(f"Exported 15 keys to {file}, skipped 1.\n")
    wire("FLUSHALL")
    wire("SET bloom old")
    for options in ([], ["--replace"]):
        assert invoke(import_, file, "--url", server.url, *options).exit_code == 0
        assert (wire("GET bloom") == b"old") == (not options)
    assert wire("DBSIZE") == 15
    assert {key: (wire("DUMP", key), wire("PEXPIRETIME", key)) for key in before} == before
    assert wire("GUARD.CHECK guard x") == wire("GUARD.CHECK large-guard x") == [1]


def test_the_url_and_the_pattern_choose_the_keys(server, wire, file):
    wire("SET elsewhere x")
    for key in ("a1", "a2", "b", "c1"):
        server.client(db=3).pfadd(key, "x")
    result = invoke(export, file, "-u", f"{server.url}/3", "--match", "a*", "--match", "?1")
    assert "Exported 3 keys" in result.output and "keys in db0" in result.output
    invoke(
        import_, file, "--url", f"{server.url}/4", "--match", "c*", "--match", "a2", "--match", "b"
    )
    assert sorted(server.client(db=4).keys()) == [b"a2", b"c1"]


@pytest.mark.parametrize("changes", [1, 3])
def test_a_changing_value_is_of_one_state(server, wire, file, after_first_chunk, changes):
    wire("CMS.INITBYDIM big 100000 5")
    after_first_chunk += ["CMS.INCRBY big x 1"] * changes
    assert invoke(export, file, "--url", server.url).exit_code == 0
    wire("FLUSHALL")
    assert invoke(import_, file, "--url", server.url).exit_code == 0
    assert wire("CMS.QUERY big x") == [changes]


def test_a_key_that_vanishes_leaves_no_trace(server, wire, file, after_first_chunk):
    wire("CMS.INITBYDIM big 100000 5")
    wire("PFADD other x")
    after_first_chunk.append("DEL big")
    assert "skipped big: it expired" in invoke(export, file, "--url", server.url).output
    result = invoke(import_, file, "--url", f"{server.url}/1")
    assert "Copied 1 key, skipped 0, failed 0." in result.output


def test_a_failure_leaves_the_old_file(new_server, file, tmp_path):
    conf = tmp_path / "sketchd.conf"
    conf.write_text("user default on nopass ~* +@all -dump\n")
    source = new_server(conf)
    source.wire()("PFADD k x")
    file.write_text("old")
    result = invoke(export, file, "--url", source.url)
    assert result.exit_code == 1 and "no file was written, as k failed" in result.stderr
    assert list(file.parent.iterdir()) == [file] and file.read_text() == "old"


def test_a_place_that_cannot_be_written_is_named(server, file):
    for path in (file.parent, file / "below", "-"):
        result = invoke(export, path, "--url", server.url)
        assert result.exit_code == 1 and f"cannot write {path}: " in result.stderr


def test_a_file_of_version_1_stays_readable(server, wire):
    assert invoke(import_, FIXTURES / "export-v1.sketchd", "--url", server.url).exit_code == 0
    assert (wire("BF.INFO chunked CAPACITY"), wire("PEXPIRETIME chunked")) == ([1_000_000], FAR)
    assert (wire("BF.EXISTS small x"), wire("PFCOUNT visitors")) == (1, 3)
    assert wire("GET text") == b"hello"
