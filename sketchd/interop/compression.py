"""LZF, as Redis's payloads use it, a block at a time.

    000LLLLL                     L+1 bytes follow as they are
    LLLddddd dddddddd            L+2 bytes repeat those from d+1 back
    111ddddd LLLLLLLL dddddddd   the same for L+9 bytes

Blocks that are packed apart make one valid stream. The library unpacks only a whole one, which for
a gigabyte takes seconds, so that is done here.
"""

from collections.abc import Iterable, Iterator

import lzf

from sketchd import cpu
from sketchd.pacing import BLOCK_BYTES, blocks, pace
from sketchd.protocol.spool import Spool
from sketchd.sketches.core import tables

BEST_RATIO = 88  # three bytes stand for at most 264

_LEAST_GAIN = 4
_REACH = 8192  # the furthest back that a repeat looks


def pack(data: cpu.Bytes) -> Spool | None:
    """None if that gains too little, on the first block or on the whole."""
    packed, whole = Spool(), memoryview(data)
    for block in blocks(len(whole)):
        length = block.stop - block.start
        room = 2 * length + _LEAST_GAIN if block.start else length - _LEAST_GAIN
        piece = lzf.compress(bytes(whole[block]), room)
        if not piece or packed.size + len(piece) > len(whole) - _LEAST_GAIN:
            return None
        packed.write(piece)
    return packed


def unpack(packed: memoryview, size: int) -> cpu.Table | None:
    """None unless it is sound, and stands for that many bytes."""
    table = tables.allocate(size)
    return table if _unpack_some(packed, table, 0) == (len(packed), size) else None


def unpack_pieces(packed: Iterable[cpu.Bytes]) -> Iterator[bytes]:
    """In bounded memory. It ends early where the data is not sound, so count what it gives."""
    table = cpu.zeros(_REACH + BLOCK_BYTES)
    kept, rest = 0, memoryview(b"")
    for piece in packed:
        rest = memoryview(b"".join([rest, piece]))
        while rest:
            used, written = _unpack_some(rest, table, kept)
            if not used:
                break
            yield bytes(table[kept:written])
            rest, kept = rest[used:], min(written, _REACH)
            table[:kept] = table[written - kept : written]
        if len(rest) > _REACH:  # more than an instruction that the next piece would complete
            return


def _unpack_some(packed: memoryview, table: cpu.Table, written: int) -> tuple[int, int]:
    """Goes on while the next instruction is whole, is sound and fits. Gives the ends reached."""
    source = cpu.readable(packed)
    target = cpu.u8(table)
    end, size = len(packed), len(table)
    at = paced = 0
    while at < end:
        if written - paced >= BLOCK_BYTES:
            paced = written
            pace()
        code = source[at]
        length = (code >> 5) + 2 if code >> 5 else code + 1
        start = at + 1
        after = start + (length if not code >> 5 else 1 + (length == 9))
        if after > end:
            break
        if code >> 5 == 7:
            length += source[start]
        distance = ((code & 31) << 8 | source[after - 1]) + 1 if code >> 5 else 0
        if written + length > size or distance > written:
            break
        if distance:
            _repeat(target, written, distance, length)
        else:
            cpu.copy(target, written, source, start, length)
        written += length
        at = after
    return at, written


def _repeat(target: cpu.Table, at: int, distance: int, length: int) -> None:
    """A run may overlap its source, and then the pattern that is at hand doubles with each copy."""
    start, end = at - distance, at + length
    while at < end:
        length = min(at - start, end - at)
        cpu.copy(target, at, target, start, length)
        at += length
