"""The application: adds that go to whichever server takes them, and rebuilds."""

import itertools

from sketchd.replication.waits import Wait
from tests.support import Error

_WAIT_MS = 100
_BUSY_GAP, _QUIET_GAP = 0.008, 0.15  # the most seconds between adds


class Writers:
    def __init__(self, world, hosts, oracle, trusts_replicas):
        self.busy_until = 0.0
        self.is_writing = False
        self._world = world
        self._random = world.random
        self._hosts = hosts
        self._oracle = oracle
        self._trusts_replicas = trusts_replicas
        self._rows = itertools.count()
        self._under_way = None
        self._process = world.spawn()
        self._timer = self._process.call_soon(self._go_on)

    def steps(self):
        return {self.rebuild: 8}

    def hurry(self, seconds):
        self.busy_until = self._world.now + seconds
        self._timer.cancel()
        self._timer = self._process.call_soon(self._go_on)

    def _go_on(self):
        gap = _BUSY_GAP if self._world.now < self.busy_until else _QUIET_GAP
        self._timer = self._process.call_later(self._random.uniform(0, gap), self._go_on)
        if self.is_writing:
            tally = self._random.choice([*self._oracle.tallies, self._oracle.tallies[0]])
            if tally.readers:
                self._random.choice(tally.readers).check()
            if host := self._find(tally):
                self._add(tally, host)

    def _find(self, tally):
        return next((host for host in self._oracle.takers(tally) if host.is_ready), None)

    def _add(self, tally, host):
        row = next(self._rows)
        reply, held = host.serve("GUARD.ADD", tally.key, row)
        tally.sent.append(row)
        if reply != b"OK" or isinstance(host("CMS.INCRBY", tally.counts, row, 1), Error):
            return
        owed, wanted = {"reply", "wait"}, len(host.siblings())

        def came(what):
            owed.remove(what)
            if not owed:
                tally.fresh.add(row)
            if not owed if self._trusts_replicas else what == "reply":
                tally.due[row] = f"confirmed by {host} at {self._world.now:.3f}"
                self._oracle.check_rows(tally, [row])

        host.process.call_later(held, came, "reply")
        with host.process.running():
            wait = Wait(wanted, lambda count: count == wanted and came("wait"))
            host.node.replication.waits.add(wait, _WAIT_MS)

    def rebuild(self):
        """One request of it, so that a rebuild can span a move or a failover."""
        tally = self._random.choice(self._oracle.tallies)
        self._under_way = self._under_way or self._rebuild(tally)
        if (step := next(self._under_way, None)) is None:
            self._under_way = None
        return step

    def rebuild_all(self):
        self._under_way = None
        for tally in self._oracle.tallies:
            list(self._rebuild(tally))

    def _rebuild(self, tally):
        """It loads only the rows from before it began."""
        rows, host = list(tally.sent), self._find(tally)
        token = host and host("GUARD.BEGIN", tally.key, 0.001, 200)
        if not token or isinstance(token, Error):
            return
        yield f"BEGIN {tally.key} on {host}"
        for name, *words in (["LOAD", "first", *rows], ["COMMIT"]):
            while not (host := self._find(tally)):
                yield "waits for a primary"
            if host(f"GUARD.{name}", tally.key, token, *words) != b"OK":
                return
            yield f"{name} {tally.key} on {host}"
