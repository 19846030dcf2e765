"""etcd is restored, and a server that has missed some news is the first to reach it."""

import asyncio
import json

import pytest

from sketchd.cluster import forks, layout
from sketchd.cluster.ledger import MAP
from sketchd.cluster.slots import key_slot
from sketchd.engine.keyspace import Keyspace
from sketchd.storage import snapshot_file
from tests.simulation.host import KEY
from tests.simulation.sharded import etcd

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


def move(it, source):
    it.shards.order(source, source.cluster.move("b", frozenset({SLOT})))
    it.wait(1.5)
    assert it.other.takes_writes(KEY)


def die_as_a_move_is_made(it):
    """Before the source hears that it is. Gives a backup from before."""

    def owner():
        return layout.SlotMap.of(json.loads(it.shards.etcd.values[MAP])).slots[SLOT].owner

    backup, first = dict(it.shards.etcd.values), owner()
    it.shards.order(it.primary, it.primary.cluster.move("b", frozenset({SLOT})))
    while owner() == first:
        it.world.advance(0.00005)
    it.primary.kill()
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


def test_a_fork_is_undone_though_its_primary_has_dropped_the_heir(scene):
    @scene
    def _(it):
        miss_a_failover(it)
        it.wait(12)
        assert not it.shards.record("a").heirs
        restart(it, it.primary)
        assert it.primary("GUARD.CHECK guard absent") == [1]
        it.replica.start()
        it.wait(3)
        assert it.replica("MGET", LATE, MEANWHILE) == [b"1", None]
        assert (set_aside(it.primary), set_aside(it.replica)) == ([[MEANWHILE]], [])
        assert "two ways" in it.replica.node.doubt()
        assert it.shards.is_settled()


def test_an_old_fork_stands_and_the_latecomer_sets_its_data_aside(scene, monkeypatch):
    monkeypatch.setattr(forks, "UNDONE_WITHIN_MS", 2000)

    @scene
    def _(it):
        miss_a_failover(it)
        it.wait(2)
        it.replica.start()
        it.wait(3)
        assert it.primary("MGET", LATE, MEANWHILE) == [None, b"1"]
        assert (set_aside(it.primary), set_aside(it.replica)) == ([], [[LATE]])
        assert it.primary("GUARD.CHECK guard absent") == [1]
        assert it.shards.is_settled()


def test_data_that_cannot_be_set_aside_is_not_replaced(scene):
    @scene
    def _(it):
        def fail(*_):
            raise OSError(28, "No space left on device")

        miss_a_failover(it)
        it.primary.node.machine.write_snapshot = fail
        it.replica.start()
        it.wait(3)
        assert "cannot set this server's data aside" in it.primary.cluster.status()["problem"]
        assert (it.primary("GET", MEANWHILE), it.primary.takes_writes(KEY)) == (b"1", False)
        del it.primary.node.machine.write_snapshot
        it.wait(3)
        assert set_aside(it.primary) == [[MEANWHILE]]
        assert it.shards.is_settled()


def test_a_primary_hears_of_its_successor_before_that_reaches_etcd(scene):
    @scene
    def _(it):
        backup = dict(it.shards.etcd.values)
        it.primary.kill()
        it.wait(2.5)
        assert it.replica("SET", LATE, 1) == b"OK"
        it.cut(etcd.PORT, it.replica.port)
        restore(it, backup)
        it.primary.start()
        it.wait(3)  # in which the oracle would see two primaries
        assert not it.primary.leads()
        it.shards.heal()
        it.wait(3)
        assert (it.replica("GET", LATE), set_aside(it.primary)) == (b"1", [])


def test_guards_wait_for_a_witness_of_a_resumed_term(scene):
    @scene
    def _(it):
        it.replica.stop(save=False)
        it.primary.stop(save=False)
        it.primary.start()
        it.wait(2)
        assert it.primary.takes_writes(KEY)
        assert "no other server has answered" in it.primary.node.doubt()
        it.replica.start()
        it.wait(1)
        assert it.primary("GUARD.CHECK guard absent") == [0]


def test_a_new_replica_is_a_witness_and_costs_no_trust(scene):
    @scene
    def _(it):
        it.replica.kill()
        restart(it, it.primary)
        assert it.primary("GUARD.CHECK guard absent") == [1]
        it.primary.cluster.member.seek_witness = lambda: asyncio.sleep(0)  # so that it syncs first
        it.replica.wipe()
        it.replica.start()
        it.wait(1)
        del it.primary.cluster.member.seek_witness
        it.wait(1)
        assert it.primary("GUARD.CHECK guard absent") == [0]


@sizes(2, 1)
def test_a_shard_with_no_slots_is_a_witness(scene):
    @scene
    def _(it):
        backup = dict(it.shards.etcd.values)
        it.primary.kill()
        it.wait(2.5)
        it.replica.kill()
        it.cut(etcd.PORT, it.other.port)
        restore(it, backup)
        it.primary.start()
        it.wait(2)
        assert not it.primary.leads()


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_fork_of_many_stints_deletes_nothing(scene, monkeypatch, is_forgotten):
    if is_forgotten:
        monkeypatch.setattr(layout, "UNDONE_WITHIN_MS", 0)

    @scene
    def _(it):
        miss_a_failover(it)
        for _ in range(layout.REMEMBERED + 2):
            restart(it, it.primary)
        it.replica.start()
        it.wait(3)
        files = ([], [[LATE]]) if is_forgotten else ([[MEANWHILE]], [])
        assert (set_aside(it.primary), set_aside(it.replica)) == files
        assert it.shards.is_settled()


def test_a_forced_failover_that_etcd_has_lost_is_a_fork_too(scene):
    @scene
    def _(it):
        it.oracle.allow_forks(True)
        it.replica.stop(save=False)
        it.wait(12)
        backup = dict(it.shards.etcd.values)
        it.primary.stop(save=False)
        it.replica.start()
        it.wait(0.5)
        it.shards.order(it.replica, it.replica.cluster.take_over())
        it.wait(3)
        assert it.replica("SET", LATE, 1) == b"OK"
        it.replica.stop(save=False)
        restore(it, backup)
        it.primary.start()
        it.wait(2)
        assert it.primary("SET", MEANWHILE, 1) == b"OK"
        it.replica.start()
        it.wait(3)
        assert (it.replica("GET", LATE), set_aside(it.primary)) == (b"1", [[MEANWHILE]])


@sizes(2, 1)
def test_a_slot_that_a_fork_gave_away_is_set_aside_by_the_side_that_goes_on(scene):
    @scene
    def _(it):
        it.other.kill()
        miss_a_failover(it)
        it.other.start()
        it.wait(1)
        move(it, it.primary)
        it.replica.start()
        it.wait(3)
        assert it.replica.leads()
        assert (it.other("GET", MEANWHILE), set_aside(it.replica)) == (b"1", [[LATE]])


@sizes(2, 1)
def test_an_old_fork_sets_aside_the_slots_that_had_left(scene, monkeypatch):
    monkeypatch.setattr(forks, "UNDONE_WITHIN_MS", 2000)

    @scene
    def _(it):
        it.oracle.allow_forks(True)
        backup = dict(it.shards.etcd.values)
        it.replica.stop(save=False)
        move(it, it.primary)
        it.primary.kill()
        it.other.kill()
        restore(it, backup)
        it.replica.start()
        it.wait(6)
        assert it.replica("SET", MEANWHILE, 1) == b"OK"
        it.shards.mend()
        it.wait(4)
        assert it.replica.leads() and it.other.takes_writes(KEY)
        assert set_aside(it.replica) == [[MEANWHILE]]


@sizes(1, 1)
def test_a_source_asks_its_target_before_it_undoes_a_move(scene):
    @scene
    def _(it):
        backup = die_as_a_move_is_made(it)
        it.cut(etcd.PORT, it.other.port)
        restore(it, backup)
        it.primary.start()
        it.wait(2)  # in which the oracle would see two owners
        assert (it.other.takes_writes(KEY), set_aside(it.primary)) == (True, [])


@sizes(1, 1)
def test_undoing_a_move_that_had_been_made_is_a_fork(scene):
    @scene
    def _(it):
        it.oracle.allow_forks(True)
        backup = die_as_a_move_is_made(it)
        it.other.stop(save=False)
        restore(it, backup)
        it.primary.start()
        it.wait(2)
        assert it.primary("SET", MEANWHILE, 1) == it.primary("GUARD.ADD guard row") == b"OK"
        it.other.start()
        it.wait(3)
        assert (it.other("GUARD.CHECK guard row"), set_aside(it.primary)) == ([1], [[MEANWHILE]])


@sizes(3)
def test_a_handover_waits_for_no_third_server(scene):
    @scene
    def _(it):
        heir, third = it.primary.siblings()
        third.process.pause(5)
        before = len(it.shards.record("a").stints)
        it.shards.order(it.primary, it.primary.cluster.source.hand_over(heir.view.known.node))
        it.wait(0.1)
        assert heir.takes_writes(KEY)
        assert len(it.shards.record("a").stints) == before + 1
