"""What kind of answer each type of sketch has, for `sketchd show` and the metrics."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

CONFIDENCE = 0.95  # of a distinct count's interval
_STANDARD_ERRORS = 1.96

QUANTILES = (0.5, 0.9, 0.95, 0.99, 0.999)


class Form(Enum):
    DISTINCT = auto()
    TOP = auto()
    QUANTILES = auto()
    FREQUENCIES = auto()
    FILTER = auto()


# By the `type` of SKETCH.INFO. A type that is not here has no answer.
FORMS = {
    "hyperloglog": Form.DISTINCT,
    "theta": Form.DISTINCT,
    "topk": Form.TOP,
    "tdigest": Form.QUANTILES,
    "count_min": Form.FREQUENCIES,
    **dict.fromkeys(("bloom", "counting_bloom", "cuckoo", "guard"), Form.FILTER),
}


def amount(info: Mapping[str, Any]) -> int | None:
    """The items that a sketch holds, or the total that it has counted."""
    found: int | None = info.get("items", info.get("total"))
    return found


def interval(info: Mapping[str, Any]) -> tuple[int, int]:
    """Around a distinct count: the sketch's own `low` and `high`, or by its standard error."""
    if "low" in info:
        return info["low"], info["high"]
    error = _STANDARD_ERRORS * float(info["current_error"])
    return round(info["items"] / (1 + error)), round(info["items"] / (1 - error))
