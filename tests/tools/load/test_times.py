from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchd.tools.load import times

TEN = 1772445600000  # 2026-03-02 at 10:00 UTC
READ = times.reader(None)  # shared, so that what it remembers is tested too


@pytest.mark.parametrize(
    ("text", "after_ten"),
    [
        ("2026-03-02", -36_000_000),
        (" 2026-03-02 10:00 ", 0),
        ("2026-03-02t10:00:01,5z", 1500),
        ("2026-03-02 10:00:00.123456789 UTC", 123),
        ("2026-03-02T11:00+01:00:30", -30_000),
        ("20260302T100000Z", 0),
        ("2026-03-02T09:59:60Z", -1),
        ("[02/Mar/2026:04:30:00 -0530]", 0),
        ("1772445600.25", 250),
        ("1.7724456e9", 0),
        ("1772445600007", 7),
    ],
)
def test_the_spellings_of_a_time(text, after_ten):
    assert READ(text.encode()) == TEN + after_ten


@pytest.mark.parametrize(
    "text",
    [
        *("03/04/2026", "3.4.26 10:00:00", "20260302", "20260302100000", "46083.5", "10:00:00"),
        *("1772445600000000", "2026-03-02+01:00", "2026-03-02 10:00:00 CET", "2026-03-02T10.5"),
        "2099030210",
    ],
)
def test_a_time_that_would_be_a_guess_names_the_option(text):
    with pytest.raises(ValueError, match="--time-format"):
        READ(text.encode())


def test_a_unit_or_a_format_settles_it():
    assert times.reader("unix-us")(b"1772445600000999") == TEN
    assert times.reader("unix")(b"-1.5") == -1500
    assert times.reader("%Y%m%d%H")(b"2026030210") == TEN
    with pytest.raises(ValueError, match="outside the years"):
        times.reader("unix")(b"1772445600000000")


@given(st.integers(4 * 10**11, 9 * 10**12), st.integers(-720, 840))
def test_a_written_time_comes_back(time, minutes):
    moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time)
    local = moment.astimezone(timezone(timedelta(minutes=minutes)))
    for text in (local.isoformat(), f"{moment:%F %T.%f}", str(time), f"{time / 1000:.3f}"):
        assert READ(text.encode()) == time
    assert READ(f"{local:%d/%b/%Y:%T %z}".encode()) == time - time % 1000


@settings(max_examples=500)
@given(
    st.sampled_from(["2026-03-02T10:20:30.45+01:00", "02/Mar/2026:10:20:30 +0100", "1772445600.5"]),
    st.integers(0, 28),
    st.integers(0, 7),
    st.text("0179:. T+-Z", max_size=2),
)
def test_the_quick_reading_is_the_full_one(text, at, cut, put):
    def outcome(read):
        try:
            return read((text[:at] + put + text[at + cut :]).encode())
        except ValueError:
            return None

    assert outcome(READ) == outcome(times.recognized)
