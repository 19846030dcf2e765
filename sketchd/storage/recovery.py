"""Loads a data folder, and tells a torn tail from damage. Loading changes nothing on disk."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from sketchd import cpu
from sketchd.engine.replay import Replayer, ReplayError
from sketchd.engine.state import Engine
from sketchd.sketches.core.codec import DecodeError, NewerLayout
from sketchd.storage import folder, manifest, origin, records, snapshot_file, syscalls
from sketchd.storage.errors import Damage, FolderError
from sketchd.storage.folder import SNAPSHOT, Folder, log_name
from sketchd.storage.log_files import LogFiles, LogWriter
from sketchd.storage.manifest import Manifest
from sketchd.storage.records import FILE_HEADER_SIZE, RecordReader

_BOOT_FILE = Path("/proc/sys/kernel/random/boot_id")
# Empty where the system has none, and then every crash is taken for a power cut.
BOOT_ID = _BOOT_FILE.read_text().strip() if _BOOT_FILE.exists() else ""
_RESTORED = "restored from a backup or a copy"
_SNAPSHOT_ALONE = "restored from a backup"
_LAST_STAMP = 253_402_300_799_999  # the end of the year 9999


@dataclass
class LogEnd:
    generation: int
    kept: int  # the bytes that were replayed
    size: int
    ended: bool


def _raise(damage: Damage) -> None:
    raise damage


class Recovery:
    """`on_damage` raises by default. If it returns, the damage is skipped and loading goes on."""

    def __init__(
        self,
        path: Path,
        on_damage: Callable[[Damage], None] = _raise,
        on_progress: Callable[[], None] = lambda: None,
        boot_id: str = BOOT_ID,
        random_bytes: Callable[[int], bytes] = os.urandom,
    ) -> None:
        self.path = path
        self.engine = Engine(random_bytes)
        self.log_ends: list[LogEnd] = []
        self.log_was_failing = (path / folder.FAILING).exists()
        self.replayed = 0  # requests
        self.loaded_bytes = 0
        self.total_bytes = 0
        self._boot_id = boot_id
        self._damage_handler = on_damage
        self._on_progress = on_progress
        self._finished_bytes = 0  # in whole records
        self._id_is_known = False
        self._damaged = False
        self._dropped_a_log = False

    def load(self) -> None:
        self.manifest = self._read_manifest()
        on_disk = folder.logs_in(self.path)
        names = [SNAPSHOT, *map(log_name, on_disk)]
        self.total_bytes = sum(self._size(name) for name in names)
        if (self.path / SNAPSHOT).exists():
            self._load_snapshot()
        elif self.manifest.first_log > 1:
            self._on_damage(Damage(SNAPSHOT, None, "the file is missing"))
        expected = self.manifest.first_log
        for generation in on_disk:
            if generation > self.manifest.last_log:
                if self._size(log_name(generation)) > FILE_HEADER_SIZE:
                    self._on_damage(Damage(log_name(generation), None, "the manifest lacks it"))
                    self._load_log(generation)
            elif generation >= expected:
                self._report_missing(expected, generation)
                self._load_log(generation)
                expected = generation + 1
        self._report_missing(expected, self.manifest.last_log + 1)
        self.manifest = replace(self.manifest, doubt=self.manifest.doubt or self._new_doubt())

    def is_copy(self) -> bool:
        """Certain only after `reopen`."""
        return self.manifest.doubt in (_RESTORED, _SNAPSHOT_ALONE)

    def cuts(self) -> list[str]:
        """A line for each tail that `reopen` cuts off."""
        return [
            f"{log_name(end.generation)} has a torn tail of {end.size - end.kept} bytes "
            f"at offset {end.kept}"
            for end in self.log_ends
            if end.kept < end.size
        ]

    def reopen(self, files: Folder) -> LogFiles:
        """Mend the tails, and give the logs to go on with. All that was loaded is then synced."""
        files.discard_drafts()  # first, as they may be what fills the disk
        for end in self.log_ends:
            descriptor = files.open(log_name(end.generation), os.O_WRONLY)
            if not origin.has_marks(self.manifest.home):
                files.mark(descriptor)  # before a manifest says that it has been done
            elif files.is_copy(descriptor):
                self.manifest = replace(self.manifest, doubt=_RESTORED)
            files.close(descriptor)
        files.adopt(self.manifest)
        writer = None
        # Newest first: a log must not be ended while dropped records still follow it.
        for end in reversed(self.log_ends):
            descriptor = files.open(log_name(end.generation), os.O_WRONLY)
            if end.kept < end.size:
                os.ftruncate(descriptor, end.kept)
            files.mark(descriptor)
            log = LogWriter(descriptor, end.generation, end.kept)
            is_last = end.generation == self.manifest.last_log
            if not (is_last or end.ended):
                log.end(files.reserve)
            syscalls.sync(descriptor)
            if is_last and not end.ended:
                writer = log
            else:
                files.close(descriptor)
        writer = writer or LogWriter(files.add_log(), files.manifest.last_log, FILE_HEADER_SIZE)
        earlier = sum(end.kept for end in self.log_ends if end.generation < writer.generation)
        return LogFiles(files, writer, earlier)

    def _on_damage(self, damage: Damage) -> None:
        self._damaged = True
        self._damage_handler(damage)

    def _size(self, name: str) -> int:
        path = self.path / name
        return path.stat().st_size if path.exists() else 0

    def _report_missing(self, first: int, end: int) -> None:
        if first < end:
            self._on_damage(Damage(log_name(first), None, "the file is missing"))

    def _read_manifest(self) -> Manifest:
        logs = folder.logs_in(self.path)
        try:
            found = manifest.read(self.path / manifest.NAME)
        except Damage as damage:
            self._on_damage(damage)
        except FileNotFoundError:
            if logs:
                self._on_damage(Damage(manifest.NAME, None, "the file is missing"))
        else:
            self._id_is_known = True
            return found
        made_up = Manifest(self.engine.random_bytes(16).hex())
        if logs:
            return replace(made_up, first_log=logs[0], last_log=logs[-1], sealed_log=logs[-1] - 1)
        if (self.path / SNAPSHOT).exists():
            return replace(made_up, doubt=_SNAPSHOT_ALONE)
        return made_up

    def _open(self, name: str, magic: bytes) -> tuple[RecordReader, int | None]:
        """The file, and its generation unless its header is damaged."""
        reader = RecordReader(self.path / name, self._advance_within)
        try:
            header = reader.header(magic)
            if not self._id_is_known:
                self._id_is_known = True
                self.manifest = replace(self.manifest, folder_id=header.folder_id.hex())
            if header.folder_id.hex() != self.manifest.folder_id:
                raise Damage(name, 0, "it belongs to another data folder")
            if not 1 <= header.generation < 10**18:
                raise Damage(name, 0, "its generation is out of range")
        except Damage as damage:
            self._on_damage(damage)
            return reader, None
        return reader, header.generation

    def _load_snapshot(self) -> None:
        reader, generation = self._open(SNAPSHOT, records.SNAPSHOT_MAGIC)
        if generation is not None:
            self._start_logs_at(generation)
        while reader.offset < reader.size:
            start = reader.offset
            payload = reader.next()
            if payload is not None:
                try:
                    self._read_keys(reader, payload)
                except NewerLayout as error:
                    raise FolderError(f"{SNAPSHOT}, offset {start}: {error}") from None
                except DecodeError as error:
                    self._on_damage(Damage(SNAPSHOT, start, str(error)))
            elif reader.offset == start:
                reader.skip_damage()
                problem = f"{reader.offset - start} bytes are damaged or cut short"
                self._on_damage(Damage(SNAPSHOT, start, problem))
            self._advance(reader.offset - start)
        lost = reader.stamp - self.engine.keyspace.key_count()
        if not reader.ended:
            self._on_damage(Damage(SNAPSHOT, reader.size, "its end is missing"))
        elif lost:
            self._on_damage(Damage(SNAPSHOT, None, f"{lost} of {reader.stamp} keys are unreadable"))

    def _read_keys(self, reader: RecordReader, payload: cpu.Bytes) -> None:
        def progress(read: int) -> None:
            reader.reach(read)
            self._advance_within(len(payload) + read)

        snapshot_file.read_record(payload, self.engine.keyspace, progress)

    def _start_logs_at(self, generation: int) -> None:
        """The snapshot is renamed into place before the manifest hears of it."""
        known = self.manifest
        if generation < known.first_log:
            self._on_damage(Damage(SNAPSHOT, 0, "it is older than the logs, so writes are missing"))
        elif known.last_log and generation > known.last_log + 1:
            self._on_damage(Damage(SNAPSHOT, 0, "it is newer than the manifest"))
        last_log = max(known.last_log, generation - 1)
        self.manifest = replace(known, first_log=generation, last_log=last_log)

    def _load_log(self, generation: int) -> None:
        name = log_name(generation)
        reader, stated = self._open(name, records.LOG_MAGIC)
        if stated not in (generation, None):
            self._on_damage(Damage(name, 0, f"its header says that it is {log_name(stated or 0)}"))
        unended = [end.generation for end in self.log_ends if not end.ended]
        if max(unended, default=0) > self.manifest.sealed_log and not self._damaged:
            # An earlier log lost its unsynced end, so what was written after that is torn tail too.
            self._dropped_a_log |= reader.offset < reader.size
            self.log_ends.append(LogEnd(generation, reader.offset, reader.size, False))
            return
        self._replay(reader)
        if generation <= self.manifest.sealed_log and not reader.ended:
            self._on_damage(Damage(name, reader.offset, "its end is missing"))
        self.log_ends.append(LogEnd(generation, reader.offset, reader.size, reader.ended))

    def _replay(self, reader: RecordReader) -> None:
        start = reader.offset

        def refused(error: ReplayError) -> None:
            if error.is_newer:
                raise FolderError(f"{reader.name}, offset {start}: {error}")
            self._on_damage(Damage(reader.name, start, f"a write cannot be applied: {error}"))

        replayer = Replayer(self.engine, refused)
        while True:
            start = reader.offset
            requests = reader.next_run()
            if requests is not None:
                replayer.apply(reader.stamp, requests)
            elif reader.at_tail():
                break
            else:
                start = reader.offset
                reader.skip_damage()
                since = f", written after {_when(reader.stamp)}," if reader.stamp else ""
                problem = f"{reader.offset - start} bytes{since} are damaged"
                self._on_damage(Damage(reader.name, start, problem))
            self._advance(reader.offset - start)
        self.replayed += replayer.requests

    def _advance(self, size: int) -> None:
        self._finished_bytes += size
        self._advance_within(0)

    def _advance_within(self, passed: int) -> None:
        """A record's bytes are passed over twice: for its checksum, and to be used."""
        self.loaded_bytes = self._finished_bytes + passed // 2
        self._on_progress()

    def _new_doubt(self) -> str:
        """Why acknowledged writes may be missing, if they may."""
        last = self.manifest
        names = manifest.NAME, log_name(last.last_log), folder.LOCK
        if last.home and not origin.is_home(last.home, *[self.path / name for name in names]):
            return _RESTORED
        if self.log_was_failing:
            return "the server stopped while its log was failing"
        if last.state == manifest.UNLOGGED:
            return "the server crashed while running without a log"
        if last.state == manifest.UNSYNCED and not (
            self._boot_id and last.boot_id == self._boot_id
        ):
            return "the machine went down with writes not yet synced"
        kept = self.log_ends[-1].kept if self.log_ends else 0
        if last.state == manifest.STOPPED and kept < last.stopped_at:
            return "the log is shorter than it was when the server stopped"
        return "a log lost its end" if self._dropped_a_log else ""


def _when(stamp: int) -> str:
    moment = datetime.fromtimestamp(min(stamp, _LAST_STAMP) // 1000, UTC)
    return moment.strftime("%Y-%m-%d %H:%M:%S UTC")
