"""`sketchd cluster`, against a real etcd."""

import contextlib
import json
import os
import pty
import random
import subprocess
from collections import Counter

import pytest
from click.testing import CliRunner

from sketchd.cli.cluster import main
from sketchd.cluster.slots import SLOTS
from sketchd.tools.cluster import plan
from tests.cluster.rig import Cluster, ask, key_in, status
from tests.support import ENVIRONMENT, SKETCHD, free_port, wait_until


def cli(server, line, expected=0):
    url = server if isinstance(server, str) else server.url
    result = CliRunner().invoke(main, [*line.split(), "--url", url])
    assert result.exit_code == expected, result.output
    assert "Traceback" not in result.output
    return result.output


def on_a_terminal(server, line):
    ours, theirs = pty.openpty()
    command, drawn = [*SKETCHD, "cluster", *line.split(), "--url", server.url], b""
    environment = {**ENVIRONMENT, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while data := os.read(ours, 1 << 16):
                drawn += data
    os.close(ours)
    assert process.returncode == 0, drawn
    return drawn.decode()


def described(server):
    return json.loads(cli(server, "status --json"))


def shares(server):
    return {shard["name"]: shard["slots"] for shard in described(server)["shards"]}


@pytest.mark.parametrize("seed", range(5))
def test_a_plan_gives_equal_shares_by_the_fewest_moves(seed):
    chance = random.Random(seed)
    names = [None, *"abcdefg"]
    owners = chance.choices(names, [chance.random() ** 3 for _ in names], k=SLOTS)
    takers = chance.sample(names[1:], chance.randint(1, 7))

    def held():
        return {name: [it for it in range(SLOTS) if owners[it] == name] for name in names}

    steps = plan.even(held(), takers)
    for source, target, slots in steps:
        for slot in slots:
            assert owners[slot] == source
            owners[slot] = target
    counts = Counter(owners)
    assert counts.keys() == set(takers)
    assert max(counts.values()) - min(counts.values()) <= 1
    assert not {step.source for step in steps} & {step.target for step in steps}
    assert plan.even(held(), takers) == []


@pytest.mark.parametrize(
    ("bytes_a_slot", "sizes"),
    [(0, [5000]), (200_000, [5000]), (400_000, [2500, 2500]), (10**9, [1666, 1667, 1667])],
)
def test_slots_go_in_batches_by_what_they_hold(bytes_a_slot, sizes):
    batches = list(plan.in_batches(plan.Step("a", "b", tuple(range(5000))), bytes_a_slot))
    assert [len(it.slots) for it in batches] == sizes
    assert [slot for it in batches for slot in it.slots] == list(range(5000))


def test_a_drain_fills_the_emptiest_and_moves_nothing_else():
    held = {"a": range(100), "b": range(100, 110), "c": range(110, 130), "d": range(130, 160)}
    steps = plan.emptying(held, "d", "abc")
    assert [(*ends, len(slots)) for *ends, slots in steps] == [("d", "b", 20), ("d", "c", 10)]


def test_a_cluster_grows_and_shrinks(cluster):
    a, b = cluster.add("a"), cluster.add("b")
    assert "Trouble: no shard owns 16,384 slots" in cli(a, "status --check", 1)
    assert cli(b, "rebalance").endswith("Slots: a 8,192, b 8,192.\n")
    client, keys = cluster.client(), [f"key{number}" for number in range(100)]
    for key in keys:
        client.execute_command("PFADD", key, key)
    large = key_in(8000, 8191, "large")
    assert ask(a, f"BF.RESERVE {large} 0.01 4000000") == b"OK"

    # The last of its batches is too much, so none is started.
    c = cluster.add("c", "--maxmemory", "3mb")
    assert "shard c lacks the memory: its new slots take" in cli(c, "rebalance", 1)
    assert shares(a) == {"a": 8192, "b": 8192, "c": 0}
    assert cli(c, "rebalance --skip c") == "Slots: a 8,192, b 8,192.\n"

    # It could not take all that its sources hold, but it can take what moves.
    ask(a, "DEL", large)
    assert ask(a, f"BF.RESERVE {key_in(0, 100, 'large')} 0.01 4000000") == b"OK"
    assert cli(c, "rebalance").endswith("Slots: a 5,462, b 5,461, c 5,461.\n")

    drawn = on_a_terminal(b, "drain b")
    for words in ("Moving slots", "100%", "slots from b to c.", "its servers can be stopped"):
        assert words in drawn
    assert ask(b, "DBSIZE") == 0
    assert cli(a, "rebalance") == "Slots: a 8,192, c 8,192.\n"
    assert b.stop() == 0
    assert "unreachable, drained" in cli(a, "status --check")
    assert "gave up: the primary of b" in cli(a, "rebalance --include b --patience 0", 1)
    assert "no shard is left" in cli(a, "drain a --skip c", 1)
    assert "there is no shard x; there are a, b, c" in cli(a, "drain x", 1)

    # What a killed run leaves: a move that goes on with nobody waiting for it.
    b.start()
    cluster.primary("b")
    wire = a.wire()
    wire.socket.sendall(b"CLUSTER MOVE b 1000 1999\r\n")
    wait_until(lambda: "Moving 1000 slots" in a.log())
    wire.close()
    cli(a, "rebalance --include b")
    assert sorted(shares(c).values()) == [5461, 5461, 5462]
    assert described(c)["moves"] == described(c)["trouble"] == []
    assert [client.execute_command("PFCOUNT", key) for key in keys] == [1] * len(keys)


def test_failover(etcd, new_server):
    cluster = Cluster(etcd, new_server, timeout_ms=1000).build(1, 1)
    first, second = cluster.shards["a"]
    assert ask(first, "PFADD key x") == 1
    assert "is not among the shard's servers" in cli(first, "failover a --to 127.0.0.1:1", 1)
    assert cli(first, "failover a") == f"The primary of a is 127.0.0.1:{second.port}.\n"
    assert ask(second, "PFCOUNT key") == 1

    def servers():
        [shard] = described(first)["shards"]
        return [(it["role"], it["state"], it["keys"], it["lag_bytes"]) for it in shard["servers"]]

    wait_until(lambda: servers() == [("primary", "ok", 1, None), ("replica", "ok", 1, 0)])

    # A server that joins a dead shard has never been in step, so it waits for the operator.
    for server in (first, second):
        server.kill()
    third = new_server(*cluster.settings("a"))
    wait_until(lambda: len(status(third)["shards"].get("a", {}).get("members", ())) == 3)
    assert "Trouble: shard a has no working primary" in cli(third, "status")
    assert "--force" in cli(third, "failover a", 1)
    assert f":{third.port}." in cli(third, "failover a --force")
    assert ask(third, "PFADD key y") == 1
    assert "no replica that is in step" in cli(third, "failover a", 1)


def test_what_is_not_a_cluster_is_refused(server):
    assert "cluster support disabled" in cli(server, "status --check", 3)
    said = cli(f"redis://:secret@127.0.0.1:{free_port()}", "rebalance", 1)
    assert "cannot use redis://:***@" in said
    assert "secret" not in said + cli("redis://:secret@127.0.0.1:port", "status", 1)
