"""Has a replica take its primary's place."""

import time

from sketchd.cluster.layout import Address, Shard
from sketchd.protocol.text import format_address
from sketchd.tools.cluster.survey import Servers, Setback, Survey
from sketchd.tools.errors import ToolError

_SUCCESSION_SECONDS = 15
_POLL_SECONDS = 0.05


def fail_over(servers: Servers, name: str, to: str | None, force: bool) -> Address:
    """Gives the new primary. With `force`, a shard that has no fit primary may lose writes."""
    survey = servers.survey(everyone=True)
    survey.require_etcd()
    shard = survey.shard(name)
    wanted = [] if to is None else [_member(survey, shard, to)]
    try:
        survey.primary(name)
    except Setback as setback:
        if not force:
            raise ToolError(
                f"{setback}. A fit replica takes over by itself; if none does, --force promotes "
                "the server that has the most, and writes may be lost."
            ) from None
        [node] = wanted or [_fullest(survey, shard)]
        servers.order(shard.members[node], "TAKEOVER")
    else:
        if wanted == [shard.primary]:
            return shard.address()
        if not shard.online:
            raise ToolError(f"shard {name} has no replica that is in step")
        servers.order(shard.address(), "HANDOVER", *wanted)
    return _await_primary(servers, name)


def _member(survey: Survey, shard: Shard, address: str) -> str:
    """Of two that have listened there, the one that answers."""
    silent_first = sorted(shard.members, key=survey.reports.__contains__)
    nodes = {format_address(shard.members[node]): node for node in silent_first}
    if address not in nodes:
        raise ToolError(f"{address} is not among the shard's servers: {', '.join(nodes)}")
    return nodes[address]


def _fullest(survey: Survey, shard: Shard) -> str:
    def rank(node: str) -> tuple[bool, int, int]:
        status = survey.reports[node].fields
        return node in shard.heirs and not status["has_lost"], status["offset"], status["keys"]

    if not (alive := [node for node in shard.members if node in survey.reports]):
        raise ToolError("no server of the shard answers")
    return max(alive, key=rank)


def _await_primary(servers: Servers, name: str) -> Address:
    deadline = time.monotonic() + _SUCCESSION_SECONDS
    while True:
        survey = servers.await_spread()
        try:
            survey.primary(name)
        except Setback:
            if time.monotonic() > deadline:
                raise
            time.sleep(_POLL_SECONDS)
        else:
            return survey.shards[name].address()
