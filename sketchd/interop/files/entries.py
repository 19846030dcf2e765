"""What a file's reader gives. A value's bytes can be read only until the next entry is taken."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Protocol, TypeAlias

from sketchd.interop.files.stream import Stream


class Unread(NamedTuple):
    """A value that is stepped over."""

    type: str  # as TYPE names it
    fault: str = ""  # why, if it is one of the types that sketchd has


class String(NamedTuple):
    data: bytes | None  # None unless it has a length that a HyperLogLog can have


class Payload(NamedTuple):
    """As RESTORE takes it."""

    size: int
    pieces: Iterator[bytes]


class Filter(NamedTuple):
    """A large one of Redis's. Either its payload or its chunks may be read."""

    type: str
    payload: Payload
    header: bytes
    chunks: Iterator[tuple[int, bytes]]


class OwnChunks(NamedTuple):
    """As SKETCH.LOADCHUNK takes them, with their cursors."""

    chunks: Iterator[tuple[int, bytes]]


Value: TypeAlias = Unread | String | Payload | Filter | OwnChunks


class Entry(NamedTuple):
    db: int | None  # None in a file that has no databases
    key: bytes
    deadline: int | None  # in Unix milliseconds
    value: Value


class Reader(Protocol):
    """Each method takes a stream that is just past the magic, and raises DecodeError for damage."""

    keys: Counter[int | None]  # in each database, once it is checked
    warnings: set[str]

    def check(self, stream: Stream) -> None: ...

    def entries(self, stream: Stream) -> Iterator[Entry]:
        """Only after `check`."""
