"""A digest with a guarantee that forgets. It is the very one that the window's values would make.

Layout "windowed-log-digest" 1: a ring of "log-digest".
"""

from operator import attrgetter
from typing import Any

from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.united import UnitedWindow
from sketchd.sketches.log_digest.buckets import Buckets
from sketchd.sketches.log_digest.structure import LogDigest, full_memory
from sketchd.sketches.tdigest.structure import MAX_VALUES, check_total


class WindowedLogDigest(UnitedWindow):
    TAG = "windowed-log-digest"
    KIND = LogDigest
    PARAMETERS = attrgetter("error")
    TOTAL = "number of values", MAX_VALUES

    @staticmethod
    def unite(sketches: list[Any]) -> LogDigest:
        return LogDigest.union(sketches)

    @property
    def error(self) -> float:
        return float(self.head.sketch.error)

    def fullest(self) -> int:
        return full_memory(self.error)

    def write(self, sketch: Sketch, items: Items) -> None:
        check_total(self.total + items.count)
        UnitedWindow.write(self, sketch, items)

    def summary(self) -> Buckets:
        whole: LogDigest = self.whole()
        return whole.summary()


codec.register(WindowedLogDigest.TAG, 1, WindowedLogDigest.load)
