import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import Driver, contents


def test_requests_are_counted_up_to_the_limit(run):
    run("CMS.INITBYDIM k 100 4 WINDOW 10")
    assert run("CMS.THROTTLE k ada 3") == [1, 2, 0]
    run.now += 2500
    assert run("CMS.THROTTLE k ada 3 2") == [1, 0, 0]
    stored = contents(run.engine)
    assert run("CMS.THROTTLE k ada 3") == [0, 0, 8500]
    assert run("CMS.THROTTLE k ada 3 2") == [0, 0, 10_500]
    assert run("CMS.THROTTLE k ada 3 4") == [0, 0, -1]
    assert run("CMS.THROTTLE k bob 3 0") == [1, 3, 0]
    assert run("CMS.THROTTLE k bob 0") == [0, 0, -1]
    assert contents(run.engine) == stored
    assert run("CMS.QUERY k ada bob") == [3, 0]


def test_a_full_cell_refuses_until_the_next_slice(run):
    run("CMS.INITBYDIM k 100 4 CELL_SIZE 1 WINDOW 10")
    assert run("CMS.THROTTLE k ada 1000 256") == [0, 1000, -1]
    assert run("CMS.THROTTLE k ada 1000 255") == [1, 745, 0]
    assert run("CMS.THROTTLE k ada 1000") == [0, 745, 1000]
    run.now += 1000
    assert run("CMS.THROTTLE k ada 1000") == [1, 744, 0]


@settings(max_examples=60)
@given(
    st.sampled_from(["2 1", "3 2 CONSERVATIVE", "500 4"]),
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 3), st.integers(1, 3)), max_size=50),
)
def test_no_stretch_of_time_lets_more_through_and_the_wait_is_exact(size, requests):
    run, allowed = Driver(), []
    run(f"CMS.INITBYDIM k {size} WINDOW 2 SLICES 3")
    for step, client, cost in requests:
        run.now += step
        is_allowed, remaining, wait = run("CMS.THROTTLE", "k", client, 5, cost)
        if not is_allowed:
            run.now += wait - 1
            assert run("CMS.THROTTLE", "k", client, 5, cost)[::2] == [0, 1]
            run.now += 1
            is_allowed, remaining, _ = run("CMS.THROTTLE", "k", client, 5, cost)
        assert is_allowed
        allowed += [(run.now, client)] * cost
        used = sum(who == client and time >= run.now - 2000 for time, who in allowed)
        assert 0 <= remaining <= 5 - used
    assert contents(run.replayed()) == contents(run.engine)


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("k a -1", "CMS: invalid limit"),
        ("k a 5 -1", "CMS: invalid cost"),
        ("k a 5 1 1", "ERR wrong number"),
        ("plain a 5", "WRONGTYPE CMS.THROTTLE needs"),
        ("missing a 5", "CMS: key does not exist"),
    ],
)
def test_a_bad_request_is_refused(run, words, error):
    run("CMS.INITBYDIM k 100 4 WINDOW 10")
    run("CMS.INITBYDIM plain 100 4")
    assert run(f"CMS.THROTTLE {words}").startswith(error)


def test_resp3_says_allowed_with_a_boolean(wire):
    wire("HELLO 3")
    wire("CMS.INITBYDIM k 100 4 WINDOW 1000")
    assert wire("CMS.THROTTLE k a 1")[0] is True
    assert wire("CMS.THROTTLE k a 1")[0] is False
