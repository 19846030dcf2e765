"""A key's slot, as Redis Cluster defines it: the CRC-16/XMODEM of the key or its tag."""

from binascii import crc_hqx
from collections.abc import Iterable, Sequence
from itertools import groupby

from sketchd import cpu

SLOTS = 16384

# Row n has the remainder of each byte when n zeros follow it, so that four bytes take one step.
_ROWS = [bytes([byte]) + bytes(zeros) for zeros in range(4) for byte in range(256)]
_TABLE = bytearray(b"".join([crc_hqx(it, 0).to_bytes(2, "little") for it in _ROWS]))
_remainders = cpu.u16(_TABLE)


def slot_of(data: cpu.Bytes, start: int, end: int) -> int:
    """The tag is what lies between the first `{` and the next `}`, unless that is nothing."""
    for opening in range(start, end):
        if data[opening] == ord("{"):
            for closing in range(opening + 1, end):
                if data[closing] == ord("}"):
                    if closing > opening + 1:
                        start, end = opening + 1, closing
                    break
            break
    crc = 0
    while start + 4 <= end:
        crc = (
            _remainders[768 + (crc >> 8 ^ data[start])]
            ^ _remainders[512 + (crc & 0xFF ^ data[start + 1])]
            ^ _remainders[256 + data[start + 2]]
            ^ _remainders[data[start + 3]]
        )
        start += 4
    for at in range(start, end):
        crc = (crc << 8 & 0xFFFF) ^ _remainders[crc >> 8 ^ data[at]]
    return crc & 0x3FFF


def key_slot(key: bytes) -> int:
    return slot_of(cpu.view(key), 0, len(key))


def ranges_of(slots: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each run."""
    runs = groupby(enumerate(sorted(slots)), lambda each: each[1] - each[0])
    return [(run[0][1], run[-1][1]) for run in [list(group) for _, group in runs]]


def slots_in(ranges: Iterable[Sequence[int]]) -> frozenset[int]:
    return frozenset(slot for first, last in ranges for slot in range(first, last + 1))
