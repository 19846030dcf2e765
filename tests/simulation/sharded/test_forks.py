"""etcd is restored, and a server that has missed some news is the first to reach it."""

from sketchd.cluster import forks
from tests.simulation.host import KEY
from tests.simulation.sharded import etcd

LATE, MEANWHILE = f"{{{KEY}}}late", f"{{{KEY}}}meanwhile"


def restore(it, backup):
    it.shards.etcd.is_up = False
    it.wait(1.2)
    it.shards.etcd.restore(backup)
    it.shards.etcd.is_up = True


def set_aside(host):
    return host.node.storage.files_set_aside()


def miss_a_failover(it):
    """Then the old primary goes on alone."""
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
        it.oracle.allow_forks(True)
        miss_a_failover(it)
        it.wait(12)
        assert not it.shards.record("a").heirs
        assert it.primary("GUARD.CHECK guard absent") == [1]
        it.replica.start()
        it.wait(3)
        assert it.replica("MGET", LATE, MEANWHILE) == [b"1", None]
        assert (len(set_aside(it.primary)), set_aside(it.replica)) == (1, [])
        assert "two ways" in it.replica.node.doubt()
        assert it.shards.is_settled()


def test_an_old_fork_stands_and_the_latecomer_sets_its_data_aside(scene, monkeypatch):
    monkeypatch.setattr(forks, "UNDONE_WITHIN_MS", 2000)

    @scene
    def _(it):
        it.oracle.allow_forks(True)
        miss_a_failover(it)
        it.wait(2)
        it.replica.start()
        it.wait(3)
        assert it.primary("MGET", LATE, MEANWHILE) == [None, b"1"]
        assert (set_aside(it.primary), len(set_aside(it.replica))) == ([], 1)
        assert it.primary("GUARD.CHECK guard absent") == [1]
        assert it.shards.is_settled()


def test_data_that_cannot_be_set_aside_is_not_replaced(scene):
    @scene
    def _(it):
        def fail(*_):
            raise OSError(28, "No space left on device")

        it.oracle.allow_forks(True)
        miss_a_failover(it)
        it.primary.node.machine.write_snapshot = fail
        it.replica.start()
        it.wait(3)
        assert "cannot set this server's data aside" in it.primary.cluster.status()["problem"]
        assert (it.primary("GET", MEANWHILE), it.primary.takes_writes(KEY)) == (b"1", False)
        del it.primary.node.machine.write_snapshot
        it.wait(3)
        assert len(set_aside(it.primary)) == 1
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
