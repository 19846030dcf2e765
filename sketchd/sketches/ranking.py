"""What the TOPK commands ask of a key: a Top-K, or a window of them."""

from typing import TYPE_CHECKING

from sketchd.sketches.contract import Sketch

if TYPE_CHECKING:
    from sketchd.sketches.top_k import TopK


class Ranking(Sketch):
    """Its `info()` has k, width, depth and decay."""

    def redis_type(self) -> str:
        return "TopK-TYPE"

    def headroom(self) -> int:
        """How much more can be counted before the total overflows."""
        raise NotImplementedError

    def add(self, item: bytes, amount: int) -> bytes | None:
        """Count the item `amount` more times. Gives the item, if any, that left the top k."""
        raise NotImplementedError

    def flatten(self) -> "TopK":
        """One plain sketch of all that is counted, to be read and not changed."""
        raise NotImplementedError
