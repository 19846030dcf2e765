"""One client's view of the engine.

Every change to the keyspace passes through here, which keeps the journal, the memory count and
WATCH right without the handlers' help.
"""

from collections.abc import Callable, Iterable
from typing import Any

from sketchd.commands.framework.call import Call
from sketchd.commands.framework.cursors import Cursors
from sketchd.commands.framework.declare import OUTWAITS, Command
from sketchd.commands.framework.defaults import BUILT_IN, Defaults
from sketchd.commands.framework.errors import CommandError
from sketchd.commands.framework.templates import Template, first_match
from sketchd.engine import aside, keyspace
from sketchd.engine.deadlines import Entry
from sketchd.engine.jobs import Job, Waiting, Wake
from sketchd.engine.keyspace import Database
from sketchd.engine.remains import REMAINS
from sketchd.engine.state import UNLIMITED, Engine
from sketchd.engine.walk import Walk
from sketchd.engine.watches import Watch
from sketchd.protocol.buffer import Buffer
from sketchd.protocol.framer import Framer
from sketchd.protocol.reply import Reply
from sketchd.protocol.request import Request
from sketchd.sketches.core import codec
from sketchd.sketches.core.contract import Plan, Sketch
from sketchd.trust.guard import Guard
from sketchd.trust.leases import Outwaits
from sketchd.trust.verdict import Verdict

_NONE, _ANY = Outwaits.NONE, Outwaits.ANY


class Permit:
    """What a client may do. It is asked again when a queued request runs."""

    def check(self, command: Command, request: Request) -> None:
        """Raise CommandError to refuse the request."""
        raise NotImplementedError


class Session(Call):
    def __init__(self, engine: Engine, client: object = None) -> None:
        Call.__init__(self, engine.items, Reply())
        self.engine = engine
        self.client = client  # the server's own object, for the server's own commands
        self.permit: Permit | None = None
        # Told of each command that EXEC has run, and what came of it.
        self.observe_queued: Callable[[Command, Request, int], None] | None = None

        self.command: Command | None = None  # the latest one found
        self.foreseen = 0  # where looking ahead found the first key, plus one; only a guess
        self.writing = False
        self.target: Entry | None = None  # the first key's entry, which may change in place
        self.began = False  # the request may have changed something; set before it does
        self.dirty = False  # … something that is not in the journal
        self.logged = False  # … but it has logged that in other words
        self.wrote = False  # it has had a write command run since the server last cleared this
        # The monotonic time before which the replies so far must not be sent. The sender clears it.
        self.held_until = 0.0

        self.wake: Wake | None = None  # without it, a request runs straight through
        self.job: Job | None = None  # of the request that waits, or is being run again
        self._built: Sketch | None = None
        self._template: Template | None = None  # which that was built by

        self.queue: list[Command] | None = None
        self.queued_requests = Buffer()
        self.queued_framer: Framer | None = None
        self.queued_bytes = 0
        self.queue_broken = False
        self.queued_slot = 0  # kept by the gate
        self.reads_replicas = False  # it has sent READONLY
        self.watch: Watch | None = None

    def database(self) -> Database:
        databases = self.engine.keyspace.databases
        if self.db < len(databases):
            return databases[self.db]
        return self.engine.keyspace.database(self.db)

    def _entry(self, key: bytes) -> Entry | None:
        return self._unless_expired(self.database().get(key))

    def _unless_expired(self, entry: Entry | None) -> Entry | None:
        if entry is None or not entry.deadline or entry.deadline > self.now or self.replaying:
            return entry
        if self.writing:  # a read changes nothing, and leaves the key to the timer
            self.engine.reclaim(self.now, self.db, entry)
        return None

    def _stored(self, key: bytes) -> Entry:
        entry = self.database().get(key)
        if entry is None:
            raise KeyError(key)
        return entry

    def value_at(self, index: int) -> Sketch | None:
        request = self.request
        if not 0 < index < request.count:
            raise IndexError("the request has no such key")
        database = self.database()
        if self.foreseen:
            database.guess = self.foreseen - 1
        at = 2 * (request.first + index)
        entry = database.find(request.data, request.spans[at], request.spans[at + 1])
        return self._open(self._unless_expired(entry), index == 1)

    def lookup(self, key: bytes) -> Sketch | None:
        return self._open(self._entry(key), False)

    def foresee(self, key: bytes) -> None:
        self.database().foresee(key)

    def _open(self, entry: Entry | None, is_first_key: bool) -> Sketch | None:
        if entry is None:
            self.engine.keyspace_misses += not self.writing
            return None
        if not self.writing:
            self.engine.keyspace_hits += 1
        elif is_first_key or self.request.word_is(1, entry.key):
            self.target = entry
        value = entry.value
        if type(value) is Guard:  # here, so that it does not matter how the guard came to its key
            guard = value
            guard.verdict = self.engine.guards
        value.set_time(self.now if self.writing else self.engine.window_time(self.now))
        return value

    def room(self) -> int:
        if self.replaying:
            return UNLIMITED
        engine = self.engine
        room = max(0, engine.max_memory - engine.keyspace.memory - engine.jobs.reserved)
        if REMAINS.size > room:
            REMAINS.make_way(room)
        return room

    def would_wait(self, effort: int) -> bool:
        if self.job is not None:
            return True
        is_long = self.wake is not None and effort >= self.engine.jobs.least_effort
        return is_long and not (self.writing and self.may_have_changed())

    def aside(
        self, effort: int, work: Callable[[], Any], memory: int = 0, holding: bool = True
    ) -> Any:
        if self.job is not None:
            return self.job.paced.result() if bool(self.job.began) == holding else work()
        if not self.would_wait(effort):
            return work()
        assert self.command is not None
        assert self.wake is not None
        built = self._built if self.writing else None
        memory += 0 if built is None else built.memory()
        self.job = aside.start(self.engine, self, self.command, self.wake, work, memory, holding)
        if self.job is not None:
            self.job.built = built
        raise Waiting

    def end_job(self) -> None:
        """Just before the request is run again, for a job that is no longer working."""
        job = self.job
        if job is not None and job.abandoned:
            self.job = None
        elif job is not None:
            self.engine.jobs.end(job)
            self.now = job.began or self.now

    def stop_waiting(self) -> None:
        """The request will not be run again."""
        if self.wake is not None:
            self.engine.jobs.stop_waiting(self.wake)
        if self.job is not None:
            self.engine.jobs.abandon(self.job)
        self.job = None

    def key_cost(self, key: bytes) -> int:
        return keyspace.key_cost(key)

    def build(self, plan: Plan) -> Sketch:
        self.reserve(plan.memory + self.key_cost(self.word(1)))
        warmed = None if self.job is None else self.job.built
        sketch = self._built = plan.build() if warmed is None else warmed
        sketch.set_time(self.now)
        return sketch

    def from_template(self, family: str | None) -> Sketch | None:
        if self._template is not None:
            return self._built
        if self.replaying or not self.engine.templates:
            return None
        self._template = first_match(self.engine.templates, self.word(1), family)
        if self._template is None:
            return None
        self.reserve(self._template.plan.full_memory)
        return self.build(self._template.plan)

    def create(self, sketch: Sketch) -> None:
        key = self.word(1)
        encoded = codec.encode(sketch, blank=True)
        self.store(key, sketch)
        self.log_first(b"SKETCH.CREATE", key, encoded)
        if self._template is not None and self._template.seconds:
            self.set_deadline(key, self.now + 1000 * self._template.seconds)
            self.log_first(b"PEXPIREAT", key, b"%d" % self.deadline(key))
        self.dirty = False

    def store(self, key: bytes, value: Sketch, keep_deadline: bool = False) -> None:
        if not self.replaying:
            self._entry(key)  # which reclaims one that has expired
        database = self.database()
        database.deadlines.make_room()
        entry = database.prepare(key, value)
        self._changing(key)
        database.assign(entry, value)
        if not keep_deadline:
            database.set_deadline(entry, 0)
        if self.request.word_is(1, key):
            self.target = entry

    def delete(self, key: bytes) -> bool:
        entry = self._entry(key)
        if entry is None:
            return False
        self._changing(key)
        self.database().remove(entry)
        if entry is self.target:
            self.target = None
        return True

    def deadline(self, key: bytes) -> int:
        return self._stored(key).deadline

    def set_deadline(self, key: bytes, deadline: int) -> None:
        database = self.database()
        database.deadlines.make_room()
        self._changing(key)
        database.set_deadline(self._stored(key), deadline)

    def scan(
        self, cursor: int, count: int, type_name: bytes | None = None
    ) -> tuple[int, list[bytes], Iterable[list[bytes]]]:
        database = self.database()
        top = min(cursor, len(database.order)) if cursor else len(database.order)
        walk = Walk(database.order, max(0, top - count), top, self.now, type_name)
        keys = walk.take()
        if walk.top == walk.bottom:
            return walk.bottom, keys, ()
        database.follow(walk)
        return walk.bottom, keys, walk

    def key_count(self) -> int:
        return len(self.database().order)

    def flush(self, every_database: bool) -> None:
        self.engine.cursors.flushed(None if every_database else self.db)
        space = self.engine.keyspace
        for db in range(len(space.databases)) if every_database else [self.db]:
            if space.database(db).order:
                self.began = self.dirty = True
                self.engine.flush(db)

    def select(self, db: int) -> None:
        if not 0 <= db < (keyspace.MAX_DATABASES if self.replaying else self.engine.databases):
            raise CommandError("ERR DB index is out of range")
        self.db = db

    def log_as(self, *args: bytes) -> None:
        self.logged = True
        if not self.replaying:  # not by `log_first`, which would make EXPIRE a tenth slower
            self.engine.journal.append(self.now, self.db, args)

    def log_first(self, *args: bytes) -> None:
        if not self.replaying:
            self.engine.journal.append(self.now, self.db, args)

    def random_bytes(self, count: int) -> bytes:
        random: bytes = self.engine.random_bytes(count)
        return random

    def check_permission(self, command: Command, request: Request) -> None:
        if self.permit is not None:
            self.permit.check(command, request)

    def cursors(self) -> Cursors:
        return self.engine.cursors

    def defaults(self) -> Defaults:
        return BUILT_IN if self.replaying else self.engine.defaults

    def may_auto_create(self) -> bool:
        return self.engine.auto_create or self.replaying

    def verdict(self) -> Verdict:
        return self.engine.guards

    def _changing(self, key: bytes) -> None:
        self.began = self.dirty = True
        is_dumped = bool(self.engine.dumped) and key in self.engine.dumped
        if is_dumped or self.engine.watches.by_key or self.engine.jobs.busy:
            self.engine.touch(self.db, key)

    def outwait_leases(self, command: Command) -> None:
        """Hold a write's reply until the leases that are now out on its keys have run out."""
        outwaits = OUTWAITS[command]
        leases = self.engine.guards.leases
        until = leases.granted_until if command.every_key else 0.0
        if outwaits is _ANY:
            until = max(until, leases.assumed_until)
        index = command.next_key(self.request, 0)
        while index:
            until = max(until, leases.by_name.get(self.request.word(index), 0.0))
            index = command.next_key(self.request, index)
        if outwaits is not _NONE and until > self.engine.guards.seconds:
            self.held_until = max(self.held_until, until)

    def begin_write(self) -> None:
        self.writing = self.wrote = True
        self.began = self.dirty = self.logged = False

    def may_have_changed(self) -> bool:
        """For a write that an exception has ended."""
        return self.began or (self.target is not None and self.target.value.changed)

    def end_write(self) -> None:
        """Account for what the handler changed, and journal the request if it changed anything."""
        self.writing = False
        target = self.target
        self.target = self._built = self._template = None
        if target is not None and target.value.changed:
            self._changing(target.key)
            target.value.changed = False
            self.database().recharge(target)
        if self.dirty and not self.logged and not self.replaying:
            if self.job is not None and self.job.staged:
                self.engine.journal.append(self.now, self.db, (b"STAGE.RUN", self.job.staged))
                del self.engine.keyspace.staged[self.job.staged]
            else:
                self.engine.journal.append_request(self.now, self.db, self.request)

    def end_transaction(self) -> None:
        """Also to be called when the client goes."""
        self.queue = self.queued_framer = None
        self.queued_requests.drop_front(self.queued_requests.size)
        self.queued_bytes = 0
        self.queue_broken = False
        watch, self.watch = self.watch, None
        if watch is not None:
            self.engine.watches.close(watch)
