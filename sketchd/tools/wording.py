"""Keys, URLs and numbers, as they appear in a message."""

import re
import time

from sketchd.protocol.text import printable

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
