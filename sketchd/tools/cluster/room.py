"""Whether each target has the memory for all that a plan gives it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sketchd.cluster.slots import key_slot
from sketchd.tools.cluster.plan import Step
from sketchd.tools.cluster.survey import Servers, Survey, setbacks
from sketchd.tools.errors import ToolError

_KEYS_A_PAGE = 1000


def check(servers: Servers, survey: Survey, steps: Sequence[Step]) -> None:
    """Keys are read only where a target could not take the whole of its sources."""
    routes: dict[str, dict[int, str]] = {}  # by source: the target of each slot
    rooms, at_most = {}, Counter[str]()
    for source, target, slots in steps:
        status = survey.primary(target)
        rooms[target] = max(0, status["max_memory"] - status["memory"])
        if source is not None:
            routes.setdefault(source, {}).update(dict.fromkeys(slots, target))
    for source, route in routes.items():
        at_most.update(dict.fromkeys(route.values(), survey.primary(source)["memory"]))

    needs = Counter[str]()
    for source, route in routes.items():
        if doubtful := {slot: to for slot, to in route.items() if at_most[to] > rooms[to]}:
            needs += _measure(servers, survey, source, doubtful)
    for target, need in sorted(needs.items()):
        if need > rooms[target]:
            raise ToolError(
                f"shard {target} lacks the memory: its new slots take {need:,} bytes, and "
                f"maxmemory leaves {rooms[target]:,}. Raise that, or add a shard."
            )


def _measure(servers: Servers, survey: Survey, source: str, route: dict[int, str]) -> Counter[str]:
    address = survey.shards[source].address()
    client: Any = servers.client(address)
    needs, cursor = Counter[str](), 0
    with setbacks(address):
        while True:
            cursor, page = client.scan(cursor, count=_KEYS_A_PAGE)
            keys = [key for key in page if key_slot(key) in route]
            pipeline = client.pipeline(transaction=False)
            for key in keys:
                pipeline.memory_usage(key)
            for key, size in zip(keys, pipeline.execute(), strict=True):
                needs[route[key_slot(key)]] += size or 0
            if not cursor:
                return needs
