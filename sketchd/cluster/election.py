"""Who succeeds a primary that has stopped renewing its term, and when. No I/O and no clock.

Safety rests on the swap in etcd and on the wait for a whole timeout. This only picks the best.
"""

from collections.abc import Mapping
from typing import NamedTuple

from sketchd.cluster.layout import Shard

_FOR_LAST_REPORTS = 0.25  # seconds; an offset can rise until the term has run out
_FOR_MISSING_REPORTS = 0.4
_FOR_EACH_BETTER = 1.0  # which may have died since it reported


class Report(NamedTuple):
    """How much a server has. The greater has more."""

    is_whole: bool  # it has lost no write since it was last in step
    has_latest_history: bool
    promotions: int
    offset: int


def delay(shard: Shard, node: str, reports: Mapping[str, Report]) -> float | None:
    """The seconds past the timeout from which the node may take over, or None if it may not."""
    if shard.has_lost_primary() and set(shard.members.values()) == {shard.members[node]}:
        return 0.0  # every other member listened where it does now, so no copy can be lost

    candidates = _candidates(shard, reports)
    if node not in candidates:
        return None
    better = sum((reports[each], each) > (reports[node], node) for each in candidates)
    is_complete = reports.keys() >= set(shard.heirs)
    return _FOR_LAST_REPORTS + _FOR_MISSING_REPORTS * (not is_complete) + _FOR_EACH_BETTER * better


def _candidates(shard: Shard, reports: Mapping[str, Report]) -> list[str]:
    """One that has lost writes must not wipe a server that may yet come back with them."""
    if whole := [each for each in shard.heirs if each in reports and reports[each].is_whole]:
        return whole
    if not reports.keys() >= set(shard.heirs):
        return []
    if shard.has_lost_primary():
        return shard.heirs
    # A primary reports only if it has lost writes too. Its heirs may lack more than it does.
    return [shard.primary] if shard.primary in reports else []
