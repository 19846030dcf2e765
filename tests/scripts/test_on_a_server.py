"""Scripts among the server's other parts: users, the log, replicas, guards and jobs."""

import time
from pathlib import Path

import limits
import pytest
import redis

from sketchd.scripts.limits import EVALUATED_SCRIPTS
from tests.replication.cluster import info
from tests.server.test_held_replies import take_lease
from tests.server.test_long_jobs import Scene
from tests.storage.folders import is_trusted, make_guard
from tests.support import pack, wait_until

CALL = "return redis.call(unpack(ARGV))"


def test_they_are_off_until_turned_on(new_server):
    server = new_server()
    wire, maps = server.wire(), Path(f"/proc/{server.process.pid}/maps")
    for words in (("EVAL", "return 1", 0), ("EVALSHA_RO", "a", 0), ("SCRIPT", "LOAD", "return 1")):
        assert "'scripts yes'" in wire(*words)
    assert not maps.exists() or "lupa" not in maps.read_text()
    wire("CONFIG SET scripts yes")
    assert wire("EVAL", "return 1", 0) == 1


def test_the_cache(wire, lua):
    sha = wire("SCRIPT", "LOAD", "return ARGV[1]")
    first = lua("return redis.sha1hex('return 0')")
    scripts = [pack("EVAL", f"return {number}", 0) for number in range(EVALUATED_SCRIPTS + 1)]
    wire.socket.sendall(b"".join(scripts))
    assert [wire.read() for _ in scripts] == list(range(len(scripts)))
    assert wire("SCRIPT", "EXISTS", sha, first) == [1, 0]
    assert wire("EVALSHA_RO", sha.upper(), 0, "a") == b"a"
    assert wire("SCRIPT FLUSH ASYNC") == b"OK"
    assert wire("EVALSHA", sha, 0).startswith("NOSCRIPT")


def test_each_call_needs_the_users_permission(wire, lua):
    wire("AUTH app secret")
    assert lua(CALL, "BF.ADD", "app:f", "a") == 1
    assert lua(CALL, "BF.EXISTS", "shared:f", "a") == 0
    for words in (("BF.ADD", "shared:f", "a"), ("GET", "other"), ("DEL", "app:f")):
        assert lua(CALL, *words).startswith("NOPERM")
        assert lua("return redis.acl_check_cmd(unpack(ARGV))", *words) is None
    assert wire("EVAL", "return 1", 1, "other").startswith("NOPERM")
    wire("AUTH reader secret")
    assert lua("return 1").startswith("NOPERM")


def test_in_a_transaction_and_under_watch(server, wire, lua):
    watcher = server.wire()
    watcher("SELECT 1"), watcher("WATCH a"), watcher("MULTI")
    wire("MULTI"), wire("SET a 0")
    lua("redis.call('SELECT', 1) redis.call('SET', 'a', 1) error('then')")
    lua(CALL, "GET", "a"), wire("GET a")
    _, failure, *found = wire("EXEC")
    assert "then" in failure
    assert found == [b"0", b"0"]
    assert watcher("EXEC") is None
    assert watcher("GET a") == b"1"


def test_calls_are_counted_and_shown(server, wire, lua):
    wire("CONFIG RESETSTAT")
    monitor = server.wire()
    monitor("MONITOR")
    lua("redis.call('SELECT', 2) redis.call('PFADD', 'h', 'x')")
    lines = [monitor.read() for _ in range(3)]
    assert b"[2 " in lines[1] and lines[1].endswith(b'"PFADD" "h" "x"')
    assert b"[0 " in lines[2] and b'"EVAL"' in lines[2]
    assert b"cmdstat_pfadd:calls=1," in wire("INFO commandstats")


def test_a_reply_waits_for_the_leases_on_what_was_written(server, lua):
    ends = take_lease(server)
    assert "after" in lua("redis.call('GUARD.ADD', 'guard', 'new') error('after')")
    assert time.monotonic() >= ends


def test_effects_reach_the_log_as_one_record_and_a_replica(new_server):
    primary = new_server("--scripts", "yes")
    replica = new_server("--scripts", "yes", "--replicaof", "127.0.0.1", primary.port)
    wire, copy = primary.wire(), replica.wire()
    wait_until(lambda: info(replica, "replication")["master_link_status"] == "up")
    script = """redis.call('SET', 'a', math.random(2^30))
        for i = 1, 1e6 do end
        redis.call('BF.ADD', 'f', 'last') error('failed')"""
    assert "failed" in wire("EVAL", script, 0)
    wait_until(lambda: copy("EVAL", CALL, 0, "BF.EXISTS", "f", "last") == 1)
    assert copy("GET a") == wire("GET a")
    assert copy("EVAL", CALL, 0, "DEL", "a").startswith("READONLY")

    primary.kill()
    log = max(primary.dir.glob("log-*"))
    stored = log.read_bytes()
    assert b"redis.call" not in stored
    log.write_bytes(stored[: stored.rindex(b"last")])  # a torn record takes all of it along
    assert primary.start().wire()("EXISTS a f") == 0


def test_it_waits_for_jobs_and_then_meets_the_servers_limits(new_server):
    scene = Scene(new_server, "copy", "--scripts", "yes")
    scene.begin()
    script = "return {redis.call('EXISTS', 'result'), redis.call('COPY', 'source', 'third')}"
    waiting = scene.send("EVAL", script, 0)
    scene.finish()
    assert waiting.read() == [1, 1]

    wire = scene.ask
    wire("CONFIG SET client-query-buffer-limit 1mb")
    flood = "local s = ('x'):rep(1e5) while true do redis.pcall('SET', 'a', s) end"
    assert "client-query-buffer-limit" in wire("EVAL", flood, 0)
    make_guard(wire)
    wire("CONFIG SET maxmemory 1")
    flood = "for i = 1, 1e5 do redis.call('GUARD.ADD', 'guard', i) end"
    assert wire("EVAL", flood, 0).startswith("OOM")
    assert not is_trusted(wire)


def test_redis_pys_lock(client):
    lock, rival = client.lock("lock", timeout=100), client.lock("lock")
    assert lock.acquire() and not rival.acquire(blocking=False)
    assert lock.extend(100) and client.ttl("lock") > 100
    assert lock.reacquire() and client.ttl("lock") <= 100
    lock.release()
    assert rival.acquire(blocking=False)
    lock.local.token = b"stale"
    with pytest.raises(redis.exceptions.LockNotOwnedError):
        lock.release()


def test_the_limits_packages_fixed_window(server):
    storage = limits.storage.storage_from_string(server.url)
    limiter, rate = limits.strategies.FixedWindowRateLimiter(storage), limits.parse("2/hour")
    assert [limiter.hit(rate, "user") for _ in range(3)] == [True, True, False]
    assert limiter.get_window_stats(rate, "user").remaining == 0
    storage.reset()
    assert limiter.hit(rate, "user")
