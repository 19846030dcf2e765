"""CLIENT REPLY, NO-EVICT and NO-TOUCH."""

import coredis

from tests.in_process import until
from tests.support import pack, wait_until

PIPELINE = [
    *("CLIENT REPLY SKIP", "INCR a", "INCR a", "CLIENT REPLY SKIP", "NOSUCH", "CLIENT REPLY OFF"),
    *("INCR a", "NOSUCH", "CLIENT REPLY SKIP", "WAIT 1 1", "MULTI", "INCR a", "EXEC", "ECHO lost"),
    *("CLIENT REPLY ON", "CLIENT REPLY SKIP", "WAIT 1 1", "GET a", "CLIENT REPLY MAYBE"),
    *("CLIENT REPLY OFF", "RESET", "CLIENT NO-TOUCH on", "CLIENT NO-EVICT x", "QUIT"),
]


def test_replies_are_dropped_as_by_redis(wire, real_redis):
    sent = []
    for each in (wire, real_redis.wire()):
        each.socket.sendall(b"".join(pack(*request.split()) for request in PIPELINE))
        sent.append(each.read_to_end())
    assert sent[0] == sent[1]


def test_a_long_reply_leaves_nothing_behind_whether_it_is_dropped_or_sent(wire):
    wire("TDIGEST.CREATE k WINDOW 360000 SLICES 3600")
    course = "WINDOW.EACH", "k", "TDIGEST.MAX"
    wire.socket.sendall(pack("CLIENT", "REPLY", "SKIP") + pack(*course))
    assert wire("PING") == b"PONG"
    assert len(wire(*course)) == 3601
    assert b" omem=0 " in wire("CLIENT INFO")


def test_no_evict_spares_a_client_at_the_limit(new_server):
    server = new_server("--maxmemory-clients", "1mb")
    spared, other, admin = server.wire(), server.wire(), server.wire()
    spared("CLIENT NO-EVICT ON"), spared("CLIENT NO-TOUCH ON")
    assert b"flags=eT" in spared("CLIENT INFO")
    request = pack("ECHO", b"x" * 3_000_000)
    spared.socket.sendall(request[:-9])
    other.socket.sendall(request[:1_500_000])
    wait_until(lambda: b"evicted_clients:1" in admin("INFO stats"))
    spared.socket.sendall(request[-9:])
    assert len(spared.read()) == 3_000_000


async def test_coredis_works_with_its_options(server):
    async with coredis.Redis("127.0.0.1", server.port, noevict=True, notouch=True) as client:
        assert await client.pfadd("k", "a")
    async with coredis.Redis("127.0.0.1", server.port, noreply=True) as client:
        await client.pfadd("k", "b")
        wire = server.wire()
        await until(lambda: wire("PFCOUNT k") == 2)
