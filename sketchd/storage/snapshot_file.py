"""Writes and reads the whole keyspace.

Each record holds whole keys, each as uint database, blob key, uint deadline and the sketch, in the
terms of sketches/core/codec.py. The end record's stamp is the number of keys.

In place of a key there may be a request that the log holds only in part so far: uint 1024, blob
name, and the fields that engine/staged.py gives.
"""

import gc
import os
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NoReturn, TypeAlias

from zlib_ng.zlib_ng import crc32

from sketchd import cpu
from sketchd.engine.deadlines import Entry
from sketchd.engine.keyspace import MAX_DATABASES, Keyspace
from sketchd.engine.staged import Staged
from sketchd.sketches.core.codec import DecodeError, Decoder
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.core.encoder import Encoder
from sketchd.storage import records, stand_ins
from sketchd.storage.errors import Damage
from sketchd.storage.space import NoSpace, ensure_room
from sketchd.storage.syscalls import close_all_but, sync, write_all

Work: TypeAlias = Callable[[Callable[[], None]], None]  # given a check for having been orphaned

LAYOUTS: dict[type, object] = {}  # for stand-ins; None for a type that can have none

_RECORD_BYTES = 256 * 1024  # a record ends with the key that takes it past this
_SYNC_BYTES = 8 << 20  # one large sync at the end would hold up the log's, and its writes
_KEYS_AT_ONCE = 64  # that are loaded before another thread can have the GIL
_GAVE_UP = 254
_UNKNOWN_FAULT = 255


class _RecordStream:
    """Writes payloads as they come, and goes back to fill in each record's header."""

    def __init__(self, descriptor: int, spare: int, after_sync: Callable[[], None]) -> None:
        self._descriptor = descriptor
        self._spare = spare
        self._after_sync = after_sync
        self._start = records.FILE_HEADER_SIZE
        self._checksum = 0
        self._unsynced = 0
        self.length = 0

    def write(self, data: cpu.Bytes) -> None:
        ensure_room(self._descriptor, len(data) + self._spare)
        if not self.length:
            os.lseek(self._descriptor, self._start + records.RECORD_HEADER.size, os.SEEK_SET)
        write_all(self._descriptor, memoryview(data))
        self._checksum = crc32(data, self._checksum)
        self.length += len(data)
        self._unsynced += len(data)
        if self._unsynced >= _SYNC_BYTES:
            sync(self._descriptor, data_only=True)
            self._unsynced = 0
            self._after_sync()

    def end_record(self, stamp: int = 0) -> None:
        os.lseek(self._descriptor, self._start, os.SEEK_SET)
        write_all(self._descriptor, records.record_header(self.length, stamp, self._checksum))
        self._start += records.RECORD_HEADER.size + self.length
        self.length = self._checksum = 0


def write(
    descriptor: int,
    header: records.FileHeader,
    keyspace: Keyspace,
    spare: int = 0,
    after_sync: Callable[[], None] = lambda: None,
) -> None:
    """Fill an empty file and sync it. Raises NoSpace rather than leave less than `spare` free."""
    write_all(descriptor, records.file_header(records.SNAPSHOT_MAGIC, header))
    stream = _RecordStream(descriptor, spare, after_sync)
    out = Encoder(stream.write)
    for db, database in enumerate(keyspace.databases):
        _write_keys(stream, out, db, database.order)
    for name, staged in keyspace.staged.items():
        out.uint(MAX_DATABASES)
        out.blob(name)
        staged.dump(out)
    out.flush()
    if stream.length:
        stream.end_record()
    stream.end_record(keyspace.key_count())
    sync(descriptor)


def _write_keys(stream: _RecordStream, out: Encoder, db: int, entries: list[Entry]) -> None:
    for index in range(len(entries)):
        entry = stand_ins.of_element(entries, index, LAYOUTS)
        out.uint(db)
        out.blob(entry.key)
        out.uint(entry.deadline)
        entry.value.dump(out)
        if stream.length >= _RECORD_BYTES:
            out.flush()
            stream.end_record()


def read_record(payload: cpu.Bytes, keyspace: Keyspace, on_progress: Callable[[int], None]) -> None:
    """Raises DecodeError."""
    source = Decoder(payload, on_progress=on_progress)
    count = 0
    while source.remaining():
        count += 1
        if not count % _KEYS_AT_ONCE:
            on_progress(source.offset)
        db = source.uint("a database", 0, MAX_DATABASES)
        key = source.blob("a key's length")
        if db == MAX_DATABASES:
            keyspace.staged[key] = Staged.load(source)
            continue
        database = keyspace.database(db)
        deadline = source.uint("a deadline")
        database.set_deadline(database.put(key, source.sketch(Sketch)), deadline)


def read_whole(path: Path, keyspace: Keyspace, on_progress: Callable[[], None]) -> None:
    """Load a snapshot of any folder's. Raises FolderError unless every byte of it is sound."""
    reader = records.RecordReader(path, lambda _: on_progress())
    reader.header(records.SNAPSHOT_MAGIC)

    def progress(read: int) -> None:
        reader.reach(read)
        on_progress()

    try:
        while (payload := reader.next()) is not None:
            read_record(payload, keyspace, progress)
            on_progress()
        if not reader.ended or (reader.offset, reader.stamp) != (reader.size, keyspace.key_count()):
            raise DecodeError("it is damaged or cut short")
    except DecodeError as error:
        raise Damage(reader.name, reader.offset, str(error)) from None


def fork_writer(descriptor: int, header: records.FileHeader, keyspace: Keyspace, spare: int) -> int:
    """Start a child that writes the keyspace as it is now, and give its process id."""
    return fork(descriptor, partial(write, descriptor, header, keyspace, spare))


def fork(descriptor: int, work: Work) -> int:
    """The child keeps only that descriptor."""
    parent = os.getpid()
    # Until the child has reset its handlers, a signal to it would be taken for one to the server.
    held = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM, signal.SIGINT))
    collecting = gc.isenabled()
    gc.disable()  # a collection in the child would copy every object's page
    try:
        child = os.fork()
        if not child:
            _be_writer(descriptor, work, parent)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)
        if collecting:
            gc.enable()
    return child


def wait_for_writer(child: int) -> None:
    """Raises OSError with the child's own reason."""
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code < 0:
        raise OSError(f"its process was ended by signal {-code}")
    if code == _GAVE_UP:
        raise NoSpace
    if code == _UNKNOWN_FAULT:
        raise OSError("its process had a fault")
    if code:
        raise OSError(code, os.strerror(code))


def _be_writer(descriptor: int, work: Work, parent: int) -> NoReturn:
    """Takes no lock and logs nothing, since the server's other threads may have held one."""

    def stop_if_orphaned() -> None:
        if os.getppid() != parent:
            os._exit(_UNKNOWN_FAULT)

    code = _UNKNOWN_FAULT
    try:
        # First, so that a closed client or a restarted server does not find its socket still held.
        close_all_but(descriptor)
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.nice(10)  # where they share a core, the server comes first
        work(stop_if_orphaned)
        code = 0
    except NoSpace:
        code = _GAVE_UP
    except OSError as error:
        code = error.errno or _UNKNOWN_FAULT
    finally:
        os._exit(code)
