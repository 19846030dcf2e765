"""etcd is restored, and a server that has missed a failover is the first to reach it."""

import asyncio

import pytest

from sketchd.cluster import forks, layout
from tests.simulation.host import KEY
from tests.simulation.sharded import etcd
from tests.simulation.sharded.forking import (
    LATE,
    MEANWHILE,
    SLOT,
    miss_a_failover,
    places,
    restart,
    restore,
    set_aside,
    sizes,
)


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


@sizes(2, 1)
def test_opposite_rulings_are_told_apart(scene, monkeypatch):
    @scene
    def _(it):
        it.oracle.allow_forks(True)
        backup = dict(it.shards.etcd.values)
        it.primary.kill()
        it.wait(2.5)
        assert it.replica("SET", LATE, 1) == b"OK"
        it.wait(0.3)
        it.replica.kill()
        it.other.kill()
        restore(it, backup)
        it.primary.start()
        it.wait(1)
        it.replica.start()
        while not (it.replica.is_serving and it.replica.view.known.rulings()):
            it.world.advance(0.00005)
        it.cut(etcd.PORT, it.replica.port)
        it.replica.kill()
        it.shards.etcd.restore(it.shards.etcd.values)  # only loses the request on its way
        assert not it.shards.record("a").rulings
        monkeypatch.setattr(forks, "UNDONE_WITHIN_MS", 0)  # the hour passes
        it.other.start()
        it.wait(2)
        it.shards.mend()
        it.wait(4)
        assert it.shards.is_settled()
        assert places(it, LATE)


@sizes(3)
@pytest.mark.parametrize("has_lost_power", [False, True])
def test_a_forgotten_fork_sets_aside_after_a_power_cut_too(scene, monkeypatch, has_lost_power):
    monkeypatch.setattr(layout, "UNDONE_WITHIN_MS", 0)

    @scene
    def _(it):
        it.oracle.allow_forks(True)
        for host in it.hosts.values():
            assert host.node.settings.appendfsync == "everysec"
        backup = dict(it.shards.etcd.values)
        it.primary.kill()
        it.wait(3)
        assert it.shards.primary_of("a")("SET", LATE, 1) == b"OK"
        it.wait(2)  # in which it is synced
        for host in it.primary.siblings():
            host.cut_power() if has_lost_power else host.kill()
        restore(it, backup)
        it.primary.start()
        it.wait(1)
        for _ in range(layout.REMEMBERED + 2):
            restart(it, it.primary)
        it.shards.mend()
        it.wait(4)
        assert it.shards.is_settled()
        assert places(it, LATE)


@sizes(2, 2, 1)
def test_each_of_two_forks_costs_the_guards_their_trust(scene):
    @scene
    def _(it):
        it.oracle.allow_forks(True)
        third, [heir] = it.shards.primary_of("c"), it.other.siblings()
        it.shards.order(it.primary, it.primary.cluster.move("c", frozenset({SLOT})))
        it.wait(1.5)
        backup = dict(it.shards.etcd.values)
        third.stop(save=False)
        for host in (it.primary, it.replica, it.other):
            host.kill()
        for successor in (heir, it.replica):
            successor.process or successor.start()
            it.wait(3)
            assert successor.leads()
            successor.kill()
        restore(it, backup)
        for host in (third, it.primary, it.other):
            host.start()
            it.wait(1)
        heir.start()
        it.wait(3)
        assert it.shards.record("b").rulings and not it.shards.record("a").rulings
        it.writers.rebuild_all()
        assert third("GUARD.CHECK guard absent") == [0]
        it.shards.mend()
        it.wait(3)
        assert it.shards.record("a").rulings
        assert third("GUARD.CHECK guard absent") == [1]
