"""The union of Bloom filters: a bit is set if it is in any of them."""

from typing import Any

from sketchd import cpu
from sketchd.pacing import blocks, pace
from sketchd.sketches.bloom.chain import Chain
from sketchd.sketches.core import portable, vectors
from sketchd.sketches.core.contract import SketchError


def check_one_layer(source: Chain) -> None:
    if source.newest.older is not None:
        raise SketchError("cannot merge a filter that has more than one layer")


def check_alike(sources: list[Chain]) -> None:
    if len(set(map(type, sources))) > 1:
        raise SketchError("the sources' hashes are not equal")
    if len({source.parameters for source in sources}) > 1:
        raise SketchError("the sources' parameters are not equal")


def merge(sources: list[Chain], slack: int = 0) -> Chain:
    """For distinct filters that are alike and have one layer each.

    An estimate that passes the capacity by at most `slack` items gives a full filter.
    """
    merged = sources[0].blank()
    layer = merged.newest
    layers = [source.newest for source in sources]
    size = len(layer.table)
    if {len(each.table) for each in layers} != {size}:
        raise SketchError("the tables' sizes are not equal")
    for block in blocks(size):
        length = block.stop - block.start
        part: Any = memoryview(layer.table)[block]
        for each in layers:
            pace()
            source: Any = memoryview(each.table)[block]
            vectors.or_bytes(cpu.u8(part), cpu.u8(source), length)
        layer.ones += vectors.count_ones(cpu.u8(part), length)
    counts = [each.items for each in layers]
    # The sources' own counts bound the estimate, and settle it if one has all the bits.
    whole = [each.items for each in layers if min(each.ones, each.bits) == layer.ones]
    estimate = estimate_items(layer.bits, layer.hashes, layer.ones)
    items = max(whole) if whole else max(*counts, min(estimate, sum(counts)))
    if items > layer.capacity + slack:
        raise SketchError(
            f"the merged filter would hold about {items} items, "
            f"and its capacity is {layer.capacity}"
        )
    layer.items = min(items, layer.capacity)
    return merged


def estimate_items(bits: int, hashes: int, ones: int) -> int:
    """How many items it most likely took to set `ones` bits."""
    return round(-bits / hashes * portable.ln(max(bits - ones, 0.5) / bits))
