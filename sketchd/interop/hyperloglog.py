"""Redis keeps a HyperLogLog in a string. This turns strings into stored values, and back.

The string is `HYLL`, an encoding byte, three unused bytes and a cached count of 8 bytes whose top
bit marks it stale. Then come the registers:

    dense (0)    6 bits each, least significant bit first
    sparse (1)   00xxxxxx            x+1 empty registers
                 01xxxxxx xxxxxxxx   x+1 empty registers
                 1vvvvvxx            x+1 registers of value v+1
"""

from sketchd import cpu
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.hyperloglog.limits import DENSE_BYTES, REGISTERS
from sketchd.sketches.hyperloglog.structure import HyperLogLog, pack, unpack
from sketchd.sketches.text import Text

_DENSE = b"HYLL\x00"
_SPARSE = b"HYLL\x01"
_NO_COUNT = bytes(10) + b"\x80"
_HEADER_SIZE = 16
_LONGEST_SPARSE = 3000  # Redis's default hll-sparse-max-bytes
_LONGEST = _HEADER_SIZE + 2 * REGISTERS
_HIGHEST_SPARSE_VALUE = 32

LENGTHS = range(_HEADER_SIZE + 1, _LONGEST + 1)  # that a HyperLogLog's string can have


def from_string(string: cpu.Bytes) -> Sketch:
    """A HyperLogLog if the string is a valid one, or else a Text. `to_string` gives it back."""
    if len(string) > _LONGEST:
        return Text(string)
    value = bytes(string)
    registers = _read_registers(value)
    if registers is None:
        return Text(value)
    counter = HyperLogLog.from_registers(registers)
    written = _write(counter)
    if written != value:
        # Usually only the cached count differs, and then the header is all that must be kept.
        same_body = written[_HEADER_SIZE:] == value[_HEADER_SIZE:]
        counter.origin = value[:_HEADER_SIZE] if same_body else value
    return counter


def to_string(value: Sketch) -> cpu.Bytes | None:
    """The string that Redis would hold, or None for a value of another type."""
    if isinstance(value, Text):
        return value.value
    if not isinstance(value, HyperLogLog):
        return None
    origin = value.origin
    return origin if len(origin) > _HEADER_SIZE else origin + _write(value)[len(origin) :]


def has_header(value: bytes) -> bool:
    """Whatever the encoding, and whether or not the registers are sound."""
    return value.startswith(b"HYLL") and value[5:8] == bytes(3)


def has_sparse_header(value: cpu.Bytes) -> bool:
    return len(value) >= _HEADER_SIZE and value[: len(_SPARSE)] == _SPARSE


def _read_registers(value: bytes) -> bytearray | None:
    if has_sparse_header(value):
        return _read_sparse(value)
    if not value.startswith(_DENSE) or len(value) != _HEADER_SIZE + DENSE_BYTES:
        return None
    return unpack(value[_HEADER_SIZE:])


def _read_sparse(value: bytes) -> bytearray | None:
    """None unless the runs cover every register exactly."""
    data = cpu.view(value)
    registers = bytearray(REGISTERS)
    index = 0
    at = _HEADER_SIZE
    while at < len(value):
        code = data[at]
        at += 1
        if code & 0x80:
            end = index + (code & 3) + 1
        elif not code & 0x40:
            end = index + code + 1
        elif at < len(value):
            end = index + ((code & 0x3F) << 8 | data[at]) + 1
            at += 1
        else:
            return None
        if end > REGISTERS:
            return None
        while code & 0x80 and index < end:
            registers[index] = (code >> 2 & 0x1F) + 1
            index += 1
        index = end
    return registers if index == REGISTERS else None


def _write(counter: HyperLogLog) -> bytes:
    if counter.table is not None:
        return _DENSE + _NO_COUNT + bytes(counter.table)
    runs = _write_sparse(counter.entries)
    if runs is not None and _HEADER_SIZE + len(runs) <= _LONGEST_SPARSE:
        return _SPARSE + _NO_COUNT + bytes(runs)
    return _DENSE + _NO_COUNT + bytes(pack(counter.registers()))


def _write_sparse(entries: bytes) -> bytearray | None:
    """None if a value is too high for this encoding."""
    data = cpu.view(entries)
    runs = bytearray()
    written = 0
    last_code = 0
    for at in range(0, len(entries), 3):
        index = data[at] << 8 | data[at + 1]
        if data[at + 2] > _HIGHEST_SPARSE_VALUE:
            return None
        code = 0x80 | (data[at + 2] - 1) << 2
        if index == written and code <= last_code < code + 3:
            last_code += 1
            runs[-1] = last_code
        else:
            _write_gap(runs, index - written)
            last_code = code
            runs.append(code)
        written = index + 1
    _write_gap(runs, REGISTERS - written)
    return runs


def _write_gap(runs: bytearray, length: int) -> None:
    if length > 64:
        runs.append(0x40 | (length - 1) >> 8)
    if length:
        runs.append((length - 1) & 0xFF)
