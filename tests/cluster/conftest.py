import pytest

from tests.cluster.rig import Cluster, Etcd


@pytest.fixture(scope="session")
def etcd(tmp_path_factory):
    """Of one member. It is shared, so a test that harms etcd starts its own."""
    etcd = Etcd(tmp_path_factory.mktemp("etcd")).start()
    yield etcd
    etcd.kill()


@pytest.fixture
def cluster(etcd, new_server):
    """With no servers yet."""
    cluster = Cluster(etcd, new_server)
    yield cluster
    cluster.dispose()


@pytest.fixture
def own(tmp_path, new_server):
    """A cluster whose etcd may be harmed."""
    cluster = Cluster(Etcd(tmp_path / "etcd").start(), new_server)
    yield cluster
    cluster.etcd.kill()
    cluster.dispose()
