"""What a survey says of each shard and server, as plain data."""

from typing import Any

from sketchd.cluster.layout import Shard
from sketchd.cluster.slots import ranges_of
from sketchd.protocol.text import format_address
from sketchd.tools.cluster.survey import Setback, Survey
from sketchd.tools.wording import counted

_FIGURES = ("keys", "memory", "max_memory", "offset", "holds_term", "reaches_etcd")


def describe(survey: Survey) -> dict[str, Any]:
    shards = [_shard(survey, name) for name in sorted(survey.shards)]
    unowned = len(survey.map.where(lambda slot: not slot.owner))
    trouble = [f"no shard owns {counted(unowned, 'slot')}"] if unowned else []
    for shard in shards:
        if shard["slots"] or not shard["drained"]:  # or else it may be stopped
            trouble += _trouble(survey, shard)
    return {
        "shards": shards,
        "moves": _moves(survey),
        "unowned_slots": unowned,
        "trouble": trouble,
    }


def _shard(survey: Survey, name: str) -> dict[str, Any]:
    shard, slots = survey.shards[name], survey.slots(name)
    nodes = sorted(shard.members, key=lambda node: node != shard.primary)
    return {
        "name": name,
        "slots": len(slots),
        "ranges": ranges_of(slots),
        "term": shard.term,
        "drained": shard.drained,
        "servers": [_server(survey, shard, node) for node in nodes],
    }


def _server(survey: Survey, shard: Shard, node: str) -> dict[str, Any]:
    report, primary = survey.reports.get(node), survey.reports.get(shard.primary)
    is_primary, lag = node == shard.primary, None
    if report and primary and node in shard.online:
        lag = max(0, primary.fields["offset"] - report.fields["offset"])
    return {
        "node": node,
        "address": format_address(shard.members[node]),
        "role": "primary" if is_primary else "replica",
        "state": _state(survey, shard, node),
        "may_succeed": node in shard.heirs,
        "lag_bytes": lag,
        **{name: report.fields[name] if report else None for name in _FIGURES},
        "problem": report.fields["problem"] if report else survey.why_silent(shard.members[node]),
    }


def _state(survey: Survey, shard: Shard, node: str) -> str:
    if node not in survey.reports:
        return "unreachable"
    if node == shard.primary:
        return "ok" if survey.reports[node].fields["holds_term"] else "no term"
    return "ok" if node in shard.online else "not in step"


def _trouble(survey: Survey, shard: dict[str, Any]) -> list[str]:
    found = []
    try:
        survey.primary(shard["name"])
    except Setback:
        found.append(f"shard {shard['name']} has no working primary")
    for server in shard["servers"]:
        words = [server["state"]] * (server["state"] != "ok") + [server["problem"]]
        if any(words):
            found.append(f"{server['address']}: {': '.join(filter(None, words))}")
    return found


def _moves(survey: Survey) -> list[dict[str, Any]]:
    """Slots that are marked with no source at work on them wait to be undone."""
    names = {shard.id: name for name, shard in survey.shards.items()}
    moves: dict[tuple[str, str], dict[str, Any]] = {}
    for first, last, slot in survey.map.runs():
        if slot.target:
            ends = names.get(slot.owner, slot.owner), names.get(slot.target, slot.target)
            left = {"target": ends[1], "slots": 0, "step": "unfinished", "bytes": 0, "sent": 0}
            moves.setdefault(ends, left)["slots"] += last + 1 - first
    for report in survey.reports.values():
        if move := report.fields["move"]:
            moves[report.fields["name"], move["target"]] = move
    return [{"source": source, **move} for (source, _), move in sorted(moves.items())]
