"""What can come of an add to a cuckoo filter."""

from sketchd.sketches.core.contract import SketchError

PRESENT = 0  # only new items were to be added
ADDED = 1
FULL = 2  # it does not scale, and has no slot for the item
CANNOT_GROW = 3  # it is at its limit of layers or of size
REPEATED = 4  # it holds as many copies of the item as it can
NO_MEMORY = 5
CAPPED = 6  # it has as many layers as its `layer_cap`

AT_CAP = "Maximum expansions reached"


class Capped(SketchError):
    """A batch needs a layer past the cap. None of it is added, as replay would know no cap."""

    def __init__(self) -> None:
        super().__init__(AT_CAP)
