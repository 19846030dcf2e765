"""The layout of each of an RDB file's types and opcodes, as far as it takes to step over one.

Redis and Valkey agree on the types up to 21, and on the opcodes from 244.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from sketchd.interop import rdb
from sketchd.interop.files.rdb_fields import length, module_fields, skip_string
from sketchd.interop.files.stream import Stream
from sketchd.sketches.core.codec import DecodeError

Step: TypeAlias = Callable[[Stream], object]


class Dialect(NamedTuple):
    name: str
    versions: range
    types: dict[int, tuple[str, Step]]  # with the name that TYPE gives
    opcodes: dict[int, Step]  # those that say nothing that an import needs
    slot_import: int | None = None  # the opcode of slots that are still arriving


def _all(*steps: Step) -> Step:
    def step(stream: Stream) -> None:
        for each in steps:
            each(stream)

    return step


def _counted(*steps: Step) -> Step:
    """A count, and that many times the steps."""

    def step(stream: Stream) -> None:
        for _ in range(length(stream)):
            for each in steps:
                each(stream)

    return step


def _raw(size: int) -> Step:
    return lambda stream: stream.skip(size)


def _fields(stream: Stream) -> None:
    for _ in module_fields(stream):
        pass


def _score_as_text(stream: Stream) -> None:
    size = stream.byte()
    stream.skip(size if size < 253 else 0)  # the rest stand for NaN and the infinities


def _array(stream: Stream) -> None:
    count = length(stream)
    if length(stream):  # it has a place for the next insert
        length(stream)
    for _ in range(count):
        length(stream)  # the index
        tag = length(stream)
        if tag not in _ELEMENTS:
            raise DecodeError(f"an array's element has the unknown tag {tag}")
        _ELEMENTS[tag](stream)


def _stream(version: int) -> Step:
    def since(first: int, *steps: Step) -> Step:
        return _all(*steps) if version >= first else _all()

    consumer = _all(skip_string, _TIME, since(3, _TIME), _counted(_RAW_ID))
    group = _all(
        _all(skip_string, _ID, since(2, length)),  # its name, last ID and entries read
        _counted(_RAW_ID, _TIME, length),  # pending entries, with their deliveries
        _counted(consumer),
        since(5, _counted(_RAW_ID)),  # entries that XNACK has released
    )
    producers = _counted(skip_string, _counted(skip_string, _ID))
    return _all(
        _counted(skip_string, skip_string),  # listpacks, each after its first ID
        _all(length, _ID),  # the length and the last ID
        since(2, _ID, _ID, length),  # the first ID, the highest deleted, and the entries added
        _counted(group),
        since(4, length, length, producers, length, length),  # for idempotent adds
    )


_TIME, _RAW_ID, _ID = _raw(8), _raw(16), _all(length, length)
_ELEMENTS = {0: skip_string, 1: _raw(8), 2: _raw(8), 3: skip_string}
_FIELDS_WITH_TTLS = _counted(length, skip_string, skip_string)

_TYPES: dict[int, tuple[str, Step]] = {
    0: ("string", skip_string),
    1: ("list", _counted(skip_string)),
    2: ("set", _counted(skip_string)),
    3: ("zset", _counted(skip_string, _score_as_text)),
    4: ("hash", _counted(skip_string, skip_string)),
    5: ("zset", _counted(skip_string, _raw(8))),
    7: ("module", _all(length, _fields)),
    9: ("hash", skip_string),  # zipmap
    10: ("list", skip_string),  # ziplist
    11: ("set", skip_string),  # intset
    12: ("zset", skip_string),  # ziplist
    13: ("hash", skip_string),  # ziplist
    14: ("list", _counted(skip_string)),  # ziplists
    15: ("stream", _stream(1)),
    16: ("hash", skip_string),  # listpack
    17: ("zset", skip_string),  # listpack
    18: ("list", _counted(length, skip_string)),  # listpacks and plain nodes
    19: ("stream", _stream(2)),
    20: ("set", skip_string),  # listpack
    21: ("stream", _stream(3)),
}
_OPCODES: dict[int, Step] = {
    244: _all(length, length, length),  # a slot, and its sizes
    245: skip_string,  # a library of functions
    247: _all(length, _fields),  # a module's own data
    248: length,  # the next key's idle time
    249: _raw(1),  # the next key's frequency
    251: _all(length, length),  # a database's sizes
}

REDIS = Dialect(
    "Redis",
    range(5, rdb.VERSION + 1),  # earlier ones have no checksum
    {
        **_TYPES,
        22: ("hash", _FIELDS_WITH_TTLS),  # this and the next are of 7.4's release candidates
        23: ("hash", skip_string),
        24: ("hash", _all(_TIME, _FIELDS_WITH_TTLS)),
        25: ("hash", _all(_TIME, skip_string)),
        26: ("stream", _stream(4)),
        27: ("stream", _stream(5)),
        28: ("array", _array),
    },
    {**_OPCODES, 243: _counted(_raw(4), _fields)},  # modules' notes on the next key
)
VALKEY = Dialect(
    "Valkey",
    range(80, 81),
    {**_TYPES, 22: ("hash", _counted(skip_string, skip_string, _TIME))},
    {**_OPCODES, 243: _all(skip_string, _counted(length, length))},
    slot_import=243,
)
