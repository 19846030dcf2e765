"""A key's slot, as Redis Cluster defines it: the CRC-16/XMODEM of the key or its tag."""

from binascii import crc_hqx
from collections.abc import Iterable, Sequence
from itertools import groupby

from sketchd import cpu

SLOTS = 16384

_TABLE = bytearray(b"".join([crc_hqx(bytes([it]), 0).to_bytes(2, "little") for it in range(256)]))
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
