"""Hands checked bytes to hiredis."""

import hiredis

from sketchd.protocol.buffer import Buffer

MOST_VALUES = 64

_HEADERS = [b"*%d\r\n" % count for count in range(MOST_VALUES + 1)]
_LARGE = 64 * 1024


class Decoder:
    """Decodes up to `MOST_VALUES` whole values in a call, which no earlier call can affect.

    So the framers of one thread can share one, which then stays in the cache.
    """

    def __init__(self) -> None:
        self.staged = Buffer()  # values that go before those given to `decode`
        self._interrupted = False  # the last call raised, as it can when memory runs out
        self._renew()

    def _renew(self) -> None:
        reader = hiredis.Reader()
        self._feed = reader.feed
        self._gets = reader.gets

    def decode(self, count: int, source: Buffer, start: int, end: int) -> list[list[bytes] | bytes]:
        """The `count` values that are staged and then in `source[start:end]`."""
        if self._interrupted:
            self._renew()  # or one client's fault, or the rest of its requests, would be another's
        self._interrupted = True
        if count > 1:
            self._feed(_HEADERS[count])
        if self.staged.size:
            self._feed(self.staged.take())
        if end > start:
            self._feed(source.table, start, end - start)
        decoded = self._gets()
        if end - start > _LARGE:
            self._renew()  # the old one would keep its large buffer
        self._interrupted = False
        values: list[list[bytes] | bytes] = decoded if count > 1 else [decoded]
        return values
