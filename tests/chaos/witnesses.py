"""A cluster's clients: they record what WAIT confirms, and ask every server's guards for it."""

import contextlib
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from redis.cluster import RedisCluster

from sketchd.cluster.slots import SLOTS
from sketchd.guard import Guard
from tests.cluster.rig import key_in
from tests.support import Error, Wire, pack, wait_until

_TAGS = 36  # so that every move has a few
_COPIED = 10, 11, 23, 35  # tables in the last quarter of a shard's slots, which is what moves
_WRITERS = 4
_MADE_UP = [f"made up {number}" for number in range(3)]
_SENT_ELSEWHERE = ("MOVED", "EXECABORT", "CLUSTERDOWN", "TRYAGAIN", "LOADING")


class Table:
    """Rows are numbers. Each goes into a guard and a plain filter, and is counted."""

    def __init__(self, number):
        tag = key_in(SLOTS * number // _TAGS, SLOTS * number // _TAGS + 100)
        self.guard, self.filter, self.count = (f"{{{tag}}}{it}" for it in ("g", "f", "n"))
        self.begun = 0
        self.refused = 0
        self.confirmed = []


class Router:
    """It stays with a server for as long as that answers, as a client with an old map does."""

    def __init__(self, ports, chance, seconds):
        self._ports = ports  # where each server listens, by the port that it announces
        self._chance = chance
        self._seconds = seconds
        self._routes = {}
        self._wires = {}

    def at(self, port, requests):
        """None if it is not known what became of them."""
        try:
            if port not in self._wires:
                self._wires[port] = Wire(port)
                self._wires[port].socket.settimeout(self._seconds)
            wire = self._wires[port]
            wire.socket.sendall(b"".join(pack(*words) for words in requests))
            return [wire.read() for _ in requests]
        except OSError:
            if port in self._wires:
                self._wires.pop(port).close()
            return None

    def send(self, table, *requests):
        port = self._routes.pop(table, None) or self._chance.choice(list(self._ports.values()))
        replies = self.at(port, requests)
        errors = [it for it in replies or () if isinstance(it, Error)]
        if replies and not errors:
            self._routes[table] = port
        elif errors and errors[0].startswith("MOVED"):
            self._routes[table] = self._ports.get(int(errors[0].rpartition(":")[2]))
        return replies

    def insist(self, table, *words):
        """For a request that can be repeated."""

        def answered():
            replies = self.send(table, words)
            return replies and not str(replies[0]).startswith(_SENT_ELSEWHERE) and replies

        return wait_until(answered, 120)[0]

    def close(self):
        while self._wires:
            self._wires.popitem()[1].close()


class Witnesses:
    def __init__(self, ports, seed):
        self.tables = [Table(number) for number in range(_TAGS)]
        self.checks = 0  # of real rows, by a guard that denied a made-up one in the same request
        self.client_checks = 0  # likewise, through the Python client with a local copy
        self._ports = ports
        self._seed = seed
        self._own = Router(ports, random.Random(seed), 60)
        self._done = threading.Event()
        self._pool = ThreadPoolExecutor(32)
        self._futures = []
        self._client = None

    def start(self):
        for table in self.tables:
            assert self._own.insist(table, "BF.RESERVE", table.filter, 1e-6, 100_000) == b"OK"
        self.rebuild_untrusted()
        for number in range(_WRITERS):
            self._repeat(self._write, itertools.cycle(self.tables[number::_WRITERS]), 0.005)
        for port in self._ports.values():
            self.watch(port)
        self._client = RedisCluster(
            "127.0.0.1",
            next(iter(self._ports.values())),
            address_remap=lambda address: (address[0], self._ports[address[1]]),
        )
        copied = [self.tables[number] for number in _COPIED]
        guards = [(it, Guard(self._client, it.guard, local=True, retry_after=0.1)) for it in copied]
        self._repeat(self._read_copies, guards, 0.02)

    def watch(self, port):
        self._repeat(self._read, port, 0.03)

    def stop(self):
        self._done.set()
        self._pool.shutdown()
        self._own.close()
        if self._client:
            self._client.close()

    def _repeat(self, step, subject, rest):
        chance = random.Random(f"{self._seed} {len(self._futures)}")

        def run():
            with contextlib.closing(Router(self._ports, chance, 1)) as router:
                while not self._done.wait(rest):
                    step(router, chance, subject)

        self._futures.append(self._pool.submit(run))

    def _write(self, router, chance, tables):
        table = next(tables)
        row, table.begun = table.begun, table.begun + 1
        adds = ("GUARD.ADD", table.guard, row), ("BF.ADD", table.filter, row), ("INCR", table.count)
        replies = router.send(table, ("MULTI",), *adds, ("EXEC",))
        if replies is None:
            return
        if isinstance(replies[-1], Error):
            table.refused += 1
            return
        assert replies[-1][0] == b"OK", replies
        # A route is kept only with its connection, so this goes where the adds did.
        if router.send(table, ("WAIT", 1, 100)) == [1]:
            table.confirmed.append(row)

    def _read(self, router, chance, port):
        """Of one server, whatever its role, and whether or not it has been replaced."""
        tables = [table for table in self.tables if table.confirmed]
        asked = [(it, [*it.confirmed[-3:], chance.choice(it.confirmed)]) for it in tables]
        requests = [("GUARD.CHECK", table.guard, *rows, *_MADE_UP) for table, rows in asked]
        replies = router.at(port, [*requests, ("READONLY",)]) or ()
        for (table, rows), answers in zip(asked, replies, strict=False):
            if not isinstance(answers, Error):
                assert all(answers[: len(rows)]), f"{port} denied {table.guard} {rows}: {answers}"
                self.checks += len(rows) * (not all(answers))

    def _read_copies(self, router, chance, guards):
        for table, guard in guards:
            rows = table.confirmed[-3:]
            answers = guard.check_many([*rows, *_MADE_UP])
            assert all(answers[: len(rows)]), f"a copy denied {table.guard} {rows}: {answers}"
            self.client_checks += len(rows) * (not all(answers))

    def raise_any_failure(self):
        for future in self._futures:
            if future.done():
                future.result()

    def await_progress(self):
        """Until each table has had another add confirmed."""
        before = [(table, len(table.confirmed)) for table in self.tables]

        def has_progressed():
            self.raise_any_failure()
            return all(len(table.confirmed) > count for table, count in before)

        wait_until(has_progressed, 120)

    def assert_nothing_lost(self):
        self.raise_any_failure()
        for table in self.tables:
            rows, refused = list(table.confirmed), table.refused
            for words in (("BF.MEXISTS", table.filter), ("GUARD.CHECK", table.guard)):
                answers = self._own.insist(table, *words, *rows)
                lost = [row for row, answer in zip(rows, answers, strict=True) if answer != 1]
                assert not lost, f"{words[1]} lacks {lost}"
            count = int(self._own.insist(table, "GET", table.count))
            assert len(rows) <= count <= table.begun - refused, table.count

    def assert_deposed(self, port):
        """It takes no add and denies nothing, though its clients still reach it."""
        for table in self.tables:
            requests = ("GUARD.ADD", table.guard, 0), ("GUARD.CHECK", table.guard, *_MADE_UP)
            added, answers = wait_until(partial(self._own.at, port, requests))
            assert isinstance(added, Error)
            assert isinstance(answers, Error) or all(answers)

    def rebuild_untrusted(self):
        """So that no guard passes by saying "maybe" to everything. Gives their number."""
        rebuilt = set()
        for table in self.tables:
            while all(self._own.insist(table, "GUARD.CHECK", table.guard, *_MADE_UP)):
                rebuilt.add(table)
                token = self._own.insist(table, "GUARD.BEGIN", table.guard, 1e-4, 100_000)
                self._own.insist(table, "GUARD.LOAD", table.guard, token, *range(table.begun + 1))
                self._own.insist(table, "GUARD.COMMIT", table.guard, token)
        return len(rebuilt)
