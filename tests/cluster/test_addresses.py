"""Servers that come back at other addresses, or find others at theirs."""

import shutil
import time

from tests.cluster.rig import Cluster, ask, key_in, pause, resume, status
from tests.cluster.test_cli import cli, described
from tests.cluster.test_failover import confirmed
from tests.support import free_port, wait_until

IN_A, IN_B = key_in(0, 8191), key_in(8192, 16383)
REFUSAL = "not the primary of that server's shard"


def move_to(server, port):
    server.port, server.url = port, f"redis://127.0.0.1:{port}"


def swap_addresses(one, other):
    port = one.port
    move_to(one, other.port)
    move_to(other, port)


def await_join(server):
    def has_joined():
        it = status(server)
        place = it["shards"].get("a", {"members": {}})["members"].get(it["node"])
        return place == ["127.0.0.1", server.port]

    wait_until(has_joined)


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
    swap_addresses(a, b)
    swap_addresses(a_replica, b_replica)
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


def test_replicas_that_swap_addresses_keep_a_confirmed_write(cluster):
    primary, behind, ahead = cluster.build(1, 2).servers
    assert behind.stop() == 0
    confirmed(primary, "SET late 1")
    assert ahead.stop() == 0
    swap_addresses(behind, ahead)
    primary.kill()
    await_join(behind.start())
    pause(behind.process)  # or it might win before the other is back
    ahead.start()
    wait_until(lambda: status(ahead)["holds_term"])
    resume(behind.process)
    assert ask(cluster.primary("a"), "GET late") == b"1"


def test_a_replica_that_is_no_heir_does_not_take_over_at_its_primarys_address(cluster):
    cluster.timeout_ms = 500
    primary, replica = cluster.build(1, 1).servers
    assert replica.stop() == 0
    wait_until(lambda: not status(primary)["shards"]["a"]["heirs"])
    wait_until(lambda: ask(primary, "SET k 1") == b"OK")
    assert primary.stop() == 0
    swap_addresses(primary, replica)
    await_join(replica.start())
    time.sleep(1.5)  # in which it would
    primary.start()
    assert ask(cluster.primary("a"), "GET k") == b"1"


def test_an_heir_whose_address_an_empty_server_took_is_the_one_to_force(cluster):
    primary, replica = cluster.build(1, 1).servers
    confirmed(primary, "SET k 1")
    assert (replica.stop(), primary.stop()) == (0, 0)
    shutil.rmtree(primary.dir)
    swap_addresses(primary, replica)
    await_join(primary.start())
    await_join(replica.start())
    cli(replica, "failover a --force")
    assert ask(replica, "GET k") == b"1"


def test_a_primary_at_a_new_address_waits_for_etcd(own):
    [server] = own.build(1).servers
    assert server.stop() == 0
    own.etcd.kill()
    move_to(server, free_port())
    assert ask(server.start(), "SET k 1").startswith("CLUSTERDOWN")
    own.etcd.start()
    assert ask(own.primary("a"), "SET k 1") == b"OK"
