"""A guard may say "absent" only while every confirmed add since its rebuild began is in this copy.

Where that may not hold, trust goes in one of three ways:

    revoked    logged, and ended only by a rebuild
    doubted    the guards that exist now, until the doubt is lifted or a later rebuild is committed
    suspended  every guard, present or future, for as long as the cause lasts

Trust needs evidence, and the lack of bad news is none. Two primaries that cannot reach each other
can have none, so each says what it did when they meet again.

A feed's adds wait for no replica. So once it may have written to another server, or this one may
lack what it wrote, its guard is revoked, whether or not replicas are trusted.

A reason is shown by SKETCH.INFO. It is printable ASCII, of at most 200 characters.
"""

import logging
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple, Protocol

from sketchd.sketches.core.contract import Info, Sketch
from sketchd.trust.causes import Cause
from sketchd.trust.guard import Guard
from sketchd.trust.history import is_rival, is_witness
from sketchd.trust.verdict import NEVER, Verdict

log = logging.getLogger(__name__)


class Moment(NamedTuple):
    unix_ms: int  # stamps what is logged
    seconds: float  # monotonic; measures how long things last


class Memo(NamedTuple):
    """What outlasts a restart. Each is a monotonic time no earlier than the event's, or NEVER."""

    added_at: float  # a guard's latest add that no successor has been told of
    deposed_at: float  # when a replica was promoted


class Status(IntEnum):
    """What a primary tells a replica."""

    CATCHING_UP = 0
    IN_STEP = 1  # everything that the primary had when it sent this has come before it
    IN_DOUBT = 2  # likewise, but the primary may itself have been replaced


_PROMOTED = "a replica was promoted"
_REPLACED = "a replica came back from another primary, and its adds were dropped"
_ADDED_ELSEWHERE = "an old primary may have confirmed adds since the rebuild began"
_NO_WITNESS = "this primary restarted, and a replica came without its history"
_RESTARTED = "this primary has restarted, and its replicas are not back"
_UNWITNESSED = "this primary has lost its term, and no other server has answered since"
_LEFT = "one of this primary's replicas has just been promoted"
_TOO_FEW = "too few replicas are connected"
_IS_REPLICA = "this server is a replica"
_LINK_DOWN = "this replica's link is down"
_BY_STATUS = {
    Status.CATCHING_UP: "this replica is catching up",
    Status.IN_STEP: "",
    Status.IN_DOUBT: "this replica's primary may have been replaced",
}
_SILENT_SECONDS = 2  # of no heartbeat, after which a link no longer counts as up


class Policy(Protocol):
    guard_trust_replicas: bool
    repl_timeout: int


class Journal(Protocol):
    def begin(self) -> None: ...
    def end(self) -> None: ...


class Data(Protocol):
    """The engine."""

    guards: Verdict

    @property
    def journal(self) -> Journal: ...
    def every_guard(self) -> Iterable[tuple[int, bytes, Guard]]: ...
    def log_change(self, now: int, db: int, request: tuple[bytes, ...]) -> None: ...


class Request(Protocol):
    """A command's call."""

    def word(self, index: int) -> bytes: ...
    def lookup(self, key: bytes) -> Sketch | None: ...
    def log_as(self, *args: bytes) -> None: ...


class Trust:
    """One server's state. An event may journal changes, which its teller has committed soon."""

    def __init__(self, data: Data, policy: Policy) -> None:
        self.vouches = True  # for its data, to its own replicas
        self._data = data
        self._verdict = data.guards
        self._policy = policy
        self._is_replica = False
        self._restarted = ""  # why it may have been replaced while it was away
        self._deposed_at = NEVER
        self._keep: Callable[[Memo], None] = lambda memo: None

    def started(self, now: Moment) -> None:
        """This run has the folder and the ports, so an earlier one grants no more leases."""
        self._verdict.leases.assume_longest(now.seconds)

    def opened(self, memo: Memo, keep: Callable[[Memo], None]) -> None:
        """The data was loaded. `keep` is given each later memo before anything rests on it."""
        self._verdict.added_at = self._verdict.noticed_until = memo.added_at
        self._verdict.give_notice = lambda until: keep(Memo(until, self._deposed_at))
        self._deposed_at = memo.deposed_at
        self._keep = keep

    def writes_lost(self, now: Moment, reason: str) -> int:
        """The data may lack confirmed writes. Gives the number of guards."""
        log.warning("Writes may be missing, so no guard is trusted: %s", reason)
        return self._revoke(now, reason, lambda guard: True)

    def restarted(self) -> None:
        """This is a primary that has had replicas."""
        log.warning("Guards say maybe until they are rebuilt: %s", _RESTARTED)
        self._set_restarted(_RESTARTED)

    def demoted(self) -> None:
        self._is_replica = True
        self._set_deposed(NEVER)
        self._set_restarted("")
        self._verdict.stamps.void()
        for _, _, guard in self._data.every_guard():
            guard.forget_clients()

    def wait_before_following(self, now: Moment) -> float:
        """In seconds. A WAIT must not count this server while a lease of its own is out."""
        left = self._verdict.leases.until - now.seconds
        return max(0.0, left) if self._policy.guard_trust_replicas else 0.0

    def promoted(self, now: Moment, last_status: Status | None) -> None:
        """With no status, the promotion was a restart without `replicaof`."""
        self._is_replica = False
        self._verdict.stamps.void()
        self._verdict.leases.assume_longest(now.seconds)
        has_all = last_status == Status.IN_STEP and self._policy.guard_trust_replicas
        self._lose_to_failover(now, _PROMOTED, lambda guard: not has_all or guard.live_max_lag > 0)
        self._void_rebuilds(now)

    def handed_over(self, now: Moment) -> None:
        """It is promoted with every write of its old primary's, which has stopped taking any."""
        self._is_replica = False
        self._verdict.stamps.void()
        self._verdict.leases.assume_longest(now.seconds)

    def term_changed(self, ends: float) -> None:
        """In a cluster: no other server takes this one's writes before then. NEVER for no term."""
        self._verdict.term_ends = ends

    def term_witnessed(self, is_witnessed: bool) -> None:
        """In a cluster, with a term. Without a witness only etcd vouches for it, and may forget."""
        reason = "" if is_witnessed else _UNWITNESSED
        if reason != self._restarted:
            self._set_restarted(reason)
            if reason:
                log.warning("Guards say maybe until they are rebuilt: %s", reason)

    def replica_came(self, now: Moment, its_history: str, our_history: str) -> None:
        """Its sync is about to wipe out whatever its history shows."""
        if self._is_replica:
            return
        if is_rival(its_history, our_history):
            self._lose_to_failover(now, _REPLACED, lambda guard: True)
        if self._restarted == _RESTARTED and not is_witness(its_history, our_history):
            # It may have been promoted and then emptied. Once synced it would look like a witness.
            self._lose_to_failover(now, _NO_WITNESS, _is_doubted)
            self._set_restarted("")

    def replica_promoted(self, now: Moment) -> None:
        """In a failover this server will be demoted soon. If it is not, that was no failover."""
        if not self._is_replica:
            self._set_deposed(now.seconds)

    def reinstated(self, now: Moment) -> None:
        """It is to stay the primary. Sentinel says that too, when it fails back."""
        if self._deposed_at > NEVER and not self._policy.guard_trust_replicas:
            self._lose_to_failover(now, _PROMOTED, lambda guard: True)
        self._end_deposal(now)

    def untold_add(self) -> float:
        """The time of the latest add that this server's primary must hear of, or NEVER."""
        return self._verdict.added_at

    def add_told(self, added_at: float) -> None:
        if added_at == self._verdict.added_at:
            self._verdict.added_at = self._verdict.noticed_until = NEVER
            self._keep_memo()

    def add_heard_of(self, now: Moment, seconds_ago: float) -> None:
        """An old primary has come back, and says when it last took an add for any guard."""
        verdict, added_at = self._verdict, now.seconds - seconds_ago

        def lacks_it(guard: Guard) -> bool:
            # With replicas trusted, an add counts only once every replica has it. That leaves in
            # question no filter but one that was begun here.
            trusting = self._policy.guard_trust_replicas and not guard.has_feed()
            return any(
                at <= added_at and not (trusting and at == NEVER) for at in guard.beginnings()
            )

        if not self._is_replica:
            self._lose_to_failover(now, _ADDED_ELSEWHERE, lacks_it)
        # This server may not be the last in line, so it passes the news on as its own.
        verdict.added_at = max(verdict.added_at, added_at)
        verdict.noticed_until = max(verdict.noticed_until, added_at)
        self._keep_memo()

    def replicas_seen(
        self, now: Moment, known: list[str], in_step_since: Mapping[str, float], too_few: bool
    ) -> bool:
        """How a primary's replicas stand, by address. True if that has settled a restart.

        One replica's return proves little at first: it may not have heard of a failover yet.
        """
        long_ago = now.seconds - self._policy.repl_timeout
        stayed = any(since < long_ago for since in in_step_since.values())
        settled = bool(self._restarted) and (stayed or in_step_since.keys() >= set(known))
        if settled:
            log.info("Replicas are back, so this is still the primary")
            self._set_restarted("")
        if self._deposed_at <= long_ago:
            self._end_deposal(now)
        self._rule(_LEFT if self._deposed_at > NEVER else _TOO_FEW if too_few else "")
        return settled

    def primary_seen(self, now: Moment, status: Status | None, heard_at: float) -> None:
        """How a replica's link stands. With no status, it is down."""
        is_silent = now.seconds - heard_at >= _SILENT_SECONDS
        self._rule(_LINK_DOWN if status is None or is_silent else _BY_STATUS[status])

    def forget_replicas(self) -> bool:
        """An operator says that they have gone for good. False if a guard still waits for them."""
        if any(_is_doubted(guard) for _, _, guard in self._data.every_guard()):
            return False
        self._set_restarted("")
        return True

    def _rule(self, suspension: str) -> None:
        verdict, trusting = self._verdict, self._policy.guard_trust_replicas
        # No WAIT covers a replica's own replicas.
        self.vouches = not (suspension or self._restarted or self._is_replica)
        verdict.doubt = _IS_REPLICA if self._is_replica and not trusting else suspension
        verdict.is_primary = not self._is_replica
        verdict.is_deposed = self._deposed_at > NEVER
        # Or WAIT could be answered by what a replica acknowledged before it was promoted.
        verdict.logs_every_add = trusting and not self._is_replica

    def _keep_memo(self) -> None:
        self._keep(Memo(self._verdict.noticed_until, self._deposed_at))

    def _set_deposed(self, at: float) -> None:
        if at != self._deposed_at:
            self._deposed_at = at
            self._keep_memo()

    def _end_deposal(self, now: Moment) -> None:
        if self._deposed_at > NEVER:
            self._lose_to_failover(now, _PROMOTED, Guard.has_feed)
            self._set_deposed(NEVER)

    def _set_restarted(self, reason: str) -> None:
        if reason or self._restarted:
            self._restarted = reason
            for _, _, guard in self._data.every_guard():
                guard.doubt(reason)

    def _void_rebuilds(self, now: Moment) -> None:
        """No load waits for replicas, so some of those that were confirmed may not have come."""
        self._data.journal.begin()
        for db, key, guard in list(self._data.every_guard()):
            guard.live_began = NEVER
            if guard.next is not None:
                request = b"GUARD.ABORT", key, guard.token
                guard.abort()
                self._data.log_change(now.unix_ms, db, request)
        self._data.journal.end()

    def _lose_to_failover(self, now: Moment, reason: str, applies: Callable[[Guard], bool]) -> None:
        if count := self._revoke(now, reason, applies):
            log.warning("Guards are untrusted until they are rebuilt, %d in all: %s", count, reason)

    def _revoke(self, now: Moment, reason: str, applies: Callable[[Guard], bool]) -> int:
        self._data.journal.begin()
        chosen = [each for each in self._data.every_guard() if applies(each[2])]
        for db, key, guard in chosen:
            if request := _distrust(guard, key, reason):
                self._data.log_change(now.unix_ms, db, request)
        self._data.journal.end()
        return len(chosen)


def add_refused(call: Request, cause: Cause) -> None:
    """The `refused=` hook of every command that can add to a guard, which has now missed an add."""
    key, reason = call.word(1), f"an add was refused: {cause.value}"
    guard = call.lookup(key)
    if isinstance(guard, Guard) and (request := _distrust(guard, key, reason)):
        call.log_as(*request)


def describe(value: Sketch, verdict: Verdict) -> Info:
    """A value's `info`, for a reader that did not get it through a session."""
    if isinstance(value, Guard):
        value.verdict = verdict
    return value.info()


def _is_doubted(guard: Guard) -> bool:
    return bool(guard.live_doubt or guard.next_doubt)


def _distrust(guard: Guard, key: bytes, reason: str) -> tuple[bytes, ...]:
    """Gives the request to log, if anything has changed."""
    guard.distrust(reason)
    return (b"GUARD.DISTRUST", key, reason.encode()) if guard.changed else ()
