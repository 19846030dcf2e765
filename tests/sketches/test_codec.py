import hashlib
import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.sketches.bloom.structure import Bloom
from sketchd.sketches.core import codec
from sketchd.sketches.core.codec import DecodeError, Decoder, Encoder
from sketchd.sketches.core.contract import SketchError
from sketchd.sketches.core.items import Items
from sketchd.sketches.counting_bloom.structure import CountingBloom
from sketchd.sketches.hyperloglog.structure import HyperLogLog
from sketchd.sketches.log_digest import LogDigest
from sketchd.sketches.tdigest.structure import TDigest
from sketchd.sketches.text import Text
from sketchd.sketches.theta import Theta

BLOCK = 64 * 1024


def written(method, value):
    pieces = []
    out = Encoder(pieces.append)
    getattr(out, method)(value)
    out.flush()
    return b"".join(pieces)


def feed(sketch, count):
    items = [b"%d" % number for number in range(count)]
    if isinstance(sketch, (TDigest, LogDigest)):
        sketch.add_many([number * 7919 % 101 / 3 for number in range(count)])
        sketch.summary().quantile(0.5)
        sketch.summary().cdf(1.0)
    elif isinstance(sketch, CountingBloom):
        for item in items:
            sketch.add(item)
        sketch.remove(b"0")
    elif not isinstance(sketch, Text):
        sketch.add_many(items)
    return sketch


SAMPLES = {
    "text": codec.encode(Text(b"marker")),
    "bloom": codec.encode(feed(Bloom.create(0.01, 4), 20)),
    "doubling bloom": codec.encode(feed(Bloom.create(0.1, 1, 1), 12)),
    "counting bloom": codec.encode(feed(CountingBloom.plan(0.01, 5).build(), 20)),
    "sparse hyperloglog": codec.encode(feed(HyperLogLog(), 20)),
    "dense hyperloglog": codec.encode(feed(HyperLogLog(), 3000)),
    "tdigest": codec.encode(feed(TDigest(5), 303)),
    "log digest": codec.encode(feed(LogDigest(0.1), 303)),
    "theta": codec.encode(feed(Theta(16), 100)),
}
PINNED = {
    "log digest": "240318120aa45cb9",
    "theta": "8039d78a6a32986b",
    "text": "4d4dd04718375ab4",
    "bloom": "fce0f5d36d7db9dc",
    "doubling bloom": "81d48567ea05fd4e",
    "counting bloom": "b5074567f2afa4a7",
    "sparse hyperloglog": "81e4962388f13e34",
    "dense hyperloglog": "1e182ae6b4a8f73f",
    "tdigest": "f9f86d3022a0f204",
}


@given(st.integers(0, 2**63 - 1))
def test_uint_round_trip(number):
    source = Decoder(written("uint", number))
    assert source.uint("it") == number
    assert source.remaining() == 0


@given(st.integers(2**63, 2**64 - 1))
def test_a_uint_past_63_bits_is_refused(number):
    with pytest.raises(DecodeError):
        Decoder(written("uint", number)).uint("it")


def test_field_layouts():
    assert written("uint", 300) == b"\xac\x02"
    assert written("real", 1.0) == bytes(6) + b"\xf0\x3f"
    assert written("blob", b"ab") == b"\x02ab"
    assert written("table", bytearray(b"\0x")) == b"\0\x02\0x\0\0"


@pytest.mark.parametrize("data", [b"", b"\x80", b"\xff" * 9 + b"\x02", b"\x80" * 11, b"\0", b"\6"])
def test_a_bad_uint_is_refused(data):
    with pytest.raises(DecodeError):
        Decoder(data).uint("it", 1, 5)


@pytest.mark.parametrize("number", [math.nan, math.inf, -0.5])
def test_a_real_out_of_range_is_refused(number):
    with pytest.raises(DecodeError, match="the rate is out of range"):
        Decoder(struct.pack("<d", number)).real("the rate", 0, 1)


@pytest.mark.parametrize("places", [[], [0], [BLOCK - 1, BLOCK], [5 * BLOCK], [20 * BLOCK + 6]])
def test_a_table_keeps_only_blocks_in_use(places):
    table = bytearray(20 * BLOCK + 7)
    for place in places:
        table[place] = 1
    data = written("table", table)
    assert len(data) <= (BLOCK + 8) * len(places) + 2
    assert Decoder(data).table(len(table))[:] == table


def test_a_table_is_checked_before_it_is_allocated():
    with pytest.raises(DecodeError, match="run is out of range"):
        Decoder(b"\x07\x02ab\0\0").table(8)
    with pytest.raises(DecodeError, match="larger than any sketch"):
        Decoder(b"\0\0").table(2**60)
    source = Decoder(b"\0\0\0\0", room=100)
    source.table(64)
    with pytest.raises(MemoryError):
        source.table(64)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"\x04next\x01", "unknown sketch type"),
        (b"\x04text\x02\x00", "version 2 .*newer"),
        (b"\x04text\x01\x00!", "bytes after"),
    ],
)
def test_what_cannot_be_loaded_says_why(data, complaint):
    with pytest.raises(DecodeError, match=complaint):
        codec.decode(data)


def test_a_sketch_of_the_wrong_kind_is_refused():
    with pytest.raises(DecodeError, match="cannot stand here"):
        Decoder(SAMPLES["text"]).sketch(Bloom)


@pytest.mark.parametrize(
    "plan", [Bloom.plan(0.01, 99), CountingBloom.plan(0.01, 99), HyperLogLog.plan(), TDigest.plan()]
)
def test_a_blank_encoding_loads_as_the_planned_sketch(plan):
    loaded = codec.decode(codec.encode(plan.build(), blank=True))
    assert loaded.info() == plan.info
    assert codec.encode(loaded) == codec.encode(feed(plan.build(), 9).blank())


@pytest.mark.parametrize("name", SAMPLES)
def test_layouts_are_pinned_and_round_trip(name):
    assert hashlib.sha256(SAMPLES[name]).hexdigest()[:16] == PINNED[name]
    loaded = codec.decode(SAMPLES[name])
    assert not loaded.changed
    twin = loaded.copy()
    feed(loaded, 50)
    assert codec.encode(twin) == SAMPLES[name]
    assert codec.encode(feed(twin, 50)) == codec.encode(loaded)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_cut_encoding_is_refused(name):
    data = SAMPLES[name]
    for length in range(0, len(data), 1 + len(data) // 500):
        with pytest.raises(DecodeError):
            codec.decode(data[:length])


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=120)
@given(edits=st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_encoding_is_refused_or_safe_to_use(name, edits):
    data = bytearray(SAMPLES[name])
    for place, byte in edits:
        data[place % len(data)] = byte
    try:
        sketch = codec.decode(data, room=1 << 20)
    except (SketchError, MemoryError):
        return
    if sketch.growth(Items.of([b"%d" % number for number in range(30)]), True) <= 1 << 20:
        feed(sketch, 30)
    assert codec.decode(codec.encode(sketch)).info() == sketch.info()
