"""The records that etcd holds, as JSON. Each only ever rises, so an old copy is known for one.

    state/map            the cluster's id, and runs of [first, last, epoch, owner, target]
    state/shards/NAME    the fields of `Shard`
    live/NAME/beat       the primary's latest renewal
    live/NAME/NODE       a candidate's report

A slot's owner and target are shards' ids. Its epoch counts its moves above 20 bits of its other
changes. So a move that was completed outranks whatever was done to an older copy of the map.
Likewise a shard's serial counts its primaries' edits above 20 bits of joins.

A *stint* is one primary's run of edits: [Unix milliseconds at its start, the edits before it]. One
begins at each succession, and wherever a primary acts on etcd's word that nothing has happened:
it resumes its term with a member silent, or undoes a move.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple, TypeAlias

from sketchd.cluster.slots import SLOTS

Address: TypeAlias = tuple[str, int]

# Past this, a branch of a fork is not given up for a server that turns up with a better claim.
UNDONE_WITHIN_MS = 3_600_000
REMEMBERED = 8  # branches that were overruled, and stints that ended before that

_MOVE_BITS = _EDIT_BITS = 20
_MOST_STINTS = 64


class ClusterError(Exception):
    """Why something was not done. Its text is one line for the operator."""


class Slot(NamedTuple):
    epoch: int = 0
    owner: str = ""
    target: str = ""  # while a move is under way

    def marked(self, target: str) -> "Slot":
        """With no target, the move is undone."""
        return Slot(self.epoch + 1, self.owner, target)

    def given_to(self, owner: str) -> "Slot":
        return Slot(((self.epoch >> _MOVE_BITS) + 1) << _MOVE_BITS, owner)


@dataclass(frozen=True)
class SlotMap:
    id: str = ""  # of the cluster, from when its first slot is given out
    slots: tuple[Slot, ...] = (Slot(),) * SLOTS

    @staticmethod
    def of(fields: Any) -> "SlotMap":
        slots: list[Slot] = []
        for first, last, *slot in fields["runs"]:
            slots += [Slot(*slot)] * (last + 1 - first)
        if len(slots) != SLOTS:
            raise ValueError("a slot map does not cover the slots")
        return SlotMap(fields["id"], tuple(slots))

    def fields(self) -> dict[str, Any]:
        return {"id": self.id, "runs": [[*span, *slot] for *span, slot in self.runs()]}

    def runs(self) -> list[tuple[int, int, Slot]]:
        return list(self._runs)

    @cached_property
    def _runs(self) -> list[tuple[int, int, Slot]]:
        found, first = [], 0
        for slot, group in groupby(self.slots):
            count = len(list(group))
            found.append((first, first + count - 1, slot))
            first += count
        return found

    def merged(self, other: "SlotMap") -> "SlotMap":
        if self.id and other.id and self.id != other.id:
            raise ClusterError("the slot map is that of another cluster")
        if self._runs == other._runs:
            return self
        slots: list[Slot] = []
        starts = sorted({first for first, _, _ in self._runs + other._runs})
        for first, end in pairwise([*starts, SLOTS]):
            slots += [max(self.slots[first], other.slots[first])] * (end - first)
        return SlotMap(self.id or other.id, tuple(slots))

    def changed(self, numbers: Iterable[int], change: Callable[[Slot], Slot]) -> "SlotMap":
        slots, results = list(self.slots), dict[Slot, Slot]()
        for number in numbers:
            old = slots[number]
            slots[number] = results.get(old) or results.setdefault(old, change(old))
        return SlotMap(self.id, tuple(slots))

    def shard_ids(self) -> set[str]:
        """Of those that own slots, or are taking some."""
        return {shard for _, _, slot in self._runs for shard in (slot.owner, slot.target)}

    def held_by(self, owner: str) -> frozenset[int]:
        return self.where(lambda slot: slot.owner == owner)

    def where(self, holds: Callable[[Slot], bool]) -> frozenset[int]:
        runs = [range(first, last + 1) for first, last, slot in self.runs() if holds(slot)]
        return frozenset().union(*runs)


@dataclass(frozen=True)
class Shard:
    id: str
    primary: str
    members: dict[str, Address]  # by node id, in the order of joining
    term: int = 1
    serial: int = 0
    heirs: list[str] = field(default_factory=list)  # the replicas that may succeed the primary
    online: list[str] = field(default_factory=list)  # those that are in step with it
    drained: bool = False
    handed: list[Any] = field(default_factory=list)  # where the last primary stopped, if by plan
    stints: list[list[int]] = field(default_factory=list)  # none if an older sketchd wrote it
    rulings: list[list[int]] = field(default_factory=list)  # each lost branch's [stint, edits]
    heeded: int = 0  # stands for the rulings, in all shards, that have cost its guards their trust

    @staticmethod
    def of(fields: Any) -> "Shard":
        members = {node: (host, port) for node, (host, port) in fields["members"].items()}
        known = {name: fields[name] for name in Shard.__dataclass_fields__ if name in fields}
        return Shard(**{**known, "members": members})

    def fields(self) -> dict[str, Any]:
        return asdict(self)

    def address(self) -> Address:
        return self.members[self.primary]

    def has_lost_primary(self) -> bool:
        """Whether a server that joined later listens where the primary did."""
        return self._newest()[self.address()] != self.primary

    def rank(self) -> tuple[int, int]:
        return self.term, self.serial

    def next(self, **changes: Any) -> "Shard":
        """After an edit."""
        return replace(self, serial=(self.edits() + 1) << _EDIT_BITS, **changes)

    def in_new_stint(self, now: int) -> "Shard":
        began = max(now, self.stints[-1][0] + 1) if self.stints else now
        stints = [*self.stints, [began, self.edits()]][-_MOST_STINTS:]
        while len(stints) > REMEMBERED and stints[1][0] < began - UNDONE_WITHIN_MS:
            del stints[0]
        return self.next(stints=stints)

    def has_forgotten(self, older: "Shard") -> bool:
        """Then `comes_of` has only the number of edits to go by."""
        is_full = len(self.stints) >= REMEMBERED and bool(older.stints)
        return is_full and older.stints[-1][0] < self.stints[0][0]

    def comes_of(self, older: "Shard") -> bool:
        """Whether every edit of that record's went into this one."""
        if not (self.stints and older.stints):
            return self.rank() >= older.rank()
        reached = self.edits()
        for began, before in reversed(self.stints):
            if began == older.stints[-1][0]:
                break
            reached = before
        return older.edits() <= reached

    def edits(self) -> int:
        return self.serial >> _EDIT_BITS

    def joined_by(self, node: str, address: Address) -> "Shard":
        """A newcomer is the address's last user come back empty, so that one is gone. A member
        that moves changes places with it instead. A primary stays as it is until it is succeeded.
        """
        members = dict(self.members)
        left = members.pop(node, None)
        for each in [it for it in members if members[it] == address and it != self.primary]:
            if left is None:
                del members[each]
            else:
                members[each] = left
        if left is not None and members.get(self.primary) == address:
            return self._with({node: address, **members})  # so that the primary is not lost
        return self._with({**members, node: address})

    def left_by(self, node: str) -> "Shard":
        return self.next()._with({it: place for it, place in self.members.items() if it != node})

    def succeeded_by(self, node: str, handed: list[Any], now: int) -> "Shard":
        """An old primary is an heir again once it is in step, as it is after a planned switch."""
        members = {each: address for address, each in self._newest().items()}
        heirs = [each for each in self.heirs if each != node] + [self.primary] * bool(handed)
        changed = replace(self, primary=node, term=self.term + 1, handed=handed, heirs=heirs)
        return replace(changed.in_new_stint(now), online=[])._with(
            {**members, node: self.members[node]}
        )

    def _newest(self) -> dict[Address, str]:
        return {address: node for node, address in self.members.items()}

    def _with(self, members: dict[str, Address]) -> "Shard":
        heirs, online = ([it for it in ids if it in members] for ids in (self.heirs, self.online))
        return replace(self, serial=self.serial + 1, members=members, heirs=heirs, online=online)


def encode(fields: object) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()
