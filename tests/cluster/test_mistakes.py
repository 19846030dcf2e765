"""Servers that start with the wrong settings or from a backup, or never come back."""

import shutil
import time

import pytest

from tests.cluster.rig import ask, pause, resume, status
from tests.cluster.test_addresses import IN_A, IN_B, keys_set_aside
from tests.cluster.test_cli import cli
from tests.cluster.test_failover import is_in_step
from tests.support import free_port, run_sketchd, wait_until


@pytest.mark.parametrize("mistyped", [0, 1])
def test_a_server_under_another_cluster_name_makes_no_second_primary(cluster, mistyped):
    first, second = servers = cluster.build(1, 1).servers
    assert (second.stop(), first.stop()) == (0, 0)
    arguments = servers[mistyped].arguments
    arguments[arguments.index(cluster.name)] += "-typo"
    first.start()
    assert cluster.primary("a") is first
    second.start()
    wait_until(lambda: "cluster-name" in status(second)["problem"])
    pause(first.process)
    time.sleep(0.6)  # longer than the replica waits for an answer
    resume(first.process)
    assert ask(cluster.primary("a"), "SET k 1") == b"OK"
    assert ask(second, "SET k 1").startswith("MOVED")


def test_writes_made_without_the_cluster_settings_are_set_aside(cluster, new_server):
    a, _ = cluster.build(2).servers
    settings, a.arguments = a.arguments, []
    assert "cluster-etcd is not set" in a.restart().log()
    assert ask(a, "SET", IN_B, 1) == b"OK"
    a.arguments = settings
    assert keys_set_aside(a.restart(), new_server) == [IN_B.encode()]
    assert not list(a.restart().dir.glob("set-aside-*"))


@pytest.mark.parametrize("place", ["127.0.0.1:2379x", "127.0.0.1:65536", ":2379", "[::1", "a:1:2"])
def test_a_bad_url_for_etcd_stops_the_start(tmp_path, place):
    flags = "--cluster-shard", "a", "--cluster-etcd", f"http://{place}"
    result = run_sketchd("--dir", tmp_path, "--port", free_port(), *flags)
    assert (result.returncode, "cluster-etcd takes URLs" in result.stderr) == (1, True)


def test_a_shard_is_restored_from_its_snapshot_and_its_file_cluster(cluster, tmp_path):
    a, _ = cluster.build(2).servers
    assert (ask(a, "SET", IN_A, 1), ask(a, "SAVE")) == (b"OK", b"OK")
    a.kill()
    backup = a.dir.rename(tmp_path / "backup")
    a.dir.mkdir()
    shutil.copy(backup / "snapshot.skd", a.dir)
    assert a.start(wait=False).process.wait(60) == 1
    assert "needs its file named cluster" in a.log()
    shutil.copy(backup / "cluster", a.dir)
    a.start()
    assert ask(cluster.primary("a"), "GET", IN_A) == b"1"


def test_a_replica_that_is_gone_can_be_forgotten(cluster):
    primary, gone, kept = cluster.build(1, 2).servers
    for server in (primary, gone):
        assert "not a replica that" in cli(kept, f"forget 127.0.0.1:{server.port}", 1)
        assert ask(primary, f"CLUSTER FORGET {status(server)['node']}").startswith("ERR only")
    assert gone.stop() == 0
    wait_until(lambda: len(status(primary)["shards"]["a"]["online"]) == 1)
    cli(kept, "status --check", 1)
    assert "no longer a server of shard a" in cli(kept, f"forget 127.0.0.1:{gone.port}")
    cli(kept, "status --check")
    gone.start()
    wait_until(lambda: is_in_step(primary, gone))


def test_a_stopped_shard_with_no_slots_can_be_drained(cluster):
    [a] = cluster.build(1).servers
    typo = cluster.add("typo")
    assert typo.stop() == 0
    cli(a, "drain typo")
    cli(a, "status --check")
    typo.start()
    wait_until(lambda: status(typo)["shards"]["typo"]["drained"] and status(typo)["holds_term"])


@pytest.mark.parametrize("replicas", [0, 1])
def test_a_backup_started_beside_its_original_joins_as_a_replica(cluster, new_server, replicas):
    primary = cluster.build(1, replicas).primary("a")
    assert (ask(primary, "SET k 1"), ask(primary, "SAVE")) == (b"OK", b"OK")
    copy = new_server(*cluster.settings("a"), start=False)
    for name in ("snapshot.skd", "cluster"):
        shutil.copy(primary.dir / name, copy.dir)
    copy.start()
    wait_until(lambda: is_in_step(primary, copy))
    assert (ask(primary, "SET k 2"), ask(copy, "SET k 2")[:5]) == (b"OK", "MOVED")
