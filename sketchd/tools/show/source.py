"""Asks reads of a key: of all of it, of its last seconds, or of each of its slices."""

import time
from typing import Any, NamedTuple

from sketchd.tools.client import ask


class Source(NamedTuple):
    client: Any
    key: bytes
    last: int | None

    def read(self, command: str, *arguments: object) -> Any:
        if self.last is None:
            return self._ask(command, self.key, *arguments)
        return self._ask("WINDOW.LAST", self.key, self.last, command, *arguments)

    def each(self, command: str, *arguments: object) -> dict[int, Any]:
        """By their starts, the replies of the slices that `read` covers."""
        slices = self._ask("WINDOW.EACH", self.key, command, *arguments)
        if self.last is not None:
            # The server's clock is within its current slice. This one only says where.
            (before, _), (current, _) = slices[-2:]
            now = min(max(unix_ms(), current), 2 * current - before - 1)
            slices = slices[
                max(0, sum(start <= now - 1000 * self.last for start, _ in slices) - 1) :
            ]
        return dict(slices)

    def _ask(self, *words: object) -> Any:
        [reply] = ask(self.client, [words])
        if isinstance(reply, Exception):
            raise reply
        return reply


def unix_ms() -> int:
    return time.time_ns() // 10**6
