"""Copies the sketches of an RDB file, or the keys of an export, once the file is checked."""

import contextlib
import logging
import time
from collections.abc import Generator
from functools import partial

from redis import ResponseError

from sketchd.commands.framework.errors import CommandError
from sketchd.commands.framework.glob import compile_glob
from sketchd.interop.files.entries import Entry, Filter, OwnChunks, Payload, String, Unread
from sketchd.sketches.core.codec import DecodeError
from sketchd.tools.client import connect, database, in_database
from sketchd.tools.errors import ToolError
from sketchd.tools.transfer import key_copy, kinds
from sketchd.tools.transfer.backup import Backup
from sketchd.tools.transfer.outcomes import Expired, Failed, Result, Skipped, Transfer
from sketchd.tools.transfer.target import Expiry, Target

_log = logging.getLogger(__name__)


class FileImport(Transfer):
    """It reaches the target first, so that a wrong URL shows before a long check."""

    def __init__(self, backup: Backup, url: str, patterns: list[bytes], replace: bool) -> None:
        super().__init__()
        try:
            self._globs = [compile_glob(pattern) for pattern in patterns]
        except CommandError as error:
            raise ToolError(f"--match: {str(error).removeprefix('ERR ')}") from None
        self._backup = backup
        self._is_counted = patterns == [b"*"]
        self._home = Target(connect(url), replace)
        self._home_db = database(self._home.client)
        self._other: Target | None = None  # the latest other database; a file has them in turn
        self._routes: dict[int | None, int] = {}  # from the file's databases to the target's
        self._clock_ahead = 0.0  # the target's, which decides what has expired
        with contextlib.suppress(ResponseError):
            seconds, microseconds = self._home.client.time()
            self._clock_ahead = seconds + microseconds / 1e6 - time.time()

    def plan(self, only: int | None) -> None:
        """Chooses the checked file's databases: `only` that one, or else as the URL suggests."""
        for warning in sorted(self._backup.reader.warnings):
            _log.warning(warning)
        keys, home = self._backup.reader.keys, self._home_db
        if None in keys and only is not None:
            raise ToolError("an export holds one database, so it takes no --from-db")
        if (
            only is None
            and None not in keys
            and "db" not in self._home.client.get_connection_kwargs()
        ):
            self._routes = {db: db or 0 for db in keys}
        elif only is None and len(keys) <= 1:
            self._routes = dict.fromkeys(keys, home)
        else:
            chosen = home if only is None else only
            others = ", ".join(f"db{db}" for db in keys if db != chosen)
            if others and chosen not in keys:
                raise ToolError(f"the file has no db{chosen}, but {others}: choose with --from-db")
            if others:
                self.left_out = (
                    f"The file also has keys in {others}: --from-db N copies database N."
                )
            self._routes = {chosen: home}
        self.total = sum(keys[db] for db in self._routes) if self._is_counted else None

    def copy_all(self) -> Generator[Result, None, None]:
        for entry in self._backup.entries():
            if entry.db in self._routes and any(glob(entry.key) for glob in self._globs):
                db = self._routes[entry.db]
                copy = partial(self._copy, entry, db)
                yield self._attempt(entry.key, copy, None if db == self._home_db else db)

    def _copy(self, entry: Entry, db: int) -> None:
        key, value, expiry = entry.key, entry.value, self._expiry(entry)
        if isinstance(value, Unread):
            kinds.check_type(value.type)
            raise Failed(value.fault)
        if isinstance(value, String):
            if value.data is None:
                raise Skipped(kinds.NOT_A_HYPERLOGLOG)
            kinds.check_hyperloglog(value.data)
            self._target(db).set(key, value.data, expiry)
            return
        target = self._target(db)
        largest = min(key_copy.CHUNKED_FROM, target.longest_payload)
        if isinstance(value, Filter) and value.payload.size <= largest:
            value = value.payload
        try:
            if isinstance(value, Payload):
                target.restore_pieces(key, value.size, value.pieces, expiry)
            else:
                self._copy_chunks(entry, value, target)
        except DecodeError as error:  # only a file with no checksum gets this far with damage
            raise Failed(error) from None

    def _copy_chunks(self, entry: Entry, value: Filter | OwnChunks, target: Target) -> None:
        target.check_free(entry.key)
        with target.temporary(entry.key) as temporary:
            if isinstance(value, Filter):
                target.load_filter(
                    temporary, kinds.FAMILIES[value.type], value.header, value.chunks
                )
            else:
                target.load_own_chunks(temporary, value.chunks)
            target.publish(temporary, entry.key, partial(self._expiry, entry))

    def _expiry(self, entry: Entry) -> Expiry:
        if entry.deadline is None:
            return Expiry(0)
        if entry.deadline <= 1000 * (time.time() + self._clock_ahead):
            raise Expired
        return Expiry(entry.deadline, is_absolute=True)

    def _target(self, db: int) -> Target:
        if db == self._home_db:
            return self._home
        if self._other is None or database(self._other.client) != db:
            try:
                self._other = Target(in_database(self._home.client, db), self._home.replace)
            except ResponseError as error:
                raise Failed(f"{error}: copy db{db} to another with --from-db {db}") from None
        return self._other
