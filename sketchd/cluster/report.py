"""The view, in the forms of Redis Cluster's replies."""

from collections.abc import Iterator
from typing import Any

from sketchd.cluster.layout import Shard
from sketchd.cluster.slots import SLOTS
from sketchd.cluster.view import View

_BUS_PORT_OFFSET = 10_000  # there is no bus, but clients expect its port


def _ranges(view: View) -> dict[str, list[tuple[int, int]]]:
    """By their owner's id."""
    found: dict[str, list[tuple[int, int]]] = {}
    for first, last, slot in view.runs:
        own = found.setdefault(slot.owner, [])
        own.append((own.pop()[0] if own and own[-1][1] + 1 == first else first, last))
    return found


def _shards(view: View) -> Iterator[tuple[Shard, list[tuple[int, int]]]]:
    """A drained shard is hidden from the others, so that it can be stopped."""
    ranges = _ranges(view)
    for shard in view.known.shards.values():
        if shard.id in ranges or not shard.drained or shard is view.known.shard:
            yield shard, ranges.get(shard.id, [])


def _listed(view: View, shard: Shard) -> list[str]:
    """Its primary, and the replicas that can be used."""
    own = [view.known.node] * (view.known.node in shard.members)
    return list(dict.fromkeys([shard.primary, *shard.online, *own]))


def slots(view: View) -> list[list[Any]]:
    rows = [
        [
            first,
            last,
            *[[*shard.members[node], node, {}] for node in (shard.primary, *shard.online)],
        ]
        for shard, ranges in _shards(view)
        for first, last in ranges
    ]
    return sorted(rows, key=lambda row: row[0])


def shards(view: View, own_offset: int) -> list[dict[str, Any]]:
    def described(shard: Shard, node: str) -> dict[str, Any]:
        host, port = shard.members[node]
        is_online = node == shard.primary or node in shard.online
        return {
            "id": node,
            "port": port,
            "ip": host,
            "endpoint": host,
            "role": "master" if node == shard.primary else "replica",
            "replication-offset": own_offset if node == view.known.node else 0,
            "health": "online" if is_online else "loading",
        }

    return [
        {
            "slots": [end for span in ranges for end in span],
            "nodes": [described(shard, node) for node in _listed(view, shard)],
        }
        for shard, ranges in _shards(view)
    ]


def nodes(view: View) -> dict[str, str]:
    """Each one's line, by its id."""
    lines = {}
    for shard, ranges in _shards(view):
        for node in _listed(view, shard):
            host, port = shard.members[node]
            flags = "myself," * (node == view.known.node)
            flags += "master -" if node == shard.primary else f"slave {shard.primary}"
            spans = [f"{first}-{last}" if first < last else f"{first}" for first, last in ranges]
            place = f"{host}:{port}@{port + _BUS_PORT_OFFSET}"
            words = [node, place, flags, "0 0", str(shard.term), "connected"]
            lines[node] = " ".join(words + spans * (node == shard.primary))
    return lines


def info(view: View) -> dict[str, object]:
    served = [ranges for _, ranges in _shards(view) if ranges]
    count = sum(last + 1 - first for ranges in served for first, last in ranges)
    terms = [shard.term for shard in view.known.shards.values()]
    return {
        "cluster_state": "ok" if count == SLOTS else "fail",
        "cluster_slots_assigned": count,
        "cluster_slots_ok": count,
        "cluster_slots_pfail": 0,
        "cluster_slots_fail": 0,
        "cluster_known_nodes": max(1, len(nodes(view))),
        "cluster_size": len(served),
        "cluster_current_epoch": max(terms, default=0),
        "cluster_my_epoch": view.known.shard.term if view.known.shard else 0,
    }
