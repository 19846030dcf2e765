"""Reads the digits of a time that change with each event, so that the rest is parsed seldom."""

from collections.abc import Callable

from sketchd import cpu

_REMEMBERED = 1 << 16  # hours
_LONGEST = 64  # bytes of a time that is remembered


class Clock:
    """`parse` gives any time in Unix milliseconds, and `read` gives the same, faster.

    A number from `earliest` to `latest` is seconds, and one a thousand times that milliseconds.
    """

    def __init__(self, parse: Callable[[bytes], int], earliest: int, latest: int) -> None:
        self._parse = parse
        self._earliest = earliest
        self._latest = latest
        self._hours: dict[bytes, int] = {}
        self._last = b""
        self._last_time = 0

    def read(self, cell: bytes) -> int:
        self._data = cpu.view(cell)
        self._size = len(cell)
        if self._size > _LONGEST:
            return self._parse(cell)
        number = self._digits(0, 14)
        fraction = self._fraction(self._end)
        if self._end == self._size and self._earliest <= number < self._latest:
            return 1000 * number + fraction
        if self._end == self._size and 1000 * self._earliest <= number < 1000 * self._latest:
            return number
        for at in range(11, self._size - 5):
            if self._is_after_hour(at):
                minutes, seconds = self._digits(at + 1, 2), self._digits(at + 4, 2)
                fraction = self._fraction(at + 6)
                if minutes >= 60 or seconds > 60:
                    break
                hour = self._hour(cell, at, self._end)
                return hour + 60_000 * minutes + min(1000 * seconds + fraction, 59_999)  # if leap
        return self._parse(cell)

    def _hour(self, cell: bytes, start: int, end: int) -> int:
        """The time without that span of minutes and seconds."""
        rest = self._size - end
        last = cpu.view(self._last)
        if not (
            len(self._last) == start + 6 + rest
            and cpu.equal(self._data, 0, last, 0, start + 1)
            and cpu.equal(self._data, end, last, start + 6, rest)
        ):
            hour = cell[:start] + b":00:00" + cell[end:]
            if hour not in self._hours:
                if len(self._hours) >= _REMEMBERED:
                    self._hours.clear()
                self._hours[hour] = self._parse(hour)
            self._last, self._last_time = hour, self._hours[hour]
        return self._last_time

    def _is_after_hour(self, at: int) -> bool:
        """Whether `:mm:ss` is here, and is neither an offset's nor an access log's `:hh:mm`."""
        if self._data[at] != ord(":") or self._data[at + 3] != ord(":"):
            return False
        before = self._data[at - 3]
        return (
            (before == ord("T") or before == ord(" ") or before == ord(":"))
            and self._is_digit(at + 1)
            and self._is_digit(at + 2)
            and self._is_digit(at + 4)
            and self._is_digit(at + 5)
            and (at + 6 == self._size or self._data[at + 6] != ord(":"))
        )

    def _fraction(self, at: int) -> int:
        """In thousandths."""
        self._end = at
        if not (self._is_digit(at + 1) and self._data[at] == ord(".")):
            return 0
        thousandths = self._digits(at + 1, 3)
        for _ in range(at + 4 - self._end):
            thousandths *= 10
        while self._is_digit(self._end):
            self._end += 1
        return thousandths

    def _digits(self, at: int, most: int) -> int:
        number = 0
        self._end = at
        while self._end < at + most and self._is_digit(self._end):
            number = 10 * number + self._data[self._end] - ord("0")
            self._end += 1
        return number

    def _is_digit(self, at: int) -> bool:
        return at < self._size and ord("0") <= self._data[at] <= ord("9")
