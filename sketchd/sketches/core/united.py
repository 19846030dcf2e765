"""A window of a family whose merges lose nothing, so that it answers as a plain sketch would.

The union of the live slices is kept beside them, and adds go to both. It is made again only when a
slice comes or goes, and is not stored.
"""

from typing import Any

from sketchd.sketches.core.contract import Info, Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.window import Window, first_memory


class UnitedWindow(Window):
    @staticmethod
    def unite(sketches: list[Any]) -> Any:
        """A new sketch of all that one or more hold."""
        raise NotImplementedError

    def fullest(self) -> int:
        """The most memory that a slice can take."""
        raise NotImplementedError

    @staticmethod
    def sizes(plain: Any) -> tuple[int, int, int]:
        full = plain["full_memory"]
        return _union_memory(first_memory(plain["memory"]), full), full, full

    def forget(self) -> None:
        self._fullest = self.fullest()

    def whole(self) -> Any:
        """A plain sketch of the window's items. It is only to be read."""
        if self.cache.whole is None:
            self.cache.whole = self.unite(self.parts())
        return self.cache.whole

    def whole_effort(self) -> int:
        """The microseconds that `whole` would take now."""
        return int(self.merging_effort()) if self.cache.whole is None else 0

    def write(self, sketch: Sketch, items: Items) -> None:
        """The answers are the slice's."""
        whole = self.cache.whole
        self.cache.whole = None  # until both have the items
        if whole is not None:
            whole.insert(items)
        sketch.insert(items)
        self.cache.whole = whole

    def foresee(self, item: Items) -> None:
        self.head.sketch.foresee(item)

    def growth(self, items: Items, closely: bool) -> int:
        growth = Window.growth(self, items, closely)
        if growth and _union_memory(Window.memory(self), self._fullest) < self._fullest:
            return 3 * growth  # the union grows too
        return growth

    def memory(self) -> int:
        held = Window.memory(self)
        return held + _union_memory(held, self._fullest)

    def describe(self) -> Info:
        info: Info = self.whole().info()
        return info

    def info_effort(self) -> int:
        return self.whole_effort()


def _union_memory(held: int, fullest: int) -> int:
    """The most that the union can take, as its tables grow by doubling."""
    return min(2 * held, fullest)
