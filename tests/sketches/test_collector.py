"""Stored values are hidden from the garbage collector when compiled, so none may be in a cycle."""

import gc
import random
import re

import pytest

from sketchd.sketches.core.contract import Sketch
from tests.support import COMPILED, Driver
from tests.traffic import CREATORS, KEYS, READS, TEMPLATES, Traffic


def busy_engine(seed):
    chance = random.Random(seed)
    run = Driver(seed)
    send = Traffic(run).send
    for key in KEYS:
        send(chance.choice(CREATORS[key[0]]).replace(f"${key[0]}", key), chance)
    lasting = [each for each in TEMPLATES if not each.startswith(("FLUSH", "SELECT"))]
    for template in chance.choices(lasting + READS * 4, k=400):
        run.now += 20
        send(template, chance)
    return run


@pytest.mark.skipif(not COMPILED, reason="only compiled classes can be hidden")
def test_the_collector_visits_no_key(run):
    run("BF.ADD b x")
    run("PFADD h x")
    for entry in run.engine.keyspace.database(0).order:
        assert not gc.is_tracked(entry)
        assert not gc.is_tracked(entry.value)


@pytest.mark.skipif(not COMPILED, reason="only compiled classes can be hidden")
def test_the_collector_visits_no_part_of_a_value():
    def tracked():
        gc.collect()
        gc.collect()  # a tuple is let go only after those in it
        return len(gc.get_objects())

    run = Driver()
    uses = [
        "TOPK.ADD $ a",
        "TOPK.COUNT $ a",
        "TOPK.LIST $",
        "TDIGEST.ADD $ 1",
        "TDIGEST.QUANTILE $ 0.5",
        "PFADD $ a",
    ]
    uses += ["PFCOUNT $", "BF.ADD $ a", "CF.ADD $ a", "CMS.INCRBY $ a 1", "CMS.QUERY $ a"]
    creators = [each for family in CREATORS.values() for each in family]
    before = tracked()
    for number, creator in enumerate(creators * 60):
        for template in [creator.replace("$n", "20"), *uses, *uses[:4]]:
            run(re.sub(r"\$\w?", str(number), template))
            run.now += 300
        run.engine.journal.take()
    assert run("DBSIZE") == 60 * len(creators)
    assert tracked() - before < 50


@pytest.mark.skipif(COMPILED, reason="the collector cannot see a compiled cycle")
@pytest.mark.parametrize("seed", range(6))
def test_a_deleted_value_is_freed_without_the_collector(seed):
    def sketches():
        return sum(isinstance(each, Sketch) for each in gc.get_objects())

    busy_engine(seed)  # the outline of a default filter is made once, and kept
    gc.collect()
    before = sketches()
    gc.disable()
    try:
        run = busy_engine(seed)
        assert sketches() > before
        run("FLUSHALL")
        assert sketches() == before
    finally:
        gc.enable()
