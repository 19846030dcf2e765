"""Fails each allocation of a turn in turn, through a real engine, committer and log.

`python -m tests.storage.allocations [seeds]` tries more cases than the tests do.
"""

import _testcapi
import asyncio
import contextlib
import errno
import gc
import itertools
import logging
import random
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from sketchd import memory
from sketchd.commands.framework.errors import HALF_DONE, OUT_OF_MEMORY
from sketchd.engine import dispatch
from sketchd.engine.keyspace import Keyspace
from sketchd.engine.replay import Replayer
from sketchd.engine.session import Session
from sketchd.protocol.framer import Framer
from sketchd.sketches.core import codec
from sketchd.storage import records
from sketchd.trust.causes import Cause
from tests.in_process import Halted, Stored
from tests.storage.folders import newest_log
from tests.support import COMPILED, Driver, contents, new_reader, pack
from tests.traffic import CREATORS, KEYS, TEMPLATES, Traffic

NO_REPLY = "no reply"


class Case(NamedTuple):
    stored: dict  # as `contents` gives it
    now: int
    requests: tuple  # more than one are a transaction


class Heap:
    """Fails `count` of Python's allocations, from the nth."""

    def __init__(self, count=1):
        self.count = count

    def arm(self, nth):
        self._probes = itertools.repeat(600, nth + self.count)  # which allocates nothing itself
        _testcapi.set_nomemory(nth, nth + self.count)

    def disarm(self):
        """Says whether any had failed."""
        passed, is_to_come = False, False
        for size in self._probes:
            try:
                bytes(size)
                passed = True
            except MemoryError:  # at the first probe, it may be the rest of a burst
                is_to_come = passed or self.count == 1
                break
        _testcapi.remove_mem_hooks()
        return not is_to_come


class Mappings:
    """Fails the mapping of tables, from the nth on."""

    def arm(self, nth):
        self._left, real = nth, memory._map

        def refuse(*arguments, **options):
            raise OSError(errno.ENOMEM, "Cannot allocate memory")

        def failing(kind, size):
            self._left -= 1
            return real(refuse if self._left < 0 else kind, size)

        self._patch = mock.patch.object(memory, "_map", failing)
        self._patch.start()

    def disarm(self):
        self._patch.stop()
        return self._left < 0


class _Watched(Driver):
    """Remembers each request that changed something, by its template and the type that it met."""

    def __init__(self, seed):
        super().__init__(seed)
        self.template = None
        self.cases = {}

    def __call__(self, *words):
        if self.template is None or words[0] != self.template.split()[0]:
            return super().__call__(*words)
        named = words[1:] if len(words) > 1 else ("b1", "h1")
        found = [self.engine.keyspace.database(0).get(key.encode()) for key in KEYS if key in named]
        stored = {(0, it.key): (it.deadline, codec.encode(it.value)) for it in found if it}
        first = self.engine.keyspace.database(0).get(named[0].encode())
        kind = first and type(first.value) if "." in words[0] or "PF" in words[0] else None
        changes = self.engine.journal.changes
        reply = super().__call__(*words)
        if self.engine.journal.changes > changes and not isinstance(reply, str):
            self.cases[self.template, kind] = Case(stored, self.now, (words,))
        return reply


@cache
def cases_of(seed):
    chance, run = random.Random(seed), _Watched(seed)
    send = Traffic(run).send
    writes = [each for each in TEMPLATES if not each.startswith(("SELECT", "FLUSH"))]
    for _ in range(12):
        for key in KEYS:
            run.template = chance.choice(CREATORS[key[0]])
            send(run.template.replace(f"${key[0]}", key), chance)
        for run.template in [*chance.choices(writes, k=300), chance.choice(TEMPLATES[-3:-1])]:
            run.now += chance.choice([0, 0, 20, 200])
            send(run.template, chance)
    run.template = None
    run("DEL f1"), run("CF.RESERVE f1 4"), run("CF.INSERT", "f1", "ITEMS", *range(30))
    for item in range(28):
        run("CF.DEL", "f1", item)
    run.template = "CF.COMPACT $f"
    run("CF.COMPACT", "f1")
    for family, key, creating in (("CF", "f1", "9"), ("CBF", "d1", "0.1 9")):
        run.template = None
        run("DEL", key), run(f"{family}.RESERVE {key} {creating}"), run(f"{family}.ADD {key} 7")
        run.template = f"{family}.DEL"
        run(run.template, key, 7)  # which by chance rarely finds its item
    return list(run.cases.values())


def transactions_of(seed, count):
    """Each is of three cases that share no key. A flush comes last, or the rest would fail."""
    chance, found = random.Random(seed), []
    while len(found) < count:
        parts = chance.sample(cases_of(seed), 3)
        parts.sort(key=lambda part: part.requests[0][0].startswith("FLUSH"))
        stored = {place: value for part in parts for place, value in part.stored.items()}
        requests = tuple(part.requests[0] for part in parts)
        tokens = sum(words[0] == "GUARD.BEGIN" for words in requests)  # a refused one may draw one
        if len(stored) == sum(len(part.stored) for part in parts) and tokens < 2:
            found.append(Case(stored, min(part.now for part in parts), requests))
    return found


def restore(engine, case):
    space = Keyspace()
    for (db, key), (deadline, encoded) in case.stored.items():
        database = space.database(db)
        database.set_deadline(database.put(key, codec.decode(encoded)), deadline)
    engine.replace_keyspace(space)
    engine.random_bytes.__self__.seed(0)
    engine.guards.doubt = ""


def unexpired(found, now):
    return {place: value for place, value in found.items() if not 0 < value[0] <= now}


def without_failures(case, refused):
    """The replies and the data, if those of the requests are refused."""
    run, replies = Driver(), []
    run.now = case.now
    restore(run.engine, case)
    for words, is_refused in zip(case.requests, refused, strict=True):
        run.engine.refuse_writes(Cause.MEMORY, OUT_OF_MEMORY if is_refused else "")
        replies.append(run(*words))
    return replies, unexpired(contents(run.engine), case.now)


class Sweep:
    """`endings` counts the failures by what came of them."""

    def __init__(self, node):
        self.node = node
        self.endings = Counter()
        self._log = newest_log(Path(node.settings.dir))
        self._replica = Driver().engine
        self._sent, self._losses = [], []
        self._expected = {}
        node.storage.subscribers.append(self._sent.append)
        node.storage.committer.on_loss.append(lambda: self._losses.append(1))

    def each(self, case, failures, action=None, density=sys.maxsize):
        """After the first `density` allocations, ever more of them are skipped."""
        self._failures, self._expected, nth = failures, {}, 0
        with _quietly() as swallowed:
            while True:
                try:
                    ending = self._try(case, nth, action)
                    # An unfinished generator may fail to close, and has nothing to undo.
                    assert all(hasattr(it.object, "gi_frame") for it in swallowed), swallowed
                except Exception as error:
                    error.add_note(f"at allocation {nth} of {str(case.requests)[:300]}")
                    raise
                if not self._reached:
                    assert ending == "completed"
                    return
                self.endings[ending] += 1
                nth += 1 + nth // density

    def _try(self, case, nth, action):
        node, engine = self.node, self.node.engine
        restore(engine, case)
        self._sent.clear(), self._losses.clear()
        start = self._log.stat().st_size
        reply = self._turn(case, nth, action)
        if reply is Halted:
            assert node.settings.appendonly
            engine.journal.clear()
            engine.journal.unfinished = 0
            writer = node.storage._log.files.newest
            writer.backlog, writer.size = bytearray(), self._log.stat().st_size
            logged = self._logged_since(start)
            assert logged.startswith(b"".join(self._sent))
            assert not logged or self._replayed(case, logged) == contents(engine)
            return "stopped"
        held = contents(engine)
        if self._losses:
            self._check_survivor(case, held)
            return "went on"
        assert self._replayed(case, b"".join(self._sent)) == held
        assert self._logged_since(start) == b"".join(self._sent) * node.settings.appendonly
        if reply is NO_REPLY:
            return "cut off"
        return "completed" if action else self._judge(case, reply, unexpired(held, case.now))

    def _turn(self, case, nth, action):
        session = self.node.run.session = Session(self.node.engine)
        self.node.run.now = session.now = case.now
        words = ("EXEC",) if len(case.requests) != 1 else case.requests[0]
        if len(case.requests) > 1:
            for queued in ("MULTI",), *case.requests:
                self.node(*queued)
        framer = Framer()
        framer.feed(pack(*words))
        request = framer.next()
        commit, answered = self.node.storage.commit, True
        self._failures.arm(nth)
        try:
            try:
                action() if action else dispatch.execute(session, request)
            except Exception:  # a connection would be closed
                answered = False
            commit()
        except (Halted, Exception):  # asyncio would swallow it, and the next tick commit
            answered = False
        self._reached = self._failures.disarm()
        try:
            commit()
        except Halted:
            return Halted
        reader = new_reader()
        reader.feed(session.reply.take())
        return reader.gets() if answered else NO_REPLY

    def _judge(self, case, reply, held):
        count = len(case.requests)
        replies = [reply] * count if count == 1 or isinstance(reply, str) else reply
        assert HALF_DONE not in replies
        refused = tuple(isinstance(it, str) and it.endswith(OUT_OF_MEMORY) for it in replies)
        if refused not in self._expected:
            self._expected[refused] = without_failures(case, refused)
        expected, data = self._expected[refused]
        assert held == data
        assert all(refused) or replies == expected
        return "refused" if any(refused) else "completed"

    def _check_survivor(self, case, held):
        """With no log: no guard is trusted, and all can be saved, loaded and written to again."""
        assert not self.node.settings.appendonly
        assert all(guard.reason for _, _, guard in self.node.engine.every_guard())
        if COMPILED:  # in the interpreter, even the arithmetic within a structure can fail
            self.node.run.session = Session(self.node.engine)
            for words in case.requests:
                self.node(*words)
            self.node.storage.commit()
            for _, encoded in [*held.values(), *contents(self.node.engine).values()]:
                assert codec.encode(codec.decode(encoded)) == encoded

    def _logged_since(self, start):
        with self._log.open("rb") as file:
            file.seek(start)
            return file.read()

    def _replayed(self, case, logged):
        if not logged:
            return case.stored
        restore(self._replica, case)
        replayer, size = Replayer(self._replica), records.RECORD_HEADER.size
        while logged:
            length, stamp, _ = records.parse_record_header(logged[:size])
            replayer.apply(stamp, logged[size : size + length])
            logged = logged[size + length :]
        return contents(self._replica)


@contextlib.contextmanager
def _quietly():
    """Gives the exceptions that a function could not raise."""
    swallowed = []
    logging.disable()
    gc.disable()
    try:
        with mock.patch("sys.unraisablehook", swallowed.append):
            yield swallowed
    finally:
        gc.enable()
        logging.disable(logging.NOTSET)


async def main(seeds):
    for appendonly in (True, False):
        with tempfile.TemporaryDirectory() as folder:
            sweep = Sweep(await Stored(folder, appendonly=appendonly, appendfsync="no").start())
            for seed in range(seeds):
                for case in cases_of(seed) + transactions_of(seed, 20):
                    density = sys.maxsize if COMPILED else 8
                    sweep.each(case, Heap(3 if seed % 2 else 1), density=density)
            print("With a log:" if appendonly else "With none:", dict(sweep.endings))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 2))
