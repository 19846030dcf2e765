"""Finds a large Top-K's first few items in steps, between which the sketch may be written."""

from collections.abc import Iterator
from heapq import heappush, heappushpop

from sketchd.sketches.top_k.structure import TopK

_SLOTS_AT_ONCE = 1024


class Heaviest:
    """An item keeps its slot while it is tracked, so none that stays is missed."""

    def __init__(self, sketch: TopK, most: int) -> None:
        self._sketch = sketch
        self._most = most
        self._heap: list[tuple[int, int, bytes]] = []  # of equal counts, the earlier slots stay

    def steps(self) -> Iterator[None]:
        for start in range(0, self._sketch.tracked.size, _SLOTS_AT_ONCE):
            self._read(start, start + _SLOTS_AT_ONCE)
            yield

    def counts(self) -> dict[bytes, int]:
        return {item: count for count, _, item in sorted(self._heap)}

    def _read(self, start: int, stop: int) -> None:
        tracked = self._sketch.tracked
        for slot in range(start, min(stop, tracked.size)):
            count = tracked.count(slot)
            if len(self._heap) < self._most:
                heappush(self._heap, (count, -slot, tracked.items[slot]))
            elif count > self._heap[0][0]:
                heappushpop(self._heap, (count, -slot, tracked.items[slot]))
