"""Reads keys for the metrics, without keeping clients waiting."""

import asyncio
import itertools
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import hiredis

from sketchd import cpu
from sketchd.engine import dispatch
from sketchd.engine.deadlines import Entry
from sketchd.engine.outcomes import DONE, WAITING
from sketchd.engine.session import Session
from sketchd.engine.state import Engine
from sketchd.protocol.request import Request
from sketchd.trust.rule import describe

_TURN_NS = 500_000
# Work that is not done after this many turns rests between them, to take a tenth of the CPU.
_EAGER_TURNS = 200
_REST_SECONDS = 0.005
_BRIEF_MICROSECONDS = 500
_PARSED_AT_ONCE = 64 * 1024
_FIRST_HEADER = 32  # bytes, at most


class Errand:
    """Work that a scrape starts, and that goes on if the scrape cannot wait for it."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._work = work
        self._task: asyncio.Task[None] | None = None

    async def wait(self, seconds: float) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        done, _ = await asyncio.wait([self._task], timeout=seconds)
        for task in done:
            if not task.cancelled():
                task.result()  # so that a fault fails the scrape

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()


class Unanswered(Exception):
    """The key has gone or changed its type, or the data is still loading."""


class Reader:
    """For one pass over some keys. It counts in none of the server's statistics."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._turns = 0
        self._turn_ends = cpu.monotonic_ns() + _TURN_NS

    async def give_way(self) -> None:
        """If its turn is over."""
        if cpu.monotonic_ns() >= self._turn_ends:
            self._turns += 1
            await asyncio.sleep(0 if self._turns < _EAGER_TURNS else _REST_SECONDS)
            self._turn_ends = cpu.monotonic_ns() + _TURN_NS

    async def entries(self) -> AsyncIterator[tuple[int, Entry]]:
        """Each with its database. From the top down, as SCAN goes, so none that stays is missed."""
        engine, db = self._engine, 0
        while db < len(engine.keyspace.databases):
            place = sys.maxsize
            while place := min(place, len(order := engine.keyspace.database(db).order)):
                place -= 1
                if self._is_live(order[place]):
                    yield db, order[place]
                await self.give_way()
            db += 1

    def entry(self, db: int, key: bytes) -> Entry:
        entry = self._engine.keyspace.database(db).get(key)
        if entry is None or not self._is_live(entry):
            raise Unanswered
        return entry

    async def info(self, db: int, entry: Entry) -> dict[str, Any]:
        """The fields of SKETCH.INFO."""
        value = entry.value
        value.set_time(self._engine.window_time(self._now()))
        if value.info_effort() < _BRIEF_MICROSECONDS:
            return describe(value, self._engine.guards)
        pieces = await self._run(db, "SKETCH.INFO", entry.key)
        parser = hiredis.Reader(encoding="utf-8")
        parser.feed(b"".join(pieces))
        return dict(parser.gets())

    async def first(self, count: int, db: int, *words: object) -> list[Any]:
        """The first elements of a command's array. The rest, which may be millions, is not read."""
        pieces = [memoryview(piece) for piece in await self._run(db, *words) if len(piece)]
        pieces[0] = pieces[0][bytes(pieces[0][:_FIRST_HEADER]).index(b"\n") + 1 :]
        parser, elements = hiredis.Reader(notEnoughData=...), list[Any]()
        for piece in pieces:
            for start in range(0, len(piece), _PARSED_AT_ONCE):
                parser.feed(piece[start : start + _PARSED_AT_ONCE])
                elements += itertools.islice(iter(parser.gets, ...), count - len(elements))
                if len(elements) == count:
                    return elements
                await self.give_way()
        return elements

    async def _run(self, db: int, *words: object) -> list[cpu.Bytes]:
        """As for a client, so a read that takes long is a long job."""
        if db >= self._engine.databases:  # it was stored under a higher setting
            raise Unanswered
        session, woken = Session(self._engine), asyncio.Event()
        session.select(db)
        session.wake, session.reply.resp3, session.reads_replicas = woken.set, True, True
        request = Request.of([it if isinstance(it, bytes) else str(it).encode() for it in words])
        try:
            outcome = self._uncounted(session, lambda: dispatch.execute(session, request))
            while outcome == WAITING:
                await woken.wait()
                woken.clear()
                outcome = self._uncounted(session, lambda: dispatch.resume(session))
        finally:
            session.stop_waiting()
        if outcome != DONE:
            raise Unanswered
        return session.reply.take_pieces()

    def _uncounted(self, session: Session, step: Callable[[], int]) -> int:
        engine = self._engine
        counts = engine.keyspace_hits, engine.keyspace_misses, dict(engine.error_counts)
        session.now = self._now()
        try:
            return step()
        finally:
            engine.keyspace_hits, engine.keyspace_misses = counts[:2]
            engine.error_counts.clear()
            engine.error_counts.update(counts[2])

    def _is_live(self, entry: Entry) -> bool:
        return not entry.deadline or entry.deadline > self._now()

    def _now(self) -> int:
        return self._engine.tell_time(cpu.unix_ms(), cpu.monotonic_ns() / 1e9)
