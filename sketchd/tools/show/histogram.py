"""Chooses round edges for a histogram's bins, so that a long tail does not flatten the rest."""

import math
from decimal import Decimal

_MOST_BINS = 12
_SKEWED = 6  # times as far from the median to p99 as from p1 to the median
# The edges within a decade, finest first.
_DECADES = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,))


def edges(least: float, p1: float, median: float, p99: float, most: float) -> list[float]:
    """From the least value to the greatest. If they are equal, there is one bin."""
    # As decimals, round numbers stay round, and a difference cannot overflow.
    bottom, low, middle, high, top = map(Decimal, (least, p1, median, p99, most))
    if low == high:
        low, high = bottom, top
    if low == high:
        inner = []
    elif bottom >= 0 and high > 4 * middle > 0 and high - middle > _SKEWED * (middle - low):
        inner = _geometric(max(low, middle / 100), min(top, 10 * high))
    else:
        near = (high - low) / 4  # a tail that is no longer than this needs no bin of its own
        inner = _even(bottom if low - bottom < near else low, top if top - high < near else high)
    return [least, *sorted({edge for edge in map(float, inner) if least < edge < most}), most]


def _even(low: Decimal, high: Decimal) -> list[Decimal]:
    shortest = (high - low) / _MOST_BINS
    steps = (Decimal(digits).scaleb(shortest.adjusted()) for digits in (1, 2, 2.5, 5, 10))
    step = next(step for step in steps if step >= shortest)
    return [step * at for at in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _geometric(low: Decimal, high: Decimal) -> list[Decimal]:
    powers = range(low.adjusted(), high.adjusted() + 1)
    for decade in _DECADES:
        every = [Decimal(digits).scaleb(power) for power in powers for digits in decade]
        found = [edge for edge in every if low <= edge <= high]
        if len(found) <= _MOST_BINS:
            return found
    return found[:: math.ceil(len(found) / _MOST_BINS)]
