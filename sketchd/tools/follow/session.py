"""Follows a table for as long as nothing breaks.

A stamp is confirmed when its heartbeat comes back through the stream, after every key before it
has been added, and only if the catalog is still as it was before the stream began. A session's
tokens end with it, so nothing that it may have missed is ever vouched for.
"""

import contextlib
import logging
import os
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from sketchd.tools.errors import ToolError
from sketchd.tools.follow.catalog import Table, read_table
from sketchd.tools.follow.changes import BEAT_PREFIX, Changes, KeyWithheld
from sketchd.tools.follow.database import Database, quoted
from sketchd.tools.follow.errors import Interrupted, Refused
from sketchd.tools.follow.link import Link
from sketchd.tools.follow.locator import Locator
from sketchd.tools.follow.options import Options
from sketchd.tools.follow.publication import Publication, Published
from sketchd.tools.follow.rebuilds import Rebuilds
from sketchd.tools.follow.requirements import check_standby_names
from sketchd.tools.follow.scan import Scan, in_background
from sketchd.tools.follow.stream import Stream
from sketchd.tools.follow.values import KINDS, speller

_TURN_SECONDS = 0.02
_HOPELESS_SECONDS = 600
_MOST_BEATS = 10_000

_log = logging.getLogger(__name__)


class _Beat(NamedTuple):
    content: bytes
    stamp: bytes
    sent_at: float


@dataclass(frozen=True)
class Source:
    """The database's side, as it was before the stream began."""

    control: Database
    slot: str
    table: Table
    publication: Publication
    published: Published


class Session:
    def __init__(
        self,
        options: Options,
        source: Source,
        stream: Stream,
        url: str,
        link: Link,
        locator: Locator,
    ) -> None:
        self._options = options
        self._source = source
        self._stream = stream
        self._url = url
        self._link = link
        self._locator = locator
        self._server = server = source.control.identity()
        table = source.table
        spell = speller([KINDS[column.output] for column in table.columns], options.fold)
        leaves, columns = [it.oid for it in table.leaves()], [it.name for it in table.columns]
        self._changes = Changes(table.relations, leaves, columns, spell)
        self._rebuilds = Rebuilds(
            options, url, link, source.slot, lambda: Scan(options, table, spell, server)
        )
        self._beats: deque[_Beat] = deque(maxlen=_MOST_BEATS)
        self._beat_at = 0.0
        self._probe: Future[str | None] | None = None
        self._probed_at = self._trusted_at = time.monotonic()
        self._tolerated_distrust = options.patience
        self._is_behind = False
        self._reached = time.monotonic()  # when the newest heartbeat that came back was sent

    @property
    def has_rebuilt(self) -> bool:
        return self._rebuilds.live_token is not None

    def run(self, on_confirmed: Callable[[], None]) -> NoReturn:
        with contextlib.closing(self._rebuilds):
            while True:
                now, awaited = time.monotonic(), self._rebuilds.awaited_beat()
                if now >= self._beat_at + self._options.beat_interval or (
                    self._beat_at < awaited <= now
                ):
                    self._send_beat()
                    self._watch_addresses()
                    self._watch_lag()
                self._relay()
                if beat := self._returned_beat():
                    self._check_catalog()
                    self._confirm(beat, on_confirmed)

    def _send_beat(self) -> None:
        self._beat_at = time.monotonic()
        stamp = self._link.stamp()
        # The random part tells it from any other session's message.
        beat = _Beat(stamp + b" " + os.urandom(12).hex().encode(), stamp, self._beat_at)
        self._beats.append(beat)
        self._source.control.query(
            "SELECT pg_logical_emit_message(true, %s, %s::text)",
            [BEAT_PREFIX.decode(), beat.content.decode()],
        )
        self._stream.acknowledge()

    def _relay(self) -> None:
        changes = self._changes
        try:
            for data in self._stream.read(_TURN_SECONDS):
                changes.take(data)
        except KeyWithheld as gap:
            table = self._source.table
            relation = table.relations[gap.relation]
            leaves = [it for it in table.leaves() if relation in table.lineage(it)]
            raise Refused(
                f"an update of {relation.name} came without a long part of its key, which calls "
                "for a rebuild. To have PostgreSQL send every part, run:",
                *[f"ALTER TABLE {it.name} REPLICA IDENTITY FULL" for it in leaves],
            ) from None
        if changes.keys:
            self._link.add(changes.keys)
            changes.keys.clear()

    def _returned_beat(self) -> _Beat | None:
        """The newest of this session's that the stream has given."""
        if not self._changes.beats:
            return None
        returned, newest = set(self._changes.beats), None
        self._changes.beats.clear()
        for _ in range(sum(beat.content in returned for beat in self._beats)):
            newest = self._beats.popleft()
        return newest

    def _check_catalog(self) -> None:
        source, options = self._source, self._options
        try:
            table = read_table(source.control, options.table, options.columns)
        except Refused as refusal:
            raise Interrupted(str(refusal)) from None
        if table != source.table:
            change = _change(source.table, table)
            raise Interrupted(f"{source.table.root.name} has changed: {change}")
        if source.publication.read(table) != source.published:
            raise Interrupted(f"the publication {quoted(source.publication.name)} has changed")
        check_standby_names(source.control)

    def _confirm(self, beat: _Beat, on_confirmed: Callable[[], None]) -> None:
        accepted = [self._link.confirm(token, beat.stamp) for token in self._rebuilds.tokens()]
        if accepted:
            on_confirmed()
        self._reached, age = beat.sent_at, time.monotonic() - beat.sent_at
        if self.has_rebuilt and all(accepted):
            self._watch_guard(is_fresh=age < self._options.max_lag / 2)
        # After a long pause the slot may be another follower's, whose rebuild a BEGIN would void.
        if age < self._options.patience / 2:
            self._rebuilds.advance(beat.sent_at)

    def _watch_lag(self) -> None:
        lag = time.monotonic() - self._reached
        if lag > self._options.max_lag + _HOPELESS_SECONDS:
            raise Interrupted(f"the stream is {lag:.0f} s behind, and its slot holds back the WAL")
        is_behind = lag > self._options.max_lag
        if self.has_rebuilt and is_behind != self._is_behind:
            self._is_behind = is_behind
            if is_behind:
                _log.warning('the stream is more than --max-lag behind, so the guard says "maybe"')
            else:
                _log.info("Caught up")

    def _watch_guard(self, is_fresh: bool) -> None:
        """A primary can also doubt a guard whose token is good, until its next rebuild."""
        facts, now = self._link.describe(), time.monotonic()
        self._rebuilds.note_items(facts.get("items", 0))
        if facts.get("trusted", True) or not is_fresh:
            self._trusted_at = now
        elif now - self._trusted_at > self._tolerated_distrust:
            self._rebuilds.ask_for_one(f"the guard is untrusted: {facts['reason'].decode()}")
            self._tolerated_distrust *= 2

    def _watch_addresses(self) -> None:
        """After a failover the old server may live on, with the application gone from it."""
        if self._probe and self._probe.done():
            if moved := self._probe.result():
                raise Interrupted(f"{moved} now leads to another server")
            self._probe = None
        if not self._probe and time.monotonic() - self._probed_at > self._options.patience / 4:
            self._probe, self._probed_at = in_background(self._moved_address), time.monotonic()

    def _moved_address(self) -> str | None:
        with contextlib.suppress(ToolError), Database(self._options, "follow probe") as database:
            if database.identity() != self._server:
                return "--db"
        with contextlib.suppress(ToolError):
            if self._locator.find() != self._url:
                return "--url"
        return None


def _change(old: Table, new: Table) -> str:
    if new.root.oid != old.root.oid:
        return "another table has its name"
    if new.relations.keys() != old.relations.keys():
        return "it has other partitions or children"
    if new.columns != old.columns:
        return "the type of its key was altered"
    return "it, or a part of it, was altered, truncated or rewritten"
