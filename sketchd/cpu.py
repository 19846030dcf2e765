"""Plain versions of the intrinsics that cpu.pxd gives to compiled modules.

A view is a bare pointer when compiled, so its holder must keep the table alive and stay in bounds.
Here it is a checked buffer, which catches some overruns.
"""

import mmap
import struct
import time
from typing import TypeAlias

Table: TypeAlias = bytearray | mmap.mmap
Bytes: TypeAlias = Table | bytes | memoryview
Int: TypeAlias = int  # a C integer in a module typed by its annotations, where `int` is an object

_MASK = (1 << 64) - 1


def zeros(size: int) -> bytearray:
    return bytearray(size)


def u8(table: Table) -> Table:
    return table


def u16(table: Table) -> "memoryview[int]":
    return memoryview(table).cast("H")


def u32(table: Table) -> "memoryview[int]":
    return memoryview(table).cast("I")


def u64(table: Table) -> "memoryview[int]":
    return memoryview(table).cast("Q")


def i64(table: Table) -> "memoryview[int]":
    return memoryview(table).cast("q")


def f64(table: Table) -> "memoryview[float]":
    return memoryview(table).cast("d")


def view(data: bytes) -> bytes:
    """A read-only byte view."""
    return data


def readable(buffer: Bytes) -> Bytes:
    """A read-only byte view of any buffer."""
    return buffer


def load32(source: Bytes, offset: int) -> int:
    return int.from_bytes(source[offset : offset + 3], "little") | source[offset + 3] << 24


def load64(source: Bytes, offset: int) -> int:
    return int.from_bytes(source[offset : offset + 7], "little") | source[offset + 7] << 56


def load_short(source: Bytes, start: int, end: int) -> int:
    """Up to 8 bytes as a number."""
    return int.from_bytes(extract(source, start, end), "little")


def load_real(source: Bytes, offset: int) -> float:
    number: float = struct.unpack_from("<d", source, offset)[0]
    return number


def real_of_bits(bits: int) -> float:
    return load_real(bits.to_bytes(8, "little"), 0)


def bits_of_real(number: float) -> int:
    return load64(struct.pack("<d", number), 0)


def store(target: Table, offset: int, number: int, size: int) -> None:
    """The low bytes of a number."""
    memoryview(target)[offset : offset + size] = (number & _MASK).to_bytes(8, "little")[:size]


def copy(target: Table, at: int, source: Bytes, start: int, length: int) -> None:
    """Copy between byte views, which may overlap."""
    memoryview(target)[at : at + length] = memoryview(source)[start : start + length]


def equal(source: Bytes, at: int, other: Bytes, other_at: int, length: int) -> bool:
    """Compare spans of two byte views."""
    return extract(source, at, at + length) == extract(other, other_at, other_at + length)


def keyed_hash(source: Bytes, start: int, end: int) -> int:
    """Python's own, whose secret key keeps a client from making collisions. Never to be stored."""
    return hash(extract(source, start, end)) & _MASK


def read_real(source: Bytes, start: int, end: int) -> float:
    """As float(), for text with no space, underscore or NUL."""
    return float(extract(source, start, end))


def extract(source: Bytes, start: int, end: int) -> bytes:
    if not 0 <= start <= end <= len(source):
        raise IndexError("span out of range")
    return bytes(memoryview(source)[start:end])


def add(a: int, b: int) -> int:
    return (a + b) & _MASK


def multiply(a: int, b: int) -> int:
    return (a * b) & _MASK


def multiply_high(a: int, b: int) -> int:
    return (a * b) >> 64


def count_ones(word: int) -> int:
    return word.bit_count()


def trailing_zeros(word: int) -> int:
    """Undefined for zero."""
    return (word & -word).bit_length() - 1


def prefetch(source: "Bytes | memoryview[float]", offset: int) -> None:
    """Start to load the cache line that lies `offset` bytes into a view."""


def prefetch_object(value: object) -> None:
    """Start to load an object's fields."""


def untrack(container: object) -> None:
    """Hide a list or dict that can be in no cycle from the garbage collector."""


def monotonic_ns() -> int:
    return time.monotonic_ns()


def unix_ms() -> int:
    return time.time_ns() // 1_000_000
