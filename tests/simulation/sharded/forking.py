"""Steps that lead to a fork, and where the keys are afterwards."""

import json

import pytest

from sketchd.cluster import layout
from sketchd.cluster.ledger import MAP
from sketchd.cluster.slots import key_slot
from sketchd.engine.keyspace import Keyspace
from sketchd.storage import snapshot_file
from tests.simulation.host import KEY

LATE, MEANWHILE = f"{{{KEY}}}late", f"{{{KEY}}}meanwhile"
SLOT = key_slot(KEY.encode())


def sizes(*counts):
    return pytest.mark.parametrize("scene", [counts], indirect=True)


def restore(it, backup):
    it.shards.etcd.is_up = False
    it.wait(1.2)
    it.shards.etcd.restore(backup)
    it.shards.etcd.is_up = True


def set_aside(host):
    """Which of the two keys each of its files has."""
    found = []
    for name in host.node.storage.files_set_aside():
        snapshot_file.read_whole(host.folder / name, keyspace := Keyspace(), lambda: None)
        found.append([key for key in (LATE, MEANWHILE) if keyspace.database(0).get(key.encode())])
    return found


def places(it, key):
    """The servers that have the key, in memory or in a file."""
    return [
        str(host)
        for host in it.hosts.values()
        if host.node.engine.keyspace.database(0).get(key.encode())
        or any(key in keys for keys in set_aside(host))
    ]


def move(it, source):
    it.shards.order(source, source.cluster.move("b", frozenset({SLOT})))
    it.wait(1.5)
    assert it.other.takes_writes(KEY)


def die_as_a_move_is_made(it, *also):
    """Before the source hears that it is. Gives a backup from before."""

    def owner():
        return layout.SlotMap.of(json.loads(it.shards.etcd.values[MAP])).slots[SLOT].owner

    backup, first = dict(it.shards.etcd.values), owner()
    it.shards.order(it.primary, it.primary.cluster.move("b", frozenset({SLOT})))
    while owner() == first:
        it.world.advance(0.00005)
    for host in (it.primary, *also):
        host.kill()
    it.wait(1)
    return backup


def restart(it, host):
    host.stop(save=False)
    host.start()
    it.wait(0.6)


def miss_a_failover(it):
    """Then the old primary goes on alone."""
    it.oracle.allow_forks(True)
    backup = dict(it.shards.etcd.values)
    it.primary.kill()
    it.wait(2.5)
    assert it.replica("SET", LATE, 1) == b"OK"
    it.replica.kill()
    restore(it, backup)
    it.primary.start()
    it.wait(1)
    assert it.primary("SET", MEANWHILE, 1) == b"OK"
