"""Snapshots that do not fit, and the reserve that lets data be deleted from a full disk."""

import contextlib
import errno
import itertools
import shutil
import subprocess

import pytest

from sketchd.storage.space import NoSpace
from sketchd.tools.client import connect
from tests.in_process import Stored, until
from tests.replication.cluster import following, info
from tests.storage.folders import dumps, is_trusted, make_guard, persistence, recovered
from tests.support import contents, pack, program, wait_until

FULL = "MISCONF Errors writing to the log: No space left on device"
GAVE_UP = "No space left on device for a snapshot, so it was given up"


@pytest.fixture
def disk(mounts):
    return mounts.mount("-t", "tmpfs", "-o", "size=4m", "tmpfs")


@pytest.fixture
def cramped(new_server, disk):
    server = new_server(start=False)
    server.dir = disk / "data"
    return server.start()


def fill(path):
    with pytest.raises(OSError, match="No space"), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))


def set_until_cut_off(server, size):
    """The keys that were acknowledged."""
    wire, keys = server.wire(), []
    with contextlib.suppress(ConnectionError):
        for number in itertools.count():
            assert wire("SET", number, "x" * size) == b"OK"
            keys.append(b"%d" % number)
    return keys


def run_logged(node, *words):
    reply = node(*words)
    node.storage.commit()
    return reply


async def tick_until(node, condition):
    await until(lambda: node.storage.tick() or condition())


def test_a_snapshot_that_does_not_fit_leaves_the_log_working(cramped, new_server, trace):
    wire = cramped.wire()
    make_guard(wire)
    for number in range(25):
        wire("SET", number, "x" * 100_000)
    calls = trace(cramped, "-e", "trace=write,pwrite64", "-e", "status=failed")
    assert wire("SAVE") == f"ERR the snapshot failed: {GAVE_UP}"
    assert GAVE_UP in cramped.log()
    found = persistence(wire)
    assert (found["rdb_last_bgsave_status"], found["rdb_last_error"]) == ("err", GAVE_UP)

    replica = new_server(*following(cramped))
    wait_until(lambda: f"its snapshot failed: {GAVE_UP}" in cramped.log())
    replica.kill()
    assert wire("SET after 1") == b"OK"
    before = dumps(cramped)
    wire.socket.sendall(pack("SHUTDOWN", "SAVE"))
    assert cramped.process.wait(60) == 1
    assert f"while stopping: {GAVE_UP}" in cramped.log()
    assert not [line for line in calls.end() if errno.errorcode[errno.ENOSPC] in line]
    assert not list(cramped.dir.glob("*.tmp"))
    assert '"state": "stopped"' in (cramped.dir / "manifest").read_text()
    assert dumps(cramped.start()) == before
    assert "Writes may be missing" not in cramped.log()


def test_a_replica_refuses_a_snapshot_that_does_not_fit(cramped, new_server):
    primary, wire = new_server(), cramped.wire()
    primary.wire()("SET", "large", "x" * 5_000_000)
    wire("SET own 1")
    wire("REPLICAOF", "127.0.0.1", primary.port)
    wait_until(lambda: info(cramped).get("master_link_last_error") == GAVE_UP)
    found = persistence(wire)
    assert (found["aof_last_write_status"], found["rdb_last_error"]) == ("ok", GAVE_UP)
    assert (wire("KEYS *"), list(cramped.dir.glob("*.tmp"))) == ([b"own"], [])


async def test_a_snapshot_for_a_slow_replica_yields_its_room_to_the_log(mounts, tmp_path):
    image = tmp_path / "disk.img"  # ext4, where a write that fails frees the log's mark
    options = ["-q", "-m0", "-I256", "-b4096", "-O^has_journal"]
    subprocess.run([program("mkfs.ext4"), *options, image, "4400k"], check=True)
    disk = mounts.mount("-o", "loop", str(image))
    node = await Stored(disk / "data").start()
    make_guard(node)
    run_logged(node, "SET", "a", "x" * 1_500_000)
    outgoing = await node.storage.export_snapshot(readers=1)
    run_logged(node, "SET", "b", "x" * 1_500_000)
    assert node.storage.is_sound()
    assert recovered(disk / "data") == contents(node.engine)
    with pytest.raises(NoSpace):
        await outgoing.read(0, 100)
    outgoing.close()
    assert is_trusted(await Stored(disk / "data").start())


@pytest.mark.parametrize("size", [20_000, 900_000], ids=["small", "larger than the reserve"])
def test_deletes_on_a_full_disk_last_and_give_the_space_back(cramped, size):
    make_guard(cramped.wire())
    first, *rest = set_until_cut_off(cramped, size)
    wire = cramped.wire()
    assert (wire("SET a 1"), wire("PING"), wire("DEL", first)) == (FULL, b"PONG", 1)
    assert wire("GUARD.ADD guard lost") == FULL
    cramped.kill()

    wire = cramped.start().wire()
    assert (wire("EXISTS", first), wire("EXISTS", *rest)) == (0, len(rest))
    assert not is_trusted(wire)
    if wire("SET a 1") != FULL:  # what was skipped has left some room
        set_until_cut_off(cramped, 20_000)
    assert wire("UNLINK", *rest) == len(rest)
    wire("DEL", *[key for key in wire("KEYS *") if key != b"guard"], "none")
    wait_until(lambda: wire("SET a 1") == b"OK")
    wait_until(lambda: shutil.disk_usage(cramped.dir).free > 3 << 20)
    cramped.kill()
    assert sorted(cramped.start().wire()("KEYS *")) == [b"a", b"guard"]


@pytest.mark.parametrize("filler", ["filler", "data/snapshot.tmp", "data/sync-1.tmp"])
@pytest.mark.parametrize("has_reserve", [True, False])
async def test_a_server_starts_on_a_full_disk_with_its_guards(disk, filler, has_reserve):
    node = await Stored(disk / "data").start()
    make_guard(node)
    node.storage.commit()
    if not has_reserve:
        (disk / "data" / "reserve").unlink()
    for _ in range(3):
        fill(disk / filler)
        node = await Stored(disk / "data").start()
        assert is_trusted(node)
        assert run_logged(node, "SET a 1") == (FULL if filler == "filler" else b"OK")
        assert node.storage.close()


async def test_a_reserve_that_was_copied_as_holes_is_made_again(tmp_path):
    with (tmp_path / "reserve").open("wb") as file:
        file.truncate(256 << 10)
    await Stored(tmp_path).start()
    assert 512 * (tmp_path / "reserve").stat().st_blocks >= 256 << 10


async def test_a_refused_add_is_remembered_through_a_stop_on_a_full_disk(disk):
    node = await Stored(disk / "data").start()
    make_guard(node), make_guard(node, "other")
    node.storage.commit()
    fill(disk / "filler")
    node = await Stored(disk / "data").start()
    assert run_logged(node, "GUARD.ADD guard lost") == FULL
    assert node.storage.close()
    node = await Stored(disk / "data").start()
    assert (is_trusted(node), is_trusted(node, "other")) == (False, True)


async def test_a_flush_has_room_after_deletes_have_spent_theirs(disk):
    node = await Stored(disk / "data").start()
    keys = [f"{number:01000}" for number in range(3000)]
    for key in keys:
        node("SET", key, 1)
    node.storage.commit()
    fill(disk / "filler")
    run_logged(node, "SET", "last", "x" * 5000)
    node.storage.tick()
    replies = [run_logged(node, "DEL", key) for key in keys[:250]]
    assert replies == [1] * replies.count(1) + [FULL] * replies.count(FULL)
    assert replies.count(1) > 100 and replies[-1] == FULL
    assert recovered(disk / "data") == contents(node.engine)
    assert [node("MULTI"), node("FLUSHALL"), run_logged(node, "EXEC")][-1] == [b"OK"]
    assert recovered(disk / "data") == {}
    await tick_until(node, node.storage.is_sound)
    assert run_logged(node, "SET a 1") == b"OK"


async def test_a_log_that_has_skipped_a_write_is_replaced_before_it_takes_more(disk):
    node = await Stored(disk / "data").start()
    (disk / "filler").write_bytes(bytes(3 << 20))
    run_logged(node, "SET old 1")
    make_guard(node)
    run_logged(node, "SET", "large", "x" * 1_000_000)
    await until(lambda: not node.storage.committer.failing)
    assert (node("GUARD.ADD guard lost"), run_logged(node, "DEL old")) == (FULL, 1)
    assert recovered(disk / "data") == {}
    (disk / "filler").unlink()
    await tick_until(node, node.storage.is_sound)
    assert recovered(disk / "data") == contents(node.engine)
    assert sorted(node("KEYS *")) == [b"guard", b"large"]


async def test_a_disk_that_the_log_has_filled_is_freed_unasked(disk):
    node = await Stored(disk / "data").start()
    while node.storage.is_sound():
        run_logged(node, "SET", "a", "x" * 50_000)
    await tick_until(node, node.storage.is_sound)
    assert shutil.disk_usage(disk).free > 3 << 20
    assert recovered(disk / "data") == contents(node.engine)


def test_ping_tells_of_a_failing_log_only_where_a_replica_could_take_over(
    cramped, new_server, disk
):
    replica, wire = new_server(*following(cramped)), cramped.wire()
    assert wire("WAIT 1 0") == 1
    fill(disk / "filler")
    set_until_cut_off(cramped, 2000)
    assert (wire("PING"), wire("PING hello"), replica.wire()("PING")) == (FULL, FULL, b"PONG")
    with connect(f"redis://127.0.0.1:{cramped.port}") as tool:
        assert tool.exists("0")
    replica.wire()("REPLICAOF NO ONE")
    wait_until(lambda: wire("PING") == b"PONG")
    assert wire("SET a 1").startswith("MISCONF")


@pytest.mark.parametrize("size", ["256k", "512k"])
async def test_a_flush_frees_a_small_disk_after_saves_that_did_not_fit(mounts, size):
    disk = mounts.mount("-t", "tmpfs", "-o", f"size={size}", "tmpfs")
    node = await Stored(disk / "data").start()
    for number in itertools.takewhile(lambda _: node.storage.is_sound(), itertools.count()):
        run_logged(node, "SET", number, "x" * 10_000)
    for number in range(8):
        node.storage.tick()
        run_logged(node, "DEL", number)
        node.storage.close(save=True)
        node = await Stored(disk / "data").start()
    assert run_logged(node, "FLUSHALL") == b"OK"
    await tick_until(node, lambda: node.storage.info()["aof_current_size"] < 100)


@pytest.mark.parametrize("delete", ["DEL old", "FLUSHALL"])
async def test_a_delete_that_is_sent_again_is_logged(disk, delete):
    node = await Stored(disk / "data").start()
    run_logged(node, "SET old 1")
    fill(disk / "filler")
    node("SET", "large", "x" * 1_000_000), run_logged(node, delete)
    await until(lambda: not node.storage.committer.failing)
    assert run_logged(node, delete) in (0, b"OK") and not node.storage.committer.failing
    assert recovered(disk / "data") == {}


def test_a_script_can_read_and_cannot_write(cramped, disk):
    wire = cramped.wire()
    wire("CONFIG SET scripts yes")
    make_guard(wire)
    fill(disk / "filler")
    with pytest.raises(ConnectionError):  # neither OK nor an error would be true of its write
        cramped.wire()("EVAL", "return redis.call('SET', 'a', ('x'):rep(1e6))", 0)
    assert wire("EVAL", "return redis.call('EXISTS', KEYS[1])", 1, "guard") == 1
    assert wire("EVAL", "return redis.pcall('GUARD.ADD', KEYS[1], 'new')", 1, "guard") == FULL
    assert not is_trusted(wire)
