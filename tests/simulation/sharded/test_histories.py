"""A few histories of a cluster. `make simulate` runs more."""

from dataclasses import replace

import pytest

from sketchd.cluster import cargo, forks, ledger, member
from sketchd.cluster.cluster import Cluster
from sketchd.cluster.layout import Shard
from sketchd.cluster.view import Knowledge, View
from sketchd.trust.rule import Trust
from tests.simulation.oracle import Violation
from tests.simulation.removals import without
from tests.simulation.sharded.history import simulate

TWO_OWNERS, DENIAL, GONE = "both take writes", "denies row", "lost a key"


def terms_outlast_the_wait(patch):
    patch.setattr(member, "_CLOCK_MARGIN", 3)


def no_fence(patch):
    never = property(lambda view: False, lambda view, value: None)
    patch.setattr(View, "may_have_swapped", never, raising=False)


def etcd_is_believed(patch):
    def merged(known, slots, shards, now):
        return replace(known, map=slots, shards=known.shards | shards)

    patch.setattr(ledger, "_merged", merged)


def forks_go_by_rank(patch):
    patch.setattr(forks, "merged", lambda ours, theirs, now: max(theirs, ours, key=Shard.rank))
    patch.setattr(forks, "is_overruled", lambda old, new: False)


def elections_keep_trust(patch):
    patch.setattr(Trust, "promoted", lambda trust, now, status: trust.handed_over(now))


def a_loss_is_ignored(patch):
    patch.setattr(Knowledge, "is_primary", lambda it: it.shard and it.shard.primary == it.node)


def no_tail(patch):
    tail = cargo.Tail
    patch.setattr(cargo, "Tail", lambda flags: tail(bytes(len(flags))))


feeds_anyone = without(Cluster, "may_feed")

FORK = (
    "back_up_etcd isolate isolate move idle move kill kill_the_informed restore_etcd heal "
    "idle idle start idle start idle"
)

# What to take out, the steps that show it, what then goes wrong, and a seed that shows it soon.
FIXES = {
    "a term ends before the next": (terms_outlast_the_wait, "isolate idle", TWO_OWNERS, 13),
    "a slot that may have left is fenced": (no_fence, "move isolate idle", TWO_OWNERS, 46),
    "a move carries later writes": (no_tail, "move idle", DENIAL, 0),
    "an empty server feeds no replica": (feeds_anyone, "replace idle", GONE, 2),
    "an old map is refused": (etcd_is_believed, "back_up_etcd move idle restore_etcd", GONE, 2),
    "a fork is undone": (forks_go_by_rank, FORK, GONE, 20),
    "an election costs trust": (elections_keep_trust, "isolate idle", DENIAL, 15),
    "a primary that lost writes gives way": (a_loss_is_ignored, "idle cut_power", "0 times", 1),
}


def test_a_history_holds_and_replays():
    first, second = [], []
    script = "move idle hand_over idle shake_etcd move kill idle"
    happened = simulate(0, first.append, script)
    simulate(0, second.append, script)
    assert first == second
    assert set(+happened) == {
        *("moves", "handovers", "changes of primary"),
        *(f"right denials by {who} in a cluster" for who in ("servers", "copies")),
    }


@pytest.mark.parametrize("fix", FIXES)
def test_a_fault_is_found_when_its_fix_is_taken_out(monkeypatch, fix):
    take_out, script, symptom, first_seed = FIXES[fix]
    take_out(monkeypatch)
    with pytest.raises(Violation, match=symptom):
        for seed in range(first_seed, first_seed + 200):
            simulate(seed, script=script)
