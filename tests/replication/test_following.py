"""A primary and its replicas, as real processes."""

import contextlib
import random
import subprocess
import threading

import pytest

from tests.replication.cluster import (
    assert_same,
    everything,
    following,
    info,
    is_linked,
    position,
    syncs,
)
from tests.support import free_port, pack, program, wait_until

CREATIONS = [
    "BF.RESERVE bloom 0.01 50",
    "CBF.RESERVE counting 0.01 5000",
    "CF.RESERVE cuckoo 64",
    "CMS.INITBYDIM counts 100 4",
    "TOPK.RESERVE top 5",
    "TDIGEST.CREATE digest",
]
WRITES = [
    "BF.ADD bloom {}",
    "CBF.ADD counting {}",
    "CF.ADD cuckoo {}",
    "CMS.INCRBY counts {} 3",
    "TOPK.ADD top {}",
    "TDIGEST.ADD digest {}",
    "PFADD distinct {}",
    "SET marker {} EX 1000",
    "COPY bloom copy DB 2 REPLACE",
]


def create(server):
    wire = server.wire()
    assert {wire(line) for line in CREATIONS} == {b"OK"}
    return wire


def write(wire, count, seed=0):
    chance = random.Random(seed)
    lines = [chance.choice(WRITES).format(chance.randrange(10**6)) for _ in range(count)]
    wire.socket.sendall(b"".join(pack(*line.split()) for line in lines))
    assert not [reply for reply in [wire.read() for _ in lines] if isinstance(reply, str)]


@contextlib.contextmanager
def writing_throughout(server):
    wire, done = server.wire(), threading.Event()

    def work():
        for seed in range(10**6):
            write(wire, 5, seed)
            if done.wait(0.005):
                return

    thread = threading.Thread(target=work)
    thread.start()
    yield
    assert thread.is_alive()
    done.set()
    thread.join()


def test_a_replica_is_a_read_only_durable_copy(new_server):
    primary = new_server()
    wire = create(primary)
    write(wire, 300)
    replica = new_server()
    other = replica.wire()
    other("SET stale 1")
    with writing_throughout(primary):
        assert other("REPLICAOF", "127.0.0.1", primary.port) == b"OK"
        wait_until(lambda: is_linked(replica))
        assert other("SAVE") == b"OK"
    assert other("SLAVEOF", "127.0.0.1", primary.port).startswith(b"OK Already")
    assert other("BF.ADD bloom x") == "READONLY You can't write against a read only replica."
    assert other("WAIT 1 1").startswith("ERR WAIT cannot be used with replica")
    write(wire, 300)
    assert wire("WAIT 1 0") == 1
    assert everything(replica) == everything(primary)

    offset = int(position(primary)[1])
    listed = [b"127.0.0.1", b"%d" % replica.port, b"%d" % offset]
    assert wire("ROLE") == [b"master", offset, [listed]]
    assert other("ROLE") == [b"slave", b"127.0.0.1", primary.port, b"connected", offset]
    assert info(primary)["slave0"].startswith(f"ip=127.0.0.1,port={replica.port},state=online")
    replica.kill()
    assert everything(replica.start()) == everything(primary)


def test_only_the_primary_expires_a_key(new_server, new_proxy):
    primary = new_server()
    link = new_proxy(primary)
    wire, replica = primary.wire(), new_server(*following(link))
    other = replica.wire()
    wait_until(lambda: is_linked(replica))
    link.allow(0)
    wire("MULTI"), wire("BF.ADD kept a"), wire("PEXPIRE kept 1"), wire("BF.ADD kept b")
    wire("PERSIST kept"), wire("SET brief 1 PX 50"), wire("EXEC")
    wait_until(lambda: wire("DBSIZE") == 1)
    link.allow()  # by the replica's clock, both deadlines have passed
    assert_same(primary, replica)
    assert other("BF.MEXISTS kept a b") == [1, 1]
    assert other("DBSIZE") == 1
    assert info(replica, "stats")["expired_keys"] == "0"


def test_windows_turn_by_the_primarys_clock(new_server, new_proxy):
    primary = new_server()
    wire, link = primary.wire(), new_proxy(primary)
    creations = [*CREATIONS, "PFRESERVE distinct"]
    for line in [line for line in creations if not line.startswith(("CBF", "CF"))]:
        assert wire(f"{line} WINDOW 1 SLICES 20") == b"OK"
    wire(CREATIONS[1])
    replica = new_server(*following(link))
    other = replica.wire()
    with writing_throughout(primary):
        wait_until(lambda: is_linked(replica))
        wire("BF.ADD bloom early")
        assert wire("WAIT 1 0") == 1
        link.allow(0)  # what follows reaches the replica a whole window late
        wait_until(lambda: other("PFCOUNT distinct") == other("BF.EXISTS bloom early") == 0)
        link.allow()
    assert_same(primary, replica)


def test_a_short_break_resumes_and_a_long_one_resyncs(new_server, new_proxy):
    primary = new_server("--repl-backlog-size", "32kb")
    link = new_proxy(primary)
    wire, replica = create(primary), new_server(*following(link))
    assert_same(primary, replica)
    for writes, expected in [(50, (1, 1)), (2000, (2, 1))]:
        link.cut()
        wait_until(lambda: not is_linked(replica))
        assert int(info(replica)["master_link_down_since_seconds"]) >= 0
        write(wire, writes)
        link.allow()
        assert_same(primary, replica)
        assert syncs(primary) == expected
    assert int(info(primary)["repl_backlog_histlen"]) <= 32 * 1024

    link.damage_next = True
    write(wire, 20)
    assert_same(primary, replica)
    assert syncs(primary) == (2, 2)


def test_cuts_at_any_byte_end_in_equal_dumps(new_server, new_proxy):
    primary = new_server()
    link = new_proxy(primary)
    link.cut()
    wire, replica = create(primary), new_server()
    wire("SET", "large", random.Random(0).randbytes(3 << 20))
    other = replica.wire()
    other("SET old 1")
    other("REPLICAOF", "127.0.0.1", link.port)
    chance = random.Random(1)

    def cut_after(allowance):
        link.allow(allowance)
        wait_until(lambda: link.allowance == 0)
        link.cut()

    with writing_throughout(primary):
        for allowance in (3, 100, 2 << 20):
            cut_after(allowance)
            assert other("KEYS *") == [b"old"]
        link.allow()
        wait_until(lambda: is_linked(replica))
        for _ in range(5):
            cut_after(chance.randrange(1, 5000))
        link.allow()
    assert_same(primary, replica)
    assert not [*replica.dir.glob("*.tmp"), *primary.dir.glob("sync*")]


def test_clean_restarts_resume_and_crashes_resync(new_server):
    primary = new_server()
    wire, replica = create(primary), new_server(*following(primary))
    assert_same(primary, replica)
    assert replica.stop() == 0
    write(wire, 50)
    assert_same(primary, replica.start())
    assert syncs(primary) == (1, 1)

    write(primary.restart().wire(), 50, 1)
    assert_same(primary, replica)
    assert syncs(primary) == (0, 1)

    primary.kill()
    write(primary.start().wire(), 50, 2)
    assert_same(primary, replica)
    assert syncs(primary) == (1, 0)


def test_after_a_promotion_a_sibling_resumes_and_a_diverged_primary_resyncs(new_server):
    old = new_server()
    wire = create(old)
    new, sibling = new_server(*following(old)), new_server(*following(old))
    write(wire, 100)
    assert wire("WAIT 2 0") == 2
    promoted = new.wire()
    promoted("MULTI"), promoted("SLAVEOF NO ONE")
    assert promoted("EXEC") == [b"OK"]
    write(promoted, 100, 1)
    sibling.wire()("REPLICAOF", "127.0.0.1", new.port)
    assert_same(new, sibling)
    assert syncs(new) == (0, 1)

    wire("SET lost 1")
    blocked = old.wire()
    blocked.socket.sendall(pack("WAIT", 1, 0))
    wait_until(lambda: info(old, "clients")["blocked_clients"] == "1")
    wire("REPLICAOF", "127.0.0.1", new.port)
    assert blocked.read().startswith("UNBLOCKED")
    assert_same(new, old)
    assert syncs(new) == (1, 1)


def test_a_replica_passes_the_stream_on(new_server):
    primary = new_server("--appendonly", "no")
    wire, middle = create(primary), new_server(*following(primary), "--appendonly", "no")
    last = new_server(*following(middle), "--appendfsync", "always")
    write(wire, 100)
    assert_same(primary, middle, last)
    primary.kill()
    write(create(primary.start()), 100, 1)
    assert_same(primary, middle, last)
    middle.wire()("REPLICAOF NO ONE")
    write(middle.wire(), 100, 2)
    assert_same(middle, last)


def test_wait_counts_what_has_been_logged(new_server, new_proxy):
    primary = new_server()
    wire, link = primary.wire(), new_proxy(primary)
    assert [wire("WAIT 0 0"), wire("WAIT 1 10")] == [0, 0]
    assert wire("WAIT 1 -1") == "ERR timeout is negative"
    assert wire("WAIT x 1").startswith("ERR value is not an integer")
    replica = new_server(*following(link))
    wire("BF.ADD b first")
    assert [wire("WAIT 1 0"), wire("WAIT 2 10")] == [1, 1]

    link.allow(0)
    wire("BF.ADD b second")
    wire("MULTI"), wire("WAIT 1 0")
    assert wire("EXEC") == [0]
    repeater = primary.wire()  # its add changes nothing, and rests on the one above
    assert [repeater("BF.ADD b second"), repeater("WAIT 1 50")] == [0, 0]
    quitter = primary.wire()
    for each in (repeater, quitter):
        each.socket.sendall(pack("WAIT", 1, 2**63 - 1) + pack("PING"))
    wait_until(lambda: info(primary, "clients")["blocked_clients"] == "2")
    quitter.close()
    link.allow()
    assert [repeater.read(), repeater.read()] == [1, b"PONG"]
    assert replica.wire()("BF.EXISTS b second") == 1


def test_too_few_replicas_refuse_writes_and_silence_ends_a_link(new_server, new_proxy):
    primary = new_server("--min-replicas-to-write", 1)
    wire, link = primary.wire(), new_proxy(primary)
    assert wire("SET a 1") == "NOREPLICAS Not enough good replicas to write."
    replica = new_server(*following(link))
    wait_until(lambda: wire("SET a 1") == b"OK")
    assert info(primary)["min_slaves_good_slaves"] == "1"

    replica.wire()("CONFIG SET repl-timeout 1")
    link.allow(0)
    wait_until(lambda: not is_linked(replica))
    wait_until(lambda: wire("SET a 2") != b"OK")
    replica.kill()
    wire("CONFIG SET min-replicas-to-write 0 repl-timeout 1")
    assert wire("SET a 3") == b"OK"
    silent = primary.wire()
    assert silent("REPL SYNC 1 " + "0" * 40 + " -1 7000") == b"OK"
    with contextlib.suppress(ConnectionResetError):
        silent.read_to_end()
    assert "127.0.0.1:7000: it has been silent" in primary.log()


@pytest.mark.parametrize("amid_snapshot", [False, True])
def test_a_slow_replica_is_dropped_at_the_limit(new_server, new_proxy, amid_snapshot):
    primary = new_server("--client-output-buffer-limit", "replica 2mb 0 0", "--appendonly", "no")
    wire, link = primary.wire(), new_proxy(primary)
    wire("SET", "large", b"x" * (12 << 20))  # a snapshot may be larger than the limit
    link.allow(1000 if amid_snapshot else float("inf"))
    replica = new_server(*following(link))
    if amid_snapshot:
        wait_until(lambda: "send_bulk" in info(primary).get("slave0", ""))
    else:
        assert wire("WAIT 1 0") == 1
        link.allow(0)

    def is_dropped():
        wire("SET", "more", b"y" * (1 << 19))
        return info(primary, "stats")["client_output_buffer_limit_disconnections"] != "0"

    wait_until(is_dropped)
    link.allow()
    assert_same(primary, replica)


def test_the_link_logs_in_over_tls(new_server, tmp_path):
    for name in ("ours", "theirs"):
        words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        words += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
        subprocess.run([program("openssl"), *words.split()], cwd=tmp_path, check=True)

    def files(authority):
        paths = {"cert": "ours.pem", "key": "ours.key", "ca-cert": f"{authority}.pem"}
        return [f"--tls-{kind}-file={tmp_path / name}" for kind, name in paths.items()]

    port = free_port()
    primary = new_server(*files("ours"), "--tls-port", port, "--user", "copier on >s3cret +repl")
    write(create(primary), 100)
    flags = ["--replicaof", "127.0.0.1", port, "--tls-replication", "yes", "--masteruser", "copier"]
    wary = new_server(*flags, *files("theirs"), "--masterauth", "s3cret")
    wait_until(lambda: "certificate verify failed" in info(wary)["master_link_last_error"])
    replica = new_server(*flags, *files("ours"), "--masterauth", "wr0ng")
    wait_until(lambda: "WRONGPASS" in info(replica)["master_link_last_error"])
    replica.wire()("CONFIG SET masterauth s3cret")
    assert_same(primary, replica)
    assert "s3cret" not in replica.log() + primary.log() + wary.log()
    assert replica.stop() == primary.stop() == 0


def test_bad_requests_change_nothing(server):
    wire = server.wire()
    history = "a" * 40
    for line in [
        "REPLICAOF 127.0.0.1 0",
        "REPLICAOF 127.0.0.1 65536",
        "REPLICAOF a,b 1",
        f"REPLICAOF {'h' * 256} 1",
        f"REPL SYNC 3 {history} 0 7000",
        "REPL ADDED -1",
        "REPL MEMBER node 0",
        "REPL MEMBER node 7000 one no",
        "REPL SYNC 1 short 0 7000",
        f"REPL SYNC 1 {history} -2 7000",
        f"REPL SYNC 1 {history} 0 7000 a,port=1",
        f"REPL SYNC 1 {history} 0 one no",
        "REPL ACK 0",
        "REPL PROMOTED",
    ]:
        assert wire(line).startswith("ERR"), line
    assert wire("REPLICAOF no one") == b"OK"
    assert wire("ROLE") == [b"master", 0, []]
