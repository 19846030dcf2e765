"""A server has to set its data aside, and its disk is full or slow."""

import asyncio

import pytest

from tests.simulation.host import KEY
from tests.simulation.sharded import etcd
from tests.simulation.sharded.forking import (
    MEANWHILE,
    miss_a_failover,
    set_aside,
)


def no_space(*_):
    raise OSError(28, "No space left on device")


def hear_of_a_successor_that_lacks_etcd(it):
    it.cut(etcd.PORT, it.replica.port)
    it.replica.start()


def assert_takes_no_writes(it):
    for _ in range(500):
        it.world.advance(0.02)
        assert not it.primary.takes_writes(KEY)
    assert "No space left" in it.primary.cluster.status()["problem"]


def test_data_that_cannot_be_set_aside_is_not_replaced(scene):
    @scene
    def _(it):
        miss_a_failover(it)
        it.primary.node.machine.write_snapshot = no_space
        it.replica.start()
        it.wait(3)
        assert "cannot set this server's data aside" in it.primary.cluster.status()["problem"]
        assert (it.primary("GET", MEANWHILE), it.primary.takes_writes(KEY)) == (b"1", False)
        del it.primary.node.machine.write_snapshot
        it.wait(3)
        assert set_aside(it.primary) == [[MEANWHILE]]
        assert it.shards.is_settled()


def test_a_primary_that_cannot_set_aside_stops_though_etcd_still_names_it(scene):
    @scene
    def _(it):
        miss_a_failover(it)
        it.primary.node.machine.write_snapshot = no_space
        hear_of_a_successor_that_lacks_etcd(it)
        it.wait(3)
        assert_takes_no_writes(it)


def test_a_primary_takes_no_write_that_its_saved_file_would_lack(scene):
    @scene
    def _(it):
        miss_a_failover(it)
        it.primary.node.storage.write_note = no_space
        hear_of_a_successor_that_lacks_etcd(it)
        it.wait(2)
        assert set_aside(it.primary) == [[MEANWHILE]]
        assert_takes_no_writes(it)
        del it.primary.node.storage.write_note
        it.shards.heal()
        it.wait(4)
        assert it.shards.is_settled()
        assert set_aside(it.primary) == [[MEANWHILE]]


def test_a_save_that_fails_is_tried_again_after_a_pause(scene):
    @scene
    def _(it):
        tries = []
        miss_a_failover(it)
        it.primary.node.machine.write_snapshot = lambda *_: tries.append(1) or no_space()
        it.replica.start()
        it.wait(10)
        assert 2 <= len(tries) < 15


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_slow_save_loses_nothing(scene, is_killed):
    @scene
    def _(it):
        miss_a_failover(it)
        write = it.primary.node.machine.write_snapshot

        async def slow(*arguments):
            await write(*arguments)
            await asyncio.sleep(5)

        it.primary.node.machine.write_snapshot = slow
        it.replica.start()
        it.wait(3)
        assert not it.primary.takes_writes(KEY)
        if is_killed:
            it.primary.kill()
            it.primary.start()
        it.wait(6)
        assert it.shards.is_settled()
        assert (set_aside(it.primary), list(it.primary.folder.glob("*.tmp"))) == ([[MEANWHILE]], [])
