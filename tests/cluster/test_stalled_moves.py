"""A server that hangs in a move keeps its connections open, and must not hold up the next move."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.rig import ask, key_in, pause, resume, status
from tests.support import Error, wait_until

MOVE = "CLUSTER MOVE b 0 99"


@pytest.mark.parametrize("hanging", "ab")
def test_a_move_goes_ahead_once_the_end_that_hangs_is_replaced(cluster, hanging):
    cluster.build(2, 1, "--repl-timeout", 600)
    (source, _), (target, holder) = cluster.shards.values()
    key = key_in(0, 99)
    assert ask(source, "SET", key, "kept") == b"OK"
    wait_until(lambda: ask(cluster.shards["a"][1], "DBSIZE"))
    old, successor = cluster.shards[hanging]

    with ThreadPoolExecutor(1) as pool:
        pause(holder.process)  # so that the move stays under way
        pool.submit(ask, source, MOVE)
        wait_until(lambda: ask(target, "DBSIZE"))
        pause(old.process)
        resume(holder.process)
        try:
            wait_until(lambda: status(successor)["holds_term"])
            giver, taker = (successor, target) if old is source else (source, successor)
            wait_until(lambda: ask(giver, MOVE) == b"OK")
        finally:
            resume(old.process)

    wait_until(lambda: ask(taker, "GET", key) == b"kept")
    wait_until(lambda: isinstance(ask(source, "GET", key), Error) and not ask(source, "DBSIZE"))
