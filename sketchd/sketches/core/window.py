"""The sliding window: a ring of plain sketches, whatever their family.

A window of `seconds` is cut into `slices` equal parts, numbered from the Unix epoch, and each part
that saw a write has a plain sketch. The current part and the `slices` before it are live, so an
event counts for at least `seconds`, and for at most one part longer.

Time only selects the live slices. The stored ring turns when a write changes a new slice, so it is
the same after a replay. A time before the newest slice counts as that slice's own. A write may
be aimed at any live slice.

Layout: the family's header, if any, as reals; uint seconds, slices and the number held; then for
each, oldest first: uint number and renewed, and its sketch.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, Self, cast

from sketchd import chores, cpu
from sketchd.pacing import pace
from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Info, Plan, Sketch, check_size
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.limits import LARGE_TABLE, MAX_TOTAL, SLICE_OBJECT
from sketchd.sketches.core.slices import (
    MAX_SECONDS,
    MAX_SLICES,
    Slice,
    Span,
    discard,
    first_from,
    freeing,
    memory_of,
    total_of,
)

_WINDOW_OBJECTS = 512  # the window, its lists and the span
_SLICE_MICROSECONDS = 4
_UNSETTLED = -1  # as `_end`, while `live` is worked out, so that an exception has that done again


class Cache:
    """What a family has worked out from one set of live slices: all but the newest, and all."""

    def __init__(self) -> None:
        self.older: Any = None
        self.whole: Any = None


class Window(Sketch):
    """`live` holds the slices that count, newest first. If there are any, `head` is the first.

    The ring is never empty: a new one has a blank slice at the epoch, which carries the parameters.
    A family's subclass adds its ways of asking, and replaces what it must of the first part below.
    """

    TAG = ""
    KIND = cast(type, Sketch)  # the very type of every slice
    PARAMETERS = attrgetter("REDIS_TYPE")  # what must be equal in all slices
    TOTAL = "total", MAX_TOTAL  # what the slices' `counted` add up to, and its limit

    @staticmethod
    def read_header(source: codec.Decoder) -> tuple[float, ...]:
        return ()

    @staticmethod
    def sizes(plain: Any) -> tuple[int, int, int]:
        """From a slice's info: a new window's caches, a full slice, and a busy window's caches."""
        return 0, plain["memory"], 0

    def describe(self) -> Info:
        """A plain sketch's info, of the live slices together."""
        raise NotImplementedError

    def write(self, sketch: Sketch, items: Items) -> None:
        """Insert into the slice at `place`, and bring `cache.whole` up to date or drop it."""
        sketch.insert(items)

    def forget(self) -> None:
        """Take note of the live slices, as one has come or gone, or an older one has changed."""

    def probes(self) -> int:
        """The reads at random that it takes to look an item up in one slice."""
        return 1

    def merging_effort(self) -> int:
        """The most microseconds that a read takes to sum up the slices, with nothing cached."""
        return self.effort()

    def recall(self, items: Items) -> None:
        """For a `write` that asks the other slices too: answer with what it needs from them."""
        raise NotImplementedError

    # The rest is the same for every family.

    def __init__(self, span: Span, held: list[Slice], header: tuple[float, ...]) -> None:
        Sketch.__init__(self)
        self.span = span
        cpu.untrack(span)
        self.header = header
        self.number = held[-1].number  # of the current slice
        self.aimed = self.number  # of the slice that writes go to
        self.place = 0  # of that one in `live`, or −1 if it has yet to start
        self._owns_slices = True
        self._start = self._end = 0  # the times for which that stays right
        self._coming: Sketch | None = None  # a blank for the next slice, made early to be warmed
        self.recalled: Items | None = None  # by `recall`, for the items being written
        self._hold(held)

    def __del__(self) -> None:
        try:
            if self._owns_slices and self._other_memory >= LARGE_TABLE:
                chores.add(freeing(self.held[:]))
        except (AttributeError, MemoryError):  # then they are freed at once
            pass

    def frozen(self) -> Self:
        """A reader of the same slices and cache whose time stands still, while nothing writes.

        A job reads through one, as other readers move the window's own time between its steps.
        """
        twin = self._reader(self.held, self.live, self.cache)
        twin.total, twin._other_memory, twin.place = self.total, self._other_memory, self.place
        return twin

    def only(self, held: list[Slice]) -> Self:
        """As `frozen`, but as if it had just these live slices, which come oldest first."""
        twin = self._reader(held or [self.head], held[::-1], Cache())
        twin.total = total_of(held)
        twin._other_memory = first_memory(0) + memory_of(held[:-1])
        return twin

    def _reader(self, held: list[Slice], live: list[Slice], cache: Cache) -> Self:
        twin = self.__new__(type(self))
        twin.span, twin.header, twin.number = self.span, self.header, self.number
        twin.held, twin.live, twin.head, twin.cache = held, live, held[-1], cache
        twin._start, twin._owns_slices = self._start, False
        twin.forget()
        return twin

    def since(self, time: int) -> Self:
        """A reader of the live slices from the one of that time on."""
        number = min(max(self.span.number_at(time), self.number - self.span.slices), self.number)
        held = self.held[first_from(self.held, number) :]
        return self.frozen() if len(held) == len(self.live) else self.only(held)

    def course(self) -> Iterator[tuple[int, Self]]:
        """Oldest first, the start of every live slice, written or not, and a reader of it."""
        held = {each.number: each.sketch for each in self.live}
        empty = self.only([])
        for number in range(max(0, self.number - self.span.slices), self.number + 1):
            pace()
            reader = self.only([Slice(number, held[number])]) if number in held else empty
            yield self.span.start_of(number), reader

    @classmethod
    def plan(cls, span: Span, part: Plan, header: tuple[float, ...] = ()) -> Plan:
        """`part` is the plan of one slice. The size limit applies to the busy window."""
        span.check()
        info = cls._info(span, first_memory(part.memory) + cls.sizes(part.info)[0], part.info)
        check_size(cast(int, info["full_memory"]))
        return Plan(info, lambda: cls(span, [Slice(0, part.build())], header))

    def _hold(self, held: list[Slice]) -> None:
        end, self._end = self._end, _UNSETTLED
        self.held = held
        cpu.untrack(held)
        self.head = held[-1]
        self._other_memory = first_memory(0) + memory_of(held[:-1])
        self._select()
        self.aim(self.aimed)
        self._end = end

    def _first_live(self) -> int:
        """Its place in `held`."""
        return first_from(self.held, self.number - self.span.slices)

    def _select(self) -> None:
        self.live = self.held[self._first_live() :][::-1]
        self.total = total_of(self.live)
        self.cache = Cache()
        self.forget()
        cpu.untrack(self.live)

    def set_time(self, now: int) -> None:
        if not self._start <= now < self._end:
            self._move_to(now)

    def _move_to(self, now: int) -> None:
        number = self.span.number_at(now)
        end, self._end = self._end, _UNSETTLED
        self.number = max(number, self.head.number)
        if end == _UNSETTLED or len(self.held) - self._first_live() != len(self.live):
            self._select()
        self.aim(self.number)
        self._start = self.span.start_of(number)
        self._end = self.span.start_of(number + 1)

    def aim(self, number: int) -> None:
        """Have writes go to that live slice. Whoever names an earlier one aims back at `number`."""
        at = first_from(self.held, number)
        is_held = at < len(self.held) and self.held[at].number == number
        self.aimed = number
        self.place = len(self.held) - 1 - at if is_held else -1
        self.warm = False

    def written(self) -> Any:
        """The sketch that a write would go to, or None if it would start a slice."""
        if self.place <= 0:
            return None if self.place else self.head.sketch
        each = self.live[self.place]
        return each.sketch

    def _current(self) -> Any:
        if self.place >= 0:
            return self.written()
        return self.head.sketch.blank() if self._coming is None else self._coming

    def written_tables(self) -> list[cpu.Table]:
        current: Sketch = self._current()
        if self.place < 0 and current.memory() >= LARGE_TABLE:
            self._coming = current
        return current.written_tables()

    def effort(self) -> int:
        return sum([_SLICE_MICROSECONDS + each.sketch.effort() for each in self.held])

    def insert(self, items: Items) -> None:
        sketch = self._current()
        before = sketch.counted()
        try:
            self.write(sketch, items)
        finally:
            if sketch.changed:  # only then does a new slice turn the ring
                sketch.changed = False
                self.changed = True
                self.total += sketch.counted() - before
                if self.place < 0:
                    self._turn(sketch)
                elif self.place:
                    self._revise()

    def _turn(self, sketch: Sketch) -> None:
        self._coming = None
        first, at = self._first_live(), first_from(self.held, self.aimed)
        gone = self.held[:first]
        self._hold([*self.held[first:at], Slice(self.aimed, sketch), *self.held[at:]])
        discard(gone)

    def _revise(self) -> None:
        """After a write to a slice other than the head."""
        self.cache.older = None
        self._other_memory = first_memory(0) + memory_of(self.held[:-1])
        self.forget()

    def insert_recalled(self, items: Items, recalled: Items) -> None:
        """`recalled` has the same items, which `recall` has answered since the last change."""
        self.recalled = recalled
        try:
            self.insert(items)
        finally:
            self.recalled = None

    def growth(self, items: Items, closely: bool) -> int:
        sketch = self._current()
        growth: int = sketch.growth(items, closely)
        if self.place < 0:
            freed = memory_of(self.held[: len(self.held) - len(self.live)])
            growth += SLICE_OBJECT + sketch.memory() - freed
        return growth

    def counted(self) -> int:
        return self.total

    def prefetch(self, first: int, second: int) -> None:
        self.head.sketch.prefetch(first, second)

    def sketches(self) -> list[Any]:
        """Those of the live slices, newest first."""
        sketches = [each.sketch for each in self.live]
        cpu.untrack(sketches)  # as a family may keep it
        return sketches

    def parts(self) -> list[Any]:
        """Plain sketches, at least one, of all that counts. They are only to be read."""
        return self.sketches() or [self.head.sketch.blank()]

    def family(self) -> str:
        return str(self.head.sketch.family())

    def redis_type(self) -> str:
        return str(self.head.sketch.redis_type())

    def memory(self) -> int:
        sketch: Sketch = self.head.sketch
        return self._other_memory + sketch.memory()

    def info(self) -> Info:
        info = self._info(self.span, self.memory(), self.describe())
        newest = self.span.start_of(self.head.number)
        if 0 < self._start < newest:  # time 0 is no clock's
            info["frozen_until"] = newest
        return info

    def info_effort(self) -> int:
        return _SLICE_MICROSECONDS * len(self.live)

    @classmethod
    def _info(cls, span: Span, memory: int, plain: Info) -> Info:
        _, full_slice, caches = cls.sizes(plain)
        full = _WINDOW_OBJECTS + (span.slices + 1) * (SLICE_OBJECT + full_slice) + caches
        sizes = {"memory": memory, "full_memory": max(memory, full)}
        return {**plain, **sizes, "window": span.seconds, "slices": span.slices}

    def blank(self) -> Self:
        return type(self)(self.span, [Slice(0, self.head.sketch.blank())], self.header)

    def copy(self) -> Self:
        twins: list[Slice] = []
        try:
            for each in self.held:
                pace()
                twins.append(Slice(each.number, each.sketch.copy(), each.renewed))
                twins[-1].sketch.changed = False
        except BaseException:
            discard(twins)
            raise
        return type(self)(self.span, twins, self.header)

    def dump(self, out: codec.Encoder) -> None:
        out.begin(self.TAG)
        for real in self.header:
            out.real(real)
        out.uints(*self.span, len(self.held))
        for each in self.held:
            pace()
            out.uints(each.number, each.renewed)
            each.sketch.dump(out)

    @classmethod
    def load(cls, source: codec.Decoder, version: int) -> Self:
        header = cls.read_header(source)
        seconds = source.uint("the window", 1, MAX_SECONDS)
        slices = source.uint("the number of slices", 1, MAX_SLICES)
        held: list[Slice] = []
        try:
            cls._read_slices(source, slices, held)
        except BaseException:
            discard(held)
            raise
        return cls(Span(seconds, slices), held, header)

    @classmethod
    def _read_slices(cls, source: codec.Decoder, slices: int, held: list[Slice]) -> None:
        earliest, latest = 0, 2**62
        for _ in range(source.uint("the number of slices held", 1, slices + 1)):
            pace()
            number = source.uint("a slice's number", earliest, latest)
            earliest, latest = number + 1, min(latest, number + slices)
            renewed = source.uint("a slice's number of renewed items", 0, 2**62)
            sketch = source.sketch(Sketch)
            held.append(Slice(number, sketch, renewed))
            oldest = held[0].sketch
            if type(sketch) is not cls.KIND or cls.PARAMETERS(sketch) != cls.PARAMETERS(oldest):
                raise codec.DecodeError("a window's slices are not all of its type and size")
        what, limit = cls.TOTAL
        if sum([each.sketch.counted() for each in held]) > limit:
            raise codec.DecodeError(f"a window's {what} is out of range")


def first_memory(blank: int) -> int:
    """What a new window takes without its caches, given the memory of its blank sketch."""
    return _WINDOW_OBJECTS + SLICE_OBJECT + blank
