"""SKETCH.SCANDUMP and SKETCH.LOADCHUNK, and the cursors that BF.SCANDUMP shares with them."""

import random

import pytest

from sketchd.commands.framework import cursors
from sketchd.commands.keyspace.chunked import LOAD_IDLE_MS
from sketchd.engine import dispatch
from sketchd.engine.outcomes import WAITING
from sketchd.engine.session import Session
from sketchd.interop import chunks
from sketchd.protocol.request import Request
from sketchd.sketches.core import codec, pieces
from tests.redis_samples import CHUNKS, items, scandump
from tests.support import Driver, Error, as_dict, contents, wait_until
from tests.traffic import CREATORS, READS, TEMPLATES, Traffic

LARGE = "CMS.INITBYDIM a 200000 2"  # four pieces


def dump(ask, key="a"):
    return scandump(ask, "SKETCH", key)


def load(ask, pairs, key="b"):
    for pair in pairs:
        assert ask("SKETCH.LOADCHUNK", key, *pair) == b"OK"


def fill(ask):
    ask(LARGE)
    ask("CMS.INCRBY", "a", *[word for item in items(50) for word in (item, 1)])
    return dump(ask)


def stored(run, key):
    return contents(run.engine)[0, key]


def as_another_client(run):
    run.session = Session(run.engine)


@pytest.mark.parametrize("piece", [16, pieces.PIECE_BYTES])
@pytest.mark.parametrize("creator", [it for group in CREATORS.values() for it in group])
def test_every_type_arrives_as_restore_would_give_it(monkeypatch, creator, piece):
    run = Driver()
    monkeypatch.setattr(pieces, "PIECE_BYTES", piece)
    monkeypatch.setattr(pieces, "_APART_FROM", 2 * piece)
    chance, traffic, family = random.Random(creator), Traffic(run), creator.split()[1]
    writes = [it for it in TEMPLATES if f" {family} $" in it and ("ADD" in it or "INCR" in it)]
    for template in [creator, *writes * 4]:
        run.now += 700
        traffic.send(template.replace(family, "a"), chance)
    load(run, [*dump(run), [0, b""]])
    run("COPY a c")
    assert stored(run, b"b") == stored(run, b"c")
    assert not (run.engine.dumped or run.engine.jobs.reserved)
    assert contents(run.replayed()) == contents(run.engine)


@pytest.mark.parametrize("value", [b"", b"x" * 2**20, bytes(5 << 20) + b"x"], ids=len)
def test_a_string_arrives(run, value):
    run("SET", "a", value)
    pairs = dump(run)
    assert max(len(data) for _, data in pairs) < pieces.PIECE_BYTES + 100
    load(run, pairs)
    assert run("GET b") == value


def test_a_table_is_copied_at_neither_end_and_its_zeros_are_not_sent(run):
    run("BF.RESERVE a 0.01 10000000")
    run("BF.ADD a x")
    run("SKETCH.SCANDUMP a 0")
    assert 0 < run.engine.jobs.reserved < 4096
    pairs = dump(run)
    assert sum(len(data) for _, data in pairs) < 5 << 20
    load(run, pairs[:-1])
    table = run.engine.keyspace.database(0).get(b"b").value.parts[1]
    load(run, pairs[-1:])
    assert run.engine.keyspace.database(0).get(b"b").value.newest.table is table


def test_a_guard_arrives_untrusted(run):
    run("GUARD.COMMIT", "a", run("GUARD.BEGIN a 0.01 1000000"))
    load(run, dump(run))
    assert (run("GUARD.CHECK a x"), run("GUARD.CHECK b x")) == ([0], [1])


@pytest.mark.parametrize("family", ["SKETCH", "BF"])
@pytest.mark.parametrize(
    "change",
    [
        "BF.ADD a new",
        "DEL a; COPY twin a",
        "COPY twin a REPLACE",
        "RENAME twin a",
        "RENAME a away; RENAME away a",
        "SKETCH.RESET a",
        "FLUSHALL; BF.RESERVE a 0.01 1000000",
        "MULTI; BF.ADD a new; EXEC",
    ],
)
def test_a_change_ends_the_dump(run, family, change):
    run("BF.RESERVE a 0.01 1000000")
    run("BF.ADD a old")
    run("COPY a twin")
    first = run(f"{family}.SCANDUMP a 0")[0]
    for harmless in ("BF.ADD a old", "BF.EXISTS a x", "BF.ADD twin x", "DUMP a"):
        run(harmless)
    assert run(f"{family}.SCANDUMP a {first}") == run(f"{family}.SCANDUMP a {first}") != [0, b""]
    for request in change.split(";"):
        run(request)
    for _ in range(2):
        assert run(f"{family}.SCANDUMP a {first}").startswith("STALECURSOR")
    assert not (run.engine.dumped or run.engine.jobs.reserved)
    assert len(scandump(run, family, "a")) > 1


def test_a_window_is_one_state_until_a_write_turns_it(run):
    run(f"{LARGE} WINDOW 10")
    run("CMS.INCRBY a x 1")
    before, pairs = stored(run, b"a"), [run("SKETCH.SCANDUMP a 0")]
    stale = run("SKETCH.SCANDUMP a 0")[0]
    while pairs[-1][0]:
        run.now += 6000
        run("CMS.QUERY a x")
        pairs.append(run("SKETCH.SCANDUMP", "a", pairs[-1][0]))
    load(run, pairs)
    assert stored(run, b"b") == before
    run("CMS.INCRBY a x 1")
    assert run("SKETCH.SCANDUMP", "a", stale).startswith("STALECURSOR")


def test_a_cursor_is_of_one_key_and_ends_with_it(run):
    fill(run)
    run("COPY a other")
    run("PEXPIRE a 500")
    cursor = run("SKETCH.SCANDUMP a 0")[0]
    assert run("SKETCH.SCANDUMP", "other", cursor).startswith("STALECURSOR")
    assert run("SKETCH.SCANDUMP", "a", cursor + 1000) == "ERR invalid cursor"
    assert run("SKETCH.SCANDUMP a -1") == "ERR invalid cursor"
    run("SKETCH.SCANDUMP a 0")
    run.now += 500
    assert run("SKETCH.SCANDUMP", "a", cursor).startswith("STALECURSOR")
    assert run("SKETCH.SCANDUMP a 0") == "ERR not found"
    run.engine.reclaim_expired(run.now, 1)
    assert [it.is_stale for it in run.engine.cursors.at(0, b"a")] == [True]


@pytest.mark.parametrize("family", ["SKETCH", "BF"])
def test_a_full_sync_ends_every_dump(run, family):
    run("BF.RESERVE a 0.01 1000000")
    cursor = run(f"{family}.SCANDUMP a 0")[0]
    run("SELECT 1")
    for request in ("SET a x", "FLUSHDB", "SELECT 0"):
        run(request)
    assert isinstance(run(f"{family}.SCANDUMP a {cursor}"), list)
    run.engine.replace_keyspace(run.replayed().keyspace)
    assert run(f"{family}.SCANDUMP a {cursor}").startswith("STALECURSOR")


def test_a_flush_lets_go_of_the_tables(run):
    fill(run)
    run("SKETCH.SCANDUMP a 0")
    run("FLUSHALL")
    run.engine.cursors.sweep(0)
    assert [it.outgoing for it in run.engine.cursors.at(0, b"a")] == [None]


def test_an_offset_is_not_taken_for_that_of_a_later_dump(run):
    run("CF.ADD a x")
    first = run.session
    run("CF.SCANDUMP a 0")
    as_another_client(run)
    run("CF.ADD a y")
    run("CF.SCANDUMP a 0")
    assert run("CF.SCANDUMP a 1")[0] > 1
    run.session = first
    assert run("CF.SCANDUMP a 1").startswith("STALECURSOR")


def test_each_chunk_may_be_asked_for_by_another_client(run):
    def ask(*words):
        run.engine.cursors.disown(run.session)
        as_another_client(run)
        return run(*words)

    for item in "xy":
        run("BF.ADD", "a", item)
        assert len(scandump(ask, "BF", "a")) == 2
    ask("BF.SCANDUMP a 0")
    run("BF.ADD a z")
    ask("BF.SCANDUMP a 0")
    for _ in range(2):  # either could be the one that began first
        assert ask("BF.SCANDUMP a 1").startswith("STALECURSOR")


def test_open_dumps_are_limited_counted_and_freed(run, monkeypatch):
    monkeypatch.setattr(cursors, "MAX_CURSORS_A_KEY", 2)
    monkeypatch.setattr(cursors, "MAX_CURSORS", 3)
    fill(run)
    run("COPY a b")
    room = run.session.room()
    opened = [(key, run("SKETCH.SCANDUMP", key, 0)[0]) for key in "aaabb"]
    assert run.session.room() < room
    stale = [isinstance(run("SKETCH.SCANDUMP", *it), Error) for it in opened]
    assert stale == [True, True, False, False, False]
    run("DEL b")
    run.engine.cursors.sweep(cursors.ORPHAN_SECONDS + 1)
    assert run.engine.cursors.at(0, b"a")[0].outgoing
    assert not run.engine.cursors.at(0, b"b")[0].outgoing
    run.engine.cursors.disown(run.session)
    run.engine.cursors.sweep(cursors.ORPHAN_SECONDS + 1)
    assert not (run.engine.dumped or run.engine.jobs.reserved)


def test_chunks_out_of_place_or_damaged_change_nothing(run):
    pairs, others = fill(run), dump(run)
    assert "first chunk is missing" in run("SKETCH.LOADCHUNK", "b", *pairs[1])
    assert run("SKETCH.LOADCHUNK", "a", *pairs[0]).startswith("BUSYKEY")
    load(run, pairs[:2])
    before, (cursor, data) = contents(run.engine), pairs[2]
    flipped = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in (*range(60), -9)]
    wrong = [*pairs[:2], *pairs[3:], others[2], [0, b""], [cursor + 1, data]]
    wrong += [[cursor, damaged] for damaged in (b"", data[:-1], data + b"x", *flipped)]
    chunk = pieces.unpack(memoryview(data))
    for field in ("memory", "part", "part_size", "offset"):
        for number in (2**21, 2**63):
            wrong.append([cursor, chunk._replace(**{field: number}).packed()])
    for pair in wrong:
        assert isinstance(run("SKETCH.LOADCHUNK", "b", *pair), Error)
    assert contents(run.engine) == before
    load(run, others)
    assert stored(run, b"b") == stored(run, b"a")


def test_parts_that_are_not_a_value_are_refused(run):
    outline, *_, last = [pieces.unpack(memoryview(data)) for _, data in fill(run)]
    short = pieces.Chunk(outline.cursor, outline.cursor + 1, last.memory, 1, 2**16)
    load(run, [(it.cursor, it.packed()) for it in (outline, short)])
    ending = last._replace(follows=short.cursor).packed()
    assert "do not add up" in run("SKETCH.LOADCHUNK", "b", pieces.LAST, ending)


def test_a_half_loaded_value_answers_nothing(run):
    pairs = fill(run)
    load(run, pairs[:3])
    before, chance = stored(run, b"b"), random.Random(0)
    requests = [it for it in [*READS, *TEMPLATES] if "." in it.split()[0] or it[:2] in "PF GE"]
    answering = "SKETCH.INFO", "SKETCH.ENSURE", "GUARD.CHECK", "GUARD.ABORT"
    for name, _, *rest in map(str.split, [*requests, "BF.EXISTS $k x", "CF.EXISTS $k x"]):
        if "$chunk" not in rest and name not in answering:
            assert isinstance(Traffic(run).send(" ".join([name, "b", *rest]), chance), Error), name
    assert run("GUARD.CHECK b x") == [1]
    assert "incomplete" in run("SKETCH.SCANDUMP b 0")
    assert run("TYPE b") == as_dict(run("SKETCH.INFO b"))["type"] == b"partial"
    assert stored(run, b"b") == before
    assert codec.encode(codec.decode(before[1])) == before[1]
    run("COPY b c")
    load(run, pairs[3:], "c")
    assert (stored(run, b"b"), stored(run, b"c")) == (before, stored(run, b"a"))


def test_a_load_lapses_unless_it_goes_on_or_has_its_own_ttl(run):
    pairs = fill(run)
    for key in "bcd":
        load(run, pairs[:1], key)
    run("EXPIRE d 3600")
    run.now += LOAD_IDLE_MS - 1
    load(run, pairs[1:2], "c")
    run.now += 1
    assert "lapsed" in run("SKETCH.LOADCHUNK", "b", *pairs[1])
    load(run, pairs[2:], "c")
    load(run, pairs[1:], "d")
    assert [run("TTL", key) for key in "bcd"] == [-2, -1, 3300]


def test_the_first_chunk_needs_room_for_the_value_and_the_last_for_no_more(run):
    pairs = fill(run)
    one = run.engine.keyspace.memory
    run.engine.max_memory = 2 * one - 1000
    assert run("SKETCH.LOADCHUNK", "b", *pairs[0]).startswith("OOM")
    run.engine.max_memory = 2 * one + 1000
    load(run, pairs)
    run.engine.max_memory = 1
    assert len(dump(run, "b")) == len(pairs)


@pytest.mark.parametrize("family", ["SKETCH", "BF"])
def test_a_last_chunk_that_is_abandoned_in_its_job_changes_nothing(run, family):
    pairs = fill(run) if family == "SKETCH" else CHUNKS["bloom, scaled"]
    for pair in pairs[:-1]:
        run(f"{family}.LOADCHUNK", "b", *pair)
    before, jobs, session = contents(run.engine), run.engine.jobs, Session(run.engine)
    jobs.least_effort, session.wake, session.now = 0, lambda: None, run.now
    words = [f"{family}.LOADCHUNK".encode(), b"b", b"%d" % pairs[-1][0], pairs[-1][1]]
    for goes_away in (True, False):
        assert dispatch.execute(session, Request.of(words)) == WAITING
        jobs.step(lambda: True)
        assert contents(run.engine) == before
        session.stop_waiting() if goes_away else dispatch.resume(session)
    assert session.reply.take() == b"+OK\r\n"
    assert as_dict(run("SKETCH.INFO b"))["type"] != b"partial"


def test_a_load_outlives_a_crash_and_reaches_a_replica(new_server):
    server = new_server()
    wire = server.wire()
    pairs = fill(wire)
    wire("BF.RESERVE bloom 0.01 2000000 HASH redis")
    wire("BF.MADD", "bloom", *items(100))
    large = scandump(wire, "BF", "bloom")
    assert 2 << 20 < len(large[1][1]) <= chunks.CHUNK_SIZE  # so it is logged in parts
    stale = wire("SKETCH.SCANDUMP a 0")[0]
    wire("BF.SCANDUMP bloom 0")
    load(wire, pairs[:2])
    assert wire("SAVE") == b"OK"
    load(wire, pairs[2:3])
    server.kill()

    wire = server.start().wire()
    assert wire("SKETCH.SCANDUMP", "a", stale).startswith("STALECURSOR")
    assert wire("BF.SCANDUMP bloom 1").startswith("STALECURSOR")
    replica = new_server("--replicaof", "127.0.0.1", server.port).wire()
    wait_until(lambda: replica("TYPE b") == b"partial")
    assert replica("SKETCH.LOADCHUNK", "b", *pairs[3]).startswith("READONLY")
    load(wire, pairs[3:])
    for pair in large:
        assert wire("BF.LOADCHUNK", "twin", *pair) == b"OK"
    stale = replica("SKETCH.SCANDUMP a 0")[0]
    expected = [wire("DUMP a"), wire("DUMP bloom"), wire("SKETCH.INFO bloom")]
    wire("CMS.INCRBY a x 1")
    wait_until(lambda: replica("CMS.QUERY a x") == [1])
    assert replica("SKETCH.SCANDUMP", "a", stale).startswith("STALECURSOR")
    server.kill()
    for ask in (replica, server.start().wire()):
        assert [ask("DUMP b"), ask("DUMP twin"), ask("SKETCH.INFO twin")] == expected
