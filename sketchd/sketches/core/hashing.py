"""An item's hash and its probes. Both are part of the stored format, and pinned by test vectors.

mmh3 defines the hash. hashing.pxd has twins in C, which a test holds equal to these.
"""

from mmh3 import mmh3_x64_128_digest

from sketchd import cpu

# Large, as seed 0 hashes the empty item to zero, and a seed equal to a short item's length ties
# the digest's halves together.
_SEED = 0x9747B28C


def digest(item: bytes) -> bytes:
    """MurmurHash3, 128 bits."""
    return mmh3_x64_128_digest(item, _SEED)


def digest_into(halves: "memoryview[int]", at: int, data: cpu.Bytes, start: int, end: int) -> None:
    """Put the halves of a span's digest at 2 × `at` and the place after it."""
    seeded_into(halves, at, data, start, end, _SEED)


def seeded_into(
    halves: "memoryview[int]", at: int, data: cpu.Bytes, start: int, end: int, seed: int
) -> None:
    """As `digest_into`, for a sketch whose seed another system has chosen."""
    seeded = mmh3_x64_128_digest(cpu.extract(data, start, end), seed)
    halves[2 * at : 2 * at + 2] = memoryview(seeded).cast("Q")


def probe(first: int, second: int, index: int, size: int) -> int:
    """The place, below `size`, of probe number `index` for the digest with these halves.

    Plain double hashing has only size² patterns, which ruins a small table's error rate. So each
    sum is mixed again, with the finalizer of SplitMix64, before it is reduced.
    """
    mixed = cpu.add(first, cpu.multiply(index, second | 1))
    mixed = cpu.multiply(mixed ^ (mixed >> 30), 0xBF58476D1CE4E5B9)
    mixed = cpu.multiply(mixed ^ (mixed >> 27), 0x94D049BB133111EB)
    return cpu.multiply_high(mixed, size)
