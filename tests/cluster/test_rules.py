"""Who succeeds a primary, and how the records in etcd change."""

import json
import random
from dataclasses import replace

import pytest

from sketchd.cluster import forks
from sketchd.cluster.election import Report, delay
from sketchd.cluster.layout import ClusterError, Shard, Slot, SlotMap, encode
from sketchd.cluster.slots import SLOTS
from sketchd.cluster.view import NOTE, Knowledge
from tests.support import FIXTURES

AT = {node: ("host", port) for port, node in enumerate("pab", 1)}
SHARD = Shard("shard", "p", AT, heirs=["a", "b"], online=["a", "b"])
REPLACED = SHARD.joined_by("new", AT["p"])
LOST = Report(False, False, 0, -1)


def whole(offset, has_latest_history=True, promotions=0):
    return Report(True, has_latest_history, promotions, offset)


def order(shard, reports):
    """Those that may take over, the soonest first."""
    delays = {node: delay(shard, node, reports) for node in reports}
    waits = [wait for wait in delays.values() if wait is not None]
    assert len(set(waits)) == len(waits)
    return sorted((node for node in delays if delays[node] is not None), key=delays.get)


ELECTIONS = {
    "the greater offset": (SHARD, {"a": whole(9), "b": whole(5)}, ["a", "b"]),
    "a tie": (SHARD, {"a": whole(5), "b": whole(5)}, ["b", "a"]),
    "the latest history": (SHARD, {"a": whole(1), "b": whole(9, False)}, ["a", "b"]),
    "more promotions": (SHARD, {"a": whole(1, False, 2), "b": whole(9, False, 1)}, ["a", "b"]),
    "no heir": (replace(SHARD, heirs=["b"]), {"a": whole(9), "b": whole(1)}, ["b"]),
    "nobody is an heir": (replace(SHARD, heirs=[]), {"a": whole(9)}, []),
    "a whole heir before any loss": (SHARD, {"p": LOST, "a": LOST, "b": whole(-1)}, ["b"]),
    "the primary may come back whole": (SHARD, {"a": LOST, "b": LOST}, []),
    "an heir may come back whole": (SHARD, {"p": LOST, "a": LOST}, []),
    "all have lost writes": (SHARD, {"p": LOST, "a": LOST, "b": LOST}, ["p"]),
    "the primary came back empty": (REPLACED, {"new": LOST, "a": whole(1)}, ["a"]),
    "and its heirs lost writes": (REPLACED, dict.fromkeys(["p", "new", *"ab"], LOST), ["b", "a"]),
    "a lone server came back empty": (
        Shard("shard", "p", {"p": AT["p"], "new": AT["p"]}),
        {"new": LOST},
        ["new"],
    ),
}


@pytest.mark.parametrize("case", ELECTIONS)
def test_who_takes_over(case):
    shard, reports, expected = ELECTIONS[case]
    assert order(shard, reports) == expected


def test_a_missing_report_is_waited_for_but_not_for_long():
    complete = delay(SHARD, "a", {"a": whole(9), "b": whole(5)})
    assert 0 < complete < delay(SHARD, "a", {"a": whole(9)}) < 1


def test_a_server_at_a_replicas_address_takes_its_place_but_is_no_heir():
    joined = SHARD.joined_by("new", AT["a"])
    assert list(joined.members) == ["p", "b", "new"]
    assert joined.heirs == joined.online == ["b"]
    assert joined.rank() > SHARD.rank()
    assert not joined.has_lost_primary()


def test_a_primary_that_came_back_empty_stays_until_it_is_succeeded():
    assert (REPLACED.primary, REPLACED.has_lost_primary()) == ("p", True)
    assert set(REPLACED.succeeded_by("a", [], 1).members) == {"new", "a", "b"}


def test_a_server_that_moves_stays_an_heir():
    moved = SHARD.joined_by("a", ("other", 1))
    assert (moved.members["a"], moved.heirs) == (("other", 1), ["a", "b"])


@pytest.mark.parametrize("node", "bp")
def test_a_server_that_moves_to_a_replicas_address_changes_places_with_it(node):
    moved = SHARD.joined_by(node, AT["a"])
    assert (moved.members, moved.heirs) == ({**AT, node: AT["a"], "a": AT[node]}, ["a", "b"])


def test_a_replica_that_moves_to_its_primarys_address_has_not_replaced_it():
    moved = Shard("shard", "p", {"p": AT["p"], "a": AT["a"]}).joined_by("a", AT["p"])
    assert (moved.address(), moved.has_lost_primary()) == (AT["p"], False)
    assert delay(moved, "a", {"a": whole(9)}) is None


@pytest.mark.parametrize(("handed", "heirs"), [([], ["b"]), (["history", 7], ["b", "p"])])
def test_only_a_planned_switch_leaves_the_old_primary_an_heir(handed, heirs):
    after = SHARD.succeeded_by("a", handed, 1)
    assert (after.primary, after.term, after.heirs, after.online) == ("a", 2, heirs, [])
    assert after.rank() > replace(SHARD, serial=99).rank()
    assert Shard.of(json.loads(encode(after.fields()))) == after


BEGUN = SHARD.in_new_stint(1000)


def grown(shard, chance, now):
    """Each of some records that follow it."""
    records = [shard]
    for step in range(chance.randint(1, 7)):
        shard = chance.choice(
            [
                shard.next(),
                shard.joined_by(f"new{now + step}", ("host", now + step)),
                shard.in_new_stint(now + step),
                shard.succeeded_by(chance.choice(list(shard.members)), [], now + step),
            ]
        )
        records.append(shard)
    return records


@pytest.mark.parametrize("seed", range(20))
def test_records_of_one_line_merge_to_the_later(seed):
    chance, records = random.Random(seed), [BEGUN]
    for now in range(2000, 2 * 10**7, 2 * 10**6):  # more stints than are remembered
        records += grown(records[-1], chance, now)[1:]
    for at, later in enumerate(records):
        for earlier in records[:at]:
            assert forks.merged(earlier, later, 0) == forks.merged(later, earlier, 0) == later


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("is_young", [True, False])
def test_a_fork_is_ended_once_for_all_who_took_part(seed, is_young):
    chance = random.Random(seed)
    lost = grown(BEGUN.next(drained=True), chance, 2000)
    guessed = grown(BEGUN.succeeded_by("a", [], 3000), chance, 4000)
    now = 3000 + forks.UNDONE_WITHIN_MS - is_young
    ruled = forks.merged(lost[-1], guessed[-1], now)
    assert ruled == forks.merged(guessed[-1], lost[-1], now)
    kept, dropped = (lost, guessed) if is_young else (guessed, lost)
    assert (ruled.drained, ruled.primary) == (is_young, kept[-1].primary)
    assert ruled.rank() > max(lost[-1].rank(), guessed[-1].rank())
    assert all(map(ruled.comes_of, kept))
    assert not any(map(ruled.comes_of, dropped))
    for record in (*kept, dropped[-1]):
        assert forks.merged(record, ruled, 10**12) == ruled


@pytest.mark.parametrize("seed", range(20))
def test_more_of_a_lost_branch_is_ruled_on_again(seed):
    chance = random.Random(seed)
    kept = grown(BEGUN.next(drained=True), chance, 2000)[-1]
    lost = grown(BEGUN.succeeded_by("a", [], 3000), chance, 4000)[-1]
    ruled, longer = forks.merged(kept, lost, 5000), lost.next(heirs=[])
    again = forks.merged(ruled, longer, 10**12)  # by when a first ruling would go the other way
    assert (again.drained, len(again.rulings), again.comes_of(ruled)) == (True, 2, True)
    assert again.rank() > max(ruled.rank(), longer.rank())
    assert forks.merged(again, longer, 0) == forks.merged(lost, again, 0) == again


def test_a_record_that_an_older_sketchd_wrote_goes_by_its_rank():
    later = BEGUN.succeeded_by("a", [], 2000)
    fields = later.joined_by("new", ("host", 9)).fields()
    old = Shard.of({name: fields[name] for name in list(fields)[:9]})
    assert (old.stints, old.handed) == ([], [])
    assert forks.merged(later, old, 0) == old
    assert forks.merged(later, old.in_new_stint(3000), 0) == old.in_new_stint(3000)


def test_a_folder_can_go_back_to_a_sketchd_that_refuses_unknown_fields():
    old = (FIXTURES / "data-v1-cluster" / NOTE).read_bytes()
    known = Knowledge.decode(old)
    assert json.loads(known.encode()).keys() == json.loads(old).keys()
    assert Knowledge.decode(replace(known, lacks_witness=True).encode()).lacks_witness


OWNED = SlotMap("cluster").changed(range(SLOTS), lambda slot: slot.given_to("a"))


def test_a_completed_move_outranks_whatever_was_done_to_an_older_map():
    marked = OWNED.changed([5], lambda slot: slot.marked("b"))
    moved, busy = marked.changed([5], lambda slot: slot.given_to("b")), marked
    for target in ("", "c", "", "c"):
        busy = busy.changed([5], lambda slot, target=target: slot.marked(target))
    assert moved.merged(busy) == busy.merged(moved) == moved


def test_maps_merge_slot_by_slot():
    first = OWNED.changed(range(10), lambda slot: slot.given_to("b"))
    second = OWNED.changed([*range(5, 15), SLOTS - 1], lambda slot: slot.marked("c"))
    merged = first.merged(second)
    assert [(first, last, it.owner, it.target) for first, last, it in merged.runs()] == [
        (0, 9, "b", ""),
        (10, 14, "a", "c"),
        (15, SLOTS - 2, "a", ""),
        (SLOTS - 1, SLOTS - 1, "a", "c"),
    ]
    assert merged == second.merged(first) == SlotMap.of(json.loads(encode(merged.fields())))
    assert merged.where(lambda slot: slot.target == "c") == {*range(10, 15), SLOTS - 1}


def test_an_empty_map_takes_nothing_away():
    assert OWNED.merged(SlotMap()) == SlotMap().merged(OWNED) == OWNED


def test_another_clusters_map_is_refused():
    with pytest.raises(ClusterError, match="another cluster"):
        OWNED.merged(replace(OWNED, id="other"))


def test_a_map_has_to_cover_the_slots():
    with pytest.raises(ValueError, match="cover"):
        SlotMap.of({"id": "cluster", "runs": [[0, 99, *Slot()]]})
