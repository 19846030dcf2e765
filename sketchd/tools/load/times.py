"""Reads events' times as Unix milliseconds, and names their periods. A ValueError says why not."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from time import time as unix_time

from sketchd.tools.load.clock import Clock

PERIODS = {"hour": 13, "day": 10, "month": 7}  # how much of an ISO time names one

_HOUR = 3_600_000
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_FIRST, _LAST = ((it - _EPOCH) // _MILLISECOND for it in (datetime.min, datetime(9999, 1, 1)))
_UNITS = {"unix": 3, "unix-ms": 0, "unix-us": -3, "unix-ns": -6}  # as powers of ten
# In seconds, 1979 to 2286. Outside, a number may be 20260302, a spreadsheet's day, or microseconds.
_EARLIEST, _LATEST = 3 * 10**8, 10**10
_MONTHS = {
    name: f"{number:02}"
    for number, name in enumerate("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split(), 1)  # noqa: SIM905
}

# `fromisoformat` alone would take the offset in 2026-03-02+01:00 for a time of day.
_ISO = re.compile(
    r"(\d{4}-\d\d-\d\d|\d{8}(?=T)|\d{4}-?W\d\d-?\d)"
    r"([T ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)? ?(Z|[+-][\d:]+)?)?"
).fullmatch
_LOGGED = re.compile(
    r"\[?(\d\d)/([A-Z]{3})/(\d{4}):(\d\d:\d\d:\d\d(?:\.\d+)?) ?([+-][\d:]+)?]?"
).fullmatch
_NUMBER = re.compile(r"-?\d{1,25}(\.\d*)?(E[+-]?\d\d?)?").fullmatch
_COMPACT_HOUR = re.compile(r"20\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])").fullmatch
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?([/.-])\d\d?\1\d\d").match


def reader(layout: str | None) -> Callable[[bytes], int]:
    """`layout` is a unit of Unix time or a `strptime` format. Without one, the spelling decides."""
    if layout is None:
        return Clock(recognized, _EARLIEST, _soon()).read
    if layout in _UNITS:
        return partial(_in_unit, _UNITS[layout])
    return lru_cache(64)(partial(_formatted, layout))


def check_layout(layout: str) -> None:
    if layout in _UNITS:
        return
    try:
        sample = datetime(2026, 3, 2, tzinfo=UTC)
        is_dated = datetime.strptime(sample.strftime(layout), layout).year == sample.year
    except (ValueError, re.error):
        is_dated = False
    if not is_dated or "%Z" in layout:  # strptime reads a zone's name, and then ignores it
        raise ValueError(
            f"give {', '.join(_UNITS)}, or a strptime format with a year and without %Z"
        )


def periods(times: list[int], per: str) -> list[bytes]:
    step = _HOUR if per == "hour" else 24 * _HOUR
    is_one = bool(times) and min(times) // step == max(times) // step
    steps = [times[0] // step] if is_one else [time // step for time in times]
    names = {
        it: (_EPOCH + it * step * _MILLISECOND).isoformat()[: PERIODS[per]].encode()
        for it in set(steps)
    }
    return list(map(names.__getitem__, steps)) * (len(times) if is_one else 1)


def recognized(cell: bytes) -> int:
    text = cell.decode(errors="replace").strip().upper()
    text = text.removesuffix("UTC").removesuffix("GMT").rstrip()
    if _ISO(text):
        return _iso(text)
    if (found := _LOGGED(text)) and found[2] in _MONTHS:
        day, month, year, clock, offset = found.groups("")
        return _iso(f"{year}-{_MONTHS[month]}-{day}T{clock}{offset}")
    if _NUMBER(text):
        return _in_likely_unit(Decimal(text))
    if _DAY_OR_MONTH_FIRST(text):
        raise ValueError(
            "is ambiguous, as such dates may have the day or the month first; say which with "
            "--time-format, such as '%d/%m/%Y' or '%m/%d/%Y %H:%M'"
        )
    raise ValueError(
        "is not an ISO 8601, access-log or Unix time; describe it with --time-format, "
        "such as '%Y/%m/%d %H:%M'"
    )


def _iso(text: str) -> int:
    try:
        return _milliseconds(datetime.fromisoformat(text))
    except ValueError as error:
        raise ValueError(f"is not a valid time: {error}") from None


def _soon() -> int:
    """Past this, 2026030210 is more likely a date and an hour than seconds."""
    return int(unix_time()) + 86_400


def _in_likely_unit(number: Decimal) -> int:
    is_hour = _COMPACT_HOUR(str(number)) and number >= _soon()
    if (_EARLIEST <= number < _LATEST and not is_hour) or not number:
        return int(number * 1000)
    if 1000 * _EARLIEST <= number < 1000 * _LATEST:
        return int(number)
    raise ValueError(
        "is ambiguous as a time; say what it is with --time-format: "
        f"{', '.join(_UNITS)}, or a format such as '%Y%m%d'"
    )


def _in_unit(power: int, cell: bytes) -> int:
    text = cell.decode(errors="replace").strip().upper()
    if not _NUMBER(text):
        raise ValueError("is not a number, as --time-format says it is")
    return _in_range(int(Decimal(text).scaleb(power).to_integral("ROUND_FLOOR")))


def _formatted(layout: str, cell: bytes) -> int:
    try:
        moment = datetime.strptime(cell.decode().strip(), layout)
    except ValueError:
        raise ValueError(f"does not fit --time-format {layout!r}") from None
    return _milliseconds(moment)


def _milliseconds(moment: datetime) -> int:
    return _in_range((moment - (_UTC_EPOCH if moment.tzinfo else _EPOCH)) // _MILLISECOND)


def _in_range(time: int) -> int:
    if not _FIRST <= time < _LAST:
        raise ValueError("is outside the years 1 to 9998")
    return time
