"""What a move carries arrives as it was, however it is packed."""

import pytest

from sketchd.cluster import cargo
from sketchd.cluster.slots import SLOTS, key_slot
from sketchd.engine.replay import Replayer, ReplayError
from sketchd.sketches.core.pieces import PIECE_BYTES
from sketchd.storage.records import RECORD_HEADER
from tests.storage.folders import make_guard
from tests.support import Driver

MAKERS = [
    "BF.ADD {} x",
    "CF.ADD {} x",
    "PFADD {} x",
    "THETA.ADD {} x",
    "TOPK.RESERVE {} 3",
    "TDIGEST.CREATE {}",
    "CMS.INITBYDIM {} 100 2 WINDOW 3600",
    "SET {} text EX 1000",
    "BF.RESERVE {} 0.01 100000",
]


def payloads(source, slots, largest):
    order = source.engine.keyspace.database(0).order
    for record in cargo.snapshot(order, cargo.flags_of(slots), source.now, largest):
        yield record[RECORD_HEADER.size :]


def contents(run, slots):
    keys = [key for key in run("KEYS *") if key_slot(key) in slots]
    return {key: (run("DUMP", key), run("PEXPIRETIME", key)) for key in keys}


@pytest.mark.parametrize("largest", [0, PIECE_BYTES])
def test_every_kind_of_key_arrives_whole_and_no_other_slots(largest):
    source, target, slots = Driver(), Driver(), frozenset(range(0, SLOTS, 2))
    for number in range(200):
        source(MAKERS[number % len(MAKERS)].format(f"key{number}"))
    source("SET", "", "of slot 0")
    source("BF.RESERVE {b}large 0.01 1000000")
    make_guard(source, "{b}guard")
    for payload in payloads(source, slots, largest):
        before = target.engine.keyspace.memory
        Replayer(target.engine).apply(source.now, payload)
        assert b"SLOT.KEYS" not in payload or largest
        assert b"SLOT.CHUNK" in payload or target.engine.keyspace.memory - before < 2 * PIECE_BYTES
    assert contents(target, range(SLOTS)) == contents(source, slots)
    assert target("EXISTS", "", "{b}large", "{b}guard") == 3


def test_keys_that_come_together_are_refused_together():
    source, target = Driver(), Driver()
    source("PFADD first x")
    source("BF.ADD second x")
    [payload] = payloads(source, frozenset(range(SLOTS)), PIECE_BYTES)
    with pytest.raises(ReplayError, match="newer sketchd"):
        Replayer(target.engine).apply(source.now, payload.replace(b"bloom", b"gloom"))
    assert target("DBSIZE") == 0
