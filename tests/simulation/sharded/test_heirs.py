"""Elections that a random history seldom lines up, each on the simulation's servers."""

from tests.simulation.sharded import etcd
from tests.simulation.sharded.host import NODE_TIMEOUT


def test_a_replica_that_is_long_out_of_step_takes_over_only_by_force(scene):
    @scene
    def _(it):
        it.cut(it.primary.port, it.replica.port)
        it.wait(8)
        assert it.shards.record("a").heirs
        it.wait(5)
        assert not it.shards.record("a").heirs

        it.shards.order(it.replica, it.replica.cluster.take_over())
        it.wait(4.5)
        assert it.shards.primary_of("a") is it.primary  # as it is still alive

        it.primary.kill()
        it.wait(3)
        assert not it.replica.leads()
        it.shards.order(it.replica, it.replica.cluster.take_over())
        it.wait(1)
        assert it.replica.leads()
        assert "no heir" in it.replica.node.doubt()


def test_a_link_that_is_dead_makes_no_heir_of_the_next_server_at_its_address(scene):
    @scene
    def _(it):
        it.cut(it.primary.port, it.replica.port)
        it.wait(0.5)
        it.replica.kill()
        it.replica.wipe()
        it.replica.start()
        it.wait(0.7)
        record = it.shards.record("a")
        assert it.primary.node.replication.replicas.in_step()
        assert it.replica.view.known.node in record.members
        assert not record.heirs


def test_a_beat_that_a_restore_has_put_back_is_waited_out_afresh(scene):
    @scene
    def _(it):
        store = it.shards.etcd
        store.is_up = False
        it.wait(0.1)
        it.cut(etcd.PORT, it.primary.port)
        store.is_up = True
        it.wait(0.4)  # the replica has now seen the beat that the backup holds
        backup = dict(store.values)
        it.replica.process.pause(2 * NODE_TIMEOUT)
        it.shards.heal()
        it.wait(1.9)
        it.cut(etcd.PORT, it.primary.port)
        store.restore(backup)
        it.wait(0.9)
        assert not it.replica.leads()
        it.wait(1)
        assert it.replica.leads()


def test_a_primary_whose_log_is_failing_is_succeeded(scene):
    @scene
    def _(it):
        it.primary.node.storage.refusal = lambda: "MISCONF"
        it.wait(2)
        assert it.replica.leads()


def test_a_guard_keeps_its_trust_through_a_handover_and_an_election(scene):
    @scene
    def _(it):
        it.writers.is_writing = True
        it.wait(0.5)
        it.shards.hand_over()
        it.wait(1)
        assert it.replica.leads()
        assert (it.replica.node.doubt(), it.primary("GUARD.CHECK guard absent")) == ("", [1])
        it.replica.kill()
        it.wait(2)
        assert it.primary("GUARD.CHECK guard absent") == [0]


def test_wait_counts_a_replica_only_once_it_is_an_heir(scene):
    @scene
    def _(it):
        replication = it.primary.node.replication
        it.cut(it.primary.port, it.replica.port)
        it.wait(13)
        it.world.cut.clear()
        it.cut(it.primary.port, etcd.PORT)
        it.cut(it.replica.port, etcd.PORT)
        while not any(each.silence() < 1 for each in replication.replicas.attached.values()):
            it.wait(1)
        it.wait(2)
        assert replication.replicas.in_step()
        assert replication.waits.count_now() == 0
        it.world.cut.clear()
        it.wait(3)
        assert replication.waits.count_now() == 1
