"""etcd comes back without some of its records, and servers that missed them come back first."""

import shutil

import pytest

from sketchd.cli import export, import_
from tests.cluster.rig import ask, key_in, status
from tests.cluster.test_failover import confirmed, is_in_step
from tests.cluster.test_tools import run
from tests.storage.folders import make_guard
from tests.support import wait_until


def back_up(cluster, path):
    cluster.etcd.kill()
    shutil.copytree(cluster.etcd.members[0].dir, path)
    cluster.etcd.start()


def restore(cluster, path):
    """From nothing, if there is no backup."""
    cluster.etcd.kill()
    cluster.etcd.wipe()
    if path.exists():
        shutil.copytree(path, cluster.etcd.members[0].dir)
    cluster.etcd.start()


@pytest.mark.parametrize("restored", [False, True])
def test_an_etcd_that_has_forgotten_deletes_no_key(own, tmp_path, restored):
    client = own.build(2).client()
    keys = [f"key{number}" for number in range(60)]
    assert all(client.set(key, 1) for key in keys)
    if restored:
        back_up(own, tmp_path / "backup")
    wait_until(lambda: ask(own.primary("a"), "CLUSTER MOVE b 0 5000") == b"OK")
    layout = ask(own.primary("a"), "CLUSTER SLOTS")
    own.etcd.kill()
    own.primary("b").restart()
    restore(own, tmp_path / "backup")
    newcomer = own.add("c")
    wait_until(lambda: ask(newcomer, "CLUSTER SLOTS") == layout)
    assert sum(last + 1 - first for first, last, *_ in layout) == 16384
    assert sum(ask(server, "DBSIZE") for server in own.servers) == len(keys)
    assert all(own.client().mget_nonatomic(keys))


def fail_over_and_forget(cluster, path):
    """Gives the old primary and its successor, both stopped. Only the successor has `{b}late`."""
    old, new = cluster.shards["a"]
    make_guard(old.wire(), "b")
    back_up(cluster, path)
    confirmed(old, "SET {b}early 1")
    old.kill()
    assert cluster.primary("a") is new
    assert (ask(new, "SET {b}late 1"), ask(new, "GUARD.ADD b late")) == (b"OK", b"OK")
    new.kill()
    return old, new


def test_a_server_that_missed_a_failover_hears_of_it_from_another_shard(own, tmp_path):
    other = own.build(2).primary("b")
    own.add("a")
    old, new = fail_over_and_forget(own, tmp_path / "backup")
    wait_until(lambda: status(other)["shards"]["a"]["term"] == 2)
    restore(own, tmp_path / "backup")
    old.start()
    wait_until(lambda: status(old)["shards"]["a"]["term"] == 2)
    assert ask(old, "SET {b}meanwhile 1").startswith("MOVED")
    new.start()
    wait_until(lambda: is_in_step(new, old))
    assert ask(own.primary("a"), "EXISTS {b}early {b}late") == 2
    assert not list(old.dir.glob("set-aside-*"))


@pytest.mark.parametrize("is_emptied", [False, True])
def test_what_it_takes_with_nobody_to_ask_is_set_aside(own, new_server, tmp_path, is_emptied):
    own.build(1, 1)
    old, new = fail_over_and_forget(own, tmp_path / "backup")
    restore(own, tmp_path / ("nothing" if is_emptied else "backup"))
    old.start()
    assert own.primary("a") is old
    assert (ask(old, "SET {b}meanwhile 1"), ask(old, "GUARD.CHECK b late")) == (b"OK", [1])
    new.start()
    wait_until(lambda: is_in_step(new, old))
    assert ask(own.primary("a"), "MGET {b}early {b}late {b}meanwhile") == [b"1", b"1", None]

    [aside] = old.dir.glob("set-aside-*")
    assert aside.name in status(old)["problem"]
    reader = new_server(start=False)
    aside.rename(reader.dir / "snapshot.skd")
    assert ask(reader.start(), "MGET {b}early {b}meanwhile") == [b"1", b"1"]
    assert status(old)["problem"] == ""

    assert ask(new, "SET {b}early 2") == b"OK"
    run(export, reader, tmp_path / "aside.sketchd")
    run(import_, old, tmp_path / "aside.sketchd")
    assert ask(new, "MGET {b}early {b}late {b}meanwhile") == [b"2", b"1", b"1"]


@pytest.mark.parametrize("is_first", [False, True])
def test_a_shard_that_comes_back_empty_to_an_empty_etcd_keeps_its_slots(own, tmp_path, is_first):
    a, b = own.build(2).servers
    a.kill()
    b.kill()
    shutil.rmtree(b.dir)
    restore(own, tmp_path / "nothing")
    for server in (b, a) if is_first else (a, b):
        server.start()
        wait_until(lambda server=server: status(server)["shards"])
    wait_until(lambda: ask(b, "SET", key_in(8192, 16383), 1) == b"OK")
