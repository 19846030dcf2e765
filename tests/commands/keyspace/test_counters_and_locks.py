"""The small string commands, beside a real Redis."""

import random

import pytest

from tests.support import Error, contents

REQUESTS = [
    *("SET $k $v", "SETEX $k $t $v", "PSETEX $k $t000 $v", "SETNX $k $v", "GETDEL $k", "GET $k"),
    *("GETEX $k", "GETEX $k EX $t", "GETEX $k persist", "GETEX $k PXAT 1", "GETEX $k EX 5 PX 5"),
    *("GETEX $k KEEPTTL", "GETEX $k GET", "GETEX $k EX", "SET $k $v PERSIST", "MGET $k $k $k"),
    *("MSET $k $v $k $v", "MSET $k $v $k", "INCR $k", "DECR $k", "INCRBY $k $v", "DECRBY $k $v"),
    *("DEL $k", "COMMAND GETKEYS MSET $k $v $k $v"),
]
WORDS = {
    "$k": ["a", "b", "c"],
    "$v": ["0", "7", "-3", "007", " 1", "x", "", "1.5", 2**63 - 1, -(2**63), 2**63, "1" * 40],
    "$t": [5000, 5000, 0, -1, "x", 2**63 - 1],
    "$t000": [5_000_000, 0, 2**63 - 1],
}


def test_the_replies_are_redis_s(wire, real_redis):
    chance, theirs = random.Random(1), real_redis.wire()
    for _ in range(2000):
        words = [chance.choice(WORDS.get(it, [it])) for it in chance.choice(REQUESTS).split()]
        assert wire(*words) == theirs(*words), words
        assert min(wire("TTL", words[1]), 1) == min(theirs("TTL", words[1]), 1), words


def test_a_sketch_is_no_string(run):
    run("BF.ADD k a")
    run("PFADD h a")
    stored = contents(run.engine)
    for request in ("GETDEL k", "GETEX k EX 5", "INCR k"):
        assert run(request).startswith("WRONGTYPE")
    assert isinstance(run("INCR h"), Error)
    assert (run("SETNX k x"), run("MGET k h")) == (0, [None, run("GET h")])
    assert contents(run.engine) == stored
    run("MSET", "k", run("GET h"))
    assert run("PFCOUNT k") == 1


@pytest.mark.parametrize("request_", ["MSET a 1 b 2 c 3", "INCR a", "SETEX a 5 x"])
def test_nothing_is_stored_past_the_memory_limit(run, request_):
    run.engine.max_memory = 600 if request_.startswith("MSET") else 100
    assert run(request_).startswith("OOM")
    assert not contents(run.engine)


def test_mset_needs_permission_for_its_keys_and_not_for_its_values(new_server):
    wire = new_server("--user", "app on nopass ~a* +@all").wire()
    wire("AUTH app x")
    assert wire("MSET a1 x a2 y") == b"OK"
    assert wire("MSET a1 a b a").startswith("NOPERM")
    assert wire("COMMAND INFO mset")[0][3:6] == [1, -1, 2]
