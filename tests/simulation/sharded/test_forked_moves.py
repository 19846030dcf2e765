"""etcd is restored, and some servers have missed a move."""

import asyncio

import pytest

from sketchd.cluster import forks
from sketchd.cluster.slots import SLOTS
from tests.simulation.host import KEY
from tests.simulation.sharded import etcd
from tests.simulation.sharded.forking import (
    LATE,
    MEANWHILE,
    SLOT,
    die_as_a_move_is_made,
    miss_a_failover,
    move,
    places,
    restart,
    restore,
    set_aside,
    sizes,
)


def copy_slowly(host, seconds):
    stream = host.node.machine.stream_from_child

    async def slow(pieces):
        await asyncio.sleep(seconds)
        async for piece in stream(pieces):
            yield piece

    host.node.machine.stream_from_child = slow


def only_a_third_shard_hears_of_a_move(it):
    """Its two ends then undo it, and the target sweeps its copy. Gives the third, stopped."""
    it.oracle.allow_forks(True)
    third = it.shards.primary_of("c")
    assert it.primary("SET", LATE, 1) == b"OK"
    backup = die_as_a_move_is_made(it, it.other)
    third.stop(save=False)
    restore(it, backup)
    it.primary.start()
    it.other.start()
    it.wait(4)
    assert it.primary("GET", LATE) == b"1"
    return third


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


@sizes(1, 1, 1)
def test_a_slot_that_is_marked_again_is_set_aside_before_it_is_swept(scene):
    @scene
    def _(it):
        it.oracle.allow_forks(True)
        backup = die_as_a_move_is_made(it)
        it.other.stop(save=False)
        third = it.shards.primary_of("c")
        third.stop(save=False)
        third.wipe()  # so that it is a newcomer, which knows nothing
        del backup["state/shards/c"]
        restore(it, backup)
        it.primary.start()
        third.start()
        it.wait(2)
        assert it.primary("SET", MEANWHILE, 1) == b"OK"
        copy_slowly(it.primary, 2)
        it.shards.order(it.primary, it.primary.cluster.move("c", frozenset({SLOT})))
        it.wait(0.5)
        assert it.primary.cluster.source.move.step == "copying"
        it.other.start()
        it.wait(6)
        assert it.shards.is_settled()
        assert places(it, MEANWHILE)


@sizes(1, 1, 1)
def test_a_move_that_is_tried_again_does_not_cost_the_whole_slot(scene):
    @scene
    def _(it):
        third = only_a_third_shard_hears_of_a_move(it)
        copy_slowly(it.primary, 2)
        it.shards.order(it.primary, it.primary.cluster.move("b", frozenset({SLOT})))
        it.wait(0.5)
        third.start()
        it.wait(6)
        assert it.shards.is_settled()
        assert places(it, LATE)


@sizes(1, 1, 1)
def test_a_move_that_both_its_ends_have_undone_leaves_the_keys_set_aside(scene):
    @scene
    def _(it):
        only_a_third_shard_hears_of_a_move(it).start()
        it.wait(4)
        assert it.shards.is_settled()
        assert (it.other.takes_writes(KEY), set_aside(it.primary)) == (True, [[LATE]])
        assert it.other("GUARD.CHECK guard absent") == [1]


@sizes(2, 1, 2)
@pytest.mark.parametrize("is_primary_down", [False, True])
def test_a_successor_sets_aside_the_slots_that_a_fork_takes(scene, is_primary_down):
    @scene
    def _(it):
        it.oracle.allow_forks(True)
        third = it.shards.primary_of("c")
        backup = dict(it.shards.etcd.values)
        for host in (it.replica, third, *third.siblings()):
            host.stop(save=False)
        move(it, it.primary)
        it.shards.order(it.other, it.other.cluster.move("a", frozenset({SLOT})))
        it.wait(1.5)
        move(it, it.primary)  # so that no tie between the shards' ids decides
        it.primary.kill()
        it.other.kill()
        restore(it, backup)
        for host in (it.replica, third, *third.siblings()):
            host.start()
        it.wait(6)
        it.shards.order(it.replica, it.replica.cluster.move("c", frozenset({SLOT})))
        it.wait(1.5)
        third = it.shards.primary_of("c")
        assert third("SET", MEANWHILE, 1) == b"OK"
        it.wait(0.5)
        if is_primary_down:
            third.kill()
        it.other.start()
        it.wait(4)
        it.shards.mend()
        it.wait(5)
        assert it.shards.is_settled()
        assert places(it, MEANWHILE)


@sizes(2, 1)
def test_an_old_primary_of_a_drained_shard_finds_no_fork(scene):
    @scene
    def _(it):
        it.cut(etcd.PORT, it.primary.port)
        it.cut(it.replica.port, it.primary.port)
        it.wait(3)
        it.shards.order(it.replica, it.replica.cluster.move("b", frozenset(range(SLOTS))))
        it.wait(2)
        assert it.other.takes_writes(KEY)
        it.world.heal([frozenset((it.replica.port, it.primary.port))])
        restart(it, it.replica)
        it.shards.heal()
        it.wait(3)
        assert it.shards.is_settled()
        assert set_aside(it.primary) == []


@sizes(2, 2)
def test_handovers_keep_trust_once_etcd_lacks_a_drained_shard_that_had_forked(scene):
    @scene
    def _(it):
        [heir] = it.other.siblings()
        for host in (heir, it.other):
            host.stop(save=False)
        miss_a_failover(it)
        it.shards.mend()
        it.wait(4)
        it.shards.order(it.replica, it.replica.cluster.move("b", frozenset(range(SLOTS))))
        it.wait(2)
        it.shards.order(it.replica, it.replica.cluster.set_drained(True))
        it.wait(1)
        for host in (it.primary, it.replica):
            host.stop(save=False)
        restore(it, {})
        it.wait(3)
        heir.kill()
        heir.wipe()
        heir.start()
        it.wait(3)

        doubts = []
        for old, new in [(it.other, heir), (heir, it.other)] * 2:
            it.writers.rebuild_all()
            assert old("GUARD.CHECK guard absent") == [0]
            it.shards.order(old, old.cluster.source.hand_over(""))
            it.wait(2)
            assert new.leads()
            doubts.append(new.node.doubt())
        assert doubts == [""] * 4
