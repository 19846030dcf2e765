"""A HyperLogLog that forgets. Its count is that of a plain one given the window's items.

Layout "windowed-hyperloglog" 1: a ring of "hyperloglog".
"""

from typing import Any

from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.united import UnitedWindow
from sketchd.sketches.hyperloglog.limits import REGISTERS
from sketchd.sketches.hyperloglog.structure import HyperLogLog, united

_DENSE_MEMORY = HyperLogLog.from_registers(bytearray(b"\1" * REGISTERS)).memory()
_SLICE_MICROSECONDS = 2


class WindowedHyperLogLog(UnitedWindow):
    TAG = "windowed-hyperloglog"
    KIND = HyperLogLog

    @staticmethod
    def unite(sketches: list[Any]) -> HyperLogLog:
        return HyperLogLog.from_registers(united(sketches))

    def fullest(self) -> int:
        return _DENSE_MEMORY

    @staticmethod
    def sizes(plain: Any) -> tuple[int, int, int]:
        return UnitedWindow.sizes({**plain, "full_memory": _DENSE_MEMORY})

    def merging_effort(self) -> int:
        return _SLICE_MICROSECONDS * (1 + len(self.live))

    def write(self, sketch: Sketch, items: Items) -> None:
        """The answers are the union's."""
        whole = self.whole()
        sketch.insert(items)
        if sketch.changed:
            whole.insert(items)


codec.register(WindowedHyperLogLog.TAG, 1, WindowedHyperLogLog.load)
