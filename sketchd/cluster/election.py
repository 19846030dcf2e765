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
    if set(shard.members.values()) == {shard.members[node]}:
        return 0.0  # every other member listened where it does now, so no copy can be lost

    def is_eligible(each: str) -> bool:
        # One that has lost writes must not wipe a primary that may yet come back with them.
        return each in shard.heirs and (reports[each].is_whole or shard.primary in reports)

    if not is_eligible(node):
        return None
    own = reports[node], node
    better = sum(is_eligible(each) and (reports[each], each) > own for each in reports)
    is_complete = reports.keys() >= set(shard.heirs)
    return _FOR_LAST_REPORTS + _FOR_MISSING_REPORTS * (not is_complete) + _FOR_EACH_BETTER * better
