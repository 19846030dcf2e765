"""Slots move between real servers, with everything in them."""

import contextlib
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sketchd.cluster.slots import key_slot
from tests.cluster.rig import Cluster, ask, key_in, pause, resume, status
from tests.replication.cluster import doubt, info
from tests.support import Error, ServerProcess, as_dict, pack, wait_until
from tests.traffic import CREATORS, KEYS, TEMPLATES, Traffic

# For a deep sketch this is a long job, and large enough to be logged in parts.
BULK = [word for number in range(10_000) for word in (b"%220d" % number, 1)]
DEEP = 2000, 200

_firsts = itertools.count(0, 100)


class Span:
    """Slots of shard a that no other test has, and a hash tag that lies in them."""

    def __init__(self, cluster):
        self.first = next(_firsts)
        self.last = self.first + 99
        self.tag = "{" + key_in(self.first, self.last) + "}"
        self.source, self.target = cluster.primary("a"), cluster.primary("b")

    def move(self):
        return self._move(self.source, "b")

    def move_back(self):
        return self._move(self.target, "a")

    def _move(self, server, shard):
        """A stall of the machine can outlast the pause, and then the move is tried again."""
        for _ in range(5):
            reply = ask(server, "CLUSTER", "MOVE", shard, self.first, self.last)
            if "took too long" not in str(reply):
                break
            wait_until(lambda: is_calm(self.source) and is_calm(self.target))
        return reply

    def keys_on(self, server):
        return [it for it in ask(server, "KEYS *") if self.first <= key_slot(it) <= self.last]

    def contents(self, server):
        with contextlib.closing(server.wire()) as wire:
            wire("READONLY")
            keys = self.keys_on(server)
            return {key: (wire("PEXPIRETIME", key), wire("DUMP", key)) for key in keys}


class Follower:
    """A client that follows MOVED, and knows no other way to try again."""

    def __init__(self, cluster, server):
        self._servers = {it.port: it for it in cluster.servers}
        self._wire = server.wire()

    def __call__(self, *requests):
        """Gives the reply to the last of them."""
        while True:
            self._wire.socket.sendall(b"".join(pack(*words) for words in requests))
            replies = [self._wire.read() for _ in requests]
            errors = [it for it in replies if isinstance(it, Error)]
            if not errors:
                return replies[-1]
            assert errors[0].startswith("MOVED"), errors
            self._wire = self._servers[int(errors[0].rpartition(":")[2])].wire()


@pytest.fixture(scope="module")
def shared(etcd, tmp_path_factory):
    """Shards a and b, with a replica each."""
    servers = []

    def new_server(*arguments):
        servers.append(ServerProcess(tmp_path_factory.mktemp("moves"), *arguments))
        return servers[-1].start()

    try:
        whole_log = "--auto-aof-rewrite-percentage", "0"  # which a test reads
        cluster = Cluster(etcd, new_server, 20_000).build(2, 1, "--scripts", "yes", *whole_log)
        yield cluster
        cluster.dispose()
    finally:
        for server in servers:
            server.dispose()


@pytest.fixture
def span(shared):
    wait_until(lambda: all(map(is_calm, shared.servers)))
    return Span(shared)


def is_calm(server):
    known = status(server)
    is_moving = any(run[-1] for run in known["map"]["runs"])
    return not is_moving and all(shard["online"] for shard in known["shards"].values())


@contextlib.contextmanager
def repeating(*writes):
    """Each in a thread. Gives how often each has been done, and a way to wait for more of all."""
    counts, done = [0] * len(writes), threading.Event()

    def repeat(index):
        while not done.is_set():
            writes[index](counts[index])
            counts[index] += 1

    def progress():
        before = list(counts)
        wait_until(
            lambda: any(it.done() for it in futures) or all(map(int.__gt__, counts, before)), 60
        )

    with ThreadPoolExecutor(len(writes)) as pool:
        futures = [pool.submit(repeat, index) for index in range(len(writes))]
        try:
            progress()
            yield counts, progress
        finally:
            done.set()
        for future in futures:
            future.result()


def build_guard(wire, key):
    token = wire("GUARD.BEGIN", key, 0.0001, 10_000)
    assert wire("GUARD.LOAD", key, token, "row") == wire("GUARD.COMMIT", key, token) == b"OK"


def test_every_type_arrives_with_its_deadline_and_leaves_the_source(shared, span):
    wire, chance = span.source.wire(), random.Random(1)
    kinds = [(family, it) for family, templates in CREATORS.items() for it in templates]
    adds = {"b": "BF.ADD", "c": "CMS.INCRBY", "f": "CF.ADD", "d": "CBF.ADD", "g": "GUARD.ADD"}
    adds |= {"h": "PFADD", "q": "TDIGEST.ADD", "s": "THETA.ADD", "t": "TOPK.ADD"}
    for number, (family, template) in enumerate(kinds):
        key = key_in(span.first, span.last, f"{number}-")
        line = template.replace("$ms", "9000").replace("$n", "20").replace("WINDOW 6", "WINDOW 600")
        assert not isinstance(wire(line.replace(f"${family}", key)), Error)
        assert not isinstance(wire(adds[family], key, 7, *[3] * (family == "c")), Error)
        if number % 2:
            assert wire("EXPIRE", key, 1000 + number) == 1
    assert wire("SET", span.tag + "string", chance.randbytes(3 << 20), "EX", 1000) == b"OK"
    assert wire("BF.RESERVE", span.tag + "large", 0.001, 3_000_000) == b"OK"
    wire("BF.MADD", span.tag + "large", *range(5000))
    assert wire("CMS.INITBYDIM", span.tag + "zeros", 1_000_000, 3) == b"OK"
    cursor, chunk = wire("SKETCH.SCANDUMP", span.tag + "large", 0)
    assert wire("SKETCH.LOADCHUNK", span.tag + "partial", cursor, chunk) == b"OK"
    assert wire("SET", staying := key_in(8000, 8100), "stays") == b"OK"
    before = span.contents(span.source)
    assert len(before) == len(kinds) + 4

    assert span.move() == b"OK"

    assert span.contents(span.target) == before
    assert wire("GET", span.tag).startswith("MOVED")
    assert wire("GET", staying) == b"stays"
    replica = shared.shards["b"][1]
    assert sorted(span.keys_on(replica)) == sorted(before)  # before the swap, so with no wait
    wait_until(lambda: span.contents(replica) == before)
    wait_until(lambda: not any(map(span.keys_on, shared.shards["a"])))


def test_writes_during_moves_are_neither_lost_nor_counted_twice(shared, span):
    tag, wire = span.tag, span.source.wire()
    assert wire("CMS.INITBYDIM", tag + "counts", 500_000, 2) == b"OK"
    assert wire("CMS.INITBYDIM", tag + "bulk", *DEEP) == b"OK"
    assert wire("CMS.INITBYDIM", tag + "window", 100, 2, "WINDOW", 3600) == b"OK"
    assert wire("SET", f"{tag}name0", "renamed", "EX", 1000) == b"OK"
    deadline, staying = wire("PEXPIRETIME", f"{tag}name0"), key_in(8000, 8100, "count")
    script = "redis.call('INCR', KEYS[1]) return redis.call('INCR', KEYS[2])"
    pair = [("INCR", tag + "m1"), ("INCR", tag + "m2")]

    def writer(*requests):
        client = Follower(shared, span.source)
        return lambda _: client(*requests)

    def rename(count, client=Follower(shared, span.source)):  # noqa: B008
        client(("RENAME", f"{tag}name{count}", f"{tag}name{count + 1}"))

    with repeating(
        writer(("CMS.INCRBY", tag + "counts", "x", 1)),
        writer(("CMS.INCRBY", tag + "window", "x", 1)),
        writer(("CMS.INCRBY", tag + "bulk", *BULK)),
        writer(("MULTI",), *pair, ("EXEC",)),
        writer(("EVAL", script, 2, tag + "s1", tag + "s2")),
        writer(("INCR", staying)),
        rename,
    ) as (counts, progress):
        for move in (span.move, span.move_back):
            assert move() == b"OK"
            progress()
    assert span.move() == b"OK"

    wire = span.target.wire()
    assert [
        wire("CMS.QUERY", tag + "counts", "x")[0],
        wire("CMS.QUERY", tag + "window", "x")[0],
        as_dict(wire("CMS.INFO", tag + "bulk"))["count"] / (len(BULK) // 2),
        int(wire("GET", tag + "m1")),
        int(wire("GET", tag + "s1")),
        int(ask(span.source, "GET", staying)),
    ] == counts[:-1]
    assert wire("MGET", tag + "m2", tag + "s2") == wire("MGET", tag + "m1", tag + "s1")
    assert wire("KEYS", f"{tag}name*") == [f"{tag}name{counts[-1]}".encode()]
    assert wire("PEXPIRETIME", f"{tag}name{counts[-1]}") == deadline
    assert staying.encode() not in wire("KEYS *")
    wait_until(lambda: span.contents(shared.shards["b"][1]) == span.contents(span.target))


def test_guards_keep_their_trust_and_their_rebuilds(shared, span):
    wire, built, rebuilt, revoked = span.source.wire(), *(span.tag + it for it in "123")
    for key in (built, rebuilt, span.tag):
        build_guard(wire, key)
    token = wire("GUARD.BEGIN", rebuilt, 0.0001, 2_000_000)  # so it goes in chunks
    assert wire("GUARD.LOAD", rebuilt, token, "row") == wire("RENAME", span.tag, revoked) == b"OK"

    def adder(key):
        client = Follower(shared, span.source)

        def add(count):
            client(("GUARD.ADD", key, count))
            assert client(("GUARD.CHECK", key, count, count // 2, "no such row")) == [1, 1, 0]

        return add

    with repeating(adder(built), adder(rebuilt)) as (counts, progress):
        assert span.move() == b"OK"
        progress()

    wire = span.target.wire()
    assert wire("GUARD.COMMIT", rebuilt, token) == b"OK"
    for key, count in zip((built, rebuilt), counts, strict=True):
        assert doubt(span.target, key) == ""
        assert all(wire("GUARD.CHECK", key, *range(count)))
    assert "rename" in doubt(span.target, revoked)


def test_a_target_without_the_memory_refuses_before_anything_is_marked(span):
    assert ask(span.source, "CMS.INITBYDIM", span.tag, 1_000_000, 2) == b"OK"
    before, old = status(span.source)["map"], ask(span.target, "CONFIG GET maxmemory")[1]
    limit = status(span.target)["memory"] + 1_000_000
    assert ask(span.target, "CONFIG", "SET", "maxmemory", limit) == b"OK"
    refusal = span.move()
    assert ask(span.target, "CONFIG", "SET", "maxmemory", old) == b"OK"

    assert "lacks the memory" in refusal
    assert status(span.source)["map"] == before
    assert not span.keys_on(span.target)
    assert span.move() == b"OK"


@contextlib.contextmanager
def held_move(shared, span):
    """A move that cannot reach its pause while the block runs. Gives its future."""
    replica = shared.shards["b"][1]
    with ThreadPoolExecutor(1) as pool:
        pause(replica.process)
        try:
            moving = pool.submit(span.move)
            wait_until(lambda: (status(span.source)["move"] or {}).get("step") == "catching up")
            yield moving
        finally:
            resume(replica.process)


def test_every_write_command_is_carried_in_the_tail(shared, span, run):
    """The requests are those that an engine of its own has taken."""
    wire, chance, sent = span.source.wire(), random.Random(2), []
    barred = ("FLUSH", "SELECT", "COPY", "EXPIRE", "PEXPIRE", "SETEX", "PSETEX", "RESTORE")
    templates = [it for it in TEMPLATES if not it.startswith(barred) and "PX" not in it]
    traffic = Traffic(run)
    for template in templates * 3:
        words = []
        for word in template.replace("WINDOW 6", "WINDOW 600").split():
            words += traffic.word(word, chance, words)
        run(*words)
        sent.append([span.tag + it if it in KEYS else it for it in words])

    with held_move(shared, span) as moving:
        for words in sent:
            wire(*words)
        assert wire("FLUSHALL").startswith("TRYAGAIN")
        assert ask(span.target, "FLUSHALL").startswith("TRYAGAIN")
        before = span.contents(span.source)
    assert moving.result() == b"OK"

    assert len(before) > 5
    assert span.contents(span.target) == before


def test_only_the_large_requests_of_the_moving_slots_are_carried(shared, span):
    wire, staying = span.source.wire(), key_in(8000, 8100, "large")
    with held_move(shared, span) as moving:
        for key in (span.tag, staying):
            assert wire("CMS.INITBYDIM", key, *DEEP) == b"OK"
            assert len(wire("CMS.INCRBY", key, *BULK)) == len(BULK) // 2
        before = span.contents(span.source)
    assert moving.result() == b"OK"

    assert span.contents(span.target) == before
    assert not ask(span.target, "KEYS", staying)
    assert any(b"STAGE.RUN" in path.read_bytes() for path in span.target.dir.iterdir())


def test_a_move_whose_target_dies_is_undone_and_can_be_repeated(shared, span):
    wire = span.source.wire()
    assert wire("MSET", span.tag + "kept", 1, span.tag + "deleted", 1) == b"OK"
    with held_move(shared, span) as moving:
        wait_until(lambda: span.keys_on(span.target))
        span.target.kill()
    assert isinstance(moving.result(), Error)
    assert [wire("INCR", span.tag + "kept"), wire("DEL", span.tag + "deleted")] == [2, 1]
    span.target.start()
    wait_until(lambda: info(span.target)["connected_slaves"] == "1" and is_calm(span.source))
    wait_until(lambda: span.move() == b"OK")

    span.target.kill()
    span.target.start()
    assert span.keys_on(span.target) == [f"{span.tag}kept".encode()]
    assert ask(span.target, "GET", span.tag + "kept") == b"2"
