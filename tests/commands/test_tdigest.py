import math
import random

import pytest

from sketchd.sketches.tdigest.structure import MAX_COMPRESSION
from tests.support import Driver, as_dict, contents

READS = ["QUANTILE t 0.5", "CDF t 1", "RANK t 1", "BYREVRANK t 3", "TRIMMED_MEAN t 0 1", "MIN t"]


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py_helpers(server, protocol):
    digest = server.client(protocol=protocol).tdigest()
    digest.create("t", 100)
    digest.add("t", list(range(1, 1001)))
    assert (digest.min("t"), digest.max("t")) == (1, 1000)
    assert digest.quantile("t", 0.5, 0.99) == pytest.approx([500, 990], abs=2)
    assert digest.cdf("t", 250) == pytest.approx([0.25], abs=0.002)
    assert digest.rank("t", 0, 100, 2000) == pytest.approx([-1, 99, 1000], abs=1)
    assert digest.revrank("t", 900) == pytest.approx([100], abs=1)
    assert digest.byrank("t", 0, 499, 999) == pytest.approx([1, 500, 1000], abs=1)
    assert digest.byrevrank("t", 0, 999, 1000) == [1000, 1, -math.inf]
    assert digest.trimmed_mean("t", 0.1, 0.5) == pytest.approx(300.5, abs=1)


def test_any_quantile_of_a_single_value_is_that_value(run):
    run("TDIGEST.CREATE t")
    run("TDIGEST.ADD t 7.5")
    assert run("TDIGEST.QUANTILE t 0 0.3 1") == [b"7.5"] * 3
    assert run("TDIGEST.CDF t 7 7.5 8") == [b"0", b"0.5", b"1"]
    assert run("TDIGEST.TRIMMED_MEAN t 0.4 0.6") == b"7.5"


def test_reads_leave_no_trace(run):
    unread = Driver()
    rng = random.Random(4)
    for driver in (run, unread):
        driver("TDIGEST.CREATE t COMPRESSION 10")
    for _ in range(100):
        values = [rng.gauss(0, 1) for _ in range(rng.randint(1, 30))]
        for driver in (run, unread):
            driver("TDIGEST.ADD", "t", *values)
        run("TDIGEST." + rng.choice(READS))
        run("TDIGEST.MERGE other 1 t OVERRIDE")
    run("DEL other")
    assert contents(run.engine) == contents(unread.engine)
    for read in [*READS, "INFO t"]:
        assert run("TDIGEST." + read) == unread("TDIGEST." + read)


@pytest.mark.parametrize("bad", ["x", "nan", "-inf", "1e999", "1_0"])
def test_one_bad_value_adds_none(run, bad):
    run("TDIGEST.CREATE t")
    assert run(f"TDIGEST.ADD t 1 {bad} 2").startswith("ERR T-Digest")
    assert as_dict(run("TDIGEST.INFO t"))["Observations"] == 0


@pytest.mark.parametrize(
    ("merge", "compression", "items"),
    [
        ("new 2 a b", 200, 3),
        ("b 1 a", 50, 3),
        ("b 1 a OVERRIDE", 200, 2),
        ("b 1 a COMPRESSION 70", 70, 3),
        ("b 2 b b", 50, 3),
        ("b 1 b override compression 9", 9, 1),
    ],
)
def test_a_merge_chooses_its_compression_and_values(run, merge, compression, items):
    run("TDIGEST.CREATE a COMPRESSION 200")
    run("TDIGEST.CREATE b COMPRESSION 50")
    run("TDIGEST.ADD a 1 2")
    run("TDIGEST.ADD b 3")
    assert run("TDIGEST.MERGE " + merge) == b"OK"
    info = as_dict(run("TDIGEST.INFO", merge.split()[0]))
    assert (info["Compression"], info["Observations"]) == (compression, items)


def test_merge_and_reset_keep_the_ttl(run):
    plan = run("SKETCH.PLAN TDIGEST.CREATE COMPRESSION 30")
    run("TDIGEST.CREATE t COMPRESSION 30")
    run("EXPIRE t 100")
    run("TDIGEST.ADD t 1")
    run("TDIGEST.MERGE t 1 t")
    run("TDIGEST.RESET t")
    assert (run("TTL t"), run("SKETCH.INFO t")) == (100, plan)


def test_the_number_of_values_cannot_overflow(run):
    run("TDIGEST.CREATE t COMPRESSION 5")
    run("TDIGEST.ADD t 1")
    run("TDIGEST.CREATE one")
    run("TDIGEST.ADD one 2")
    for _ in range(52):
        assert run("TDIGEST.MERGE t 2 t one") == b"OK"
    assert run("TDIGEST.ADD t 1") == run("TDIGEST.MERGE t 1 t") == "ERR T-Digest: overflow detected"
    assert as_dict(run("TDIGEST.INFO t"))["Observations"] == 2**53 - 1


def test_refusals_change_nothing(run):
    run("TDIGEST.CREATE t")
    run("SET s text")
    before = contents(run.engine)
    assert "from 1 to" in run(f"TDIGEST.CREATE u COMPRESSION {MAX_COMPRESSION + 1}")
    assert "from 1 to" in run(f"TDIGEST.MERGE u 1 t COMPRESSION {2**63 - 1}")
    assert "wrong number" in run("TDIGEST.CREATE u COMPRESSION")
    assert "wrong number" in run(f"TDIGEST.MERGE u {2**63 - 1} t")
    for command in ("CREATE s", "ADD s 1", "MERGE s 1 t", "MERGE t 1 s", "MIN s"):
        assert run("TDIGEST." + command).startswith("WRONGTYPE")
    run.engine.max_memory = run.engine.keyspace.memory
    for command in ("CREATE u", "MERGE u 1 t", "MERGE t 1 t COMPRESSION 200"):
        assert run("TDIGEST." + command).startswith("OOM")
    assert contents(run.engine) == before


def test_a_merge_that_ends_in_compression_lacks_a_word(run):
    run("TDIGEST.CREATE compression")
    assert run("TDIGEST.MERGE d 1 compression COMPRESSION").startswith("ERR wrong number of arg")
    assert run("TDIGEST.MERGE d 1 compression") == b"OK"
