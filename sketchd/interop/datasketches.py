"""Apache DataSketches' compact Theta sketch, serial version 3. Numbers are little-endian.

    word 0   u8 words of preamble, version and family; 2 bytes unused; u8 flags; u16 the seed's hash
    word 1   u32 number of hashes, and 4 bytes unused. An empty or a one-item sketch has none.
    word 2   u64 theta, unless that is 1
    then     the hashes, a word each

It has no checksum, so damage that leaves the hashes in order and below theta passes.
"""

import struct
from array import array

import mmh3

from sketchd import cpu, memory
from sketchd.pacing import blocks
from sketchd.sketches.core import tables
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.theta import sample
from sketchd.sketches.theta.limits import DEFAULT_K, MAX_K, MAX_THETA, SEED, most_hashes
from sketchd.sketches.theta.sample import Sample
from sketchd.sketches.theta.structure import Theta

MOST_HASHES = most_hashes(MAX_K)

_HEAD = struct.Struct("<BBBxxBH")
_COUNT_AND_THETA = struct.Struct("<I4xQ")
_VERSION, _COMPRESSED_VERSION = 3, 4
_COMPACT_FAMILY = 3
_UPDATABLE_FAMILIES = (1, 2, 4, 5)  # Alpha, QuickSelect, a union and an intersection
_BIG_ENDIAN, _READ_ONLY, _EMPTY, _COMPACT, _ORDERED = (1 << bit for bit in range(5))
_SEED_HASH = mmh3.mmh3_x64_128_utupledigest(struct.pack("<Q", SEED), 0)[0] & 0xFFFF
_SORTED_AT_ONCE = 2048


def export(sketch: Theta) -> cpu.Table:
    kept = sketch.sample()
    words = 3 if kept.theta < MAX_THETA else 2 if kept.count > 1 else 1
    flags = _READ_ONLY | _COMPACT | _ORDERED | (_EMPTY if kept.is_empty() else 0)
    head = _HEAD.pack(words, _VERSION, _COMPACT_FAMILY, flags, _SEED_HASH)
    payload = tables.allocate(8 * (words + kept.count))
    payload[: 8 * words] = (head + _COUNT_AND_THETA.pack(kept.count, kept.theta))[: 8 * words]
    memory.fill(payload, kept.words(), 8 * words)
    return payload


def read(payload: cpu.Bytes) -> Theta:
    """The form has no K, so it is the default one, or the least above that which fits.

    A log holds the payload, so that rule has to stay.
    """
    theta, hashes, is_ordered = _parts(memoryview(payload))
    k = DEFAULT_K
    while 8 * most_hashes(k) < len(hashes):
        k *= 2
    try:
        return Theta(k, sample.read(theta, hashes) if is_ordered else _sorted(theta, hashes))
    except ValueError as error:
        raise DecodeError(f"the payload is damaged: {error}") from None


def _parts(payload: memoryview) -> tuple[int, memoryview, bool]:
    """Theta, the hashes, and whether they are said to be in order."""
    if len(payload) < _HEAD.size:
        raise DecodeError("the payload is cut short")
    words, version, family, flags, seed_hash = _HEAD.unpack_from(payload)
    words &= 0x3F
    _check_kind(version, family)
    if not 1 <= words <= 3 or flags & _BIG_ENDIAN or not flags & _COMPACT:
        raise DecodeError("the payload is damaged: its preamble is not that of a compact sketch")
    if seed_hash != _SEED_HASH and not flags & _EMPTY:
        raise DecodeError(f"the sketch was made with another seed than the default, {SEED}")
    if len(payload) < 8 * words:
        raise DecodeError("the payload is cut short")
    count, theta = _COUNT_AND_THETA.unpack(bytes(payload[8 : 8 * words]).ljust(16, b"\0"))
    if words == 1 and not flags & _EMPTY:
        count = 1
    if words < 3 or flags & _EMPTY:
        theta = MAX_THETA
    if not 0 < theta <= MAX_THETA or (count and flags & _EMPTY):
        raise DecodeError("the payload is damaged: its theta or its count is out of range")
    if len(payload) != 8 * (words + count):
        is_short = len(payload) < 8 * (words + count)
        raise DecodeError("the payload " + ("is cut short" if is_short else "has bytes to spare"))
    if count > MOST_HASHES:
        raise DecodeError(f"the sketch has over {MOST_HASHES} hashes: make it with a smaller K")
    return theta, payload[8 * words :], bool(flags & _ORDERED)


def _check_kind(version: int, family: int) -> None:
    if family in _UPDATABLE_FAMILIES:
        raise DecodeError("the payload is not a compact sketch: serialize the result of compact()")
    if family != _COMPACT_FAMILY:
        raise DecodeError(f"the payload is no Theta sketch: its family is {family}, and not 3")
    if version != _VERSION:
        hint = ": serialize it uncompressed" if version == _COMPRESSED_VERSION else ""
        raise DecodeError(f"the payload has serial version {version}, and not {_VERSION}{hint}")


def _sorted(theta: int, hashes: memoryview) -> Sample:
    runs = [
        sample.read(theta, memoryview(array("Q", sorted(hashes[block].cast("Q")))).cast("B"))
        for block in blocks(len(hashes), 8 * _SORTED_AT_ONCE)
    ] or [Sample(theta, 0)]
    while len(runs) > 1:
        runs = [*runs[2:], sample.combine(runs[0], runs[1], sample.UNION, MOST_HASHES)]
    if 8 * runs[0].count != len(hashes):
        raise ValueError("a hash is repeated")
    return runs[0]
