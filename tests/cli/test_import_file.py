"""`sketchd import FILE`, from files that real servers wrote and from ones built here."""

import bz2
import gzip
import lzma
import random
import re
import time
import tracemalloc

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.cli import import_
from sketchd.interop import rdb
from tests.redis_samples import PAYLOADS, assert_answers_as_redis_did, items
from tests.support import FIXTURES, run_sketchd

FAR = 4_102_444_800_000
REAL = {path.stem: path.read_bytes() for path in sorted((FIXTURES / "rdb").iterdir())}
CHECKSUMMED = [data for data in REAL.values() if any(data[-8:])]
CHECKSUMMED.append((FIXTURES / "export-v1.sketchd").read_bytes())
HLL = next(payload for name, payload in PAYLOADS.items() if name.startswith("hll"))


def string(data):
    return b"\x80" + len(data).to_bytes(4, "big") + data


def record(key, payload, deadline=None):
    expiry = b"" if deadline is None else b"\xfc" + deadline.to_bytes(8, "little")
    return expiry + payload[:1] + string(key.encode()) + payload[1:-10]


def module(name, version=0):
    pieces = []
    out = rdb.Writer(pieces.append, rdb.MODULE)
    out.module(name, version)
    out.blob(b"opaque")
    pieces.append(b"\x01\x05\x03\0\0\0\0")  # a signed integer and a float
    out.finish()
    return b"".join(pieces)


def file_of(*records, magic=b"REDIS0014"):
    body = b"".join([magic, *records, b"\xff"])
    return body + rdb.CRC.calc(body).to_bytes(8, "little")


@pytest.fixture
def load(server, tmp_path):
    def run(data, *options):
        if data is not None:
            (tmp_path / "dump.rdb").write_bytes(data)
        arguments = [str(tmp_path / "dump.rdb"), "--url", server.url, *options]
        return CliRunner().invoke(import_.main, arguments, catch_exceptions=False)

    return run


@pytest.mark.parametrize("name", REAL)
def test_a_real_servers_file_gives_its_sketches_and_no_more(load, server, wire, name):
    result = load(REAL[name])
    assert result.exit_code == 0, result.output
    for key, kind in re.findall(r"skipped (\S+): its type, (\w+),", result.output):
        assert key.partition(":")[0] == kind
    assert "skipped stream:groups: " in result.output
    assert (wire("PFCOUNT hll:sparse"), wire("PEXPIRETIME hll:sparse")) == (3, FAR)
    assert (wire("PFCOUNT hll:dense"), wire("TTL hll:dense")) == (99, -1)  # as in Redis
    samples = [it for it in PAYLOADS if "bloom" in name and not it.startswith("hll")]
    for sample in samples:
        assert_answers_as_redis_did(wire, sample, sample)
    assert wire("DBSIZE") == 2 + len(samples)
    assert server.client(db=2).keys() == ([] if "cluster" in name else [b"hll:elsewhere"])


def test_records_that_no_fixture_has_are_stepped_over(load, wire):
    rare = [
        b"\xf7" + module("ft_index0")[1:-10],
        b"\x01\x01a\x02\x01x\xc0\x05",
        b"\x03\x01b\x02\x01x\x031.5\x01y\xfe",
        b"\x09\x01c\x02zz",
        b"\x16\x01d\x01\x05\x01f\x01v",
        record("json", module("ReJSON-RL")),
        b"\xfd" + (2**31 - 1).to_bytes(4, "little") + b"\xf3\x01meta\x02\x05\x00",
    ]
    assert "Copied 1 key, skipped 5, failed 0." in load(file_of(*rare, record("k", HLL))).output
    assert wire("EXPIRETIME k") == 2**31 - 1
    moving = file_of(b"\xf3\x03job\x01\x00\x05", record("v", HLL), magic=b"VALKEY080")
    assert "slots were moving" in load(moving).stderr and wire("EXISTS v")


def test_keys_are_chosen_kept_and_expired_as_from_a_server(load, wire):
    past = int(time.time() * 1000) - 1
    data = file_of(record("old", HLL, past), record("a", PAYLOADS["cms"], FAR), record("b", HLL))
    wire("SET a mine")
    wire("SET old mine")
    assert load(data).stdout.splitlines()[-3:] == [
        "Copied 1 key, skipped 2, failed 0.",
        "1 key had expired.",
        "The target kept its own value of 1 key: --replace takes the source's.",
    ]
    assert "Copied 1 key, skipped 1," in load(data, "--match", "[ao]*", "--replace").output
    assert (wire("PEXPIRETIME a"), wire("TTL b"), wire("GET old")) == (FAR, -1, b"mine")


@pytest.mark.parametrize(
    ("databases", "path", "options", "expected", "said"),
    [
        ([0, 2], "", [], {0: [b"0"], 2: [b"2"]}, "copied 2 in db2"),
        ([0, 2], "/2", [], {2: [b"2"]}, "also has keys in db0"),
        ([0, 2], "/0", [], {0: [b"0"]}, "also has keys in db2"),
        ([0, 2], "/5", [], {}, "Error: the file has no db5"),
        ([0, 2], "/5", ["--from-db", "2"], {5: [b"2"]}, "Copied 1 key"),
        ([2], "/5", [], {5: [b"2"]}, "Copied 1 key"),
        ([0, 40], "", [], {0: [b"0"]}, "failed 40 in db40: "),
    ],
)
def test_databases(load, server, databases, path, options, expected, said):
    data = file_of(*[bytes([254, db]) + record(str(db), HLL) for db in databases])
    assert said in load(data, "--url", server.url + path, *options).output
    assert {db: keys for db in (0, 2, 5) if (keys := server.client(db=db).keys())} == expected


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (module("bloomfltr"), "is Valkey's Bloom filter"),
        (module("exbloom--"), "may be a sketch"),
        (module("MBbloom--", 9), "encoding version 9"),
        (module("MBbloom--", 4), "is not where it should be"),
        (b"\0" + string(b"HYLL" + bytes(20)) + bytes(10), "HyperLogLog that is damaged"),
    ],
)
def test_a_sketch_that_cannot_be_imported_fails_alone(load, wire, payload, cause):
    result = load(file_of(record("odd", payload), record("good", HLL)))
    assert result.exit_code == 1 and re.search(f"failed odd: .*{cause}", result.output)
    assert wire("KEYS *") == [b"good"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"port 6379\n", "not an RDB file"),
        (b"*2\r\n$6\r\nSELECT\r\n", "append-only file"),
        (file_of(record("k", HLL)) + b"*2\r\n$6\r\nSELECT\r\n", "RDB preamble"),
        (file_of(record("k", HLL)) + b"\0", "bytes after the checksum"),
        (file_of(magic=b"REDIS0015"), "RDB version 15, which is newer"),
        (b"SKEXPORT\x02", "export version 2, which is newer"),
        (file_of(b"\x63"), "opcode 99 at offset 9 is unknown"),
        (file_of(b"\x18", magic=b"VALKEY080"), "opcode 24 at offset 9 is unknown"),
        (gzip.compress(file_of(record("k", HLL)), mtime=0)[:-4], "truncated"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_file_that_cannot_be_read_names_the_cause(load, wire, data, cause):
    result = load(data)
    assert result.exit_code == 1 and cause in result.stderr
    assert wire("DBSIZE") == 0


def test_damage_at_any_offset_is_named_and_changes_nothing(load, wire):
    @settings(max_examples=100)
    @given(st.sampled_from(CHECKSUMMED), st.integers(0, 2**32), st.booleans())
    def check(data, seed, is_cut):
        chance = random.Random(seed)
        at = chance.randrange(1, len(data))
        changed = data[:at] + bytes([data[at] ^ chance.randrange(1, 256)]) + data[at + 1 :]
        result = load(data[:at] if is_cut else changed)
        assert result.exit_code == 1 and wire("DBSIZE") == 0
        assert re.search(rf"offset {at if is_cut or at > 8 else '[0-8]'}\b", result.stderr)

    check()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_file_is_known_by_its_contents(load, pack):
    assert "Copied 3 keys" in load(pack(REAL["redis-8.8"])).output


def test_a_pipe_is_read_with_the_mark_that_redis_cli_leaves(server):
    data = REAL["valkey-9.1"] + b"0123456789abcdef0123" * 2
    result = run_sketchd("import", "-", "--url", server.url, input=data, text=False)
    assert result.returncode == 0 and b"Copied 3 keys" in result.stdout


def test_a_missing_file_is_named_and_a_password_is_not(load, server):
    assert "dump.rdb: No such file" in load(None).stderr
    result = CliRunner().invoke(import_.main, [":hunter2@127.0.0.1:1", "--url", server.url])
    assert result.exit_code == 1 and "hunter2" not in result.output


def test_large_values_take_little_memory(load, new_server, server, wire, tmp_path):
    chance = random.Random(0)
    wire("BF.RESERVE bloom 1e-20 100000 HASH redis")
    for start in range(3):  # a full layer, and then a nearly empty one, which is packed
        wire("BF.MADD", "bloom", *items(40_000, start))
    cuckoo, cells = [], bytes(chance.choices(b"\0\1\2\3", k=2**16)) * 16
    out = rdb.Writer(cuckoo.append, rdb.MODULE)
    out.module("MBbloomCF", 4)
    out.uint(2, 2**18, 1000, 0, 4, 20, 16, 2**18)
    out.blob(cells)
    out.uint(2**22)
    out.blob(chance.randbytes(2**24))
    out.finish()
    payloads = {"bloom": wire("DUMP bloom"), "cuckoo": b"".join(cuckoo)}
    top_k = []
    out = rdb.Writer(top_k.append, rdb.MODULE)
    out.module("TopK-TYPE", 0)
    out.uint(1, 100_000, 1)
    out.real(0.9)
    for blob in (chance.randbytes(800_000), bytes(16) + b"\x07" + bytes(7), b"item\0"):
        out.blob(blob)
    out.finish()
    (tmp_path / "dump.rdb").write_bytes(
        file_of(
            b"\0\1s" + string(bytes(2**24)),
            record("top", b"".join(top_k), FAR),
            *[record(key, payload, FAR) for key, payload in payloads.items()],
        )
    )
    target = new_server("--proto-max-bulk-len", "1mb")
    tracemalloc.start()
    try:
        result = load(None, "--url", target.url)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Copied 3 keys, skipped 1, failed 0." in result.output
    assert peak < 2**23
    theirs = target.wire()
    for key, payload in payloads.items():
        assert theirs("DUMP", key) == payload and theirs("PEXPIRETIME", key) == FAR
    assert theirs("TOPK.LIST top WITHCOUNT") == [b"item", 7]
    assert "Copied 0 keys, skipped 4, failed 0." in load(None, "--url", target.url).output
