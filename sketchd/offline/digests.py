"""What is the median, or p99? The t-digest, and the digest with a guarantee."""

import math
from collections.abc import Iterable
from typing import SupportsFloat

from sketchd.offline.base import Sketch
from sketchd.offline.inputs import pieces, reciprocal, share
from sketchd.sketches import log_digest, tdigest
from sketchd.sketches.core.contract import SketchError


class _Digest(Sketch):
    def add(self, value: SupportsFloat) -> None:
        """Add a finite number."""
        self._inner.add_many([value])

    def add_many(self, values: Iterable[SupportsFloat]) -> None:
        """Add the finite numbers of any iterable, which is read a piece at a time."""
        for piece in pieces(values):
            self._inner.add_many(piece)

    def count(self) -> int:
        """How many values were added."""
        return int(self._inner.counted())

    def quantile(self, share: float) -> float:
        """The value below which that share of the values falls, or nan if there are none."""
        if not 0 <= share <= 1:
            raise SketchError("a quantile must be from 0 to 1")
        return float(self._inner.summary().quantile(float(share)))

    def quantile_many(self, shares: Iterable[float]) -> list[float]:
        return list(map(self.quantile, shares))

    def cdf(self, value: float) -> float:
        """The share of the values below this one, or nan if there are none."""
        if math.isnan(value):
            raise SketchError("the value is not a number")
        return float(self._inner.summary().cdf(float(value)))

    def cdf_many(self, values: Iterable[float]) -> list[float]:
        return list(map(self.cdf, values))


class TDigest(_Digest):
    """As `TDIGEST.CREATE key COMPRESSION ⌈1/error⌉`. The error is in rank, and not guaranteed."""

    _STRUCTURE = tdigest.TDigest
    _PARAMETERS = ("compression",)

    def __init__(self, error: float = 1 / tdigest.DEFAULT_COMPRESSION) -> None:
        self._inner = tdigest.TDigest(reciprocal(error, tdigest.MAX_COMPRESSION))

    @classmethod
    def _union(cls, parts: list[tdigest.TDigest]) -> tdigest.TDigest:
        return tdigest.TDigest.union(parts[0].compression, parts)


class LogDigest(_Digest):
    """As `TDIGEST.CREATE key ERROR error`. A quantile is within that share of a true value."""

    _STRUCTURE = log_digest.LogDigest
    _PARAMETERS = ("relative_error",)

    def __init__(self, error: float) -> None:
        self._inner = log_digest.LogDigest(share(error))

    @classmethod
    def _union(cls, parts: list[log_digest.LogDigest]) -> log_digest.LogDigest:
        return log_digest.LogDigest.union(parts)
