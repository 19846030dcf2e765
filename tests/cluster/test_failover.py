"""A shard's primary, or etcd, goes away."""

import base64
import shutil

import pytest

from tests.cluster.rig import Cluster, ask, pause, resume, status
from tests.replication.cluster import Proxy
from tests.storage.folders import make_guard
from tests.support import free_port, wait_until

NO_TERM = "CLUSTERDOWN This primary cannot renew its term, so it takes no writes"


def confirmed(primary, line, replicas=1):
    wire = primary.wire()
    wait_until(lambda: wire(line) != NO_TERM)
    assert wire("WAIT", replicas, 30_000) == replicas


def is_in_step(primary, replica):
    return status(replica)["node"] in status(primary)["shards"]["a"]["online"]


def test_the_replica_that_has_the_most_takes_over(cluster):
    first, behind, ahead = cluster.build(1, 2).servers
    confirmed(first, "BF.RESERVE big 0.01 1000", 2)
    assert behind.stop() == 0
    confirmed(first, "BF.ADD big late")
    first.kill()
    behind.start()
    assert cluster.primary("a") is ahead
    wait_until(lambda: is_in_step(ahead, behind))
    first.start()
    wait_until(lambda: is_in_step(ahead, first))
    for server in (first, behind):
        wire = server.wire()
        assert wire("READONLY") == b"OK"
        wait_until(lambda wire=wire: wire("BF.EXISTS big late") == 1)  # once it hears it is an heir


def test_a_server_that_never_synced_does_not_take_over(cluster, new_server):
    primary = cluster.build(1).primary("a")
    assert ask(primary, "BF.ADD k x") == 1
    primary.kill()
    newcomer = new_server(*cluster.settings("a"))
    reports = {"key": encoded(f"/{cluster.name}/live/a/{status(newcomer)['node']}")}
    wait_until(lambda: cluster.etcd.members[0].ask("kv/range", reports).get("kvs"))
    witness = Cluster(cluster.etcd, new_server).build(1, 1)  # its failover shows time enough gone
    witness.servers[0].kill()
    witness.primary("a")
    assert not status(newcomer)["holds_term"]
    primary.start()
    wait_until(lambda: is_in_step(primary, newcomer))
    assert ask(primary, "BF.EXISTS k x") == 1


def test_a_primary_that_comes_back_empty_is_filled_by_its_replica(cluster):
    first, second = cluster.build(1, 1).servers
    confirmed(first, "BF.ADD k x")
    first.kill()
    shutil.rmtree(first.dir)
    first.start()
    assert cluster.primary("a") is second
    wait_until(lambda: is_in_step(second, first))
    assert (ask(second, "BF.EXISTS k x"), ask(first, "DBSIZE")) == (1, 1)


def test_a_paused_primary_confirms_nothing_and_denies_nothing(cluster):
    first, second = cluster.build(1, 1).servers
    old = first.wire()
    make_guard(old)
    confirmed(first, "GUARD.ADD guard early")
    assert old("GUARD.CHECK guard late") == [0]
    pause(first.process)
    wait_until(lambda: status(second)["holds_term"])
    ask(second, "GUARD.ADD guard late")
    old.socket.sendall(b"GUARD.CHECK guard late\r\nBF.ADD k lost\r\n")
    resume(first.process)
    redirected = f" 127.0.0.1:{second.port}"
    check, add = old.read(), old.read()
    assert check == [1] or check.endswith(redirected)
    assert add == NO_TERM or add.endswith(redirected)
    wait_until(lambda: is_in_step(second, first))


def test_a_primary_that_is_cut_off_stops_before_it_is_replaced(cluster):
    to_etcd = Proxy(cluster.etcd.members[0])
    first = cluster.add("a", urls=[f"http://127.0.0.1:{to_etcd.port}"])
    assert ask(first, "CLUSTER ADDSLOTSRANGE 0 16383") == b"OK"
    second, old = cluster.add("a"), first.wire()
    make_guard(old)
    to_etcd.cut()
    wait_until(lambda: status(second)["holds_term"])
    assert (old("BF.ADD k x"), old("GUARD.CHECK guard nobody")) == (NO_TERM, [1])
    to_etcd.allow()
    wait_until(lambda: old("BF.ADD k x").startswith("MOVED"))
    to_etcd.close()


def test_a_planned_switch_keeps_every_write_and_a_guards_trust(cluster):
    first, second = cluster.build(1, 1).servers
    wire = first.wire()
    make_guard(wire)
    assert (wire("GUARD.ADD guard last"), wire("CLUSTER HANDOVER")) == (b"OK", b"OK")
    assert cluster.primary("a") is second
    assert ask(second, "GUARD.CHECK guard last nobody") == [1, 0]


def test_without_etcd_reads_go_on_and_all_resumes(own):
    lone = own.build(2).primary("b").wire()
    own.add("a")
    replicated = own.primary("a").wire()
    make_guard(replicated, "b")
    make_guard(lone, "foo")
    assert replicated("SET f 1") == b"OK"
    own.etcd.kill()
    wait_until(lambda: not status(own.shards["a"][0])["holds_term"])
    assert (replicated("GET f"), replicated("SET f 2")) == (b"1", NO_TERM)
    assert replicated("GUARD.CHECK b nobody") == [1]
    assert (lone("SET a 1"), lone("GUARD.CHECK foo nobody")) == (b"OK", [0])
    own.etcd.start()
    assert ask(own.primary("a"), "SET f 2") == b"OK"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_etcd_may_ask_for_a_password(own, new_server):
    member = own.etcd.members[0]
    for path, body in [
        ("user/add", {"name": "root", "password": "secret"}),
        ("role/add", {"name": "root"}),
        ("user/grant", {"user": "root", "role": "root"}),
        ("enable", {}),
    ]:
        assert wait_until(lambda: member.ask(f"auth/{path}", body))  # noqa: B023
    login = ["--cluster-etcd-user", "root", "--cluster-etcd-password"]
    refused = new_server(*own.settings("b"), *login, "wrong")
    wait_until(lambda: "authentication failed" in status(refused)["problem"])
    assert ask(own.build(1, 0, *login, "secret").primary("a"), "SET k 1") == b"OK"


def test_a_member_of_etcd_that_is_down_is_passed_over(cluster):
    server = cluster.add("a", urls=[f"http://127.0.0.1:{free_port()}", *cluster.etcd.urls])
    assert ask(server, "CLUSTER ADDSLOTSRANGE 0 9") == b"OK"


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("--cluster-etcd http://127.0.0.1:1", "cluster-shard needs a name"),
        ("--cluster-etcd 127.0.0.1:1 --cluster-shard a", "takes URLs"),
        (
            "--cluster-etcd http://127.0.0.1:1 --cluster-shard a --cluster-announce-ip ::",
            "say where",
        ),
    ],
)
def test_bad_settings_stop_the_start(new_server, settings, complaint):
    server = new_server(*settings.split(), start=False)
    assert server.start(wait=False).process.wait(60) != 0
    assert complaint in server.log()
