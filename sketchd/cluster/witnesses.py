"""Asks other servers what they know before a term or an undo, since etcd may have lost it."""

import asyncio
from contextlib import closing, suppress

from sketchd.cluster.environment import Surroundings, ask
from sketchd.cluster.layout import Address, ClusterError, Shard
from sketchd.cluster.ledger import Ledger

_LONGEST_WAIT, _LAST_WAIT = 1.0, 0.25  # seconds; the latter delays a failover


def _patience(around: Surroundings, longest: float) -> asyncio.Timeout:
    return asyncio.timeout(min(longest, around.settings.cluster_node_timeout / 8000))


async def has_term_elsewhere(around: Surroundings, shard: Shard) -> bool:
    """Of a primary whose term has run out in this server's etcd."""
    with suppress(ClusterError, TimeoutError):
        async with _patience(around, _LAST_WAIT):
            with closing(await around.call(shard.address())) as channel:
                reply = await ask(channel, {"do": "term"})
        return reply["node"] == shard.primary and bool(reply["holds_term"])
    return False


async def consult(around: Surroundings, ledger: Ledger, shard: Shard) -> set[str]:
    """That shard's members, and if one is silent every server. Gives who answered."""
    known, heard = around.view.known, set[str]()

    async def hear(address: Address) -> None:
        with suppress(ClusterError, TimeoutError):
            async with _patience(around, _LONGEST_WAIT):
                with closing(await around.call(address)) as channel:
                    reply = await ledger.compare(channel)
            if reply["map"]["id"]:
                await ledger.learn(reply)
                heard.add(reply.get("node", ""))

    nodes = shard.members.keys() - {known.node}
    first = {shard.members[node] for node in nodes} - {around.view.address}
    await asyncio.gather(*map(hear, sorted(first)))
    if not heard.issuperset(nodes):
        in_use = known.map.shard_ids()  # a drained shard's addresses may be anyone's by now
        shards = [it for it in known.shards.values() if it.id in in_use or not it.drained]
        everyone = {address for it in shards for address in it.members.values()}
        await asyncio.gather(*map(hear, sorted(everyone - first - {around.view.address})))
    return heard
