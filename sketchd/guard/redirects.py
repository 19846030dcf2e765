"""Reads what a cluster says of where a key is."""

import os
import re
from typing import Any, TypeAlias

import redis
from redis.exceptions import ClusterDownError, MovedError, TryAgainError

Address: TypeAlias = tuple[str, int]

# Outside its cluster client, an older redis-py has no class for these, and leaves the code in.
_MOVED = re.compile(r"MOVED \d+ (\S*):(\d+)")
_NOT_NOW = ("CLUSTERDOWN ", "TRYAGAIN ")


def moved_to(reply: object) -> Address | None:
    if isinstance(reply, MovedError):
        return reply.host, reply.port
    found = _MOVED.fullmatch(str(reply)) if type(reply) is redis.ResponseError else None
    return (found[1], int(found[2])) if found else None


def is_turned_away(reply: object) -> bool:
    """The request has not run, and may be taken elsewhere or later."""
    if type(reply) is redis.ResponseError and str(reply).startswith(_NOT_NOW):
        return True
    return type(reply) in (ClusterDownError, TryAgainError) or moved_to(reply) is not None


def is_pool_exhausted(error: object) -> bool:
    # Older pools, such as redis-py 6.2's and 7.0's for asyncio, have no class for it.
    unclassed = type(error) is redis.ConnectionError and error.args == ("Too many connections",)
    return unclassed or isinstance(error, getattr(redis.exceptions, "MaxConnectionsError", ()))


def is_outage(error: object) -> bool:
    """The server is gone or silent, so another may take its place. The request may have run."""
    is_ours = isinstance(error, redis.AuthenticationError) or is_pool_exhausted(error)
    return isinstance(error, (redis.ConnectionError, redis.TimeoutError, OSError)) and not is_ours


def says_cluster(hello: object) -> bool:
    """Whether a reply to HELLO, which needs no permission, is from a cluster's node."""
    if isinstance(hello, list):
        hello = dict(zip(hello[::2], hello[1::2], strict=False))
    mode = hello.get(b"mode", hello.get("mode")) if isinstance(hello, dict) else None
    return mode in (b"cluster", "cluster")


def slot_ranges(reply: Any, own_host: str) -> list[tuple[int, int, list[Address]]]:
    """Of CLUSTER SLOTS: each first and last slot, with its primary and then its replicas."""
    return [
        (first, last, [(os.fsdecode(host or own_host), port) for host, port, *_ in nodes])
        for first, last, *nodes in reply
    ]
