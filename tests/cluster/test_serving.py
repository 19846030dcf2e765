"""What a cluster says to its clients, and the stock clients themselves."""

import asyncio
import binascii
import shutil
import subprocess
from dataclasses import replace

import pytest
import redis.asyncio
from hypothesis import given
from hypothesis import strategies as st

from sketchd.cluster.slots import SLOTS, key_slot
from sketchd.storage import manifest
from tests.cluster.rig import Cluster, ask, key_in
from tests.server.clients.test_node import SCRIPTS
from tests.support import FIXTURES, ServerProcess, as_dict, program, unavailable, wait_until

CROSS_SLOT = "CROSSSLOT Keys in request don't hash to the same slot"


@pytest.fixture(scope="module")
def shared(etcd, tmp_path_factory):
    """Three shards, of which `a` has a replica. Keys `b` and `f` are a's, and `foo` is c's."""

    def new_server(*arguments):
        return ServerProcess(tmp_path_factory.mktemp("node"), *arguments).start()

    cluster = Cluster(etcd, new_server, timeout_ms=30_000)
    try:
        cluster.build(3, 0, "--scripts", "yes").add("a")
        yield cluster
        cluster.dispose()
    finally:
        for server in cluster.servers:
            server.dispose()


@pytest.fixture
def a(shared):
    for shard in shared.shards:
        assert ask(shared.primary(shard), "FLUSHALL") == b"OK"
    return shared.primary("a").wire()


def moved(cluster, slot, shard):
    return f"MOVED {slot} 127.0.0.1:{cluster.shards[shard][0].port}"


def test_a_keys_slot_is_the_one_that_redis_gives():
    slots = {"": 0, "123456789": 12739, "{foo}x": 12182, "x{foo}{bar}": 12182, "{}foo": 9500}
    slots |= {"foo{}{bar}": 8363, "foo{{bar}}": 4015, "foo{bar": 15278, "}foo{": 8453, "é": 10180}
    assert {key: key_slot(key.encode()) for key in slots} == slots


@given(st.lists(st.sampled_from([b"{", b"}"]) | st.binary(max_size=3)).map(b"".join))
def test_a_slot_is_the_crc_of_the_tag_or_the_key(key):
    tag, closed, _ = key.partition(b"{")[2].partition(b"}")
    assert key_slot(key) == binascii.crc_hqx(tag if tag and closed else key, 0) % SLOTS


def test_a_foreign_key_is_redirected(shared, a):
    assert a("BF.ADD b x") == 1
    assert a("BF.ADD foo x") == a("WATCH foo") == moved(shared, 12182, "c")
    assert a("BF.ADD foo") == "ERR wrong number of arguments for 'bf.add' command"
    assert a("SELECT 0") == b"OK"
    assert a("SELECT 1") == "ERR SELECT is not allowed in cluster mode"
    assert a("REPLICAOF NO ONE") == "ERR REPLICAOF not allowed in cluster mode."
    assert as_dict(a("HELLO"))["mode"] == b"cluster"
    assert b"cluster_enabled:1" in a("INFO cluster")


@pytest.mark.parametrize(
    "line",
    [
        *("EXISTS b f", "EXISTS foo b", "DEL b f", "MGET b f", "MSET b 1 f 2", "RENAME b f"),
        *("COPY b f", "PFCOUNT b f", "PFMERGE b f", "CMS.MERGE b 1 f", "TDIGEST.MERGE b 1 f"),
        *("EVAL return 2 b f", "WATCH b f", "THETA.INTER 2 b f", "BF.MERGE b 1 f"),
    ],
)
def test_a_requests_keys_share_a_slot(a, line):
    assert a(line) == CROSS_SLOT


def test_no_key_leaves_database_0(a):
    assert a("SET b 1") == b"OK"
    assert a("COPY b {b}2 DB 1") == "ERR DB index is out of range"
    assert a("COPY b {b}2 DB 0") == 1


def test_a_transaction_keeps_to_one_slot(shared, a):
    def replies(*lines):
        return [a(line) for line in ("MULTI", *lines, "EXEC")][1:]

    aborted = "EXECABORT Transaction discarded because of previous errors."
    assert replies("BF.ADD foo x") == [moved(shared, 12182, "c"), aborted]
    assert replies("BF.ADD b x", "BF.ADD f x") == [b"QUEUED", b"QUEUED", CROSS_SLOT]
    assert replies("BF.ADD b x", "PING", "BF.ADD {b}2 x")[-1] == [1, b"PONG", 1]
    assert a("EXISTS f") == 0


def test_a_script_reaches_only_local_keys(shared, a):
    assert a("EVAL", "return redis.call('BF.ADD', KEYS[1], 'x')", 1, "b") == 1
    assert a("EVAL", "return 1", 1, "foo") == moved(shared, 12182, "c")
    assert "non local key" in a("EVAL", "return redis.call('SET', 'foo', 1)", 0)
    assert a("DBSIZE") == 1


def test_a_replica_serves_reads_after_readonly(shared, a):
    replica = shared.shards["a"][1].wire()
    assert (a("BF.ADD b x"), a("WAIT 1 0")) == (1, 1)
    assert replica("BF.EXISTS b x") == moved(shared, 3300, "a")
    assert (replica("READONLY"), replica("BF.EXISTS b x")) == (b"OK", 1)
    assert replica("BF.ADD b y") == moved(shared, 3300, "a")
    assert replica("BF.EXISTS foo x") == moved(shared, 12182, "c")
    assert replica("FLUSHALL").startswith("READONLY")
    assert (replica("READWRITE"), replica("BF.EXISTS b x")) == (b"OK", moved(shared, 3300, "a"))


def test_the_layout_is_told_in_redis_forms(shared, a):
    ids = [ask(server, "CLUSTER MYID") for server in shared.shards["a"]]
    nodes = [
        [b"127.0.0.1", it.port, id, []] for it, id in zip(shared.shards["a"], ids, strict=True)
    ]
    assert a("CLUSTER SLOTS")[0] == [0, 5460, *nodes]
    assert [row[:2] for row in a("CLUSTER SLOTS")[1:]] == [[5461, 10921], [10922, 16383]]
    lines = a("CLUSTER NODES").splitlines()
    assert len(lines) == 4
    assert sum(b"myself,master" in line and line.endswith(b" 0-5460") for line in lines) == 1
    assert a("CLUSTER", "REPLICAS", ids[0]) == [line for line in lines if line.startswith(ids[1])]
    assert a("CLUSTER", "REPLICAS", ids[1]) == "ERR The specified node is not a master"
    shard = next(as_dict(it) for it in a("CLUSTER SHARDS") if it[1] == [0, 5460])
    assert [as_dict(node)["role"] for node in shard["nodes"]] == [b"master", b"replica"]


def test_a_slots_keys_are_listed(a):
    assert [a("SET", key, 1) for key in ("b", "{b}2", "f")] == [b"OK"] * 3
    assert a("CLUSTER COUNTKEYSINSLOT 3300") == 2
    assert sorted(a("CLUSTER GETKEYSINSLOT 3300 10")) == [b"b", b"{b}2"]
    assert len(a("CLUSTER GETKEYSINSLOT 3300 1")) == 1
    assert a("CLUSTER COUNTKEYSINSLOT 16384") == "ERR Invalid slot"


@pytest.mark.parametrize(
    "words",
    [
        *("ADDSLOTSRANGE 0 5", "ADDSLOTSRANGE 5 0", "ADDSLOTSRANGE 0 16384", "MOVE b 0 5 7"),
        *("MOVE a 0 5", "MOVE nowhere 0 5", "MOVE b 16000 16001", "HANDOVER nobody", "DRAINED x"),
        *("RETIRE a", "RETIRE b", "RETIRE nowhere", "FORGET nobody"),
        *("PEER [ x", "PEER {} x", 'PEER {"do":"begin"} x', 'PEER {"do":"learn","map":7} x'),
    ],
)
def test_a_bad_order_changes_nothing(a, words):
    before = a("CLUSTER SLOTS")
    reply = a(f"CLUSTER {words}")
    assert reply.startswith("ERR ")
    assert "internal" not in reply
    assert a("CLUSTER SLOTS") == before


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py(shared, a, protocol):
    client = shared.client(protocol=protocol)
    keys = [f"key{number}" for number in range(30)]
    assert all(client.bf().add(key, "ada") for key in keys)
    pipeline = client.pipeline()
    for key in keys:
        pipeline.execute_command("BF.EXISTS", key, "ada")
    assert all(pipeline.execute())
    assert sorted(client.scan_iter()) == sorted(key.encode() for key in keys)
    for key in ("{t}a", "{t}b"):
        client.tdigest().create(key)
        client.tdigest().add(key, [len(key)])
    assert client.tdigest().merge("{t}c", 2, "{t}a", "{t}b")
    assert client.eval("return redis.call('INCR', KEYS[1])", 1, "foo") == 1


async def test_redis_py_on_asyncio(shared, a):
    async with redis.asyncio.RedisCluster("127.0.0.1", shared.servers[1].port) as client:
        keys = [f"key{number}" for number in range(30)]
        adds = [client.execute_command("BF.ADD", key, "ada") for key in keys]
        assert all(await asyncio.gather(*adds))
        assert await client.exists(*keys) == len(keys)


async def test_valkey_glide(shared, a):
    glide = pytest.importorskip("glide")
    seeds = [glide.NodeAddress("127.0.0.1", shared.servers[0].port)]
    patience = glide.AdvancedGlideClusterClientConfiguration(connection_timeout=30_000)
    client = await glide.GlideClusterClient.create(
        glide.GlideClusterClientConfiguration(
            seeds, request_timeout=30_000, advanced_config=patience
        )
    )
    for command in ("BF.ADD", "BF.EXISTS"):
        for number in range(30):
            assert await client.custom_command([command, f"key{number}", "ada"])
    await client.close()


def run(*command):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout


@pytest.mark.parametrize("library", ["redis", "ioredis"])
def test_node(shared, a, library):
    if not (SCRIPTS / "node_modules" / library).is_dir():
        unavailable(f"npm's {library}")
    assert run(program("node"), SCRIPTS / "cluster.js", library, shared.servers[0].port) == "done\n"


def test_redis_cli_and_benchmark(shared, a):
    port, cli = shared.servers[0].port, program("redis-cli")
    assert run(cli, "-c", "-p", port, "BF.ADD", "foo", "x") == "1\n"
    report = run(cli, "--cluster", "check", f"127.0.0.1:{port}")
    assert "All nodes agree about slots configuration" in report
    assert "All 16384 slots covered" in report
    run(program("redis-benchmark"), "--cluster", "-p", port, "-n", 600, "-q", "INCR", "n{tag}")
    assert all(ask(shared.primary(shard), "KEYS n*") for shard in shared.shards)


def test_slots_without_an_owner_are_not_served(cluster):
    wire = cluster.add("a").wire()
    assert (wire("GET foo"), wire("CLUSTER SLOTS")) == ("CLUSTERDOWN Hash slot not served", [])
    assert wire("CLUSTER ADDSLOTSRANGE 0 9") == b"OK"
    assert wire("SET", key_in(0, 9), 1) == b"OK"
    assert b"cluster_state:fail" in wire("CLUSTER INFO")


def test_outside_a_cluster(wire):
    for line in ("CLUSTER INFO", "CLUSTER SLOTS", "CLUSTER KEYSLOT a", "ASKING"):
        assert wire(line) == "ERR This instance has cluster support disabled"


def test_a_single_servers_folder_becomes_the_first_shard(cluster, new_server):
    server = new_server()
    wire = server.wire()
    assert [wire(line) for line in ("BF.ADD foo x", "SELECT 3", "SET stray 1")] == [1, b"OK", b"OK"]
    server.stop()
    server.arguments = cluster.settings("a")
    assert server.start(wait=False).process.wait(60) == 1
    assert "database 3 holds 1 keys, such as 'stray'" in server.log()

    server.arguments = []
    wire = server.start().wire()
    assert (wire("SELECT 3"), wire("DEL stray")) == (b"OK", 1)
    server.arguments = cluster.settings("a")
    wire = server.restart().wire()
    wait_until(lambda: wire("BF.ADD b x") == 1)
    assert wire("BF.EXISTS foo x") == 1

    other = new_server()
    assert ask(other, "SET k 1") == b"OK"
    other.stop()
    other.arguments = cluster.settings("b")
    assert other.start(wait=False).process.wait(60) == 1
    assert "only become the first shard" in other.log()


@pytest.mark.parametrize("folder", ["data-v1-cluster", "data-v1-stints"])
def test_an_old_folder_keeps_its_slots_and_its_keys(cluster, new_server, folder):
    server = new_server(*cluster.settings("a"), start=False)
    shutil.copytree(FIXTURES / folder, server.dir, dirs_exist_ok=True)
    path = server.dir / manifest.NAME  # or it would be taken for a copy, which is another node
    path.write_bytes(replace(manifest.read(path), home="", stopped_at=0).encode())
    wire = server.start().wire()
    node = [b"127.0.0.1", server.port, b"1" * 40, []]
    wait_until(lambda: wire("CLUSTER SLOTS") == [[0, SLOTS - 1, node]])
    assert wire("BF.MEXISTS chunked ada bob") == [1, 0]


def test_a_local_clusters_shared_conf_file_is_not_rewritten(new_server, tmp_path):
    (conf := tmp_path / "shared.conf").write_text("scripts yes\n")
    assert "share their config file" in ask(
        new_server(conf, "--cluster-fixed", 0, 2), "CONFIG REWRITE"
    )
    assert conf.read_text() == "scripts yes\n"
