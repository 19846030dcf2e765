"""A Bloom filter of a table's keys that knows whether it is complete.

It denies an item only while it is trusted: a rebuild has been committed, and no add since that
rebuild began can have been lost. At any other time it admits everything. A rebuild fills a second
filter, which gets every add too, and so is complete when it takes the live one's place.

A filter with a MAXLAG is kept complete by a feed, which confirms from time to time how far it has
come. Such a filter also needs a confirmation that is younger than that.

Layout "guard" 1: blob reason for distrust, empty if trusted; blob token, empty if void; then for
the live filter and for the next one: uint 0, or uint 1 and a "bloom" sketch.
Layout 2 is only for a guard with a MAXLAG. It goes on: blob the live filter's token; uint its
MAXLAG and the Unix time of its commit; uint the next filter's MAXLAG and the Unix time of its
beginning. Times are in milliseconds. All of a filter's fields are empty or 0 if it has no MAXLAG.
"""

from sketchd import cpu
from sketchd.sketches.bloom.interface import Filter
from sketchd.sketches.bloom.limits import ADDED, FULL, PRESENT
from sketchd.sketches.bloom.structure import Bloom
from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Info, Plan
from sketchd.sketches.core.items import Items
from sketchd.trust.ring import Ring
from sketchd.trust.verdict import NEVER, Verdict

TOKEN_LENGTH = 32
MAX_REASON_LENGTH = 200
MAX_LAG_MS = 30 * 86_400_000
GUARD_OBJECT = 448  # with its tokens and reason

NEVER_BUILT = "no rebuild has been committed yet"
WAS_RESET = "the key was reset"
WAS_MOVED = "the key arrived by rename, copy or restore"
COULD_NOT_GROW = "an add was refused: a filter could not grow"
UNCONFIRMED = "no stamp has been confirmed on this server"
NO_TERM = "this server does not hold its shard's term"
LAGGING = "the newest confirmed stamp is older than MAXLAG"

_NO_FILTER: Info = {
    **dict.fromkeys(("capacity", "items", "bits", "hashes", "layers", "expansion"), 0),
    "fill": 0.0,
    "target_error": None,
}
_UNOWNED = Verdict()


class Guard(Filter):
    def __init__(self) -> None:
        Filter.__init__(self)
        self.live: Bloom | None = None
        self.next: Bloom | None = None
        self.token = b""  # it outlives its commit, so that the commit can be repeated
        self.reason = NEVER_BUILT
        self.live_token = b""  # with a MAXLAG; unlike `token`, it outlives later rebuilds
        self.live_max_lag = self.next_max_lag = 0  # the first stays when its filter is dropped
        self.rebuilt_at = self.rebuild_began_at = 0  # stored only with a MAXLAG; 0 if unknown
        # The rest is not stored, so it may change answers but never what is stored.
        self.verdict = _UNOWNED
        self.live_doubt = ""
        self.next_doubt = ""
        # When each filter's rebuild began, if that was since this server last became the primary.
        self.live_began = self.next_began = NEVER
        # When each filter's newest confirmed stamp was taken.
        self._live_confirmed = self._next_confirmed = NEVER
        self.ring: Ring | None = None  # while clients keep copies of the live filter
        # Unix times. A rebuild that came in a snapshot is idle from the guard's first use.
        self._now = self._loaded_at = 0

    @staticmethod
    def plan(error: float, capacity: int, max_lag: int = 0) -> Plan:
        """A guard at the start of its first rebuild."""
        outline = Bloom.outline(error, capacity)
        info = _rebuilding(outline, max_lag).info()
        return Plan(info, lambda: _rebuilding(outline.blank(), max_lag))

    def set_time(self, now: int) -> None:
        self._now = now
        if not self._loaded_at:
            self._loaded_at = now

    def is_trusted(self) -> bool:
        if self.live_max_lag and self._lag_left() <= 0:
            return False
        if self.verdict.seconds >= self.verdict.term_ends:
            return False
        return not (self.reason or self.live_doubt or self.verdict.doubt)

    def _lag_left(self) -> float:
        return self._live_confirmed + self.live_max_lag / 1000 - self.verdict.seconds

    def certain_for(self) -> float:
        """The seconds for which a copy that has every add so far may be trusted, at most."""
        if not (self.verdict.is_primary and self.is_trusted()):
            return 0.0
        left = self.verdict.term_ends - self.verdict.seconds
        return min(left, self._lag_left()) if self.live_max_lag else left

    def has_feed(self) -> bool:
        return bool(self.live_max_lag or self.next_max_lag)

    def begin(self, token: bytes, empty: Bloom, max_lag: int = 0) -> None:
        if self.reason:
            self.live = self.ring = None  # it will never answer again, and its memory may be needed
            self.live_max_lag = max_lag
            self.rebuilt_at = 0
        self.next = empty
        self.next_max_lag = max_lag
        self._next_confirmed = NEVER
        self.rebuild_began_at = self._now
        self.warm = False
        self.next_doubt = ""
        self.next_began = self.verdict.seconds if self.verdict.is_primary else NEVER
        self._loaded_at = self._now
        self.token = token
        self.changed = True

    def freed_by_begin(self) -> int:
        freed = 0 if self.next is None else self.next.memory()
        return freed + (self.live.memory() if self.reason and self.live is not None else 0)

    def is_rebuilding(self, token: bytes) -> bool:
        return self.next is not None and token == self.token

    def load(self, items: Items) -> bool:
        """Add to the next filter alone. If it cannot take them all, the rebuild is over."""
        assert self.next is not None
        self._loaded_at = self._now
        self._insert_into(self.next, items)
        if refusal(items):
            self.abort()
        return self.next is not None

    def commit(self, token: bytes) -> bool:
        """False if the token is void."""
        if self.is_rebuilding(token):
            self.live = self.next
            self.ring = None
            self.live_token = token if self.next_max_lag else b""
            self.live_max_lag = self.next_max_lag
            self._live_confirmed = self._next_confirmed
            self.rebuilt_at = self._now
            self.live_doubt = self.next_doubt
            self.live_began = self.next_began
            self.reason = ""
            self._end_rebuild()
        return bool(token) and token in (self.token, self.live_token)

    def abort(self) -> None:
        self.token = b""
        self._end_rebuild()

    def _end_rebuild(self) -> None:
        self.next = None
        self.next_max_lag = self.rebuild_began_at = 0
        self.changed = True

    def is_fed_by(self, token: bytes) -> bool:
        """Whether it is the token of a filter with a MAXLAG."""
        if self.is_rebuilding(token):
            return self.next_max_lag > 0
        return bool(token) and token == self.live_token

    def confirm(self, token: bytes, taken_at: float) -> None:
        """For a token that it is fed by."""
        if self.is_rebuilding(token):
            self._next_confirmed = max(self._next_confirmed, taken_at)
        else:
            self._live_confirmed = max(self._live_confirmed, taken_at)

    def forget_clients(self) -> None:
        """A feed's confirmations and the copies' cursors hold for one key of one primary."""
        self._live_confirmed = self._next_confirmed = NEVER
        self.ring = None

    def distrust(self, reason: str) -> None:
        """An add may have been lost, to the live filter and to the next one alike."""
        assert _is_reason(reason)
        if self.token or self.live_token or reason != self.reason:
            self.reason = reason
            self.live_token = b""
            self.abort()

    def doubt(self, reason: str) -> None:
        """Like `distrust`, but not stored, and lifted by an empty reason.

        A rebuild that is under way is as doubtful as the live filter, so only a later one helps.
        """
        self.live_doubt = self.next_doubt = reason

    def beginnings(self) -> list[float]:
        """Of the filters that may yet deny an item."""
        live = [] if self.reason else [self.live_began]
        return live if self.next is None else [*live, self.next_began]

    def relocate(self) -> None:
        self.distrust(WAS_MOVED)
        self.forget_clients()

    def insert(self, items: Items) -> None:
        must_log = self.verdict.admit_add()
        outcomes = None if self.next is None else bytearray(items.count)  # before any change
        if self.ring is not None:
            self.ring.record(items)
        self._insert_into(self.live, items)
        if outcomes is not None:
            # Whatever the live filter said: its false positives are not the next one's.
            for at in range(items.count):
                outcomes[at] = items.answers[at]
            self._insert_into(self.next, items)
            for at in range(items.count):
                outcome = outcomes[at]
                if items.answers[at] <= ADDED or items.answers[at] < outcome:
                    items.answers[at] = outcome
        if refusal(items):
            self.distrust(COULD_NOT_GROW)
        else:
            self.changed |= must_log
        if not self.is_trusted():
            for at in range(items.count):
                if items.answers[at] == ADDED:
                    items.answers[at] = PRESENT  # "new" would be a denial

    def _insert_into(self, bloom: Bloom | None, items: Items) -> None:
        if bloom is None:
            items.set_answers(PRESENT)
        else:
            try:
                bloom.insert(items)
            finally:
                self.changed |= bloom.changed
                bloom.changed = False

    def query(self, items: Items) -> None:
        if self.live is None or not self.is_trusted():
            self.verdict.untrusted += items.count
            items.set_answers(1)
        else:
            self.live.query(items)
            maybe = items.count_answers(1)
            self.verdict.maybe += maybe
            self.verdict.absent += items.count - maybe

    def prefetch(self, first: int, second: int) -> None:
        if self.live is not None:
            self.live.prefetch(first, second)

    def growth(self, items: Items, closely: bool) -> int:
        """If both filters would grow, each must fit in half of the room."""
        live = 0 if self.live is None else self.live.growth(items, closely)
        upcoming = 0 if self.next is None else self.next.growth(items, closely)
        return 2 * max(live, upcoming) if live and upcoming else live + upcoming

    def written_tables(self) -> list[cpu.Table]:
        return [bloom.newest.table for bloom in (self.live, self.next) if bloom is not None]

    def memory(self) -> int:
        memory = GUARD_OBJECT
        if self.live is not None:
            memory += self.live.memory()
        if self.next is not None:
            memory += self.next.memory()
        return memory

    def info(self) -> Info:
        shown = self.live or self.next
        reason = self.reason or self.live_doubt or self.verdict.doubt
        if not reason and self.verdict.seconds >= self.verdict.term_ends:
            reason = NO_TERM
        is_confirmed = self.live is not None and self._live_confirmed > NEVER
        if not (reason or self.is_trusted()):
            reason = LAGGING if is_confirmed else UNCONFIRMED
        info = {**(shown.info() if shown else _NO_FILTER), "type": "guard", "memory": self.memory()}
        if reason:
            info["current_error"] = 1.0
        info["trusted"] = not reason
        info["reason"] = reason or None
        info["rebuilding"] = self.next is not None
        info["rebuild_items"] = 0 if self.next is None else self.next.info()["items"]
        idle = max(0, self._now - self._loaded_at) // 1000
        info["rebuild_idle"] = None if self.next is None else idle
        info["max_lag"] = self.live_max_lag or None
        lag = self.verdict.seconds - self._live_confirmed
        info["lag"] = int(1000 * lag) if is_confirmed else None
        info["rebuilt_at"] = self.rebuilt_at or None
        info["rebuild_began_at"] = self.rebuild_began_at or None
        return info

    def blank(self) -> "Guard":
        shown = self.live or self.next
        empty = Guard()
        empty.live = None if shown is None else shown.blank()
        empty.reason = WAS_RESET
        empty.live_max_lag = self.live_max_lag
        return empty

    def copy(self) -> "Guard":
        twin = Guard()
        twin.live = None if self.live is None else self.live.copy()
        twin.next = None if self.next is None else self.next.copy()
        twin.token = self.token
        twin.reason = self.reason
        twin.live_token = self.live_token
        twin.live_max_lag, twin.next_max_lag = self.live_max_lag, self.next_max_lag
        twin.rebuilt_at, twin.rebuild_began_at = self.rebuilt_at, self.rebuild_began_at
        twin.live_doubt = self.live_doubt
        twin.next_doubt = self.next_doubt
        return twin

    def dump(self, out: codec.Encoder) -> None:
        out.begin("guard", 2 if self.has_feed() else 1)
        out.blob(self.reason.encode())
        out.blob(self.token)
        for bloom in (self.live, self.next):
            out.uint(bloom is not None)
            if bloom is not None:
                bloom.dump(out)
        if self.has_feed():
            out.blob(self.live_token)
            # A replica may not know a time that layout 1 left out, and has to hold the same bytes.
            out.uints(self.live_max_lag, self.rebuilt_at if self.live_max_lag else 0)
            out.uints(self.next_max_lag, self.rebuild_began_at if self.next_max_lag else 0)


def refusal(items: Items) -> int:
    """FULL or CANNOT_GROW if that came of any add, or else 0."""
    found = 0
    for at in range(items.count):
        if items.answers[at] > ADDED and found != FULL:
            found = items.answers[at]
    return found


def _is_reason(text: str) -> bool:
    return 0 < len(text) <= MAX_REASON_LENGTH and text.isascii() and text.isprintable()


def _rebuilding(empty: Bloom, max_lag: int) -> Guard:
    guard = Guard()
    guard.begin(b"0" * TOKEN_LENGTH, empty, max_lag)
    return guard


def _load(source: codec.Decoder, version: int) -> Guard:
    guard = Guard()
    guard.reason = source.blob("a guard's reason", MAX_REASON_LENGTH).decode("latin-1")
    guard.token = source.blob("a guard's token", TOKEN_LENGTH)
    guard.live = source.sketch(Bloom) if source.uint("a guard's live flag", 0, 1) else None
    guard.next = source.sketch(Bloom) if source.uint("a guard's next flag", 0, 1) else None
    if guard.reason and not _is_reason(guard.reason):
        raise codec.DecodeError("a guard's reason is not plain text")
    if not guard.reason and guard.live is None:
        raise codec.DecodeError("a trusted guard has no filter")
    if guard.next is not None and not guard.token:
        raise codec.DecodeError("a guard's rebuild has no token")
    if version > 1:
        _load_feed(source, guard)
    return guard


def _load_feed(source: codec.Decoder, guard: Guard) -> None:
    guard.live_token = source.blob("a guard's live token", TOKEN_LENGTH)
    guard.live_max_lag = source.uint("a guard's MAXLAG", 0, MAX_LAG_MS)
    guard.rebuilt_at = source.uint("the time of a guard's commit")
    most = 0 if guard.next is None else MAX_LAG_MS
    guard.next_max_lag = source.uint("a rebuild's MAXLAG", 0, most)
    guard.rebuild_began_at = source.uint("the time of a rebuild's beginning")
    if not guard.has_feed():
        raise codec.DecodeError("a guard with a feed has no MAXLAG")
    if guard.live_token and (guard.reason or not guard.live_max_lag):
        raise codec.DecodeError("a guard has a token for a filter that no feed can confirm")


codec.register("guard", 2, _load)
