"""What must hold of a cluster.

    always    one server at most takes writes for a slot, and nothing denies a confirmed add
    in calm   one server does take them, and it alone has the slot's keys; each add that the
              replicas confirmed is counted there or set aside, and none is counted twice

Only the latter holds from when etcd loses records that some server has missed, until the next calm.

An add is a row for a guard, and an increment of that row's count in a sketch of the same slot.
"""

from collections import Counter
from types import SimpleNamespace

from sketchd.cluster.slots import key_slot
from sketchd.storage import snapshot_file
from tests.simulation.host import KEY
from tests.simulation.oracle import Violation
from tests.support import Driver, Error

KEYS = KEY, "second", "third"  # clients keep copies of the first

_NO_EXCUSE = SimpleNamespace(ends_at=0.0, excused=set())


class Tally:
    """Of one guard and its counts. It also serves as the oracle of the guard's readers."""

    def __init__(self, world, key, denials):
        self.key = key
        self.counts = f"{{{key}}}counts"
        self.slot = key_slot(key.encode())
        self.sent = []  # every row that a server has taken
        self.due = {}  # those that must not be denied, and why
        self.fresh = set()  # those that replicas have confirmed since the last calm
        self.kept = set()  # and those that have seen one
        self.readers = []
        self.may_fork = False
        self.excuses = SimpleNamespace(granted=lambda host, seconds: _NO_EXCUSE)
        self._world = world
        self._denials = denials

    def absent_key(self):
        return f"absent at {self._world.now}"

    def judge(self, who, rows, answers, excused=None):
        """The first answer is for an absent key."""
        self._denials[who.kind] += answers[0] == 0
        for row, answer in zip(rows, answers[1:], strict=True):
            if answer == 0 and not self.may_fork:
                raise Violation(f"{who} denies row {row} of {self.key}, {self.due[row]}")


class Oracle:
    def __init__(self, world, hosts):
        self.denials = Counter()
        self.tallies = [Tally(world, key, self.denials) for key in KEYS]
        self._hosts = hosts

    def takers(self, tally):
        takers = [host for host in self._hosts.values() if host.takes_writes(tally.key)]
        if len(takers) > 1 and not tally.may_fork:
            raise Violation(f"{takers[0]} and {takers[1]} both take writes for {tally.key}")
        return takers

    def allow_forks(self, allowed):
        for tally in self.tallies:
            tally.may_fork = allowed

    def check_owners(self):
        for tally in self.tallies:
            self.takers(tally)

    def check_rows(self, tally, rows):
        """A paused server is asked too, as it may serve a request the moment that it wakes."""
        for host in self._hosts.values():
            if host.is_serving:
                answers = host("GUARD.CHECK", tally.key, tally.absent_key(), *rows)
                if not isinstance(answers, Error):
                    tally.judge(host, rows, answers)
        for reader in tally.readers:
            reader.glance(rows)

    def check(self):
        self.check_owners()
        for tally in self.tallies:
            self.check_rows(tally, list(tally.due))

    def check_counts(self):
        for tally in self.tallies:
            [owner] = self.takers(tally)
            if owner("EXISTS", tally.key, tally.counts) != 2:
                raise Violation(f"{owner} has lost a key of the slot of {tally.key}")
            tally.kept |= tally.fresh
            tally.fresh.clear()
            counts = owner("CMS.QUERY", tally.counts, *tally.sent) if tally.sent else []
            for row, count in zip(tally.sent, counts, strict=True):
                if count > 1 or (row in tally.kept and not (count or self._is_aside(tally, row))):
                    raise Violation(f"{owner} counts row {row} of {tally.key} {count} times")

    def _is_aside(self, tally, row):
        """As an add may be that was made during a fork, or to a slot that a fork gave away."""
        for host in self._hosts.values():
            for name in host.node.storage.files_set_aside():
                reader = Driver()
                snapshot_file.read_whole(host.folder / name, reader.engine.keyspace, lambda: None)
                if reader("CMS.QUERY", tally.counts, row) == [1]:
                    return True
        return False

    def is_swept(self):
        """Whether only its owner's shard holds each slot's keys."""
        for tally in self.tallies:
            owners = {host.shard for host in self.takers(tally)}
            for host in self._hosts.values():
                keys = [entry.key for entry in host.node.engine.keyspace.database(0).order]
                if host.shard not in owners and tally.slot in map(key_slot, keys):
                    return False
        return True
