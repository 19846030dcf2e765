"""Making sketches, adding to them and asking them."""

import itertools
import math
from collections import Counter
from decimal import Decimal

import datasketches
import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd import offline as lib
from sketchd.guard import to_bytes
from sketchd.offline.inputs import PIECE, spelled
from tests.offline.kinds import KINDS, each_kind

PARTS = [st.text(), st.binary(), st.integers(), st.uuids(), st.integers().map(Decimal)]
ITEM = st.one_of(*PARTS, st.tuples(st.text(), st.integers()))


@settings(max_examples=60)
@given(st.one_of([st.lists(it, max_size=8) for it in (*PARTS, ITEM)]))
def test_items_are_spelled_as_the_guard_spells_them(items):
    spellings = list(map(to_bytes, items))
    assert list(itertools.chain(*spelled(items))) == spellings
    singly = lib.Bloom(0.01, 900)
    for item in items:
        singly.add(item)
    assert singly.dumps() == KINDS["bloom"].of(spellings).dumps()
    assert all(singly.contains_many(items)) and all(item in singly for item in items)


@each_kind()
def test_any_iterable_is_a_batch_but_a_string(kind):
    expected = kind.of(range(40)).dumps()
    array = numpy.arange(40, dtype="uint8")
    for batch in (iter(range(40)), array, list(array), array.astype(object)):
        assert kind.of(batch).dumps() == expected
    assert kind.of([]) == kind.make()
    for lone in ("123", b"123", bytearray(b"123"), 123):
        with pytest.raises(TypeError):
            kind.of(lone)


@pytest.mark.parametrize(
    "batch", [[1.0], [True], [None], [1, True], numpy.ones(2), numpy.zeros(2, "datetime64[ns]")]
)
def test_what_has_no_one_spelling_is_refused(batch):
    with pytest.raises(TypeError):
        lib.HyperLogLog().add_many(batch)


def test_a_batch_is_read_a_piece_at_a_time():
    sketch = lib.CountMin(0.1, 0.5)

    def stream():
        yield from itertools.repeat("a", PIECE)
        assert sketch.count("a") == PIECE
        yield "a"

    sketch.add_many(stream())
    assert sketch.count_many(numpy.array(["a"] * (PIECE + 1))) == [PIECE + 1] * (PIECE + 1)


@pytest.mark.parametrize("sketch", [lib.Bloom(0.01, PIECE + 9), lib.Cuckoo(0.01, 50, expansion=0)])
def test_a_full_filter_raises_and_keeps_what_came_before(sketch):
    with pytest.raises(lib.FullError, match="is full") as caught:
        sketch.add_many(itertools.count())
    index = int(str(caught.value).split("at index ")[1].split()[0])
    assert all(sketch.contains_many(range(index)))
    with pytest.raises(lib.FullError):
        sketch.add(index)


def test_other_refusals_raise_too():
    with pytest.raises(lib.FullError, match=r"index 4 .* copies"):
        lib.Cuckoo(0.01, 100).add_many(["a"] * 5)
    for batch in (["a"] * 256, {"a": 256}):
        with pytest.raises(lib.FullError, match="overflow"):
            lib.CountMin(0.1, cell_size=1).add_many(batch)


@each_kind("counting", "cuckoo")
def test_removing(kind):
    sketch = kind.of([7, "7"])
    assert sketch.count(7) == 2 and sketch.contains_many([7, 8]) == [True, False]
    assert [sketch.remove(7) for _ in range(3)] == [True, True, False]


@each_kind("count-min", "top-k")
def test_counts(kind):
    sketch = kind.of(Counter(a=500, b=2))
    sketch.add("b", numpy.int64(3))
    assert sketch.count_many(["a", "b", "c"]) == [500, 5, 0]
    for count in (-1, 2**63):
        with pytest.raises(lib.SketchError, match="count"):
            sketch.add("a", count)


def test_answers_are_the_servers(wire):
    def stored(name):
        sketch = KINDS[name].of([number % 400 for number in range(500)] + [7] * 50)
        wire("RESTORE", "k", 0, sketch.dumps(), "REPLACE")
        return sketch

    assert [list(stored("count-min").bounds(7))] == wire("CMS.BOUNDS k 7")
    top = stored("top-k")
    assert list(itertools.chain(*top.top())) == wire("TOPK.LIST k WITHCOUNT")
    assert [list(top.bounds(7))] == wire("TOPK.BOUNDS k 7")
    counter = stored("hyperloglog")
    assert [counter.count(), *counter.bounds()] == [wire("PFCOUNT k"), *wire("PFBOUNDS k")]
    theta = stored("theta by error")
    assert [theta.count(), *theta.bounds()] == wire("THETA.COUNT k")
    for name in ("t-digest", "log digest"):
        digest = stored(name)
        assert digest.count() == 550
        assert digest.quantile_many([0, 0.9]) == list(map(float, wire("TDIGEST.QUANTILE k 0 0.9")))
        assert digest.cdf_many([7, 99]) == list(map(float, wire("TDIGEST.CDF k 7 99")))


@each_kind("t-digest", "log digest")
def test_a_digest_takes_only_finite_numbers(kind):
    digest = kind.make()
    for call in (digest.add, digest.quantile, digest.cdf):
        with pytest.raises(lib.SketchError):
            call(math.nan)
        with pytest.raises(TypeError):
            call("1")
    assert digest.count() == 0 and math.isnan(digest.quantile(0.5))


def test_theta_algebra_and_datasketches():
    ours, theirs = lib.Theta(), datasketches.update_theta_sketch()
    ours.add_many(range(100))
    for number in range(70, 200):
        theirs.update(str(number))
    other = lib.Theta.from_datasketches(theirs.compact().serialize())
    assert (ours.union(other).count(), ours.difference(other).count()) == (200, 70)
    both = ours.intersection(other).to_datasketches()
    assert datasketches.compact_theta_sketch.deserialize(both).get_estimate() == 30
    with pytest.raises(TypeError, match="Thetas"):
        ours.union(lib.HyperLogLog())


@pytest.mark.parametrize("error", [0, 1, -0.1, math.nan, 5e-324])
def test_an_error_out_of_reach_is_refused(error):
    makers = [lib.CountMin, lib.HyperLogLog, lib.Theta, lib.TDigest, lib.LogDigest]
    makers += [lambda it: lib.TopK(3, error=it), lambda it: lib.Cuckoo(it, 100)]
    makers += [lambda it: lib.Bloom(it, 2**40), lambda it: lib.CountingBloom(it, 2**40)]
    for make in makers:
        with pytest.raises(lib.SketchError):
            make(error)
