"""Keys, URLs and numbers, as they appear in a message."""

import math
import re
import time
from collections.abc import Sequence

from sketchd.protocol.text import printable

_MOST_DIGITS = 17  # of a double
_PASSWORD = re.compile(r"(?<=://)([^:/@\s]*):\S*@|(password=)[^&\s]*", re.IGNORECASE)


def without_password(text: str) -> str:
    """For a URL, or a message that may quote one."""
    return _PASSWORD.sub(lambda found: f"{found[2]}***" if found[2] else f"{found[1]}:***@", text)


def date(unix_ms: int) -> str:
    """In UTC. Not by datetime, which ends with the year 9999, as a wrong clock need not."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(unix_ms // 1000))


def percent(share: float | None) -> str:
    if share is None:
        return "-"
    return f"{share:,.0%}" if share >= 1 else f"{100 * share:.3g}%"


def shown(text: str | bytes, limit: int = 128) -> str:
    """A key or a name, safe for a terminal."""
    raw = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
    return printable(raw, limit)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    """In the largest unit that gives a whole number."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds % size == 0:
            return f"{seconds / size:,.0f} {unit}"
    return f"{reals([seconds])[0]} s"


def reals(numbers: Sequence[float], apart: bool = False) -> list[str]:
    """To four digits of their spread. With `apart`, no two that differ look alike."""
    largest, spread = max(map(abs, numbers)), max(numbers) - min(numbers)
    fewest = 4 + int(math.log10(largest / spread)) if 0 < spread < largest else 4
    for digits in range(min(fewest, _MOST_DIGITS), _MOST_DIGITS + 1):
        texts = [_real(number, digits) for number in numbers]
        if not apart or len(set(texts)) == len(set(numbers)):
            break
    return texts


def _real(number: float, digits: int) -> str:
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number + 0.0:,.{digits}g}"  # the sum drops the sign of a zero
