"""A guard's filter in this process, and the lease under which it may say "absent".

The server confirms no add until every lease granted before it has run out. A lease is counted from
before it was asked for, so the copy has every key that was confirmed before the lease's end. It
may therefore deny a key to any check that began before that end, however late it answers.

Checks take no lock. A `_Held` never changes, and is published only once its filter has all the
digests that came with its lease. A check reads it once, before it probes.
"""

import logging
import math
import os
import threading
import weakref
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import redis

from sketchd.guard.bloom import DIGEST, Bloom
from sketchd.guard.errands import Errand, Steps, clock
from sketchd.guard.exchange import Request
from sketchd.guard.keys import Inquiry, Item
from sketchd.guard.replies import Malformed, read_copy, read_fetch, read_lease
from sketchd.guard.router import Router

MOST_BYTES = 64 * 2**20  # a larger filter is checked on the server

_RATE_MARGIN = 0.999  # this clock may run a little slower than the server's
_REFRESH_SECONDS = 1  # checks that need no lease renew this often, to learn of a rebuild
_YIELD_SECONDS = 0.001  # and while that goes on, they let the event loop turn this often
_ABANDON_SECONDS = 30  # with no reply, another errand takes over
_MOST_ERRANDS = 4  # as a client with no timeout leaves abandoned ones hanging
_MOST_CUT_REPLIES = 64  # in a row
_PROBES_IN_A_STEP = 2048

# Each pause is twice the last, from the least to the most for its cause.
_LEAST_PAUSE = 0.1
_MOST_PAUSE = 2  # no copy, no lease, or no server
_MOST_PAUSE_REFUSED = 30
_MOST_PAUSE_DOWNLOADED = 5  # this one is for each `_PAUSE_BYTES` of a larger filter
_PAUSE_BYTES = 4 * 2**20
_CALM_SECONDS = 60  # a copy that lasts this long resets the pause between downloads

_E = TypeVar("_E", bound=Errand)
_log = logging.getLogger("sketchd.guard")
_copies: "weakref.WeakSet[LocalCopy[Errand]]" = weakref.WeakSet()


@dataclass(slots=True)
class _Held:
    bloom: Bloom
    cursor: bytes | None  # None once it cannot be kept up; its "maybe" is still good
    until: float = -math.inf


class _Backoff:
    def __init__(self) -> None:
        self.until = -math.inf
        self._pause = 0.0

    def extend(self, most: float, scale: float = 1) -> None:
        self._pause = min(max(2 * self._pause, _LEAST_PAUSE), most)
        self.until = clock() + scale * self._pause


class LocalCopy(Generic[_E]):
    """It does nothing unless a check prompts it."""

    def __init__(
        self, kind: type[_E], router: Router, name: str | bytes, fold: bool, timeout: float
    ) -> None:
        self._kind = kind
        self._router = router
        self._name = name
        self._fold = fold
        self._timeout = timeout
        self._held: _Held | None = None
        self._due = -math.inf  # from then on, even a key that the copy has goes to `consult`
        self._requests = _Backoff()
        self._downloads = _Backoff()
        self._complaint: str | None = None
        self._clear_errands()
        _copies.add(self)  # type: ignore[arg-type]

    def _clear_errands(self) -> None:
        self._errands: dict[int, _E] = {}  # unfinished, by turn; `setdefault` picks one starter
        self._turn = 0
        self._absorbing = threading.Lock()  # an abandoned errand may still be in its last step

    def forked(self) -> None:
        """The filter, its cursor and its lease hold in the child too. The errands are gone."""
        self._clear_errands()
        self._router.disown_connections()

    def forget(self) -> None:
        """Drop the filter and stop work on it. The next check starts afresh."""
        for errand in list(self._errands.values()):
            errand.abandon()
        self._held = None
        self._requests, self._downloads = _Backoff(), _Backoff()

    def answer(self, item: Item) -> bool | None:
        """What `check` says, or None if it has to `consult`."""
        held = self._held
        if held is None:
            return None
        if held.bloom.has(item, self._fold):
            return True if clock() < self._due else None
        return False if clock() < held.until else None

    def consult(self, inquiry: Inquiry, began: float, may_wait: bool) -> _E | None:
        """Answers what it can. For the rest, gives an errand to wait for before trying again.

        With None, the rest are for the server.
        """
        held, answers = self._held, inquiry.answers
        if held is not None:
            for at, key in enumerate(inquiry.keys):
                if answers[at] is None:
                    if any(map(held.bloom.has_spelling, key)):
                        answers[at] = True
                    elif began < held.until:
                        answers[at] = False
        now = clock()
        if None not in answers:
            if now >= self._due:
                self._errand(now)
            return None
        if held is not self._held and now < began + self._timeout:  # renewed meanwhile
            return self.consult(inquiry, began, may_wait)
        errand = self._errand(now) if may_wait else None
        if errand is None or errand.is_long or now - errand.stepped > self._timeout:
            return None
        return errand

    def _errand(self, now: float) -> _E | None:
        """The one under way, or a new one if it is time."""
        self._due = now + _YIELD_SECONDS
        turn = self._turn
        if (errand := self._errands.get(turn)) is not None:
            if now - errand.stepped > _ABANDON_SECONDS:
                errand.abandon()
            if not errand.is_over:
                return errand
            self._turn = turn = turn + 1
        held = self._held
        must_download = held is None or held.cursor is None
        ready = max(self._requests.until, self._downloads.until if must_download else -math.inf)
        if now < ready or len(self._errands) >= _MOST_ERRANDS:
            self._due = ready if now < ready else now + _REFRESH_SECONDS
            return None
        mine = self._kind(self._router)
        mine.is_long = must_download
        if (errand := self._errands.setdefault(turn, mine)) is mine:
            try:
                mine.start(self._steps(mine), partial(self._ended, turn))
            except RuntimeError:
                self._requests.extend(_MOST_PAUSE)
                self._ended(turn)
        return errand

    def _ended(self, turn: int) -> None:
        if (errand := self._errands.pop(turn, None)) is not None:
            errand.release()

    def _steps(self, errand: Errand) -> Steps:
        try:
            held = self._held
            if held is None or held.cursor is None:
                errand.prolong()
                self._held = held = yield from self._download()
            if held is not None and (yield from self._renew(held, errand)):
                errand.is_over = True
                self._requests = _Backoff()
                self._due = clock() + _REFRESH_SECONDS
                self._complain(None)
                return
        except (redis.ResponseError, Malformed) as error:
            if not str(error).startswith("STALECURSOR"):
                self._complain(repr(str(error)[:200]))
                self._requests.extend(_MOST_PAUSE_REFUSED)
                return
            self._retire()
        except Exception as error:
            # Checks now ask the server, and report an outage themselves.
            if not isinstance(error, (redis.RedisError, OSError)):
                self._complain(repr(error)[:200])
        self._requests.extend(_MOST_PAUSE)

    def _download(self) -> Generator[Request, object, _Held | None]:
        reply = yield from _ask("GUARD.COPY", self._name)
        if reply is None:
            return None
        cursor, shapes = read_copy(reply)
        if sum(shape.size for shape in shapes) > MOST_BYTES:
            self._complain(f"its filter is larger than {MOST_BYTES >> 20} MB")
            return None
        if clock() > self._downloads.until + _CALM_SECONDS:
            self._downloads = _Backoff()
        bloom, fetched, backoff = None, 0, self._downloads
        try:
            for layer, shape in enumerate(shapes):
                table = bytearray()  # it grows by what arrives, whatever was announced
                while len(table) < shape.size:
                    reply = yield from _ask("GUARD.FETCH", self._name, cursor, layer, len(table))
                    table += (piece := read_fetch(reply, shape.size - len(table)))
                    fetched += len(piece)
                bloom = Bloom(table, shape.hashes, shape.room, bloom)
        finally:
            backoff.extend(_MOST_PAUSE_DOWNLOADED, max(1, fetched / _PAUSE_BYTES))
        assert bloom is not None
        return _Held(bloom, cursor)

    def _renew(self, held: _Held, errand: Errand) -> Generator[Request | None, object, bool]:
        """Whether it got a lease."""
        bloom, cursor = held.bloom, held.cursor
        assert cursor is not None
        stride = DIGEST.size * (1 + _PROBES_IN_A_STEP // bloom.hashes)
        for _ in range(_MOST_CUT_REPLIES):
            noted = clock()
            renewal = read_lease((yield from _ask("GUARD.LEASE", self._name, cursor)))
            replied = clock()
            for start in range(0, len(renewal.digests), stride):
                if start:
                    if renewal.is_cut or clock() - replied > self._timeout / 4:
                        errand.prolong()
                    yield None
                with self._absorbing:
                    has_room = bloom.absorb(renewal.digests[start : start + stride])
                if not has_room:
                    self._retire()
                    return False
            cursor = renewal.cursor
            until = noted + _RATE_MARGIN * renewal.seconds if renewal.seconds else -math.inf
            self._held = _Held(bloom, cursor, until)
            if not renewal.is_cut:
                return renewal.seconds > 0
        return False

    def _retire(self) -> None:
        if (held := self._held) is not None:
            self._held = _Held(held.bloom, None)

    def _complain(self, complaint: str | None) -> None:
        """Only the first of a run of complaints is logged. None ends the run."""
        if complaint and not self._complaint:
            _log.warning("Guard %r is checked on the server: %s", self._name, complaint)
        elif self._complaint and not complaint:
            _log.info("Guard %r is checked locally again", self._name)
        self._complaint = complaint


def _ask(*words: str | bytes | int) -> Generator[Request, object, object]:
    reply = yield words
    if isinstance(reply, Exception):
        raise reply
    return reply


def _in_child() -> None:
    for copy in list(_copies):
        copy.forked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
