"""The data folder: its lock, and each step that changes its files.

Every step leaves a folder that opens whole, wherever a crash or a power cut stops it. A file is
synced before the manifest names it, and is deleted only after the manifest has dropped it.
"""

import contextlib
import errno
import fcntl
import os
import re
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from sketchd.storage import manifest, origin, records, space
from sketchd.storage.errors import FolderError
from sketchd.storage.manifest import Manifest
from sketchd.storage.syscalls import sync, write_all

SNAPSHOT = "snapshot.skd"
SNAPSHOT_DRAFT = "snapshot.tmp"
SYNC_DRAFT = "sync-{}.tmp"  # a snapshot on its way to or from another server
LOCK = "lock"
FAILING = "failing"  # there while the log takes no writes; empty, so that a full disk has room
BEFORE_REPAIR = "before-repair-"
SET_ASIDE = "set-aside-{}.skd"  # a snapshot of data that is about to be replaced

_MANIFEST_DRAFT = "manifest.tmp"
_LOG_NAME = re.compile(r"log-([0-9]{8,18})\.skd")
_SPARE_DESCRIPTORS = 4


def log_name(generation: int) -> str:
    return f"log-{generation:08}.skd"


def logs_in(path: Path) -> list[int]:
    """The generations of the logs that are there, in order."""
    return sorted(int(name[1]) for name in map(_LOG_NAME.fullmatch, os.listdir(path)) if name)


def holds_data(name: str) -> bool:
    """Whether it is a name that a start loads, or a copy that a repair has kept."""
    return name == SNAPSHOT or name.startswith(BEFORE_REPAIR) or bool(_LOG_NAME.fullmatch(name))


class Folder:
    """Holds the lock from its making. Its steps may be called from more than one thread."""

    manifest: Manifest  # set by `adopt`

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(0o700, parents=True, exist_ok=True)
        self._lock = os.open(path / LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            # Unlike flock, this lock does not pass to a snapshot's child, which may outlive us.
            fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            os.close(self._lock)
            raise FolderError("another sketchd is using it") from None
        self._directory = os.open(path, os.O_RDONLY)
        # Held back so that clients cannot use up the descriptors that a snapshot needs.
        self._spares = [os.dup(self._directory) for _ in range(_SPARE_DESCRIPTORS)]
        self._updating = threading.Lock()
        self.reserve = space.Reserve(path, self._directory)

    def release(self) -> None:
        for descriptor in (*self._spares, self._directory, self._lock):
            os.close(descriptor)

    def open(self, name: str, flags: int) -> int:
        while True:
            try:
                return self.reserve.covering(
                    lambda: os.open(name, flags, 0o600, dir_fd=self._directory)
                )
            except OSError as error:
                if error.errno not in (errno.EMFILE, errno.ENFILE) or not self._spares:
                    raise
                os.close(self._spares.pop())

    def close(self, descriptor: int) -> None:
        if len(self._spares) < _SPARE_DESCRIPTORS:
            self._spares.append(os.dup2(self._directory, descriptor, inheritable=False))
        else:
            os.close(descriptor)

    def create(self, name: str, access: int = os.O_WRONLY) -> int:
        """A new file, never one that a dead server's child may still be writing to."""
        self.discard(name)
        return self.open(name, access | os.O_CREAT | os.O_EXCL)

    def sync_new(self, descriptor: int) -> None:
        """Sync a file, and its name."""
        sync(descriptor)
        sync(self._directory)

    def ensure_room(self, size: int) -> None:
        """Raises NoSpace."""
        space.ensure_room(self._directory, size)

    def discard(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._directory)

    def header(self, generation: int) -> records.FileHeader:
        return records.FileHeader(bytes.fromhex(self.manifest.folder_id), generation)

    def adopt(self, found: Manifest) -> None:
        """Take the manifest that recovery read or made up, and clear away what it does not name."""
        self.manifest = found
        self.update()
        self.discard(FAILING)  # the manifest now has the doubt
        self._discard_unnamed_logs()

    def discard_drafts(self) -> None:
        self.discard(SNAPSHOT_DRAFT)
        for draft in self.path.glob(SYNC_DRAFT.format("*")):
            self.discard(draft.name)

    def replace(self, name: str, content: bytes) -> None:
        """A small file, whole and durably."""
        descriptor = self.create(f"{name}.tmp")
        try:
            write_all(descriptor, content)
            sync(descriptor)
        finally:
            self.close(descriptor)
        self.rename(f"{name}.tmp", name)

    def mark_failing(self, failing: bool) -> None:
        """Tell the next start whether a guard's loss of trust may have missed the log."""
        if failing:
            self.close(self.open(FAILING, os.O_WRONLY | os.O_CREAT))
            sync(self._directory)
        else:
            self.discard(FAILING)

    def mark(self, log: int) -> None:
        """Set a log apart from copies. If that fails, the next start takes it for one."""
        with contextlib.suppress(OSError):
            self.reserve.covering(lambda: origin.mark(log))

    def is_copy(self, log: int) -> bool:
        try:
            return self.reserve.covering(lambda: origin.lacks_mark(log))
        except OSError:
            return True

    def update(self, **changes: Any) -> None:
        with self._updating:
            updated = replace(self.manifest, **changes)
            try:
                self.manifest = self.reserve.covering(lambda: self._replace_manifest(updated))
            except OSError as error:
                if not (space.is_out_of_space(error) and (self.path / manifest.NAME).exists()):
                    raise
                # Even the reserve is gone, so the manifest's own block is the only one to be had.
                self.discard(_MANIFEST_DRAFT)
                in_place = self.open(manifest.NAME, os.O_WRONLY)
                self.manifest = self._write_manifest(in_place, manifest.NAME, updated)

    def add_log(self) -> int:
        """Make the next generation's log, empty, and give its open descriptor."""
        generation = self.manifest.last_log + 1
        header = records.file_header(records.LOG_MAGIC, self.header(generation))
        # An attempt that failed late may have left the file named in the manifest, so it is reused.
        descriptor = self.open(log_name(generation), os.O_WRONLY | os.O_CREAT)
        try:
            self.reserve.covering(lambda: write_all(descriptor, header))
            os.ftruncate(descriptor, records.FILE_HEADER_SIZE)
            self.mark(descriptor)
            self.sync_new(descriptor)
            self.update(last_log=generation)
        except OSError:
            self.close(descriptor)
            raise
        return descriptor

    def rehome(self, draft: str, header: records.FileHeader) -> None:
        """Give another server's snapshot a header of this folder's, and sync it."""
        descriptor = self.open(draft, os.O_WRONLY)
        try:
            write_all(descriptor, records.file_header(records.SNAPSHOT_MAGIC, header))
            sync(descriptor)
        finally:
            self.close(descriptor)

    def install_snapshot(self, generation: int, draft: str = SNAPSHOT_DRAFT) -> None:
        """Put a synced draft in place, and retire the logs that it covers."""
        self.rename(draft, SNAPSHOT)
        self.update(first_log=generation)
        self._discard_unnamed_logs()

    def _replace_manifest(self, new: Manifest) -> Manifest:
        written = self._write_manifest(self.create(_MANIFEST_DRAFT), _MANIFEST_DRAFT, new)
        self.rename(_MANIFEST_DRAFT, manifest.NAME)
        return written

    def _write_manifest(self, descriptor: int, name: str, new: Manifest) -> Manifest:
        try:
            os.utime(self.path / LOCK)
            files = [self.path / each for each in (name, log_name(new.last_log), LOCK)]
            new = replace(new, home=origin.home_of(*files))
            write_all(descriptor, new.encode(os.fstat(descriptor).st_size))
            sync(descriptor)
        finally:
            self.close(descriptor)
        return new

    def _discard_unnamed_logs(self) -> None:
        with contextlib.suppress(OSError):  # they are only in the way; the next time will do
            for generation in logs_in(self.path):
                if not self.manifest.first_log <= generation <= self.manifest.last_log:
                    log = self.path / log_name(generation)
                    os.truncate(log, log.stat().st_size)  # a hard link must not keep the mark
                    self.discard(log.name)

    def rename(self, old: str, new: str) -> None:
        os.rename(old, new, src_dir_fd=self._directory, dst_dir_fd=self._directory)
        sync(self._directory)
