"""Which slots go where. A plan follows from the map alone, so any run can finish another's."""

import heapq
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

# Each move forks and reads every key's name, and a failed one starts again.
BATCH_BYTES = 1 << 30
BATCH = 2048  # slots that go together whatever they hold


class Step(NamedTuple):
    source: str | None  # None for slots that have no owner
    target: str
    slots: tuple[int, ...]


def even(held: Mapping[str | None, Collection[int]], takers: Collection[str]) -> list[Step]:
    """All the slots in `held` end in equal shares among the takers, by the fewest moves."""
    share, extra = divmod(sum(map(len, held.values())), len(takers))
    fullest_first = sorted(takers, key=lambda name: (-len(held[name]), name))
    return _steps(held, {name: share + (at < extra) for at, name in enumerate(fullest_first)})


def emptying(
    held: Mapping[str | None, Collection[int]], source: str, takers: Collection[str]
) -> list[Step]:
    """Only the source's slots move, to those that have the fewest."""
    emptiest = sorted((len(held[name]), name) for name in takers)
    for _ in held[source]:
        count, name = emptiest[0]
        heapq.heapreplace(emptiest, (count + 1, name))
    shares = {name: count for count, name in emptiest}
    return _steps({name: held[name] for name in (source, *takers)}, shares)


def _steps(held: Mapping[str | None, Collection[int]], shares: Mapping[str, int]) -> list[Step]:
    lacks = {name: shares[name] - len(held[name]) for name in sorted(shares)}
    steps = []
    for source in sorted(held, key=lambda name: name or ""):
        spare = sorted(held[source])[shares.get(source or "", 0) :]
        for target in lacks:
            if (count := min(len(spare), lacks[target])) > 0:
                steps.append(Step(source, target, tuple(spare[:count])))
                spare, lacks[target] = spare[count:], lacks[target] - count
    return steps


def in_batches(step: Step, bytes_a_slot: int) -> Iterator[Step]:
    """Of like sizes."""
    count = len(step.slots)
    batches = -(-count // max(BATCH, BATCH_BYTES // max(1, bytes_a_slot)))
    for at in range(batches):
        yield step._replace(slots=step.slots[count * at // batches : count * (at + 1) // batches])
