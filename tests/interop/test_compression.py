import random

import lzf
from hypothesis import given
from hypothesis import strategies as st

from sketchd.interop import compression
from sketchd.pacing import BLOCK_BYTES

RUNS = st.lists(st.tuples(st.binary(min_size=1, max_size=40), st.integers(1, 300)), min_size=1)


def unpacked(packed, size):
    table = compression.unpack(memoryview(packed), size)
    return None if table is None else bytes(table)


@given(RUNS)
def test_what_the_library_packs_is_unpacked(runs):
    data = b"".join(run * times for run, times in runs)
    packed = lzf.compress(data, 2 * len(data) + 8)
    assert unpacked(packed, len(data)) == data
    assert unpacked(packed, len(data) + 1) is unpacked(packed[:-1], len(data)) is None


@given(st.binary(min_size=1, max_size=12), st.integers(1, 600))
def test_any_stream_means_what_it_does_to_the_library(tail, size):
    packed = b"\x03seed" + tail
    with_library = None
    try:
        with_library = lzf.decompress(packed, 2000)
    except ValueError:
        assert unpacked(packed, size) is None
    if with_library is not None:
        assert unpacked(packed, len(with_library)) == with_library


@given(RUNS, st.integers(1, 9000))
def test_pieces_may_be_cut_anywhere(runs, size):
    data = b"".join(run * times for run, times in runs)
    packed = lzf.compress(data, 2 * len(data) + 8)
    pieces = [packed[at : at + size] for at in range(0, len(packed), size)]
    assert b"".join(compression.unpack_pieces(pieces)) == data


def test_blocks_packed_apart_make_one_stream():
    data = bytes(BLOCK_BYTES) + random.Random(0).randbytes(BLOCK_BYTES + 5) + b"ab" * 1000
    packed = b"".join(compression.pack(data).take())
    assert len(packed) < len(data) * 0.6
    assert lzf.decompress(packed, len(data)) == data
    assert b"".join(compression.unpack_pieces([packed])) == data
