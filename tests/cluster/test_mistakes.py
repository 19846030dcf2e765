"""Servers that come back at other addresses, or with the wrong settings or folder."""

import shutil

import pytest

from tests.cluster.rig import Cluster, ask, key_in, status
from tests.cluster.test_cli import cli, described
from tests.cluster.test_failover import confirmed, is_in_step
from tests.support import free_port, run_sketchd, wait_until

IN_A, IN_B = key_in(0, 8191), key_in(8192, 16383)
REFUSAL = "not the primary of that server's shard"


def move_to(server, port):
    server.port, server.url = port, f"redis://127.0.0.1:{port}"


def keys_set_aside(server, new_server):
    [aside] = wait_until(lambda: list(server.dir.glob("set-aside-*")))
    reader = new_server(start=False)
    aside.rename(reader.dir / "snapshot.skd")
    return ask(reader.start(), "KEYS *")


def test_a_replica_never_copies_another_shard_after_addresses_are_dealt_anew(cluster):
    a, a_replica, b, b_replica = cluster.build(2, 1).servers
    confirmed(a, f"SET {IN_A} 1")
    confirmed(b, f"SET {IN_B} 1")
    for server in (a_replica, b_replica, a, b):
        assert server.stop() == 0
    for one, other in ((a, b), (a_replica, b_replica)):
        ports = one.port, other.port
        move_to(one, ports[1])
        move_to(other, ports[0])
    b.start()
    wait_until(lambda: status(b)["holds_term"])
    a_replica.start()
    wait_until(lambda: status(a_replica)["holds_term"])
    a.start()
    b_replica.start()
    wait_until(lambda: not described(a)["trouble"])
    held = [ask(server, "KEYS *") for server in cluster.servers]
    assert held == [[IN_A.encode()]] * 2 + [[IN_B.encode()]] * 2


def test_a_replica_never_copies_a_single_server_at_its_primarys_address(cluster, new_server):
    primary, replica = cluster.build(1, 1).servers
    confirmed(primary, "SET k 1")
    assert (replica.stop(), primary.stop()) == (0, 0)
    new_server(port=primary.port)
    replica.start()
    assert ask(cluster.primary("a"), "GET k") == b"1"
    assert REFUSAL in replica.log()


def test_a_primary_whose_address_an_empty_server_has_taken_sets_its_keys_aside(cluster, new_server):
    [first] = cluster.build(1).servers
    assert (ask(first, "SET k 1"), first.stop()) == (b"OK", 0)
    empty = new_server(*cluster.settings("a"), port=first.port)
    wait_until(lambda: status(empty)["holds_term"])
    move_to(first, free_port())
    assert keys_set_aside(first.start(), new_server) == [b"k"]


def test_a_new_cluster_at_a_dead_replicas_address_stays_apart(cluster, new_server):
    primary, replica = cluster.build(1, 1).servers
    replica.kill()
    stranger = new_server(*Cluster(cluster.etcd, new_server).settings("a"), port=replica.port)
    wait_until(lambda: status(stranger)["holds_term"])
    primary.restart()
    assert cluster.primary("a") is primary  # so it has asked at that address
    assert (status(stranger)["map"]["id"], status(stranger)["holds_term"]) == ("", True)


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
    assert ask(first, "SET k 1") == b"OK"
    assert ask(second, "SET k 1").startswith("MOVED")


def test_writes_made_without_the_cluster_settings_are_set_aside(cluster, new_server):
    a, _ = cluster.build(2).servers
    settings, a.arguments = a.arguments, []
    assert "cluster-etcd is not set" in a.restart().log()
    assert ask(a, "SET", IN_B, 1) == b"OK"
    a.arguments = settings
    assert keys_set_aside(a.restart(), new_server) == [IN_B.encode()]
    assert not list(a.restart().dir.glob("set-aside-*"))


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


@pytest.mark.parametrize("place", ["127.0.0.1:2379x", "127.0.0.1:65536", ":2379", "[::1", "a:1:2"])
def test_a_bad_url_for_etcd_stops_the_start(tmp_path, place):
    flags = "--cluster-shard", "a", "--cluster-etcd", f"http://{place}"
    result = run_sketchd("--dir", tmp_path, "--port", free_port(), *flags)
    assert (result.returncode, "cluster-etcd takes URLs" in result.stderr) == (1, True)
