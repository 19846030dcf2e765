"""Takes a replica that is gone out of its shard's record."""

from sketchd.protocol.text import format_address
from sketchd.tools.cluster.survey import Servers
from sketchd.tools.errors import ToolError


def forget_replica(servers: Servers, address: str) -> list[str]:
    """Gives the shards that listed it. Another server may listen there by now, and stays."""
    survey = servers.survey(everyone=True)
    survey.require_etcd()
    gone = {
        name: node
        for name, shard in sorted(survey.shards.items())
        for node, place in shard.members.items()
        if format_address(place) == address and node != shard.primary and node not in survey.reports
    }
    if not gone:
        raise ToolError(f"{address} is not a replica that `status` shows as unreachable")
    for name, node in gone.items():
        survey.primary(name)
        servers.order(survey.shards[name].address(), "FORGET", node)
    servers.await_spread()
    return list(gone)
