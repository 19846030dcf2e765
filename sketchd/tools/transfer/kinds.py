"""Which of Redis's values are sketches. One that may be is never passed over in silence."""

from sketchd.interop import hyperloglog
from sketchd.sketches.text import Text
from sketchd.tools.transfer.outcomes import Failed, Skipped

FAMILIES = {"MBbloom--": "BF", "MBbloomCF": "CF"}
SKETCH_TYPES = {*FAMILIES, "CMSk-TYPE", "TopK-TYPE", "TDIS-TYPE", "CBF--TYPE", "Theta-TYPE"}
NOT_A_HYPERLOGLOG = "a string that is not a HyperLogLog"

# Redis's own types and its other modules'. Any further one may hold a sketch.
_OTHER_TYPES = {"list", "set", "zset", "hash", "stream", "array", "vectorset"}
_OTHER_TYPES |= {"ReJSON-RL", "TSDB-TYPE", "graphdata", "graphmeta", "trietype0"}


def check_type(name: str) -> None:
    """Raises Skipped or Failed, unless it is a string or a sketch that sketchd has."""
    if name in _OTHER_TYPES:
        raise Skipped(f"its type, {name}, is not a sketch")
    if name != "string" and name not in SKETCH_TYPES:
        what = "is Valkey's Bloom filter" if name == "bloomfltr" else "may be a sketch"
        raise Failed(
            f"its type, {name}, {what}, and sketchd cannot read it: fill a new sketch "
            "from the original items, or leave the key out with --match"
        )


def check_hyperloglog(string: bytes) -> None:
    if isinstance(hyperloglog.from_string(string), Text):
        if hyperloglog.has_header(string):
            raise Failed("it is a HyperLogLog that is damaged, or has an unknown encoding")
        raise Skipped(NOT_A_HYPERLOGLOG)
