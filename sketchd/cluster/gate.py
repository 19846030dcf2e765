"""Decides, for each request, whether this server may run it, or where else it belongs."""

from typing import Any

from sketchd import cpu
from sketchd.cluster import slots
from sketchd.commands.framework.declare import Command
from sketchd.commands.framework.errors import CommandError, Redirect
from sketchd.engine.jobs import Waiting
from sketchd.engine.session import Session
from sketchd.engine.state import Gate

# What a slot is to this server.
ELSEWHERE, SERVED, REPLICATED, PAUSED, FENCED = range(5)

_SERVED = SERVED  # in C
_NO_SLOT, _SEVERAL = -1, -2
_CROSS_SLOT = "CROSSSLOT Keys in request don't hash to the same slot"
_NOT_SERVED = "CLUSTERDOWN Hash slot not served"
_NO_TERM = "CLUSTERDOWN This primary cannot renew its term, so it takes no writes"
_UNDECIDED = "TRYAGAIN The slot is moving, and etcd has yet to say where it is"
_MOVING = "TRYAGAIN Slots are moving to or from this shard"
_NOT_LOCAL = "ERR Script attempted to access a non local key in a cluster node"
_REFUSED = {
    "replicaof": "ERR REPLICAOF not allowed in cluster mode.",
    "slaveof": "ERR REPLICAOF not allowed in cluster mode.",
}


class SlotGate(Gate):
    def __init__(self) -> None:
        self.is_moving = False  # some slot of this shard's is on its way in or out
        self.is_primary = False
        self.route(bytes(slots.SLOTS), [""] * slots.SLOTS)

    def route(self, states: bytes, addresses: list[str]) -> None:
        """For each slot: what it is here, and where its primary listens, if anywhere."""
        self._table, self._addresses = states, addresses
        self._states = cpu.view(states)

    def check(self, caller: Any, command: Command) -> None:
        session: Session = caller
        request = session.request
        slot = _NO_SLOT
        index = command.next_key(request, 0)
        while index:
            own = slots.slot_of(request.data, request.word_start(index), request.word_end(index))
            if slot != _NO_SLOT and own != slot:
                raise Redirect(_CROSS_SLOT)
            slot = own
            index = command.next_key(request, index)
        if session.queue is not None:
            self._check_queued(session, command, slot)
        elif slot == _NO_SLOT:
            self._check_keyless(session, command)
        elif self._states[slot] != _SERVED or (command.write and _has_lapsed(session)):
            self._check_slot(session, slot, command.write, True)

    def _check_queued(self, session: Session, command: Command, slot: int) -> None:
        """A transaction is judged again, as a whole, when it runs."""
        assert session.queue is not None
        if not session.queue:
            session.queued_slot = _NO_SLOT
        if slot != _NO_SLOT:
            self._check_slot(session, slot, command.write, False)
            is_same = session.queued_slot in (_NO_SLOT, slot)
            session.queued_slot = slot if is_same else _SEVERAL
        elif command.name != "exec":
            self._check_keyless(session, command)
        elif session.queued_slot == _SEVERAL:
            raise Redirect(_CROSS_SLOT)
        elif session.queued_slot != _NO_SLOT and not session.queue_broken:
            writes = any([queued.write for queued in session.queue])  # noqa: C419
            self._check_slot(session, session.queued_slot, writes, True)

    def _check_slot(self, session: Session, slot: int, writes: bool, runs_now: bool) -> None:
        state = self._states[slot]
        is_nested = session.wake is None  # in a script or a transaction, which must not be resent
        if state == SERVED or (state == PAUSED and not runs_now):
            if writes and state == SERVED and _has_lapsed(session):
                raise Redirect(_NO_TERM)
        elif state == REPLICATED and not writes and (session.reads_replicas or is_nested):
            pass
        elif is_nested:
            raise CommandError(_NOT_LOCAL)
        elif state == PAUSED:
            assert session.wake is not None
            session.engine.jobs.wait(session.wake)
            raise Waiting
        elif state == FENCED:
            raise Redirect(_UNDECIDED)
        else:
            address = self._addresses[slot]
            raise Redirect(f"MOVED {slot} {address}" if address else _NOT_SERVED)

    def _check_keyless(self, session: Session, command: Command) -> None:
        if command.name in _REFUSED:
            raise CommandError(_REFUSED[command.name])
        if command.name == "select" and session.request.word(1) != b"0":
            raise CommandError("ERR SELECT is not allowed in cluster mode")
        if command.write and self.is_primary:
            if _has_lapsed(session):
                raise CommandError(_NO_TERM)
            if self.is_moving:
                raise CommandError(_MOVING)


def _has_lapsed(session: Session) -> bool:
    return session.engine.guards.seconds >= session.engine.guards.term_ends
