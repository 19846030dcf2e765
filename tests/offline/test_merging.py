from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd import offline as lib
from tests.offline.kinds import KINDS, each_kind

PARTITIONS = st.lists(st.lists(st.integers(0, 300), max_size=60), min_size=1, max_size=5)


@each_kind("bloom", "hyperloglog", "count-min", "theta", "theta by error", "log digest")
@settings(max_examples=15)
@given(PARTITIONS)
def test_a_merge_equals_one_pass(kind, partitions):
    parts = [kind.of(partition) for partition in partitions]
    before = [part.dumps() for part in parts]
    merged = lib.merge(iter(parts))
    assert merged == kind.of(item for partition in partitions for item in partition)
    merged.add(1000)
    assert [part.dumps() for part in parts] == before


@each_kind("hyperloglog", "theta by error", "count-min")
def test_so_does_a_merge_of_many_sketches(kind):
    merged = lib.merge(kind.of(range(start, 2600, 130)) for start in range(130))
    assert merged == kind.of(range(2600))


@settings(max_examples=15)
@given(PARTITIONS)
def test_a_merged_top_k_keeps_its_bounds(partitions):
    merged = lib.merge(map(KINDS["top-k"].of, partitions))
    for item, count in Counter(item for partition in partitions for item in partition).items():
        low, high = merged.bounds(item)
        assert low <= count <= high


@pytest.mark.parametrize(
    ("name", "command"),
    [("bloom", "BF.MERGE"), ("top-k", "TOPK.MERGE"), ("t-digest", "TDIGEST.MERGE")],
)
def test_a_merge_has_the_bytes_of_the_servers(name, command, wire):
    parts = {"a": KINDS[name].of(range(400)), "b": KINDS[name].of(range(200, 600))}
    for key, part in parts.items():
        wire("RESTORE", key, 0, part.dumps())
    assert wire(command, "k", 2, *parts) == b"OK"
    assert lib.merge(parts.values()).dumps() == wire("DUMP k")


def test_overlapping_filters_merge_right_up_to_their_capacity():
    kind = KINDS["bloom"]
    for start in range(0, 10_000, 1000):
        items = range(start, start + 900)
        merged = lib.merge([kind.of(items[:600]), kind.of(items[300:])])
        assert lib.loads(merged.dumps()) == kind.of(items)
    with pytest.raises(lib.SketchError, match="capacity is 900"):
        lib.merge([kind.of(range(500)), kind.of(range(500, 1000))])


@pytest.mark.parametrize(
    ("sketches", "cause"),
    [
        ([], "at least one"),
        ([lib.Cuckoo(0.01, 10)] * 2, "Cuckoo cannot be merged"),
        ([lib.CountingBloom(0.01, 10)] * 2, "CountingBloom cannot be merged"),
        ([KINDS["scaling"].of(range(50)), KINDS["scaling"].make()], "more than one layer"),
        ([lib.TDigest(), lib.LogDigest(0.01)], "a TDigest and a LogDigest"),
        ([lib.Bloom(0.01, 10), lib.Bloom(0.01, 11)], "not equal"),
        ([lib.CountMin(0.1), lib.CountMin(0.01)], "width is 28 and 272"),
        ([lib.TopK(1), lib.TopK(2)], "k is 1 and 2"),
        ([lib.Theta(k=64), lib.Theta(k=128)], "k is 64 and 128"),
        ([lib.TDigest(0.1), lib.TDigest()], "compression"),
        ([lib.LogDigest(0.02), lib.LogDigest(0.01)], "not equal"),
    ],
)
def test_a_merge_that_cannot_be_says_why(sketches, cause):
    with pytest.raises(lib.SketchError, match=cause):
        lib.merge(sketches)
