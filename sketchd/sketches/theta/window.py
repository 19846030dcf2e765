"""A Theta sketch that forgets. It is the very sketch that the window's items would make.

Layout "windowed-theta" 1: a ring of "theta".
"""

from operator import attrgetter
from typing import Any

from sketchd.sketches.core import codec
from sketchd.sketches.core.united import UnitedWindow
from sketchd.sketches.theta.algebra import union
from sketchd.sketches.theta.limits import most_hashes
from sketchd.sketches.theta.structure import Theta, memory_for


class WindowedTheta(UnitedWindow):
    TAG = "windowed-theta"
    KIND = Theta
    PARAMETERS = attrgetter("k")

    @staticmethod
    def unite(sketches: list[Any]) -> Theta:
        return union(sketches)

    def fullest(self) -> int:
        return memory_for(most_hashes(self.head.sketch.k))


codec.register(WindowedTheta.TAG, 1, WindowedTheta.load)
