"""Each subcommand, given any one node of a cluster."""

import contextlib
import json
import sqlite3

import pytest
import redis
from click.testing import CliRunner

from sketchd.cli import export, guard, import_, info, load, show
from sketchd.cluster.slots import key_slot
from sketchd.tools import client as clients
from sketchd.tools.follow.errors import Interrupted
from sketchd.tools.follow.link import Link
from sketchd.tools.follow.locator import Locator
from sketchd.tools.load import targets
from sketchd.tools.load.sender import Sender
from sketchd.tools.transfer import key_copy
from tests.cluster.pair import pair
from tests.cluster.rig import ask, key_in, pause, resume
from tests.support import as_dict, wait_until


@pytest.fixture(scope="module")
def cluster(etcd, tmp_path_factory):
    with pair(etcd, tmp_path_factory.mktemp("tools")) as made:
        yield made


@pytest.fixture
def send(cluster):
    """A request, to the primary of its key."""
    return lambda command, key, *words: ask(
        cluster.primary(cluster.home(key)), *command.split(), key, *words
    )


def run(module, server, *arguments, status=0, **options):
    words = [*map(str, arguments), "--url", server.url]
    result = CliRunner().invoke(module.main, words, catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result.output


def adder(client, key):
    """A load's sender, and what makes it count an item 100 times more."""
    found = targets.Targets(client, key, 0, False, 1)
    [target], sender = found.find([()]), Sender(client, False, found.restore)

    def add():
        for _ in range(100):
            sender.add(target, None, [b"x"])

    return sender, add


def test_groups_are_loaded_like_their_model_and_then_listed_and_shown(cluster, send, tmp_path):
    send("CMS.INITBYDIM", "hits", 321, 3)
    send("CMS.INCRBY", "hits", "x", 1000)
    rows = [f"{page},x\n" for page in range(20) for _ in range(page + 1)]
    (tmp_path / "log.csv").write_text("".join(["page,item\n", *rows]))
    run(load, cluster.replica(), "hits", tmp_path / "log.csv", "--column", "item", "--by", "page")
    keys = [f"hits:{page}" for page in range(20)]
    assert {cluster.home(key) for key in keys} == {"a", "b"}
    assert [send("CMS.QUERY", key, "x") for key in keys] == [[it + 1] for it in range(20)]
    assert as_dict(send("CMS.INFO", keys[0]))["width"] == 321
    for server in cluster.servers:
        listed = json.loads(run(info, server, "hits*", "--json"))
        assert [it["key"] for it in listed] == sorted(["hits", *keys])
        assert json.loads(run(show, server, "hits:7", "--json"))["memory"] == listed[1]["memory"]


def test_a_load_counts_each_item_once_across_moves_and_a_handover(cluster, send):
    key = key_in(100, 199)
    send("CMS.INITBYDIM", key, 100, 3)
    with clients.connect(cluster.stranger(key).url) as client:
        sender, add = adder(client, key)
        for change in (lambda: cluster.move(key), lambda: cluster.move(key), cluster.hand_over):
            add()
            sender.push()
            change()
            add()
            sender.settle()
    assert (sender.loaded, sender.unconfirmed, sender.refused) == (600, 0, 0)
    assert send("CMS.QUERY", key, "x") == [600]


def test_a_write_whose_connection_is_lost_is_not_resent(cluster, send):
    key = key_in(9000, 9099)
    send("CMS.INITBYDIM", key, 100, 3)
    owner = cluster.primary("b")
    with clients.connect(cluster.primary("a").url, timeout=0.5) as client:
        assert client.exists(key)  # which leaves a connection open
        pause(owner.process)
        try:
            with pytest.raises(redis.TimeoutError):
                clients.ask(client, [("CMS.INCRBY", key, "x", 1)])
        finally:
            resume(owner.process)
    assert wait_until(lambda: send("CMS.QUERY", key, "x")[0]) == 1


def test_a_scan_covers_slots_that_move_to_a_node_it_has_left(cluster, send):
    keys = [f"{{{key_in(first, first + 99)}}}scan{it}" for first in (300, 9300) for it in range(9)]
    for key in keys:
        send("PFADD", key, "x")
    found = []
    with clients.connect(cluster.replica().url) as client:
        for page in clients.scan_pages(client, b"*scan*", 2):
            if keys[-1].encode() in page and cluster.home(keys[-1]) == "b":
                cluster.move(keys[-1])
            found += page
    assert cluster.home(keys[-1]) == "a"
    assert set(found) == set(map(str.encode, keys))


@pytest.mark.parametrize("chunked_from", [0, 2**20])
def test_keys_go_in_and_out(cluster, send, server, tmp_path, monkeypatch, chunked_from):
    monkeypatch.setattr(key_copy, "CHUNKED_FROM", chunked_from)
    stem, single = f"copy{chunked_from}:", server.wire()
    keys = [stem + it for it in ("big", "a}b", "{}", "{t}", *"0123")]
    assert {cluster.home(key) for key in keys} == {"a", "b"}
    for key in keys:
        single("BF.RESERVE", key, 0.01, 1_000_000 if key == keys[0] else 100)
        single("BF.ADD", key, key)
    single("EXPIRE", keys[0], 1000)
    dumps = [single("DUMP", key) for key in keys]
    match, node = ("--match", stem + "*"), cluster.replica()

    assert "Copied 8 keys" in run(import_, node, server.url)
    assert "Exported 8 keys" in run(export, node, tmp_path / "all", *match)
    for key in keys:
        send("DEL", key)
    assert "Copied 8 keys" in run(import_, node, tmp_path / "all")
    single("FLUSHALL")
    assert "Copied 8 keys" in run(import_, server, node.url, *match)
    assert [single("DUMP", key) for key in keys] == dumps
    assert 0 < single("TTL", keys[0]) <= 1000
    assert "the same database" in run(import_, node, cluster.primary("b").url, status=1)


def test_a_guard_is_rebuilt_and_verified(cluster, send, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "app.db")):
        options = ["users", "--db", f"sqlite:///{tmp_path}/app.db", "--query"]
    run(guard, cluster.stranger("users"), "rebuild", *options, "SELECT 1", "--grace", 0)
    assert send("GUARD.CHECK", "users", 1, 2) == [1, 0]
    said = run(guard, cluster.replica(), "verify", *options, "SELECT 1 UNION SELECT 2", status=1)
    assert "denies 1 of 2 keys" in said


def test_a_followers_link_ends_with_a_move_and_the_next_finds_the_guard(cluster):
    key = key_in(500, 599)
    locator = Locator(cluster.replica().url, key.encode(), 10)
    assert locator.find() == cluster.primary("a").url
    with Link(locator.find(), key.encode(), 10) as link:
        link.commit(link.begin(0.01, 100, 1000))
        cluster.move(key)
        with pytest.raises(Interrupted, match=f"{key_slot(key.encode())} 127.0.0.1"):
            link.describe()
    assert locator.find() == cluster.primary("b").url


def test_the_tools_outlive_the_node_that_they_were_given(cluster, send):
    key = key_in(700, 799)
    heir, primary = cluster.replica(), cluster.primary("a")
    send("CMS.INITBYDIM", key, 100, 3)
    locator = Locator(primary.url, key.encode(), 10)
    assert locator.find() == primary.url
    with clients.connect(primary.url) as client, clients.connect(primary.url) as scanner:
        sender, add = adder(client, key)
        add()
        sender.settle()
        wire = primary.wire()
        assert (wire("CMS.INCRBY", key, "y", 1), wire("WAIT 1 0")) == ([1], 1)
        primary.kill()
        add()
        sender.settle()
        found = [it for page in clients.scan_pages(scanner, key.encode(), 100) for it in page]
    assert found == [key.encode()]
    assert send("CMS.QUERY", key, "x") == [200]
    assert locator.find() == heir.url
