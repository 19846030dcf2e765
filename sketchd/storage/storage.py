"""Keeps the engine's changes in the data folder. It is all that other parts see of the log."""

import asyncio
import contextlib
import itertools
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from sketchd.engine.state import Engine
from sketchd.storage import manifest, records, strays
from sketchd.storage.environment import Machine, Settings, Withdrawn
from sketchd.storage.errors import Damage, FolderError, reason_of
from sketchd.storage.exchange import IncomingSnapshot, OutgoingSnapshot
from sketchd.storage.folder import SET_ASIDE, SYNC_DRAFT, Folder
from sketchd.storage.live_log import LiveLog
from sketchd.storage.memo import BLANK, MemoFile
from sketchd.storage.recovery import Recovery
from sketchd.storage.snapshots import Snapshots
from sketchd.trust.history import after_loss
from sketchd.trust.rule import Trust

log = logging.getLogger(__name__)

Position: TypeAlias = tuple[str, int]  # a replication history, and an offset in it

_PROGRESS_PERIOD = 2.0
_HALF_DONE = "a write failed midway on a server with no log"


class Role(NamedTuple):
    """What the manifest keeps for replication, under the same names."""

    following: bool
    history: str
    replicas: str


class _LoadStopped(Exception):
    pass


class Storage:
    TICK_SECONDS = 0.1

    def __init__(self, engine: Engine, trust: Trust, settings: Settings, machine: Machine) -> None:
        self.machine = machine
        self._engine = engine
        self._trust = trust
        self._settings = settings
        self._log = LiveLog(engine, settings, machine)
        self.committer = self._log.committer  # for connections, which release replies through it
        self.commit = self.committer.commit
        self.commit_soon = self.committer.commit_soon
        self.catch_up = self._log.catch_up
        self.subscribers = self.committer.subscribers
        self.committer.on_loss.append(lambda: trust.writes_lost(machine.now(), _HALF_DONE))
        self.snapshots = Snapshots(self._log, engine, settings, machine)
        self.position: Position | None = None  # as a clean stop left it
        self.found_doubt = self.found_copy = False  # at the start: writes may be missing
        self._path = Path(settings.dir)
        self._recovery: Recovery | None = None
        self._loaded = False
        self._stopping = False
        self._progress_at = 0.0
        self._recording = asyncio.Lock()
        self._imports = itertools.count(1)

    def claim(self) -> None:
        """Take the data folder, before any port is opened. Raises FolderError."""
        try:
            self._folder = Folder(self._path)
        except (FolderError, OSError) as error:
            raise self._cannot_open(error) from None

    async def load(self) -> None:
        """Read the data folder while clients get LOADING. Raises FolderError."""
        machine = self.machine
        self._trust.started(machine.now())
        recovery = self._recovery = Recovery(
            self._path,
            on_progress=self._stop_if_asked,
            boot_id=machine.boot_id,
            random_bytes=self._engine.random_bytes,
        )
        started = self._progress_at = machine.loop.time()
        try:
            await machine.on_disk_thread(recovery.load)
            self._stop_if_asked()
            self._take_over(recovery)
        except _LoadStopped:
            return
        except (FolderError, OSError, MemoryError) as error:
            raise self._cannot_open(error) from None
        log.info(
            "Loaded %d keys and replayed %d writes, %d bytes in all, in %.3f s",
            self._engine.keyspace.key_count(),
            recovery.replayed,
            recovery.loaded_bytes,
            machine.loop.time() - started,
        )
        if not self._engine.keyspace.key_count():
            for stray in strays.describe(self._path):
                log.warning("Starting EMPTY, although %s holds more: %s", self._path, stray)
        self.snapshots.start_counting(recovery.replayed)
        self._recovery = None
        self._loaded = True
        self.configure()
        if recovery.log_was_failing:
            self.snapshots.request()  # some of that log may be in the kernel's cache alone

    def configure(self) -> None:
        if self._loaded:
            self._log.follow_policy()

    def tick(self) -> None:
        if self._recovery is not None:
            now, total = self.machine.loop.time(), self._recovery.total_bytes
            if total and now - self._progress_at >= _PROGRESS_PERIOD:
                self._progress_at = now
                share = 100 * self._recovery.loaded_bytes // total
                log.info("Loading: %d%% of %d MB", share, total >> 20)
        elif self._loaded and not self._stopping:
            if self._engine.journal.unfinished or not self._engine.journal.pending:
                self.commit()  # for a timer's failure, or room that no write used
            self._log.tick()
            self.snapshots.tick()

    def is_sound(self) -> bool:
        """Whether the log holds all that has been committed, and takes more."""
        return not (
            self._log.failure or self._log.files.abandoned or self._engine.journal.unfinished
        )

    def refusal(self) -> str:
        """The error that writes get while the log is failing."""
        return self._log.refusal

    def append_received(self, data: bytes, requests: int) -> None:
        """Log a primary's records, which have been applied."""
        self._engine.journal.changes += requests
        self.committer.append(data)

    def abandon_log(self) -> None:
        """Memory no longer matches the log, so a snapshot must replace it."""
        self._log.files.abandoned = True

    async def sync(self) -> None:
        """Have all that is applied on disk, whatever `appendfsync` says. Raises OSError."""
        self.commit()
        files, writer = self._log.files, self._log.files.newest

        def sync_all() -> None:
            files.seal_old_log()
            files.sync(writer)

        await self.machine.on_disk_thread(sync_all)
        if not self.is_sound():
            raise OSError("the log cannot take writes")

    def folder_id(self) -> str:
        return self._folder.manifest.folder_id

    def read_note(self, name: str) -> bytes:
        """A small file that another part keeps in the folder. It is empty if there is none."""
        path = self._path / name
        return path.read_bytes() if path.exists() else b""

    async def write_note(self, name: str, content: bytes) -> None:
        await self.machine.on_disk_thread(lambda: self._folder.replace(name, content))

    def role(self) -> Role:
        stored = self._folder.manifest
        return Role(stored.following, stored.history, stored.replicas)

    async def record_role(self, wanted: Callable[[], Role]) -> None:
        """Make durable what `wanted` gives once all is committed. Raises OSError."""
        async with self._recording:
            # A promotion's loss of trust must be on disk before the manifest forgets the reason.
            self.commit()
            old, new, writer = self.role(), wanted(), self._log.files.newest

            def write() -> None:
                if old.following and not new.following:
                    self._log.files.sync(writer)
                self._folder.update(**new._asdict())

            if new != old:
                # Even if the caller is cancelled, the next one must see what this one wrote.
                written = self.machine.on_disk_thread(write)
                try:
                    await asyncio.shield(written)
                finally:
                    await asyncio.wait([written])

    async def export_snapshot(self, readers: int) -> OutgoingSnapshot:
        """Of the data as it is at the call. Get `snapshots.turn`, then commit. Raises OSError."""
        with self._reporting():
            descriptor = await self.snapshots.write_unnamed(SYNC_DRAFT.format("out"))
        return OutgoingSnapshot(descriptor, readers, self.machine, self._log.yielding)

    async def set_aside(self) -> str:
        """Keep the data in a file that nothing deletes, and give its name. Raises OSError."""
        name = SET_ASIDE.format(self.machine.unix_ms())
        await self.snapshots.write_named(name)
        return name

    def files_set_aside(self) -> list[str]:
        return sorted(file.name for file in self._path.glob(SET_ASIDE.format("[0-9]*")))

    def import_snapshot(self, size: int) -> IncomingSnapshot:
        # An earlier one may still be going into place, so no name is used twice.
        name = SYNC_DRAFT.format(next(self._imports))
        with self._reporting():
            return IncomingSnapshot(self._folder, name, size, self.snapshots, self.machine)

    def close(self, position: Position | None = None, save: bool | None = None) -> bool:
        """Say whether everything acknowledged is on disk. `save` overrules the settings."""
        self._stopping = True
        self._freeze()
        self.machine.stop()
        self.snapshots.cancel()
        if not self._loaded:
            return True
        settings, files = self._settings, self._log.files
        if save is None:
            save = bool(settings.save) and not settings.appendonly
        self._folder.reserve.lent = None
        self._log.try_to_recover()
        with contextlib.suppress(OSError):  # the log is then abandoned, and saved below
            files.seal_old_log()
            files.sync(files.newest)
        saved = failed = False
        if save or files.abandoned:
            saved = self._while_stopping(self.snapshots.save_now)
            failed = not saved
        # A snapshot that did not fit has taken nothing from a log that works.
        if saved or (settings.appendonly and not files.abandoned):
            is_whole = saved or files.is_whole()
            failed |= not self._while_stopping(lambda: self._record_stop(position, is_whole))
        return not failed

    def info(self) -> dict[str, object]:
        fields: dict[str, object] = {"loading": int(self._engine.loading)}
        if self._recovery is not None:
            fields["loading_total_bytes"] = self._recovery.total_bytes
            fields["loading_loaded_bytes"] = self._recovery.loaded_bytes
        writer = self._log.files.newest if self._loaded else None
        return {
            **fields,
            **self.snapshots.info(),
            "aof_enabled": int(self._settings.appendonly),
            "aof_last_write_status": "err" if self._log.failure else "ok",
            "aof_current_size": self._log.files.log_bytes() if writer else 0,
            "aof_unsynced_bytes": writer.size - writer.synced_size if writer else 0,
            "aof_buffer_length": len(writer.backlog) if writer else 0,
            "aof_reserve_bytes": self._folder.reserve.size if writer else 0,
            "aof_pending_bio_fsync": int(self._log.syncing),
        }

    def _take_over(self, recovery: Recovery) -> None:
        for cut in recovery.cuts():
            log.warning("%s; cutting it off", cut)
        files = self._log.files = recovery.reopen(self._folder)
        self._engine.replace_keyspace(recovery.engine.keyspace)
        found, now = recovery.manifest, self.machine.now()
        self.found_doubt, self.found_copy = bool(found.doubt), recovery.is_copy()
        memo = MemoFile(self._folder, self.machine.boot_id)
        if recovery.is_copy():
            memo.keep(BLANK)  # it speaks of the original's adds, as when a replica is seeded
        self._trust.opened(memo.read(now.seconds), memo.keep)
        if found.doubt:
            self._trust.writes_lost(now, found.doubt)
        elif found.offset >= 0 and _ends_at_stop(found, files.newest.size):
            self.position = found.history, found.offset
        self._log.begin(records.frame(self._engine.journal.take()))
        self._folder.update(
            state=self._log.exposure(),
            boot_id=self.machine.boot_id,
            doubt="" if files.is_whole() else found.doubt,
            sealed_log=files.newest.generation - 1,
            history=after_loss(found.history) if found.doubt else found.history,
            offset=-1,
        )

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Withdrawn:
            raise
        except OSError as error:
            self.snapshots.last_error = reason_of(error)
            raise
        self.snapshots.last_error = ""

    def _while_stopping(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except OSError as error:
            log.error("Could not save the data while stopping: %s", reason_of(error))
            return False
        return True

    def _record_stop(self, position: Position | None, is_whole: bool) -> None:
        writer, stored = self._log.files.newest, self._folder.manifest
        size = writer.size if writer.generation == stored.last_log else 0
        history, offset = position if position and is_whole else (stored.history, -1)
        self._folder.mark(writer.descriptor)
        self._folder.mark_failing(not is_whole)
        self._folder.update(
            state=manifest.STOPPED, stopped_at=size, history=history, offset=offset, doubt=""
        )

    def _freeze(self) -> None:
        """The loop runs on until the process exits, and nothing may follow the last position."""
        self._engine.loading = True

    def _stop_if_asked(self) -> None:
        if self._stopping:
            raise _LoadStopped

    def _cannot_open(self, error: Exception) -> FolderError:
        hint = "; `sketchd check` says more, and can repair it" if isinstance(error, Damage) else ""
        return FolderError(f"cannot open the data folder {self._path}: {reason_of(error)}{hint}")


def _ends_at_stop(found: manifest.Manifest, log_size: int) -> bool:
    """Version 1 could log expiries after it had recorded its position."""
    return log_size == found.stopped_at
