"""What the TDIGEST commands ask of a key: a t-digest, or a window of some."""

from sketchd.sketches.centroids import Centroids
from sketchd.sketches.contract import Sketch


class Distribution(Sketch):
    """Its `info()` has compression, items, centroids, buffered and compressions."""

    def redis_type(self) -> str:
        return "TDIS-TYPE"

    def add_many(self, values: list[float]) -> None:
        """Add finite numbers: all of them, or with a SketchError none."""
        raise NotImplementedError

    def summary(self) -> Centroids:
        """Everything added so far. It is only to be read, and only until the next change."""
        raise NotImplementedError
