"""A Count-Min Sketch that forgets.

An estimate is the sum of the live slices' estimates. So it is never too low, and never above that
of one sketch of the same size that counted the whole window. Nothing is merged to answer it.

Layout "windowed-count-min" 1: a ring of "count-min".
"""

from operator import attrgetter
from typing import Any

from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Info, SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import MAX_TOTAL
from sketchd.sketches.core.spending import spend
from sketchd.sketches.core.window import Window
from sketchd.sketches.count_min.limits import OVERFLOW
from sketchd.sketches.count_min.structure import CountMin


class WindowedCountMin(Window):
    TAG = "windowed-count-min"
    KIND = CountMin
    PARAMETERS = attrgetter("width", "depth", "cell_size", "conservative")

    def check_decrement(self) -> None:
        raise SketchError("a window cannot be decremented")

    def write(self, sketch: Any, items: Items) -> None:
        current: CountMin = sketch
        most = MAX_TOTAL - self.total + current.total  # for the current slice's total
        for at in range(items.count):
            amount = items.amounts[at]
            if amount < 0:
                self.check_decrement()
            if amount > most - current.total:
                items.answers[at] = OVERFLOW
                continue
            estimate = current.increment_at(items, at, amount)
            if estimate >= 0 and self.recalled is not None:
                estimate += min(self.recalled.answers[at], MAX_TOTAL - estimate)
            elif estimate >= 0:
                estimate = self._add_others(self.place, current, estimate)
            items.answers[at] = estimate

    def probes(self) -> int:
        head: CountMin = self.head.sketch
        return head.depth

    def merging_effort(self) -> int:
        return len(self.live)

    def recall(self, items: Items) -> None:
        self._estimate(items, self.place)

    def query(self, items: Items) -> None:
        self._estimate(items, -1)

    def _estimate(self, items: Items, besides: int) -> None:
        head: CountMin = self.head.sketch
        for at in range(items.count):
            spend(50 * head.depth * len(self.live))  # here, as another reader may locate an item
            head.locate(items, at)
            items.answers[at] = self._add_others(besides, head, 0)

    def _add_others(self, besides: int, locator: CountMin, estimate: int) -> int:
        """Add the estimates of the live slices other than `besides`, for the item just located."""
        for at in range(len(self.live)):
            if at != besides:
                each = self.live[at]
                sketch = each.sketch
                estimate += min(sketch.estimate_located(locator), MAX_TOTAL - estimate)
        return estimate

    def falls_to(self, items: Items, most: int) -> int:
        """When a lone item's estimate will be at most that, with no further adds; 0 if it is."""
        head: CountMin = self.head.sketch
        head.locate(items, 0)
        for each in self.live:
            sketch = each.sketch
            most -= sketch.estimate_located(head)
            if most < 0:
                return int(self.span.start_of(each.number + self.span.slices + 1))
        return 0

    def describe(self) -> Info:
        head: CountMin = self.head.sketch
        return head.describe(self.total)


codec.register(WindowedCountMin.TAG, 1, WindowedCountMin.load)
