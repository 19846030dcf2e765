"""The library and a server hold the same bytes, and hand them to each other."""

import copy
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd import offline as lib
from tests.offline.kinds import KINDS, each_kind
from tests.redis_samples import FILTER_ITEMS, PAYLOADS, SAMPLES, items


@each_kind()
def test_it_has_the_servers_bytes_and_goes_on_alike(kind, wire):
    sketch = kind.make()
    assert wire(kind.create) == b"OK"
    assert sketch.dumps() == wire("DUMP k")
    sketch.add_many(range(300))
    kind.send(wire, range(300))
    assert sketch.dumps() == wire("DUMP k")

    loaded = lib.loads(wire("DUMP k"))
    assert type(loaded) is type(sketch) and loaded == sketch
    assert wire("RESTORE", "k", 0, sketch.dumps(), "REPLACE") == b"OK"
    for number in range(290, 320):
        loaded.add(number)
    kind.send(wire, range(290, 320))
    assert loaded.dumps() == wire("DUMP k")
    assert loaded.blank() == kind.make()


@each_kind()
def test_copies_and_pickles_are_equal_and_independent(kind):
    sketch = kind.of(range(100))
    before = sketch.dumps()
    pickles = [pickle.loads(pickle.dumps(sketch, it)) for it in (2, pickle.HIGHEST_PROTOCOL)]
    for twin in (sketch.copy(), copy.copy(sketch), copy.deepcopy(sketch), *pickles):
        assert type(twin) is type(sketch) and twin.dumps() == before
        twin.add_many(range(100, 200))
        assert twin != sketch and sketch.dumps() == before
    assert repr(sketch).startswith(f"<{type(sketch).__name__} ")


@pytest.mark.parametrize("name", PAYLOADS)
def test_it_loads_what_redis_dumped(name, wire):
    assert wire("RESTORE", "k", 0, PAYLOADS[name]) == b"OK"
    sketch = lib.loads(PAYLOADS[name])
    assert sketch.dumps() == wire("DUMP k")
    assert pickle.loads(pickle.dumps(sketch)) == sketch == sketch.copy()
    if name in FILTER_ITEMS:
        admitted = sketch.contains_many(items(2000, "probe"))
        recorded = SAMPLES[name]["present_among_probe_0_to_1999"]
        assert [at for at, found in enumerate(admitted) if found] == recorded


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("SET k text", "a string"),
        ("PFRESERVE k WINDOW 60", "a window"),
        ("THETA.RESERVE k WINDOW 60", "a window"),
        ("TDIGEST.CREATE k ERROR 0.01 WINDOW 60", "a window"),
        ("BF.RESERVE k 0.01 100 WINDOW 60", "a window"),
    ],
)
def test_other_values_are_refused_by_name(command, cause, wire):
    wire(command)
    with pytest.raises(lib.DecodeError, match=cause):
        lib.loads(wire("DUMP k"))


def test_a_missing_key_is_told_from_damage(wire):
    with pytest.raises(TypeError, match="missing key"):
        lib.loads(wire("DUMP k"))


@settings(max_examples=60)
@given(st.sampled_from(list(KINDS)), st.integers(0, 10**6), st.integers(1, 255))
def test_damage_is_refused(name, place, flip):
    data = bytearray(KINDS[name].of(range(10)).dumps())
    place %= len(data)
    with pytest.raises(lib.DecodeError):
        lib.loads(data[:place])
    data[place] ^= flip
    with pytest.raises(lib.DecodeError):
        lib.loads(data)
