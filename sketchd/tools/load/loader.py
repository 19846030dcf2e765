"""Takes rows to their sketches, gathered by key and slice so that requests are few."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import redis

from sketchd.tools.errors import InputError, ToolError
from sketchd.tools.load import times, values
from sketchd.tools.load.sender import Sender
from sketchd.tools.load.targets import DEFAULT_MAX_KEYS, MAX_GROUP_BYTES, Target, Targets
from sketchd.tools.readers.files import Files
from sketchd.tools.readers.remarks import Remarks
from sketchd.tools.readers.rows import Rows
from sketchd.tools.wording import counted, shown

MAX_REPEATS = 10_000_000

_ROWS_FOR_A_REQUEST = 256  # on average, past which waiting for more gains little
_MAX_HELD_ROWS = 1 << 17
_MAX_HELD_BYTES = 8 << 20
_TOO_OLD = "before the window"


@dataclass(frozen=True)
class Job:
    """What to load, and where. Each column is given by its name."""

    key: str
    column: str | None = None  # None for whole lines
    by: tuple[str, ...] = ()
    time: str | None = None
    weight: str | None = None
    per: str | None = None
    time_format: str | None = None
    trim: bool = False
    max_keys: int = DEFAULT_MAX_KEYS

    def names(self) -> tuple[str, ...]:
        """In the order of a batch's columns."""
        names = (self.column, *self.by, self.time, self.weight)
        return tuple(name for name in names if name is not None)

    def time_index(self) -> int | None:
        return None if self.time is None else 1 + len(self.by)

    def is_split(self) -> bool:
        return bool(self.by or self.per)


class Loader:
    def __init__(self, client: Any, job: Job, remarks: Remarks) -> None:
        self._client = client
        self._job = job
        self._remarks = remarks
        self._time = job.time_index()
        self._weight = None if job.weight is None else len(job.names()) - 1
        self._read_time = times.reader(job.time_format)
        self.targets = Targets(client, job.key, len(job.by), job.weight is not None, job.max_keys)
        self._only = [] if job.is_split() else self.targets.find([()])
        self._sender = Sender(client, job.weight is not None, self.targets.restore)
        # By target, or by a window's target and the start of a slice.
        self._held: defaultdict[Any, list[bytes]] = defaultdict(list)
        self._held_rows = self._held_bytes = 0

    @property
    def loaded(self) -> int:
        return self._sender.loaded

    def load(self, files: Files, read: Callable[[int], None]) -> None:
        """Raises ToolError unless every item is taken. `read` is told of each run of bytes."""
        sender = self._sender
        try:
            problem = self._feed(files, read)
            self._release()
            sender.settle()
        except KeyboardInterrupt:
            raise ToolError(f"interrupted, {self._unconfirmed()}") from None
        except redis.RedisError as error:
            cause = str(error).rstrip(".")
            raise ToolError(f"lost the server, {self._unconfirmed()}: {cause}") from None
        self._remarks.skipped[_TOO_OLD] += sender.too_old
        if sender.refused:
            problem = f"the server refused {counted(sender.refused, 'item')}: {sender.refusal}"
        if problem:
            raise ToolError(problem)

    def _unconfirmed(self) -> str:
        return f"with {counted(self._sender.unconfirmed, 'item')} unconfirmed"

    def _feed(self, files: Files, read: Callable[[int], None]) -> str:
        """Why it stopped early, if that was for the input or a key."""
        try:
            for rows in files.batches(read):
                self._take(self._understood(rows))
                if files.would_wait():
                    self._release()
                    self._sender.settle()  # a refusal must not wait for the next rows
                if self._sender.refused:
                    break
        except (InputError, OSError) as error:
            return f"{self._remarks.file}: {error}"
        except ToolError as error:
            return str(error)
        return ""

    def _understood(self, rows: Rows) -> Rows:
        """Those that have every value, with times and weights read."""
        job, remarks = self._job, self._remarks
        trim = job.trim or any(target.kind.numeric for target in self._only)
        count = len(rows.lines)
        rows = values.filled(rows, 0, trim, remarks)
        remarks.blank += count - len(rows.lines)
        if self._time is not None:
            rows = values.converted(rows, self._time, self._read_time, "time", remarks)
        if self._weight is not None:
            rows = values.converted(rows, self._weight, values.weight, "weight", remarks)
        for index, name in enumerate(job.by, 1):
            count = len(rows.lines)
            rows = values.filled(rows, index, job.trim, remarks)
            remarks.skipped[f"with no value for --by {shown(name)}"] += count - len(rows.lines)
            if max(map(len, rows.columns[index]), default=0) > MAX_GROUP_BYTES:
                rows = values.converted(rows, index, _group, "group", remarks)
        return rows

    def _take(self, rows: Rows) -> None:
        """From here on, the last column holds each row's target."""
        job, remarks = self._job, self._remarks
        if self._only:
            rows.columns.append(self._only * len(rows.lines))
        else:
            parts = rows.columns[1 : 1 + len(job.by)]
            if job.per and self._time:
                parts.append(times.periods(rows.columns[self._time], job.per))
            rows.columns.append(self.targets.find(list(zip(*parts, strict=True))))
        kinds = {target.kind for target in self._only or set(rows.columns[-1])}
        if any(kind.numeric for kind in kinds) and not values.are_numbers(rows.columns[0]):
            numeric = (target.kind.numeric for target in rows.columns[-1])
            rows = values.converted(rows, 0, values.number, "number", remarks, numeric)
        if self._weight and any(kind.repeats for kind in kinds):
            repeating = (target.kind.repeats for target in rows.columns[-1])
            rows = values.converted(rows, self._weight, _repeats, "weight", remarks, repeating)
        is_sliced = self._time is not None and self.targets.has_window
        self._hold(self._in_slices(rows) if is_sliced else rows, bool(self._only) and not is_sliced)

    def _in_slices(self, rows: Rows) -> Rows:
        """With its slice's start beside each window, and without the events that none holds."""
        assert self._time
        now = int(1000 * (time.time() + self._clock_offset))
        places: list[object] = []
        too_old = 0
        events = zip(rows.lines, rows.columns[self._time], rows.columns[-1], strict=True)
        for line, moment, target in events:
            window, slices = target.window, target.slices
            if not window:
                places.append(target)
            elif (number := moment * slices // window) < now * slices // window - slices:
                places.append(None)
                too_old += 1
            elif (moment - now) * slices > window:
                places.append(None)
                self._remarks.bad(
                    line,
                    f"its time is {(moment - now) / 1000:,.0f} s in the future, by the server's "
                    "clock; a time with no offset is taken for UTC",
                )
            else:
                places.append((target, -(-number * window // slices)))
        self._remarks.skipped[_TOO_OLD] += too_old
        rows.columns[-1] = places
        return rows if all(places) else rows.only(places)

    @cached_property
    def _clock_offset(self) -> float:
        """The server's lead. Measured after its reply, it makes no event look older than it is."""
        try:
            seconds, microseconds = self._client.time()
        except redis.ResponseError as error:
            raise ToolError(f"cannot ask the server for its TIME: {error}") from None
        return float(seconds + microseconds / 1e6 - time.time())

    def _hold(self, rows: Rows, in_one_place: bool) -> None:
        items, places, held = rows.columns[0], rows.columns[-1], self._held
        if self._weight:
            for place, item, weight in zip(places, items, rows.columns[self._weight], strict=True):
                held[place] += item, weight
        elif in_one_place and items:
            held[places[0]] += items
        else:
            for place, item in zip(places, items, strict=True):
                held[place].append(item)
        self._held_rows += len(items)
        if self._held_rows < min(_MAX_HELD_ROWS, _ROWS_FOR_A_REQUEST * len(held)):
            self._held_bytes += sum(map(len, items))
            if self._held_bytes < _MAX_HELD_BYTES and len(held) < _MAX_HELD_ROWS // 4:
                return
        self._release()

    def _release(self) -> None:
        for place, words in self._held.items():
            if self._sender.refused:
                break
            target, moment = (place, None) if isinstance(place, Target) else place
            self._sender.add(target, moment, words)
        self._held.clear()
        self._held_rows = self._held_bytes = 0
        self._sender.push()


def _group(cell: bytes) -> bytes:
    if len(cell) > MAX_GROUP_BYTES:
        raise ValueError(f"is too long for a group, which has up to {MAX_GROUP_BYTES:,} bytes")
    return cell


def _repeats(weight: bytes) -> bytes:
    if int(weight) > MAX_REPEATS:
        raise ValueError(f"is over {MAX_REPEATS:,}, the most weight for a sketch that adds singly")
    return weight
