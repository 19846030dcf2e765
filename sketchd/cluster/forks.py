"""Two records of one shard, of which neither comes of the other. No I/O and no clock.

Only an etcd that has lost records allows that. A server that had missed them then goes on from an
older one, which begins a stint. So the branch whose own stints began later is the mistake.
"""

from dataclasses import replace

from sketchd.cluster.layout import REMEMBERED, UNDONE_WITHIN_MS, Shard
from sketchd.cluster.view import Knowledge


def merged(ours: Shard, theirs: Shard, now: int) -> Shard:
    """The newer of the two. After a fork, a record that outranks both and goes on from one."""
    lower, higher = sorted([ours, theirs], key=Shard.rank)
    for newer, older in ((higher, lower), (lower, higher)):
        if newer.comes_of(older) or _mark(older, newer) in newer.overruled:
            return newer if newer is higher else _ruling(newer, older)
    first, second = sorted(
        [ours, theirs], key=lambda it: _began(it, theirs if it is ours else ours)
    )
    is_young = now - _began(second, first) < UNDONE_WITHIN_MS
    return _ruling(first, second) if is_young else _ruling(second, first)


def is_overruled(old: Knowledge, new: Knowledge) -> bool:
    """Whether the shard now goes on from another branch's data than this server's."""
    was, now = old.shard, new.shard
    if was is None or now is None or was.id != now.id:
        return False
    return was.primary != now.primary and not now.comes_of(was)


def endangers_keys(old: Knowledge, new: Knowledge) -> bool:
    """Whether a sync or a sweep may now delete keys that a fork has kept from their next holder."""
    was, now = old.shard, new.shard
    if was is None or now is None or was.id != now.id:
        return False
    if is_overruled(old, new):
        return True
    if old.is_primary() and not new.is_primary() and now.has_forgotten(was):
        return True
    # Slots that either branch has moved stay moved. Only a replica can miss the mark of a move.
    if old.map is new.map or not (
        now.ruled_at > was.ruled_at or (old.is_primary() and new.is_primary())
    ):
        return False
    held = old.map.where(lambda slot: slot.owner == was.id and not slot.target)
    return not held <= new.map.held_by(was.id)


def _began(branch: Shard, other: Shard) -> int:
    """When its first stint since they parted did, or 0 if it has had none."""
    shared, began = {time for time, _ in other.stints}, 0
    for time, _ in reversed(branch.stints):
        if time in shared:
            break
        began = time
    return began


def _mark(branch: Shard, other: Shard) -> int:
    return _began(branch, other) or branch.stints[-1][0]


def _ruling(kept: Shard, lost: Shard) -> Shard:
    ruled = kept.in_new_stint(lost.stints[-1][0] + 1)
    return replace(
        ruled,
        term=max(kept.term, lost.term) + 1,
        serial=max(ruled.serial, lost.next().serial),
        overruled=[*kept.overruled, _mark(lost, kept)][-REMEMBERED:],
        ruled_at=ruled.stints[-1][0],
    )
