"""All that sessions share: the data, the journal, the limits, and what is being refused."""

from collections.abc import Callable, Iterator

from sketchd.commands.framework.cursors import Cursors
from sketchd.commands.framework.defaults import BUILT_IN, Defaults
from sketchd.commands.framework.templates import Template
from sketchd.engine.deadlines import Entry
from sketchd.engine.jobs import Jobs
from sketchd.engine.journal import Journal
from sketchd.engine.keyspace import Keyspace
from sketchd.engine.watches import Watches
from sketchd.sketches.core.items import Items
from sketchd.trust.causes import Cause
from sketchd.trust.guard import Guard
from sketchd.trust.verdict import Verdict

UNLIMITED = 2**62
MAX_ERROR_CODES = 128


class Engine:
    def __init__(self, random_bytes: Callable[[int], bytes]) -> None:
        self.random_bytes = random_bytes
        self.keyspace = Keyspace()
        self.journal = Journal()
        self.jobs = Jobs()
        self.cursors = Cursors(self.jobs.set_aside)
        self.dumped = self.cursors.by_key  # here, as every write asks it
        self.items = Items()  # one for all sessions, so that it stays in the cache
        self.guards = Verdict(self.jobs.set_aside)
        self.watches = Watches()

        self.databases = 16
        self.max_memory = UNLIMITED
        self.max_queued_bytes = UNLIMITED  # of one transaction
        self.auto_create = True
        self.defaults = BUILT_IN
        self.templates: tuple[Template, ...] = ()
        self.loading = False
        self.write_refusal: tuple[Cause, str] | None = None
        self._write_refusals = dict.fromkeys(Cause, "")
        # A replica goes by its primary's clock, or one that is ahead would hide keys and items.
        self.primary_epoch = 0  # that clock less the monotonic one, in milliseconds; 0 for its own
        self.awaits_time = False  # it has started as a replica, and has yet to hear that clock

        self.keyspace_hits = 0
        self.keyspace_misses = 0
        self.expired_keys = 0
        self.error_counts: dict[str, int] = {}

    def tell_time(self, unix_ms: int, seconds: float) -> int:
        """Given this machine's two clocks, gives the Unix time at which requests now run."""
        self.guards.seconds = seconds
        return self.primary_epoch + int(1000 * seconds) if self.primary_epoch else unix_ms

    def window_time(self, now: int) -> int:
        """For a read. At time 0 a window is as its latest write left it."""
        return 0 if self.awaits_time else now

    def refuse_writes(self, cause: Cause, error: str) -> None:
        """Answer clients' writes with `error` until an empty one is passed for the same cause."""
        self._write_refusals[cause] = error
        standing = [refusal for refusal in self._write_refusals.items() if refusal[1]]
        self.write_refusal = standing[0] if standing else None
        if error:
            self.jobs.restart([job for job in self.jobs.live if job.is_refusable])

    def use_templates(self, templates: tuple[Template, ...], defaults: Defaults = BUILT_IN) -> None:
        """Both say how missing keys are made, so a job that has made one starts again."""
        if (templates, defaults) != (self.templates, self.defaults):
            self.templates, self.defaults = templates, defaults
            self.jobs.restart([job for job in self.jobs.live if job.built is not None])

    def replace_keyspace(self, keyspace: Keyspace) -> None:
        self.cursors.flushed(None)
        self.jobs.restart(list(self.jobs.live))
        self.keyspace.release()
        self.keyspace = keyspace
        self.watches.touch_all(None)

    def flush(self, db: int) -> None:
        self.jobs.restart(list(self.jobs.live))  # if it could not wait for them
        self.watches.touch_all(db)
        self.keyspace.clear(db)

    def touch(self, db: int, key: bytes) -> None:
        """Break the transactions that watch a key, its dumps, and the job that holds it."""
        if self.jobs.busy:
            self.jobs.restart_holder(key)
        self.watches.touch(db, key)
        if self.dumped:
            self.cursors.changed(db, key)

    def every_guard(self) -> Iterator[tuple[int, bytes, Guard]]:
        """Each with its database's number and its key, the expired ones too."""
        for db, database in enumerate(self.keyspace.databases):
            for key in database.guard_keys:
                entry = database.get(key)
                if entry is not None and isinstance(entry.value, Guard):
                    yield db, key, entry.value

    def log_change(self, now: int, db: int, request: tuple[bytes, ...]) -> None:
        """Account for a change that no session made, to the value at the request's key."""
        database = self.keyspace.database(db)
        entry = database.get(request[1])
        assert entry is not None
        entry.value.changed = False
        database.recharge(entry)
        self.touch(db, entry.key)
        self.journal.append(now, db, request)

    def reclaim_expired(self, now: int, most: int) -> int:
        """Delete up to `most` expired keys, and say how many."""
        count = 0
        for db in range(len(self.keyspace.databases)):
            database = self.keyspace.database(db)
            while count < most:
                entry = database.deadlines.due(now)
                if entry is None or entry.key in self.jobs.holders:
                    break
                self.reclaim(now, db, entry)
                count += 1
        return count

    def reclaim(self, now: int, db: int, entry: Entry) -> None:
        """Expiry is logged as a delete, so that replay and replicas never judge it by a clock."""
        self.jobs.restart_holder(entry.key)
        if self.dumped:
            self.cursors.changed(db, entry.key)
        self.journal.make_room(now, len(entry.key))
        self.journal.begin()
        self.keyspace.database(db).remove(entry)
        self.journal.append(now, db, (b"DEL", entry.key))
        self.journal.end()
        self.expired_keys += 1

    def drop_unowned_parts(self, now: int) -> int:
        """Forget the large requests whose jobs never finished, and say how many."""
        names = self.keyspace.staged.keys() - {job.staged for job in self.jobs.live}
        for name in sorted(names):
            self.journal.make_room(now, len(name))
            self.journal.begin()
            del self.keyspace.staged[name]
            self.journal.append(now, 0, (b"STAGE.DROP", name))
            self.journal.end()
        return len(names)

    def count_error(self, error: str) -> None:
        code = error.partition(" ")[0].rstrip(":")
        if not code.isupper():  # as in "Bad capacity"
            code = "ERR"
        if code in self.error_counts or len(self.error_counts) < MAX_ERROR_CODES:
            self.error_counts[code] = self.error_counts.get(code, 0) + 1
