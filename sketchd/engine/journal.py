"""The changes that have run and have yet to reach the log, as the requests that redo them.

They are cut into batches where the time changes. The time is fixed during a transaction, so none
is split. A batch starts and ends in database 0, so batches can be joined or dropped whole.
"""

from typing import TypeAlias

import hiredis

from sketchd.protocol.buffer import Buffer

Batches: TypeAlias = list[tuple[int, bytes]]  # each is a time and the requests that ran at it


class Journal:
    def __init__(self) -> None:
        self.changes = 0  # ever journalled, here or by a replica's primary
        self.pending = False
        self._closed: Batches = []
        self._open = Buffer()
        self._time = 0
        self._db = 0

    def append(self, now: int, db: int, args: tuple[bytes, ...]) -> None:
        self._enter(now, db)
        self._open.put(hiredis.pack_command(args))

    def append_span(self, now: int, db: int, source: Buffer, start: int, end: int) -> None:
        """Append a request as the client sent it."""
        self._enter(now, db)
        self._open.put_span(source.data, start, end)

    def take(self) -> Batches:
        self._close()
        batches, self._closed = self._closed, []
        self.pending = False
        return batches

    def _enter(self, now: int, db: int) -> None:
        if now != self._time:
            self._close()
            self._time = now
        self._select(db)
        self.changes += 1
        self.pending = True

    def _select(self, db: int) -> None:
        if db != self._db:
            self._open.put(hiredis.pack_command((b"SELECT", db)))
            self._db = db

    def _close(self) -> None:
        if self._open.size:
            self._select(0)
            self._closed.append((self._time, self._open.take()))
