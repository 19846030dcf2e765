"""An etcd in memory, whose requests can be late, lost or unanswered, and which can forget."""

import asyncio

from sketchd.cluster.environment import Unreachable
from sketchd.cluster.ledger import STATE

PORT = 0

_PATIENCE = 0.25  # of a request
_NEWS_SECONDS = 0.015  # by which servers have mostly acted on a change
_LATENESS = [0.1, 0.3, 0.8, 1.5, 3.0]


class Etcd:
    def __init__(self, world):
        self.world = world
        self.values = {}
        self.is_up = True
        self.flakiness = 0.0  # the share of requests and notices that go wrong
        self.swaps = []  # on their way: the sender's port, and the new values
        self.watches = []
        self.after_change = lambda: None
        self.process = world.spawn()

    def reaches(self, port):
        return self.is_up and frozenset((PORT, port)) not in self.world.cut

    def goes_wrong(self):
        return self.world.random.random() < self.flakiness

    def restore(self, values):
        """Its connections go, and the requests in them."""
        self.process.alive = False
        self.process = self.world.spawn()
        self.values, self.swaps = dict(values), []

    def swap(self, expected, new):
        if any(self.values.get(key) != value for key, value in expected.items()):
            return False
        self.values.update(new)
        for store, prefix, changed in self.watches:
            is_heard = store.process.alive and self.reaches(store.port) and not self.goes_wrong()
            if is_heard and any(key.startswith(prefix) for key in new):
                store.process.call_later(self.delay(), changed)
        if any(key.startswith(STATE) for key in new):
            self.process.call_later(_NEWS_SECONDS, self.after_change)
        return True

    def delay(self):
        return self.world.random.uniform(1e-4, 4e-3)


class Store:
    """One process's client."""

    def __init__(self, etcd, port, process):
        self.port = port
        self.process = process
        self._etcd = etcd

    async def read(self, *prefixes):
        etcd = self._etcd
        return await self._call(
            lambda: {key: it for key, it in etcd.values.items() if key.startswith(prefixes)}
        )

    async def swap(self, expected, new):
        expected, new = dict(expected), dict(new)
        return await self._call(lambda: self._etcd.swap(expected, new), new)

    async def watch(self, prefix, changed):
        self._etcd.watches.append((self, prefix, changed))
        await self.process.create_future()

    async def close(self):
        self._etcd.watches = [it for it in self._etcd.watches if it[0] is not self]

    async def _call(self, work, new=()):
        etcd, answered = self._etcd, self.process.create_future()
        fate = etcd.goes_wrong() and etcd.world.random.choice(["lost", "late", "unanswered"])
        swap = self.port, new

        def arrive():
            etcd.swaps.remove(swap)
            if etcd.is_up:
                result = work()
                if fate != "unanswered" and etcd.reaches(self.port):
                    self.process.call_later(etcd.delay(), answer, result)

        def answer(result):
            if not answered.done():
                answered.set_result(result)

        if fate != "lost" and etcd.reaches(self.port):
            etcd.swaps.append(swap)
            delay = etcd.world.random.choice(_LATENESS) if fate == "late" else etcd.delay()
            etcd.process.call_later(delay, arrive)
        try:
            async with asyncio.timeout(_PATIENCE):
                return await answered
        except TimeoutError:
            raise Unreachable("etcd cannot be used: it timed out") from None
