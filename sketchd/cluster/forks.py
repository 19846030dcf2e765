"""Two records of one shard, of which neither comes of the other. No I/O and no clock.

Only an etcd that has lost records allows that. A server that had missed them then goes on from an
older one, which begins a stint. So the branch whose own stints began later is the mistake.
"""

from dataclasses import replace

from sketchd.cluster.layout import REMEMBERED, UNDONE_WITHIN_MS, Shard
from sketchd.cluster.view import Knowledge


def merged(ours: Shard, theirs: Shard, now: int) -> Shard:
    """The newer of the two. After a fork, a record that outranks both and goes on from one.

    News of an edit that it does not come of, and has not ruled on, always adds a ruling.
    """
    lower, higher = sorted([ours, theirs], key=lambda it: (it.rank(), it.stints, it.rulings))
    for newer, older in ((higher, lower), (lower, higher)):
        ruled_on = [edits for mark, edits in newer.rulings if mark == _mark(older, newer)]
        if newer.comes_of(older) or ruled_on:
            is_known = newer.comes_of(older) or older.edits() <= max(ruled_on)
            return newer if newer is higher and is_known else _ruling(newer, older)
    first, second = sorted(
        [lower, higher], key=lambda it: _began(it, lower if it is higher else higher)
    )
    is_young = now - _began(second, first) < UNDONE_WITHIN_MS
    return _ruling(first, second) if is_young else _ruling(second, first)


def is_overruled(old: Knowledge, new: Knowledge) -> bool:
    """Whether the shard may now go on from another branch's data than this server's."""
    was, now = old.shard, new.shard
    if was is None or now is None or was.id != now.id:
        return False
    return was.primary != now.primary and (now.has_forgotten(was) or not now.comes_of(was))


def endangers_keys(old: Knowledge, new: Knowledge) -> bool:
    """Whether a sync or a sweep may now delete keys that their next holder has never had."""
    was, now = old.shard, new.shard
    if was is None or now is None or was.id != now.id:
        return False
    # A server that took its address is taken for this one come back empty.
    fit = was.primary, *was.heirs
    is_written_off = old.node in fit and old.node not in now.members and now.primary not in fit
    if is_overruled(old, new) or is_written_off:
        return True
    if old.map is new.map:
        return False
    # Slots that either branch has moved stay moved, even if this one has marked them too.
    gone = old.map.held_by(was.id) - new.map.held_by(was.id)
    if old.rulings() != new.rulings():
        return bool(gone)
    # A fork may have been forgotten. Only a replica can miss the mark of a move.
    is_leading = old.is_primary() and new.is_primary()
    return is_leading and not gone <= old.map.where(lambda slot: bool(slot.target))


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
    """Whoever makes it gets the same record, and the opposite one has another stint."""
    ruled = kept.in_new_stint(max(lost.stints[-1][0] + 1, kept.stints[-1][0] + 2))
    return replace(
        ruled,
        term=max(kept.term, lost.term) + 1,
        serial=max(ruled.serial, lost.next().serial),
        rulings=[*kept.rulings, [_mark(lost, kept), lost.edits()]][-REMEMBERED:],
    )
