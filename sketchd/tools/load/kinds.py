"""How each type of sketch is fed."""

from typing import NamedTuple


class Kind(NamedTuple):
    """A command is its name, then its words between the key and the items."""

    add: tuple[bytes, ...] = ()  # takes items
    increase: tuple[bytes, ...] = ()  # takes items, each with its weight
    repeats: bool = False  # a weight is that many adds
    numeric: bool = False
    refusal: str = ""  # what an answer other than 1 means, if it is a refusal


_BLOOM = Kind((b"BF.INSERT", b"NOCREATE", b"ITEMS"))

# By SKETCH.INFO's type.
KINDS = {
    "bloom": _BLOOM,
    "guard": _BLOOM,
    "counting_bloom": Kind((b"CBF.MADD",), repeats=True),
    "cuckoo": Kind(
        (b"CF.INSERT", b"NOCREATE", b"ITEMS"),
        refusal="the filter is full, or an item is repeated more than 2 * BUCKETSIZE times",
    ),
    "count_min": Kind(increase=(b"CMS.INCRBY",)),
    "topk": Kind((b"TOPK.ADD",), (b"TOPK.INCRBY",)),
    "hyperloglog": Kind((b"PFADD",)),
    "theta": Kind((b"THETA.ADD",)),
    "tdigest": Kind((b"TDIGEST.ADD",), repeats=True, numeric=True),
}
