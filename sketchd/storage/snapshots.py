"""Decides when to take a snapshot, and sees each one through while the server goes on serving."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Callable

from sketchd.engine.keyspace import Keyspace
from sketchd.engine.state import Engine
from sketchd.storage import snapshot_file
from sketchd.storage.environment import Machine, Settings
from sketchd.storage.errors import reason_of
from sketchd.storage.folder import SNAPSHOT, SNAPSHOT_DRAFT, SYNC_DRAFT
from sketchd.storage.huge_pages import WORTHWHILE
from sketchd.storage.live_log import LiveLog
from sketchd.storage.records import FileHeader

log = logging.getLogger(__name__)

_RETRY_AFTER_DELETES = 0.2
_FIRST_RETRY = 1.0
_LONGEST_RETRY = 60.0
_LONGEST_RETRY_WITHOUT_LOG = 4.0  # writes are refused until one succeeds


class Snapshots:
    def __init__(self, live: LiveLog, engine: Engine, settings: Settings, machine: Machine) -> None:
        self._live = live
        self._engine = engine
        self._settings = settings
        self._machine = machine
        self._clock = machine.loop.time
        self._task: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._requested = False
        self._listeners: list[Callable[[str], None]] = []  # of the next snapshot to start
        self._changes_saved = 0  # the journal's count at the last snapshot
        self._started_at = 0.0
        self._failed_at = 0.0
        self._retry_delay = 0.0  # 0 unless the last one failed
        self._last_seconds = -1
        self.last_error = ""  # of the latest snapshot, whether for this folder or for a full sync
        self._count = 0
        self.last_save = self._unix_time()

    def start_counting(self, unsaved_changes: int) -> None:
        self._changes_saved = -unsaved_changes
        with contextlib.suppress(FileNotFoundError):
            self.last_save = (self._live.files.folder.path / SNAPSHOT).stat().st_mtime

    def in_progress(self) -> bool:
        return self._task is not None

    def request(self, when_done: Callable[[str], None] | None = None) -> None:
        """Take one of the data as it is now or later. `when_done` gets why it failed, or ""."""
        self._requested = True
        if when_done is not None:
            self._listeners.append(when_done)
        self.tick()

    def tick(self) -> None:
        if self._task is None and (self._requested or self._is_due()):
            self._requested = False
            self._started_at = self._clock()
            listeners, self._listeners = self._listeners, []
            self._task = asyncio.create_task(self._take(listeners))

    @contextlib.asynccontextmanager
    async def turn(self, gathering_from: int = WORTHWHILE) -> AsyncIterator[None]:
        """The right to fork. There is one child at a time, in the order of asking."""
        async with self._turn:
            await self._machine.prepare_to_fork(gathering_from)
            yield

    async def adopt(self, draft: str, keyspace: Keyspace, may_swap: Callable[[], bool]) -> None:
        """Make a primary's snapshot this folder's data. A crash leaves all the old or all the new.

        `keyspace` is the draft's data, and is served if `may_swap` agrees at the last moment.
        """
        while self._task is not None:
            await asyncio.wait([self._task])
        self._started_at = self._clock()
        # A task of its own, since the steps must not be left half done if the caller is cancelled.
        task = self._task = asyncio.create_task(self._adopt(draft, keyspace, may_swap))
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        await asyncio.shield(task)

    def cancel(self) -> None:
        """Once the machine has been stopped."""
        self._requested = False
        if self._task is not None:
            self._task.cancel()
            self._live.files.folder.discard(SNAPSHOT_DRAFT)

    def save_now(self) -> None:
        """With no child and no other thread, for a server that has stopped serving."""
        files, folder = self._live.files, self._live.files.folder

        def write(header: FileHeader) -> None:
            draft = folder.create(SNAPSHOT_DRAFT)
            try:
                snapshot_file.write(draft, header, self._engine.keyspace, self.spare())
            finally:
                folder.close(draft)

        folder.reserve.lend(self._engine.keyspace.key_count())
        try:
            if self._needs_trial():
                write(folder.header(1))
                folder.discard(SNAPSHOT_DRAFT)
                folder.reserve.lend_for_log()
            if files.needs_new_log():
                files.prepare_log()
            header = files.switch_log(sync=True)
            files.seal_old_log()
            write(header)
            files.install()
        finally:
            folder.discard(SNAPSHOT_DRAFT)
            folder.reserve.lent = None
            folder.reserve.refill(self._engine.keyspace.memory)

    def spare(self) -> int:
        """The room that a snapshot has to leave, for what is logged while it is written."""
        reserve = self._live.files.folder.reserve
        is_growing = self._settings.appendonly and reserve.lent is None
        return reserve.headroom() if is_growing else reserve.margin // 8

    async def write_unnamed(self, name: str) -> int:
        """Of the data as it is at the call. Gives the descriptor of a file that has no name."""
        folder, keyspace = self._live.files.folder, self._engine.keyspace
        folder.ensure_room(self.spare())
        descriptor = folder.create(name, os.O_RDWR)
        try:
            folder.discard(name)
            await self._machine.write_snapshot(descriptor, folder.header(1), keyspace, self.spare())
            return os.dup(descriptor)
        except OSError:
            await self._machine.in_background(lambda: _empty(descriptor))
            raise
        finally:
            folder.close(descriptor)

    async def write_named(self, name: str) -> None:
        """Of the data as it is once its turn has come. It is no part of the folder's own data."""
        folder, draft = self._live.files.folder, SYNC_DRAFT.format(name)
        async with self.turn():
            folder.ensure_room(self.spare())
            descriptor, keyspace = folder.create(draft), self._engine.keyspace
            try:
                header = folder.header(1)
                await self._machine.write_snapshot(descriptor, header, keyspace, self.spare())
                await self._machine.on_disk_thread(lambda: folder.rename(draft, name))
            finally:
                folder.close(descriptor)
                folder.discard(draft)

    def info(self) -> dict[str, object]:
        status = "err" if self._retry_delay else "ok"
        running = self.in_progress()
        return {
            "rdb_changes_since_last_save": self._unsaved_changes(),
            "rdb_bgsave_in_progress": int(running),
            "rdb_last_save_time": int(self.last_save),
            "rdb_last_bgsave_status": status,
            "rdb_last_error": self.last_error,
            "rdb_last_bgsave_time_sec": self._last_seconds,
            "rdb_current_bgsave_time_sec": self._seconds_running() if running else -1,
            "rdb_saves": self._count,
            # One snapshot does the work of both of Redis's background jobs.
            "aof_rewrite_in_progress": int(running),
            "aof_rewrite_scheduled": int(self._requested),
            "aof_last_bgrewrite_status": status,
            "aof_rewrites": self._count,
        }

    def _unsaved_changes(self) -> int:
        return self._engine.journal.changes - self._changes_saved

    def _unix_time(self) -> float:
        return self._machine.unix_ms() / 1000

    def _seconds_running(self) -> int:
        return round(self._clock() - self._started_at)

    def _has_shrunk(self) -> bool:
        """Whether deletes since the log failed have left space for a snapshot to give back."""
        return self._engine.keyspace.memory < self._live.memory_at_failure

    def _stored_bytes(self) -> int:
        snapshot = self._live.files.folder.path / SNAPSHOT
        return self._live.files.log_bytes() + (snapshot.stat().st_size if snapshot.exists() else 0)

    def _is_due(self) -> bool:
        settings, files = self._settings, self._live.files
        since_failure = self._clock() - self._failed_at
        memory = self._engine.keyspace.memory
        if self._has_shrunk() and self._live.failure:
            return since_failure >= _RETRY_AFTER_DELETES
        if self._has_shrunk() or files.abandoned or files.has_skipped():
            return since_failure >= min(self._retry_delay, _LONGEST_RETRY_WITHOUT_LOG)
        if self._live.failure and self._stored_bytes() < memory + files.folder.reserve.margin:
            return False  # the disk is full, and a snapshot would give too little of it back
        if self._retry_delay or self._live.failure:
            return since_failure >= self._retry_delay
        share = settings.auto_aof_rewrite_percentage * memory // 100
        changes = self._unsaved_changes()
        if not changes:
            return False
        if settings.auto_aof_rewrite_percentage and files.log_bytes() >= max(
            share, settings.auto_aof_rewrite_min_size
        ):
            return True
        age = self._unix_time() - self.last_save
        return any(age >= seconds and changes >= least for seconds, least in settings.save)

    async def _take(self, listeners: list[Callable[[str], None]]) -> None:
        failure, reserve = "", self._live.files.folder.reserve
        try:
            async with self.turn():
                if self._live.memory_at_failure:
                    self._live.memory_at_failure = self._engine.keyspace.memory
                if self._live.failure:
                    reserve.lend(self._engine.keyspace.key_count())
                if self._needs_trial():
                    trial = await self.write_unnamed(SNAPSHOT_DRAFT)
                    await self._machine.in_background(lambda: os.close(trial))
                    reserve.lend_for_log()
                await self._write_and_install()
        except (OSError, MemoryError) as error:
            failure = reason_of(error)
            self._failed_at = self._clock()
            self._retry_delay = min(_LONGEST_RETRY, 2 * self._retry_delay or _FIRST_RETRY)
            log.error("The snapshot failed, and will be tried again: %s", failure)
        else:
            self._retry_delay = 0.0
            self._count += 1
            self.last_save = self._unix_time()
            log.info("Snapshot saved in %.3f s", self._clock() - self._started_at)
        finally:
            self._last_seconds = self._seconds_running()
            self._task = reserve.lent = None
        self.last_error = failure
        self._live.try_to_recover()
        if not (failure or self._live.failure or self._has_shrunk()):
            self._live.memory_at_failure = 0
        for listener in listeners:
            listener(failure)

    def _needs_trial(self) -> bool:
        """On a full disk, each snapshot that fails leaves one more log, made out of the reserve."""
        is_full = self._live.failure and not self._live.files.abandoned
        return bool(is_full and self._engine.keyspace.key_count())

    async def _write_and_install(self) -> None:
        files, on_disk_thread = self._live.files, self._machine.on_disk_thread
        files.folder.ensure_room(self.spare())
        await self._prepare_log()
        draft = files.folder.create(SNAPSHOT_DRAFT)
        try:
            try:
                changes = await self._write_draft(draft)
            finally:
                files.folder.close(draft)
            await on_disk_thread(files.install)
        except OSError:
            await on_disk_thread(lambda: files.folder.discard(SNAPSHOT_DRAFT))
            raise
        await self._resume(changes)

    async def _adopt(self, draft: str, keyspace: Keyspace, may_swap: Callable[[], bool]) -> None:
        files, on_disk_thread = self._live.files, self._machine.on_disk_thread
        try:
            await self._prepare_log()
            header = self._live.switch()
            await on_disk_thread(files.seal_old_log)
            await on_disk_thread(lambda: files.folder.rehome(draft, header))
            if may_swap():
                self._engine.replace_keyspace(keyspace)
                # If installing fails, a snapshot of memory mends the folder, as for any lost log.
                self._live.adopting = True
                files.abandon_for_draft()
                changes = self._engine.journal.changes
                await on_disk_thread(lambda: files.install(draft))
                self.last_save = self._unix_time()
                await self._resume(changes)
        finally:
            self._live.adopting = False
            self._task = None

    async def _prepare_log(self) -> None:
        files = self._live.files
        if files.abandoned:
            await self._machine.on_disk_thread(self._note_doubt)
        self._live.committer.commit()
        if files.needs_new_log():
            await self._machine.on_disk_thread(files.prepare_log)

    async def _resume(self, changes_saved: int) -> None:
        files = self._live.files
        self._changes_saved = changes_saved
        files.resume()
        if files.folder.manifest.doubt and not files.abandoned:
            await self._machine.on_disk_thread(lambda: files.folder.update(doubt=""))
        self._live.try_to_recover()

    async def _write_draft(self, draft: int) -> int:
        """Give the journal's count of changes that the draft holds."""
        # From the switch to the fork nothing else may run: the snapshot ends where the log begins.
        header = self._live.switch()
        changes = self._engine.journal.changes
        try:
            written = self._machine.write_snapshot(
                draft, header, self._engine.keyspace, self.spare()
            )
        finally:
            sealed = self._machine.on_disk_thread(self._live.files.seal_old_log)
        for outcome in await asyncio.gather(sealed, written, return_exceptions=True):
            if outcome is not None:
                raise outcome
        return changes

    def _note_doubt(self) -> None:
        """Until the snapshot is in place, a restart would read the abandoned log."""
        folder = self._live.files.folder
        if not folder.manifest.doubt:
            folder.update(doubt="the log failed")


def _empty(descriptor: int) -> None:
    """Slow, as closing a large file with no name would otherwise be."""
    with contextlib.suppress(OSError):
        os.ftruncate(descriptor, 0)
