"""The merge command: check the destination, gather the sources, find room, combine and store."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from sketchd.commands.framework import parse, windows
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.errors import CommandError
from sketchd.sketches.core.contract import Sketch, SketchError
from sketchd.sketches.core.window import Window

MAX_SOURCES = 10_000

Prepared: TypeAlias = tuple[int, Callable[[], Sketch]]  # the bytes to reserve; what then merges


class Merge:
    """One request. A family's subclass says what differs, and its handler calls `run`.

    The result is built aside, so a merge that is refused changes nothing.
    """

    KINDS: tuple[type[Sketch], type[Window]]
    PREFIX = "ERR"  # put before the text of a SketchError
    MISSING = "ERR not found"
    NO_DESTINATION: tuple[type[Sketch], ...] = (Window,)
    BAD_DESTINATION = "cannot merge into a window"
    MOST_PARTS: float = MAX_SOURCES
    COUNTS_FIRST = False  # a wrong number of keys is reported before a wrong destination

    def __init__(self, call: Call) -> None:
        self.call = call
        self.old: Any = None  # what the destination holds

    def find(self, index: int) -> Any:
        return windows.find(self.call, *self.KINDS, index)

    def places(self) -> Iterable[int]:
        """Read the arguments, and say which words name the sources."""
        error = f"{self.PREFIX} numkeys must be from 1 to {MAX_SOURCES}"
        count = parse.integer_in(self.call.word(2), 1, MAX_SOURCES, error)
        if self.call.word_count() != 3 + count:
            raise SketchError("wrong number of keys")
        return range(3, 3 + count)

    def split(self, source: Any) -> list[Any]:
        """What one source brings. A window brings each of its live slices."""
        return source.parts() if isinstance(source, Window) else [source]

    def prepare(self, parts: list[Any], places: list[int]) -> Prepared:
        """`places` has, for each part, the word that named its source."""
        raise NotImplementedError

    def key_cost(self) -> int:
        return self.call.key_cost(self.call.word(1))

    def run(self) -> None:
        try:
            parts, places = self._gather()
            memory, combine = self.prepare(parts, places)
            self.call.reserve(memory)
            merged = self.call.aside(sum([part.effort() for part in parts]), combine, memory)
        except SketchError as error:
            raise CommandError(f"{self.PREFIX} {error}") from None
        self.call.store(self.call.word(1), merged, keep_deadline=True)
        self.call.reply.ok()

    def _gather(self) -> tuple[list[Any], list[int]]:
        named = self.places() if self.COUNTS_FIRST else None
        self.old = self.find(1)
        if isinstance(self.old, self.NO_DESTINATION):
            raise SketchError(self.BAD_DESTINATION)
        parts: list[Any] = []
        places: list[int] = []
        for index in named or self.places():
            source = self.find(index)
            if source is None:
                raise CommandError(self.MISSING)
            parts += self.split(source)
            places += [index] * (len(parts) - len(places))
            if len(parts) > self.MOST_PARTS:
                raise SketchError(f"a merge takes at most {self.MOST_PARTS} sources and slices")
        return parts, places
