"""The comparison itself, against a Redis that has no modules."""

from contextlib import closing

import pytest

from tests.comparison import templates
from tests.comparison.compare import Comparison, Uncovered
from tests.comparison.generate import Step, is_safe, without_generator
from tests.comparison.known import KNOWN
from tests.comparison.link import Lost
from tests.comparison.side import Occupied
from tests.support import ROOT, ServerProcess, program


def between(ours, theirs):
    return closing(Comparison(("127.0.0.1", ours.port), ("127.0.0.1", theirs.port)))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = ServerProcess(tmp_path_factory.mktemp("compared"), "--scripts", "yes").start()
    yield server
    server.dispose()


@pytest.fixture
def comparison(server, real_redis):
    with between(server, real_redis) as comparison:
        yield comparison


def test_every_difference_from_plain_redis_is_listed(comparison):
    comparison.prepare()
    assert [comparison.run(seed, 2 + seed % 2, 400) for seed in range(4)] == [None] * 4
    assert len(comparison.accepted) > 60


def test_a_planted_difference_is_reported_with_its_seed_and_few_requests(server, new_server):
    swap = ("STRLEN", "SPARE"), ("TYPE", "STRLEN"), ("SPARE", "TYPE")
    flags = [word for pair in swap for word in ("--rename-command", *pair)]
    peer = new_server(
        "--bind", "127.0.0.1", "--save", "", *flags, command=[program("redis-server")]
    )
    with between(server, peer) as comparison:
        comparison.prepare()
        report = comparison.run(7, 3, 400)
    assert report.startswith("Seed 7, RESP3")
    assert report.count("\n  > ") <= 5
    assert "STRLEN" in report.upper() or "TYPE" in report.upper()


def test_a_peer_with_data_is_refused(comparison, real_redis):
    real_redis.client(db=9).set("s1", "precious")
    with pytest.raises(Occupied, match="database 9"):
        comparison.prepare()
    assert real_redis.client(db=9).get("s1") == b"precious"


def test_data_that_arrives_during_a_run_is_not_flushed(comparison, real_redis):
    comparison.prepare()
    real_redis.client().set("late", "precious")
    with pytest.raises(Occupied):
        comparison.play([Step([["flushall"]])], 2)
    assert real_redis.client().get("late") == b"precious"


def test_a_peer_that_dies_ends_the_run(comparison, real_redis):
    comparison.prepare()
    real_redis.kill()
    with pytest.raises(Lost):
        comparison.run(0, 2, 10)


def test_a_shared_command_needs_a_template(comparison, monkeypatch):
    monkeypatch.setattr(
        templates, "REQUESTS", [it for it in templates.REQUESTS if "TYPE" not in it]
    )
    with pytest.raises(Uncovered, match=r"for TYPE$"):
        comparison.prepare()
    assert without_generator({"BF.DEBUG", "BF.NEW"}) == {"BF.NEW"}


@pytest.mark.parametrize(
    "line",
    [
        "CMS.INITBYDIM c 4294967296 3",
        "CMS.INITBYPROB c 1e-300 0.1",
        "BF.INSERT b CAPACITY 2147483648 ITEMS a",
        "TOPK.INCRBY t a -1 b 1",
        "WAIT 1 0",
        "set s v px 2",
    ],
)
def test_what_would_harm_a_run_is_not_sent(line):
    assert not is_safe(line.split())


def test_the_page_has_every_known_difference_and_every_command_left_out():
    page = (ROOT / "docs" / "differences.md").read_text()
    assert [known.line for known in KNOWN if f"\n| {known.line}" not in page] == []
    assert all(f"`{name}`" in page for names in templates.LEFT_OUT.values() for name in names)
