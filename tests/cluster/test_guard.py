"""`sketchd.guard`, given any one node of a cluster."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from sketchd.guard import Guard, GuardError
from sketchd.guard.redirects import is_turned_away, moved_to
from tests.cluster.pair import pair
from tests.cluster.rig import ask, key_in
from tests.guard.flavours import EXACT, PATIENT, Flavour
from tests.support import as_dict, wait_until

_numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(etcd, tmp_path_factory):
    with pair(etcd, tmp_path_factory.mktemp("guard"), "--guard-trust-replicas", "yes") as made:
        yield made


@pytest.fixture
def key(cluster):
    """In a slot of shard a's that no other test has."""
    first = 100 * next(_numbers)
    return key_in(first, first + 99)


@pytest.fixture
def guards(key):
    """Makes a sync and an asyncio guard of one node, with methods that are called alike."""
    flavours, made = [Flavour(False), Flavour(True)], []

    class Settled:
        def __init__(self, flavour, guard):
            self.flavour, self.guard = flavour, guard

        def __getattr__(self, name):
            method = getattr(self.guard, name)
            return lambda *args, **named: self.flavour.settle(method(*args, **named))

    def make(server, kind="Redis", login=(), **options):
        for flavour in flavours:
            client = getattr(flavour.redis, kind)(host="127.0.0.1", port=server.port, **dict(login))
            flavour.clients.append(client)
            guard = flavour.kind(client, key, **{"timeout": PATIENT, "retry_after": 0, **options})
            made.append(Settled(flavour, guard))
        return made[-2:]

    yield make
    for guard in made:
        guard.close()
    for flavour in flavours:
        flavour.close()


@pytest.mark.parametrize("kind", ["Redis", "RedisCluster"])
def test_any_node_leads_to_the_primary(cluster, guards, kind):
    for server in cluster.servers:
        for guard in guards(server, kind, replicas=1):
            assert guard.rebuild(["ada"], **EXACT) == 1
            guard.add("bob")
            assert guard.check_many(["ada", "bob", "eve"]) == [True, True, False]


def test_replicas_are_those_of_the_keys_shard(cluster, guards, key):
    both = guards(cluster.primary("a"), replicas=1, replica_timeout=0.05)
    cluster.move(key)
    for guard in both:
        with pytest.raises(GuardError, match="0 of 1 replicas"):
            guard.add("ada")


def test_a_user_needs_no_permission_to_see_the_slots(cluster, guards):
    for server in cluster.servers:
        assert ask(server, "ACL SETUSER app on >secret ~* +@all -cluster") == b"OK"
    login = {"username": "app", "password": "secret", "decode_responses": True}
    for guard in guards(cluster.primary("b"), login=login):
        guard.rebuild(["ada"], **EXACT)
        assert guard.check_many(["ada", "eve"]) == [True, False]


def test_a_rebuild_goes_on_across_a_move(cluster, guards, key):
    def source():
        yield from range(3000)
        cluster.move(key)
        yield "last"

    for guard in guards(cluster.primary("b")):
        assert guard.rebuild(source, **EXACT) == 3001
        assert guard.check_many([0, 2999, "last", "eve"]) == [True, True, True, False]


def test_no_confirmed_key_is_denied_across_moves_and_a_handover(cluster, guards, key):
    readers = [*guards(cluster.replica(), local=True), *guards(cluster.primary("b"))]
    writers = guards(cluster.primary("a"))
    writers[0].rebuild([], capacity=100_000, grace=0, error=1e-9)
    with ThreadPoolExecutor() as pool:
        changes = pool.submit(lambda: (cluster.move(key), cluster.move(key), cluster.hand_over()))
        for number in itertools.takewhile(lambda _: not changes.done(), itertools.count()):
            writers[number % 2].add(number)
            for reader in readers:
                assert reader.check(number)
                reader.check("eve")  # so that a lease is out
        changes.result()
    for reader in readers:
        wait_until(lambda: not reader.check("eve"))  # noqa: B023
        assert all(reader.check_many(range(number + 1)))

    def is_local(reader):
        def checks():
            return ask(cluster.primary("a"), "INFO").partition(b"guard_lookups_absent:")[2][:12]

        before = checks()
        return not reader.check("eve") and checks() == before

    wait_until(lambda: all(map(is_local, readers[:2])))


def test_a_guard_outlives_the_node_that_it_was_given(cluster, guards, key):
    cluster.replica()
    primary = cluster.primary("a")
    both = guards(primary, local=True, timeout=0.1)
    for number, guard in enumerate(guards(primary, replicas=1)):
        guard.rebuild(range(number), **EXACT)
        guard.add("ada")
    for guard in both:
        wait_until(lambda: not guard.check("eve"))  # noqa: B023
    with contextlib.closing(Guard(primary.client(), key, cluster_timeout=0)) as hasty:
        hasty.add("bob")
        primary.kill()
        with pytest.raises(GuardError, match="no node of the cluster serves the guard"):
            hasty.add("bob")
    for number, guard in enumerate(both):
        guard.add(f"late{number}")
    assert as_dict(ask(cluster.primary("a"), "SKETCH.INFO", key))["trusted"]
    for guard in both:
        assert guard.check_many(["ada", "late0", "late1"]) == [True] * 3
        wait_until(lambda: not guard.check("eve"))  # noqa: B023


def test_the_errors_of_an_older_redis_py_are_understood():
    assert moved_to(redis.ResponseError("MOVED 7 ::1:7000")) == ("::1", 7000)
    assert is_turned_away(redis.ResponseError("CLUSTERDOWN Hash slot not served"))
    assert not is_turned_away(redis.ResponseError("WRONGTYPE MOVED 7 host:7000"))
