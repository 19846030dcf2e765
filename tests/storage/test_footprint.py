"""What a snapshot, and the loading of one, take beyond the data."""

import gc
import mmap
import os
import random
import sys
from pathlib import Path

import pytest

from sketchd.engine.keyspace import Keyspace
from sketchd.memory import Mapping
from sketchd.sketches.core import codec
from sketchd.storage import huge_pages, records, snapshot_file
from sketchd.storage.recovery import Recovery
from sketchd.trust.verdict import Verdict
from tests.sketches.test_collector import busy_engine
from tests.storage.folders import Recorder
from tests.support import COMPILED, Driver, Error, contents
from tests.traffic import CREATORS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
compiled_only = pytest.mark.skipif(not COMPILED, reason="plain Python counts all that it reads")

HEADER = records.FileHeader(bytes(16), 1)
USES = {
    "s": ["THETA.ADD k a b c"],
    "b": ["BF.MADD k " + " ".join(map(str, range(10)))],
    "c": ["CMS.INCRBY k one 1"],
    "f": ["CF.ADD k one"],
    "d": ["CBF.ADD k one"],
    "g": ["GUARD.ADD k one"],
    "h": ["PFADD k one two", "PFCOUNT k"],
    "q": ["TDIGEST.ADD k 1.5 2.5", "TDIGEST.QUANTILE k 0.5"],
    "t": ["TOPK.ADD k one two three four", "TOPK.QUERY k one"],
}
KINDS = [
    ["SET k value PX 100000"],
    *[
        [template.replace(f"${family}", "k").replace("$n", "20"), *USES[family]]
        for family, templates in CREATORS.items()
        for template in templates
    ],
]


def resident(field, file="smaps_rollup"):
    return 1024 * int(Path("/proc/self", file).read_text().split(f"{field}:")[1].split()[0])


def many(requests, count):
    run = Driver()
    for number in range(count):
        for request in requests:
            reply = run(request.replace(" k", f" key:{number}", 1))
    assert not isinstance(reply, Error)
    return run.engine


def write(keyspace, path):
    with path.open("wb") as file:
        snapshot_file.write(file.fileno(), HEADER, keyspace)


def contents_of(path):
    engine = Driver().engine
    snapshot_file.read_whole(path, engine.keyspace, lambda: None)
    return contents(engine)


@compiled_only
def test_a_child_copies_few_pages_of_small_keys(tmp_path):
    rehearsal, engine = [many(["BF.INSERT k CAPACITY 20 ITEMS x"], n) for n in (4000, 40_000)]
    if not (child := os.fork()):
        try:
            gc.disable()
            write(rehearsal.keyspace, tmp_path / "snapshot")  # for the pages that any walk takes
            before = resident("Private_Dirty")
            write(engine.keyspace, tmp_path / "snapshot")
            (tmp_path / "copied").write_text(str(resident("Private_Dirty") - before))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert int((tmp_path / "copied").read_text()) < 0.15 * engine.keyspace.memory


@compiled_only
def test_every_part_of_every_type_of_value_has_a_stand_in(tmp_path):
    snapshot_file.LAYOUTS.clear()  # of what other tests have stored
    for requests in KINDS:
        write(many(requests, 1).keyspace, tmp_path / "snapshot")
    shared = {kind for kind, fields in snapshot_file.LAYOUTS.items() if fields is None}
    assert shared - {bool, Mapping} == {Verdict}  # of which a server has just one


@pytest.mark.parametrize("seed", range(3))
def test_stand_ins_are_written_as_their_originals_would_be(seed, tmp_path):
    engine = busy_engine(seed).engine
    expected = contents(engine)
    write(engine.keyspace, tmp_path / "snapshot")
    assert contents_of(tmp_path / "snapshot") == contents(engine) == expected


def test_a_value_too_large_to_stand_in_for_is_written_whole_and_left_alone(run, tmp_path):
    run("BF.RESERVE wide 0.01 50000 WINDOW 100 SLICES 100")
    for number in range(90):
        run.now += 1000
        run("BF.ADD", "wide", number)
    run("SET", "long", random.Random(0).randbytes(100_000))
    expected = contents(run.engine)
    assert len(codec.encode(run.engine.keyspace.database(0).get(b"wide").value)) > 5_000_000
    write(run.engine.keyspace, tmp_path / "snapshot")
    assert contents_of(tmp_path / "snapshot") == contents(run.engine) == expected


def test_a_file_that_is_being_loaded_does_not_stay_in_memory(tmp_path):
    record = Recorder(tmp_path)
    record("BF.RESERVE b 0.01 60000000")
    record("BF.MADD", "b", *range(1000))
    record.snapshot()
    record.close()
    assert (tmp_path / "snapshot.skd").stat().st_size > 64 << 20

    def mapped():
        return resident("RssFile", "status") + resident("RssShmem", "status")

    before, sizes = mapped(), []
    Recovery(tmp_path, on_progress=lambda: sizes.append(mapped())).load()
    path = tmp_path / "snapshot.skd"
    snapshot_file.read_whole(path, Keyspace(), lambda: sizes.append(mapped()))
    assert max(sizes) - before < 16 << 20


def test_gathering_huge_pages_alters_nothing_and_fills_no_gaps():
    size = 8 << 20
    full, sparse = (mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) for _ in range(2))
    full[:] = data = random.Random(0).randbytes(size)
    sparse[:: 1 << 20] = b"x" * 8
    stretches = huge_pages.stretches()
    assert len([page for stretch in stretches for page in stretch]) >= 6
    before = resident("Rss")
    for stretch in stretches:
        huge_pages.gather(stretch)
    assert resident("Rss") - before < size // 2 + before // 16
    assert full[:] == data
