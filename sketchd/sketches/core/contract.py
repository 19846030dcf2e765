"""What every sketch offers, so that keys, memory limits and persistence need know no type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, cast

from sketchd import cpu
from sketchd.sketches.core.encoder import Encoder
from sketchd.sketches.core.items import Items

MAX_SKETCH_BYTES = 64 * 2**30

_AHEAD = 8  # items between an item's prefetch and its use

Info: TypeAlias = dict[str, int | float | str | bool | None]


class SketchError(ValueError):
    """A sketch cannot be made or changed as asked. Nothing has changed."""


class NoRoom(MemoryError):
    """Refused for lack of memory. Unlike after any other MemoryError, nothing has changed."""


class Sketch:
    """A mutator sets `changed` before it alters what `dump` writes; nothing else alters that.

    It may put the flag back if it has altered nothing after all. The engine logs a request only if
    it finds the flag set, and clears it. After an exception, a clear flag means that all is as it
    was; with a set one the sketch must still be within its bounds, and dump what will load.
    """

    FAMILY = ""  # the group of the commands that create it, if an add may do so
    REDIS_TYPE = ""  # the name that TYPE gives

    def __init__(self) -> None:
        self.changed = False
        self.warm = False  # its `written_tables` are known to take inserts with no page faults

    def family(self) -> str:
        return self.FAMILY

    def redis_type(self) -> str:
        return self.REDIS_TYPE

    def memory(self) -> int:
        """Bytes held, the objects included. It is asked after every write, so it is cheap."""
        raise NotImplementedError

    def insert(self, items: Items) -> None:
        """Add the items in turn. The family says which `amounts` it reads and what it answers."""
        raise NotImplementedError

    def query(self, items: Items) -> None:
        """Look the items up, and leave what is known of each in `answers`."""
        raise NotImplementedError

    def growth(self, items: Items, closely: bool) -> int:
        """The most bytes by which inserting the items could grow it; negative if that frees some.

        The plain figure is cheap. The close one is no higher, and may overwrite `answers`.
        """
        return 0

    def written_tables(self) -> list[cpu.Table]:
        """Those that the next insert would write to at random, if they can be large."""
        return []

    def effort(self) -> int:
        """Roughly the microseconds that it takes to copy, dump or merge it."""
        return self.memory() >> 10

    def batch_effort(self, count: int, adding: bool) -> int:
        """Roughly the microseconds for that many adds or lookups; 0 keeps them from a long job."""
        return 0

    def counted(self) -> int:
        """The sum of all that was added, in a family that limits it."""
        return 0

    def foresee(self, item: Items) -> None:
        """Start to load what a request further down a pipeline will touch for its one item."""
        hashes = item.hashes()
        self.prefetch(hashes[0], hashes[1])

    def prefetch(self, first: int, second: int) -> None:
        """Start to load the cache lines that an item with these hash halves would touch."""

    def prefetch_ahead(self, hashes: "memoryview[int]", at: int, count: int) -> None:
        """Called before each item of a batch, it has the next few items' cache misses overlap."""
        for ahead in range(at + _AHEAD if at else 1, min(at + _AHEAD + 1, count)):
            self.prefetch(hashes[2 * ahead], hashes[2 * ahead + 1])

    def insert_list(self, items: list[bytes]) -> Items:
        view = Items.of(items)
        self.insert(view)
        return view

    def query_list(self, items: list[bytes]) -> Items:
        view = Items.of(items)
        self.query(view)
        return view

    def info(self) -> Info:
        """The fields of SKETCH.INFO, at no more cost than `info_effort` says."""
        raise NotImplementedError

    def info_effort(self) -> int:
        """Roughly the microseconds that `info` would take now, if they grow with the sketch."""
        return 0

    def set_time(self, now: int) -> None:
        """Tell a window the Unix time, in milliseconds, of the calls that follow."""

    def relocate(self) -> None:
        """Tell a guard that it has reached its key by rename, copy or restore, and not by adds."""

    def blank(self) -> "Sketch":
        """An empty sketch with the same parameters."""
        raise NotImplementedError

    def copy(self) -> "Sketch":
        """An independent sketch with the same contents. Like `dump`, it calls `pace` if long."""
        raise NotImplementedError

    def dump(self, out: Encoder) -> None:
        """Write `out.begin(tag)` and then the fields that the tag's loader reads."""
        raise NotImplementedError


@dataclass(frozen=True)
class Plan:
    """A sketch's size and error, known before anything is allocated."""

    info: Info  # what `info()` will say of the new sketch
    build: Callable[[], Sketch]

    def __post_init__(self) -> None:
        check_size(self.memory)

    @property
    def memory(self) -> int:
        memory = self.info["memory"]
        assert isinstance(memory, int)
        return memory

    @property
    def full_memory(self) -> int:
        """Of a sketch that takes its memory as it fills; else 0."""
        return cast(int, self.info.get("full_memory", 0))


def check_size(size: float) -> None:
    if size > MAX_SKETCH_BYTES:
        raise SketchError(f"the sketch would pass the size limit of {MAX_SKETCH_BYTES >> 30} GB")
