"""A HyperLogLog: the number of distinct items, with a standard error of 0.81%, in at most 12 KB.

Its hash, registers and estimator are the same as Redis's, so the two give equal counts.

Flajolet, Fusy, Gandouet and Meunier, "HyperLogLog: the analysis of a near-optimal cardinality
estimation algorithm", 2007.

Layout "hyperloglog" 1: blob origin, uint dense; then the registers.

    sparse   a blob with 3 bytes for each register in use, in order: its big-endian index, its value
    dense    a table of all 16,384, at 6 bits each, least significant bit first
"""

from typing import cast

from sketchd import cpu
from sketchd.sketches.core import codec, murmur2, tables, vectors
from sketchd.sketches.core.contract import Info, Plan, Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.spending import spend
from sketchd.sketches.hyperloglog import estimator
from sketchd.sketches.hyperloglog.limits import DENSE_BYTES, REGISTERS, STANDARD_ERROR

_SEED = 0xADC83B19
_STOP_BIT = 2**50  # ends a run of zeros that takes all the bits that the index leaves
_SPARSE_BYTES = 3 * 2048  # at most; an insert copies them all
_LONGEST_ORIGIN = 64 * 1024
_OBJECT = 80
_BYTES_HEADER = 33


class HyperLogLog(Sketch):
    """`origin` is what an importer needs to give back the very bytes it read. A change drops it."""

    FAMILY = "hyperloglog"
    REDIS_TYPE = "string"

    def __init__(self) -> None:
        Sketch.__init__(self)
        self.entries = b""
        self.table: bytearray | None = None
        self.origin = b""
        self._cached_count = -1

    @staticmethod
    def plan() -> Plan:
        return Plan(HyperLogLog().info(), HyperLogLog)

    @staticmethod
    def from_registers(registers: bytearray) -> "HyperLogLog":
        """From 16,384 registers, a byte apiece and each below 64."""
        counter = HyperLogLog()
        if _is_dense(registers):
            counter._adopt(pack(registers))
        else:
            counter.entries = _list_in_use(registers)
        return counter

    def overwrite(self, registers: bytearray) -> bool:
        """Take on registers, a byte apiece, if both are dense, as that needs no memory."""
        if self.table is None or not _is_dense(registers):
            return False
        self._note_change()
        vectors.pack(self._data, cpu.u8(registers), REGISTERS)
        return True

    def _note_change(self) -> None:
        self.changed = True
        self.origin = b""
        self._cached_count = -1

    def _adopt(self, table: bytearray) -> None:
        self.table = table
        self._data = cpu.u8(table)
        self.entries = b""

    def add_many(self, items: list[bytes]) -> bool:
        """Add the items, and say whether any register rose."""
        return self.insert_list(items).count_answers(1) > 0

    def insert(self, items: Items) -> None:
        """Answers 1 for an item that raised its register."""
        hashes = murmur2.each64a(items, _SEED)
        changed, self.changed = self.changed, True
        for at in range(items.count):
            index = hashes[at] & (REGISTERS - 1)
            rank = cpu.trailing_zeros(hashes[at] >> 14 | _STOP_BIT) + 1
            if self.table is None:
                rose = self._raise_sparse(index, rank)
            else:
                rose = _raise_dense(self._data, index, rank)
            items.answers[at] = rose
            if rose:
                changed = True
                self._note_change()
        self.changed = changed

    def foresee(self, item: Items) -> None:
        if self.table is None:
            cpu.prefetch_object(self.entries)
        else:
            index = murmur2.murmur64a(item, 0, _SEED) & (REGISTERS - 1)
            cpu.prefetch(self._data, 3 * (index >> 2))

    def _raise_sparse(self, index: int, rank: int) -> bool:
        data = cpu.view(self.entries)
        size = len(self.entries)
        start = end = _place_of(data, size, index)
        if start < size and _index_at(data, start) == index:
            if data[start + 2] >= rank:
                return False
            end += 3
        elif size == _SPARSE_BYTES:
            self._adopt(pack(self.registers()))
            return _raise_dense(self._data, index, rank)
        # Rebuilt and not grown in place, as a bytes object has no slack and half the overhead.
        self.entries = vectors.spliced(self.entries, start, end, _entry(index, rank), 3)
        return True

    def count(self) -> int:
        if self._cached_count < 0:
            if self.table is None:
                data = cpu.view(self.entries)
                self._cached_count = estimator.estimate_each(data, len(self.entries), 3)
            else:
                self._cached_count = estimator.estimate(self.registers())
        return self._cached_count

    def registers(self) -> bytearray:
        return united([self])

    def merge_into(self, registers: bytearray) -> None:
        """Raise each of 16,384 registers, a byte apiece, to at least this counter's own."""
        _check_length(registers, REGISTERS)
        target = cpu.u8(registers)
        if self.table is not None:
            vectors.raise_to_packed(target, self._data, self._data, REGISTERS)
            return
        data = cpu.view(self.entries)
        for at in range(0, len(self.entries), 3):
            index = _index_at(data, at)
            target[index] = max(target[index], data[at + 2])

    def growth(self, items: Items, closely: bool) -> int:
        if self.table is not None:
            return 0
        size = len(self.entries) + 3 * items.count
        after = tables.footprint(DENSE_BYTES) if size > _SPARSE_BYTES else _bytes_memory(size)
        return after - _bytes_memory(len(self.entries))

    def memory(self) -> int:
        memory = _OBJECT + _bytes_memory(len(self.origin))
        if self.table is None:
            return memory + _bytes_memory(len(self.entries))
        return memory + tables.footprint(DENSE_BYTES)

    def info(self) -> Info:
        count = self.count()
        return {
            "type": "hyperloglog",
            "memory": self.memory(),
            "items": count,
            "registers": REGISTERS,
            "encoding": "sparse" if self.table is None else "dense",
            "target_error": STANDARD_ERROR,
            "current_error": STANDARD_ERROR if count else 0.0,
        }

    def blank(self) -> "HyperLogLog":
        return HyperLogLog()

    def copy(self) -> "HyperLogLog":
        return cast(HyperLogLog, codec.decode(codec.encode(self)))

    def dump(self, out: codec.Encoder) -> None:
        out.begin("hyperloglog")
        out.blob(self.origin)
        out.uint(self.table is not None)
        if self.table is None:
            out.blob(self.entries)
        else:
            out.table(self.table)


def united(counters: list[HyperLogLog]) -> bytearray:
    """The registers, a byte apiece, of all the counters' items together."""
    registers = cpu.zeros(REGISTERS)
    waiting = None  # dense tables go in pairs, so that two stream from memory at once
    for counter in counters:
        spend(4000)
        if counter.table is None:
            counter.merge_into(registers)
        elif waiting is None:
            waiting = counter
        else:
            vectors.raise_to_packed(cpu.u8(registers), waiting._data, counter._data, REGISTERS)
            waiting = None
    if waiting is not None:
        waiting.merge_into(registers)
    return registers


def pack(registers: bytearray) -> bytearray:
    """The dense table of 16,384 registers that are given a byte apiece."""
    _check_length(registers, REGISTERS)
    table = cpu.zeros(DENSE_BYTES)
    vectors.pack(cpu.u8(table), cpu.u8(registers), REGISTERS)
    return table


def unpack(table: bytes) -> bytearray:
    _check_length(table, DENSE_BYTES)
    registers = cpu.zeros(REGISTERS)
    vectors.raise_to_packed(cpu.u8(registers), cpu.view(table), cpu.view(table), REGISTERS)
    return registers


def _is_dense(registers: bytearray) -> bool:
    _check_length(registers, REGISTERS)
    return 3 * (REGISTERS - vectors.count_zeros(cpu.u8(registers), REGISTERS)) > _SPARSE_BYTES


def _raise_dense(data: cpu.Table, index: int, rank: int) -> bool:
    """Four registers fill three bytes, and each lies within the first two or the last two."""
    at = 3 * (index >> 2) + (index >> 1 & 1)
    shift = 6 * (index & 3) - 4 * (index & 2)
    word = data[at] | data[at + 1] << 8
    held = word >> shift & 63
    if held >= rank:
        return False
    cpu.store(data, at, word + ((rank - held) << shift), 2)
    return True


def _index_at(entries: bytes, at: int) -> int:
    return entries[at] << 8 | entries[at + 1]


def _entry(index: int, rank: int) -> int:
    """Its three bytes, as a little-endian number."""
    return index >> 8 | (index & 0xFF) << 8 | rank << 16


def _place_of(entries: bytes, size: int, index: int) -> int:
    """Where a register's entry is or belongs. It bisects with no branch, as each is a toss-up."""
    at = 0
    left = size // 3
    while left:
        half = left >> 1
        at += 3 * (left - half) * (_index_at(entries, at + 3 * half) < index)
        left = half
    return at


def _list_in_use(registers: bytearray) -> bytes:
    """For registers that are not dense."""
    source = cpu.u8(registers)
    entries = cpu.zeros(_SPARSE_BYTES)
    target = cpu.u8(entries)
    size = 0
    for start in range(0, REGISTERS, 8):
        eight = cpu.load64(source, start)
        while eight:
            shift = cpu.trailing_zeros(eight) & 56
            rank = eight >> shift & 0xFF
            eight ^= rank << shift
            cpu.store(target, size, _entry(start + (shift >> 3), rank), 3)
            size += 3
    return cpu.extract(target, 0, size)


def _check_length(data: bytes | bytearray, length: int) -> None:
    if len(data) != length:
        raise ValueError(f"expected {length} bytes of registers")


def _bytes_memory(size: int) -> int:
    return (_BYTES_HEADER + size + 15) & ~15 if size else 0


def _load(source: codec.Decoder, version: int) -> HyperLogLog:
    counter = HyperLogLog()
    counter.origin = source.blob("a HyperLogLog's origin", _LONGEST_ORIGIN)
    if source.uint("a HyperLogLog's encoding", 0, 1):
        counter._adopt(bytearray(source.table(DENSE_BYTES)))
        return counter
    entries = source.blob("a HyperLogLog's number of registers", _SPARSE_BYTES)
    if len(entries) % 3:
        raise codec.DecodeError("a HyperLogLog's last register is cut short")
    source.claim(len(entries))
    data = cpu.view(entries)
    previous = -1
    for at in range(0, len(entries), 3):
        index = _index_at(data, at)
        if not previous < index < REGISTERS or not 0 < data[at + 2] < 64:
            raise codec.DecodeError("a HyperLogLog's register is out of order or out of range")
        previous = index
    counter.entries = entries
    return counter


codec.register("hyperloglog", 1, _load)
