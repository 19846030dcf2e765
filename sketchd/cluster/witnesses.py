"""Asks other servers what they know before a term or an undo, since etcd may have lost it."""

import asyncio
from contextlib import closing, suppress

from sketchd.cluster.environment import Surroundings
from sketchd.cluster.layout import Address, ClusterError, Shard
from sketchd.cluster.ledger import Ledger

_LONGEST_WAIT = 1.0  # seconds


async def consult(around: Surroundings, ledger: Ledger, shard: Shard) -> set[str]:
    """That shard's members, and if one is silent every server. Gives who answered."""
    known, heard = around.view.known, set[str]()
    seconds = min(_LONGEST_WAIT, around.settings.cluster_node_timeout / 8000)

    async def hear(address: Address) -> None:
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(seconds):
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
