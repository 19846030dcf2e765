"""A cluster that a module's tests share: shard a with a replica, and shard b."""

import contextlib
import itertools

from sketchd.cluster.slots import key_slot
from tests.cluster.rig import Cluster, ask, status
from tests.support import Error, ServerProcess, wait_until


class Pair(Cluster):
    def home(self, key):
        """The name of the shard that serves the key."""

        def serving():
            replies = {it: ask(self.primary(it), "EXISTS", key) for it in "ab"}
            return [shard for shard, reply in replies.items() if not isinstance(reply, Error)]

        return wait_until(serving)[0]

    def stranger(self, key):
        """The primary that does not have the key."""
        return self.primary("b" if self.home(key) == "a" else "a")

    def move(self, key, count=1):
        """Its slot, and those after it, go to the other shard."""
        home, slot = self.home(key), key_slot(key.encode())
        other = "b" if home == "a" else "a"
        reply = ask(self.primary(home), "CLUSTER", "MOVE", other, slot, slot + count - 1)
        assert not isinstance(reply, Error), reply

    def replica(self):
        """Shard a's, once it could take over."""
        primary = self.primary("a")
        wait_until(lambda: status(primary)["shards"]["a"]["online"])
        return next(it for it in self.shards["a"] if it is not primary)

    def hand_over(self):
        heir = self.replica()
        reply = ask(self.primary("a"), "CLUSTER", "HANDOVER")
        assert not isinstance(reply, Error), reply
        wait_until(lambda: status(heir)["holds_term"])


@contextlib.contextmanager
def pair(etcd, folder, *arguments):
    numbers, servers = itertools.count(), []

    def new_server(*settings):
        servers.append(ServerProcess(folder / f"server{next(numbers)}", *settings))
        return servers[-1].start()

    cluster = Pair(etcd, new_server, timeout_ms=1000)
    try:
        cluster.build(2, 0, *arguments).add("a", *arguments)
        yield cluster
        cluster.dispose()
    finally:
        for server in servers:
            server.dispose()
