"""How many are distinct? HyperLogLog, and Theta, which can also be intersected."""

from collections.abc import Callable
from operator import index
from typing import Self

from sketchd.interop import datasketches
from sketchd.offline.inputs import share
from sketchd.offline.items import ItemSketch
from sketchd.sketches import hyperloglog, theta
from sketchd.sketches.core.contract import SketchError
from sketchd.sketches.hyperloglog.structure import united
from sketchd.sketches.theta import algebra

_HYPERLOGLOG_ERROR = round(hyperloglog.STANDARD_ERROR, 4)  # as the manual gives it


class HyperLogLog(ItemSketch):
    """As `PFRESERVE key`. It has one size, so `error` is only checked against its 0.81%."""

    _STRUCTURE = hyperloglog.HyperLogLog

    def __init__(self, error: float = _HYPERLOGLOG_ERROR) -> None:
        if share(error) < _HYPERLOGLOG_ERROR:
            raise SketchError(
                f"a HyperLogLog's standard error is {_HYPERLOGLOG_ERROR}; a Theta's can be lower"
            )
        self._inner = hyperloglog.HyperLogLog()

    @classmethod
    def _union(cls, parts: list[hyperloglog.HyperLogLog]) -> hyperloglog.HyperLogLog:
        return hyperloglog.HyperLogLog.from_registers(united(parts))

    def _contents(self) -> object:
        """A dump from Redis may also hold a cached count."""
        return self._inner.registers()

    def count(self) -> int:
        return int(self._inner.count())

    def bounds(self) -> tuple[int, int]:
        """The 95% interval around the count."""
        return hyperloglog.bounds(self.count())


class Theta(ItemSketch):
    """As `THETA.RESERVE key [K k]`. `error` picks the least k with that standard error."""

    _STRUCTURE = theta.Theta
    _PARAMETERS = ("k",)

    def __init__(self, error: float | None = None, *, k: int | None = None) -> None:
        if error is not None:
            if k is not None:
                raise TypeError("give a Theta its error or its k, not both")
            k = _k_for(share(error))
        self._inner = theta.Theta.plan(theta.DEFAULT_K if k is None else index(k)).build()

    @classmethod
    def _union(cls, parts: list[theta.Theta]) -> theta.Theta:
        return algebra.union(parts)

    def count(self) -> int:
        return int(self._inner.count()[0])

    def bounds(self) -> tuple[int, int]:
        """The 95% interval around the count."""
        _, low, high = self._inner.count()
        return low, high

    def union(self, *others: "Theta") -> Self:
        """A new sketch. Unlike in a merge, the operands may differ in k."""
        return self._combined(algebra.union, others)

    def intersection(self, *others: "Theta") -> Self:
        return self._combined(algebra.intersection, others)

    def difference(self, *others: "Theta") -> Self:
        return self._combined(algebra.difference, others)

    def _combined(
        self, operation: Callable[[list[theta.Theta]], theta.Theta], others: tuple["Theta", ...]
    ) -> Self:
        for other in others:
            if not isinstance(other, Theta):
                raise TypeError(f"the operands must be Thetas, not {type(other).__name__}")
        return self._around(operation([self._inner, *[other._inner for other in others]]))

    def to_datasketches(self) -> bytes:
        """Apache DataSketches' compact form, as THETA.EXPORT gives it."""
        return bytes(datasketches.export(self._inner))

    @classmethod
    def from_datasketches(cls, payload: bytes) -> Self:
        return cls._around(datasketches.read(payload))


def _k_for(error: float) -> int:
    k = theta.MIN_K
    while theta.standard_error(k) > error:
        if k == theta.MAX_K:
            raise SketchError(f"a Theta's standard error is at least {theta.standard_error(k):g}")
        k *= 2
    return k
