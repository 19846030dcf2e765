import pytest

from tests.simulation.history import run_history
from tests.simulation.sharded import shards
from tests.simulation.sharded.history import History
from tests.simulation.sharded.host import NODE_TIMEOUT


class Scene(History):
    """The first shard has every slot. Its servers trust each other."""

    def run(self):
        self.found()
        self.primary = self.shards.primary_of("a")
        self.replica = next(iter(self.primary.siblings()), None)
        self.other = self.shards.primary_of("b")
        for host in self.hosts.values():
            host.node.settings.guard_trust_replicas = True
        self.play()

    def cut(self, *ports):
        self.world.cut.add(frozenset(ports))

    def wait(self, timeouts):
        for _ in range(round(10 * timeouts)):
            self._pass(NODE_TIMEOUT / 10)


@pytest.fixture
def scene(request, monkeypatch):
    """Its parameter is the shards' sizes. By default there is one, with a replica."""
    monkeypatch.setattr(shards, "SIZES", [getattr(request, "param", (2,))])
    return lambda play: run_history(type("Play", (Scene,), {"play": play}), 0, lambda line: None)
