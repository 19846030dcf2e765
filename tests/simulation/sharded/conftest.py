import pytest

from tests.simulation.history import run_history
from tests.simulation.sharded import shards
from tests.simulation.sharded.history import History
from tests.simulation.sharded.host import NODE_TIMEOUT


class Scene(History):
    """The first shard, of a primary and a replica that trust each other, has every slot."""

    def run(self):
        self.found()
        self.primary = self.shards.primary_of("a")
        [self.replica] = self.primary.siblings()
        for host in self.hosts.values():
            host.node.settings.guard_trust_replicas = True
        self.play()

    def cut(self, *ports):
        self.world.cut.add(frozenset(ports))

    def wait(self, timeouts):
        for _ in range(round(10 * timeouts)):
            self._pass(NODE_TIMEOUT / 10)


@pytest.fixture
def scene(monkeypatch):
    monkeypatch.setattr(shards, "SIZES", [(2,)])
    return lambda play: run_history(type("Play", (Scene,), {"play": play}), 0, lambda line: None)
