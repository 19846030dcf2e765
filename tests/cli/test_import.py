"""`sketchd import`, from real Redis, from sketchd, and from a stand-in with recorded samples."""

import socketserver
import threading

import hiredis
import pytest
from click.testing import CliRunner

from sketchd.cli import import_
from sketchd.protocol.reply import Reply
from sketchd.tools.transfer import key_copy
from tests.redis_samples import (
    CHUNKS,
    PAYLOADS,
    as_dumped,
    assert_answers_as_redis_did,
    items,
)
from tests.support import Error, free_port, run_sketchd

TYPES = {
    "bloom": "MBbloom--",
    "cuckoo": "MBbloomCF",
    "cms": "CMSk-TYPE",
    "topk": "TopK-TYPE",
    "tdigest": "TDIS-TYPE",
}
MODULE_SAMPLES = [name for name in PAYLOADS if not name.startswith("hll")]


class RecordedRedis(socketserver.ThreadingTCPServer):
    """Serves the samples of RedisBloom's types. `meddle(words, reply)` may change any reply."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RecordedConnection)
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        self.size = 1000
        self.meddle = lambda words, reply: reply
        self.asked = []

    def answer(self, command, *words):
        if command == "PING":
            return "PONG"
        if command == "SCAN":  # every key twice
            return [b"0" if words[0] == "7" else b"7", MODULE_SAMPLES]
        if command == "TYPE":
            return TYPES[words[0].partition(",")[0]]
        if command == "DUMP":
            return PAYLOADS[words[0]]
        if command.endswith(".SCANDUMP"):
            later = [pair for pair in CHUNKS[words[0]] if pair[0] > int(words[1])]
            return later[0] if later else [0, None]
        fixed = {"PTTL": 500_000, "EXISTS": 1, "MEMORY": self.size}
        return fixed.get(command, Error("ERR unknown command"))


class RecordedConnection(socketserver.BaseRequestHandler):
    def handle(self):
        reader = hiredis.Reader(encoding="utf-8")
        out = Reply()
        while data := self.request.recv(1 << 16):
            reader.feed(data)
            while words := reader.gets():
                self.server.asked.append(words[0])
                reply = self.server.meddle(words, self.server.answer(*words))
                out.error(str(reply)) if isinstance(reply, Error) else out.value(reply)
            self.request.sendall(out.take())


@pytest.fixture
def recorded():
    with RecordedRedis() as source:
        threading.Thread(target=source.serve_forever, args=(0.01,), daemon=True).start()
        yield source
        source.shutdown()


@pytest.fixture
def run_import(server):
    def run(source_url, *options):
        arguments = [source_url, "--url", server.url, *options]
        return CliRunner().invoke(import_.main, arguments, catch_exceptions=False)

    return run


@pytest.mark.parametrize("way", ["payloads", "chunks", "no MEMORY"])
def test_recorded_samples_arrive_with_their_ttl(recorded, run_import, wire, way):
    recorded.size = {"payloads": 1000, "chunks": 2**30, "no MEMORY": Error("NOPERM")}[way]
    result = run_import(recorded.url)
    assert result.output.endswith("Copied 7 keys, skipped 0, failed 0.\n")
    assert ("BF.SCANDUMP" in recorded.asked) == (way != "payloads")
    assert wire("DBSIZE") == 7
    for name in MODULE_SAMPLES:
        assert_answers_as_redis_did(wire, name, name)
        assert 400_000 < wire("PTTL", name) <= 500_000


def test_filters_go_by_chunks_where_dump_is_forbidden(recorded, run_import, wire):
    recorded.meddle = lambda words, reply: Error("NOPERM no") if words[0] == "DUMP" else reply
    result = run_import(recorded.url)
    assert result.exit_code == 1
    assert "failed cms: " in result.output
    assert sorted(wire("KEYS *")) == sorted(name.encode() for name in CHUNKS)


@pytest.mark.parametrize("last_reply", [[0, b""], Error("ERR gone wrong")])
def test_a_half_copied_filter_is_never_under_its_key(recorded, run_import, wire, last_reply):
    seen_midway = []

    def break_off(words, reply):
        if words == ["BF.SCANDUMP", "bloom, scaled", "401"]:
            seen_midway.extend((key, wire("TTL", key)) for key in wire("KEYS *"))
            return last_reply
        return reply

    recorded.size, recorded.meddle = 2**30, break_off
    result = run_import(recorded.url)
    [(temporary, ttl)] = seen_midway
    assert temporary.startswith(b"sketchd-import:") and ttl > 0
    assert result.exit_code == 1
    assert "failed bloom, scaled: " in result.output
    assert wire("EXISTS", "bloom, scaled", temporary) == 0
    assert wire("DBSIZE") == 6


@pytest.mark.parametrize(("size", "arrives"), [(2**26, True), (2**30, False)])
def test_chunks_of_a_changing_filter_are_not_trusted(recorded, run_import, wire, size, arrives):
    def count_up(words, reply):
        if words == ["CF.SCANDUMP", "cuckoo, scaled", "0"]:
            return [1, bytes([len(recorded.asked) % 256]) + reply[1][1:]]
        return reply

    recorded.size, recorded.meddle = size, count_up
    assert run_import(recorded.url).exit_code == (not arrives)
    assert wire("DUMP", "cuckoo, scaled") == (
        as_dumped(PAYLOADS["cuckoo, scaled"]) if arrives else None
    )


def test_a_key_made_during_the_copy_is_not_overwritten(recorded, run_import, wire):
    def make_key(words, reply):
        if words[0] in ("DUMP", "BF.SCANDUMP", "CF.SCANDUMP"):
            wire("SET", words[1], "mine")
        return reply

    recorded.size, recorded.meddle = 2**30, make_key
    assert "Copied 0 keys" in run_import(recorded.url).output
    assert [wire("GET", key) for key in wire("KEYS *")] == [b"mine"] * 7


@pytest.mark.parametrize(("kind", "status"), [("bloomfltr", 1), ("exbloom--", 1), ("ReJSON-RL", 0)])
def test_a_type_that_may_be_a_sketch_is_never_passed_over(recorded, run_import, kind, status):
    recorded.meddle = lambda words, reply: kind if words == ["TYPE", "cms"] else reply
    result = run_import(recorded.url)
    assert result.exit_code == status
    assert f"{'failed' if status else 'skipped'} cms: its type, {kind}, " in result.output
    assert "Copied 6 keys" in result.output


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ("role:slave\nmaster_sync_in_progress:1", "", "still copying"),
        ("role:slave\nmaster_link_status:up", "role:slave\nmaster_link_status:down", "lost the"),
        ("run_id:first", "run_id:second", "has restarted"),
    ],
)
def test_a_source_must_be_whole_from_start_to_end(recorded, run_import, before, after, cause):
    def report(words, reply):
        state = after if "SCAN" in recorded.asked else before
        return state.encode() if words[0] == "INFO" and words[1] != "keyspace" else reply

    recorded.meddle = report
    result = run_import(recorded.url)
    assert result.exit_code == 1 and cause in result.stderr


# As RedisBloom 2.2.0 gave them: a Bloom filter's payload and header, and a cuckoo filter's header.
OLD_PAYLOAD = bytes.fromhex(
    "07813016e5a289bef8040201020102050202020a047b14ae47e17a743f020804e9862fb2350e2640024070020005"
    "0e40400040000040400000400040400201000900b588f4ffc028cd1a"
)
OLD_HEADERS = {
    "BF.SCANDUMP": "01000000000000000100000005000000020000000e000000000000007000000000000000"
    "01000000000000007b14ae47e17a743fe9862fb2350e2640080000000a00000000",
    "CF.SCANDUMP": "01000000000000000002000000000000000000000000000001000000000000000200140001"
    "00909ae0caf17f0000",
}


@pytest.mark.parametrize(
    ("size", "key", "cause"),
    [
        (1000, "bloom, scaled", "the sizes of an early RedisBloom 2.2"),
        (2**30, "bloom, scaled", "the chunks of an early RedisBloom 2.2"),
        (2**30, "cuckoo, scaled", "the chunks of an early RedisBloom 2.2"),
    ],
)
def test_an_old_redisblooms_filter_fails_with_the_cause(recorded, run_import, size, key, cause):
    def age(words, reply):
        if words[0] in OLD_HEADERS:
            return [1, bytes.fromhex(OLD_HEADERS[words[0]])]
        return OLD_PAYLOAD if words[0] == "DUMP" else reply

    recorded.size, recorded.meddle = size, age
    result = run_import(recorded.url)
    [line] = [line for line in result.stdout.splitlines() if line.startswith(f"failed {key}: ")]
    assert result.exit_code == 1 and cause in line


def test_hyperloglogs_come_from_real_redis_and_go_back(real_redis, server, wire, run_import):
    theirs = real_redis.wire()
    theirs("PFADD", "dense", *items(5000))
    theirs("PFADD", b"odd\x1b[2J\n\xff", "x")
    theirs("PFADD taken x")
    theirs("EXPIRE dense 1000")
    theirs("SET", "text", "HYLL, but only by name")
    theirs("LPUSH list x")
    real_redis.client(db=2).pfadd("elsewhere", "x")
    wire("SET taken mine")
    changes = real_redis.client().info()["rdb_changes_since_last_save"]

    result = run_sketchd("import", real_redis.url, "--url", server.url)
    assert result.returncode == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == [
        "Copied 2 keys, skipped 3, failed 0.",
        "The source also has keys in db2: end both URLs in /N to copy database N.",
        "The target kept its own value of 1 key: --replace takes the source's.",
        "copied dense",
        r"copied odd\x1b[2J\n\xff",
        "skipped list: its type, list, is not a sketch",
        "skipped taken: the target has this key; --replace overwrites it",
        "skipped text: a string that is not a HyperLogLog",
    ]
    assert real_redis.client().info()["rdb_changes_since_last_save"] == changes
    assert wire("PFCOUNT dense") == theirs("PFCOUNT dense")
    assert 900 < wire("TTL dense") <= 1000
    assert wire("GET taken") == b"mine"
    assert "Copied 1 key," in run_import(real_redis.url, "--match", "t*", "--replace").output
    assert wire("PFCOUNT taken") == 1

    wire("PFADD taken y")
    assert run_import(server.url, "--url", f"{real_redis.url}/5").exit_code == 0
    assert real_redis.client(db=5).pfcount("taken") == 2


def test_every_type_comes_from_another_sketchd(new_server, wire, run_import, monkeypatch):
    source = new_server()
    theirs = source.wire()
    for request in (
        "BF.RESERVE bloom 0.01 1000000",
        "BF.MADD bloom x y",
        "CF.ADD cuckoo x",
        "CBF.RESERVE counting 0.01 100",
        "CMS.INITBYDIM cms 10 2",
        "TOPK.RESERVE topk 3",
        "TDIGEST.CREATE digest",
        "PFADD hll x",
    ):
        assert not isinstance(theirs(request), Error)
    sketches = theirs("KEYS *")
    theirs("GUARD.COMMIT", "guard", theirs("GUARD.BEGIN guard 0.01 100"))
    theirs("BF.LOADCHUNK", "half", *CHUNKS["bloom, scaled"][0])
    wire("SET bloom old EX 100")
    monkeypatch.setattr(key_copy, "CHUNKED_FROM", 0)

    result = run_import(source.url, "--replace")
    assert "skipped half: it is a filter whose chunks" in result.output
    assert "Copied 8 keys, skipped 1, failed 0." in result.output
    for key in sketches:
        assert (wire("DUMP", key), wire("TTL", key)) == (theirs("DUMP", key), -1)
    assert (theirs("GUARD.CHECK guard x"), wire("GUARD.CHECK guard x")) == ([0], [1])


@pytest.mark.parametrize("limit", ["proto-max-bulk-len", "client-query-buffer-limit"])
def test_a_payload_past_the_targets_limit_fails_alone_with_its_remedy(
    new_server, server, wire, run_import, limit, tmp_path
):
    conf = tmp_path / "sketchd.conf"
    conf.write_text("user default on nopass ~* +@all -sketch.loadchunk\n")
    target = new_server(conf, f"--{limit}", "1mb")
    wire("CMS.INITBYDIM cms 10000 50")
    wire("CMS.INCRBY", "cms", *[word for item in items(200) for word in (item, 1)])
    wire("BF.RESERVE bloom 0.01 3000000")
    wire("BF.MADD", "bloom", "x", *items(1000))
    result = run_import(server.url, "--url", target.url)
    assert "Copied 1 key, skipped 0, failed 1." in result.output
    assert limit in result.output
    assert target.wire()("BF.EXISTS bloom x") == 1
    target.wire()(f"CONFIG SET {limit} 5mb")
    assert "copied cms" in run_import(server.url, "--url", target.url).output


@pytest.mark.parametrize(("changes", "status"), [(2, 0), (3, 1)])
def test_a_value_past_the_targets_limits_goes_in_chunks_unless_it_keeps_changing(
    new_server, server, wire, run_import, monkeypatch, changes, status
):
    target = new_server("--proto-max-bulk-len", "1mb", "--client-query-buffer-limit", "1mb")
    wire("CMS.INITBYDIM cms 10000 50 WINDOW 1000")
    wire("EXPIRE cms 1000")
    wire("CMS.INCRBY cms x 1")
    pending = ["CMS.INCRBY cms x 1"] * changes

    def meddle(client, requests, ask=key_copy.ask, **options):
        replies = ask(client, requests, **options)
        if pending and requests[:1] == [("SKETCH.SCANDUMP", b"cms", 0)]:
            wire(pending.pop())
        return replies

    monkeypatch.setattr(key_copy, "ask", meddle)
    result, theirs = run_import(server.url, "--url", target.url), target.wire()
    assert result.exit_code == status
    if status:
        assert "changed during each of 3 attempts" in result.output
        assert theirs("DBSIZE") == 0
    else:
        assert (theirs("KEYS *"), theirs("DUMP cms")) == ([b"cms"], wire("DUMP cms"))
        assert 900 < theirs("TTL cms") <= 1000


def test_a_server_is_not_imported_into_itself(server, run_import):
    result = run_import(server.url, "--replace")
    assert result.exit_code == 1
    assert "the same database" in result.output


def test_no_error_shows_a_password(server, run_import):
    closed = f"redis://:hunter2@127.0.0.1:{free_port()}"
    wrong = f"redis://nobody:hunter2@127.0.0.1:{server.port}"
    for arguments in ([closed], [wrong], [server.url, wrong], ["nonsense://:hunter2@"]):
        result = run_import(*arguments)
        assert result.exit_code != 0
        assert "Error: " in result.output
        assert "hunter2" not in result.output
