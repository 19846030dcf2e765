"""The questions that a summary of numbers answers, whichever way it keeps them.

The n values, in order, fill the positions from 0 to n.
"""

from math import ceil, floor, inf, nan


class Distribution:
    def __init__(self) -> None:
        self.total = 0.0
        self.minimum = self.maximum = nan

    def _value_at(self, position: float) -> float:
        raise NotImplementedError

    def _position_of(self, value: float) -> float:
        """The middle of the positions that have it."""
        raise NotImplementedError

    def _sum_between(self, start: float, stop: float, scale: float) -> float:
        """Of the values at those positions, each divided by `scale`."""
        raise NotImplementedError

    def quantile(self, share: float) -> float:
        return self._value_at(share * self.total)

    def cdf(self, value: float) -> float:
        """The share of values below this one, with equal ones counting half."""
        return self._position_of(value) / self.total if self.total else nan

    def rank(self, value: float, reverse: bool) -> int:
        """How many values come before this one. -1 if it is before them all, -2 if none exist."""
        if not self.total:
            return -2
        if value > self.maximum if reverse else value < self.minimum:
            return -1
        position = self._position_of(value)
        return ceil((self.total - position if reverse else position) - 0.5)

    def by_rank(self, rank: int, reverse: bool) -> float:
        if not self.total:
            return nan
        if rank >= self.total:
            return -inf if reverse else inf
        if rank == 0:
            return self.maximum if reverse else self.minimum
        return self._value_at(self.total - rank - 0.5 if reverse else rank + 0.5)

    def trimmed_mean(self, low: float, high: float) -> float:
        """The mean of the values between two quantiles, the first below the second."""
        if not self.total:
            return nan
        start = min(floor(low * self.total), self.total - 1)
        stop = max(ceil(high * self.total), start + 1)
        scale = float(1 << int(stop - start).bit_length())  # divides exactly, and averts overflow
        scaled_sum = self._sum_between(start, stop, scale)
        return min(max(scaled_sum / ((stop - start) / scale), self.minimum), self.maximum)
