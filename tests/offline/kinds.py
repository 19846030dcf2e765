"""Each kind of sketch, with the commands that make and fill the same one in a server."""

from collections.abc import Callable
from typing import NamedTuple

import pytest

from sketchd import offline as lib


class Kind(NamedTuple):
    make: Callable[[], lib.Sketch]
    create: str
    add: str

    def of(self, items):
        sketch = self.make()
        sketch.add_many(items)
        return sketch

    def send(self, wire, numbers):
        words = [word for n in numbers for word in ([n, 1] if "INCRBY" in self.add else [n])]
        wire(*self.add.split(), *words)


KINDS = {
    "bloom": Kind(lambda: lib.Bloom(0.01, 900), "BF.RESERVE k 0.01 900 NONSCALING", "BF.MADD k"),
    "scaling": Kind(lambda: lib.Bloom(0.01, 20, expansion=2), "BF.RESERVE k 0.01 20", "BF.MADD k"),
    "doubling": Kind(
        lambda: lib.Bloom(0.01, 9, expansion=1), "BF.RESERVE k 0.01 9 EXPANSION 1", "BF.MADD k"
    ),
    "counting": Kind(lambda: lib.CountingBloom(0.01, 900), "CBF.RESERVE k 0.01 900", "CBF.MADD k"),
    "cuckoo": Kind(
        lambda: lib.Cuckoo(0.001, 20), "CF.RESERVE k 20 ERROR 0.001", "CF.INSERT k ITEMS"
    ),
    "count-min": Kind(lambda: lib.CountMin(0.01), "CMS.INITBYPROB k 0.01 0.01", "CMS.INCRBY k"),
    "conservative": Kind(
        lambda: lib.CountMin(0.1, 0.001, cell_size=2, conservative=True),
        "CMS.INITBYPROB k 0.1 0.001 CELL_SIZE 2 CONSERVATIVE",
        "CMS.INCRBY k",
    ),
    "top-k": Kind(lambda: lib.TopK(3), "TOPK.RESERVE k 3", "TOPK.ADD k"),
    "top-k by error": Kind(
        lambda: lib.TopK(3, error=1 / 49), "TOPK.RESERVE k 3 CANDIDATES 49", "TOPK.ADD k"
    ),
    "hyperloglog": Kind(lib.HyperLogLog, "PFRESERVE k", "PFADD k"),
    "theta": Kind(lib.Theta, "THETA.RESERVE k", "THETA.ADD k"),
    "theta by error": Kind(lambda: lib.Theta(0.1), "THETA.RESERVE k K 64", "THETA.ADD k"),
    "t-digest": Kind(lambda: lib.TDigest(0.02), "TDIGEST.CREATE k COMPRESSION 50", "TDIGEST.ADD k"),
    "log digest": Kind(lambda: lib.LogDigest(0.01), "TDIGEST.CREATE k ERROR 0.01", "TDIGEST.ADD k"),
}


def each_kind(*names):
    names = names or list(KINDS)
    return pytest.mark.parametrize("kind", [KINDS[name] for name in names], ids=names)
