import itertools
import subprocess

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Driver, ServerProcess, contents, program

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def new_server(tmp_path):
    """Makes servers, each in its own folder, and ends them after the test."""
    servers = []
    numbers = itertools.count()

    def make(*arguments, start=True, **options):
        servers.append(ServerProcess(tmp_path / f"server{next(numbers)}", *arguments, **options))
        return servers[-1].start() if start else servers[-1]

    yield make
    for server in servers:
        server.dispose()


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory):
    server = ServerProcess(tmp_path_factory.mktemp("shared")).start()
    yield server
    server.dispose()


@pytest.fixture
def server(_shared_server):
    """An empty server with default settings. It is shared, so reconfigure only a `new_server`."""
    assert _shared_server.wire()("FLUSHALL") == b"OK"
    yield _shared_server
    _shared_server.close_clients()
    assert "Traceback" not in _shared_server.log()


@pytest.fixture
def wire(server):
    return server.wire()


@pytest.fixture
def client(server):
    return server.client()


@pytest.fixture
def real_redis(new_server):
    return new_server("--bind", "127.0.0.1", "--save", "", command=[program("redis-server")])


@pytest.fixture
def run():
    """The engine in this process. Whatever the test did must replay to the same bytes."""
    driver = Driver()
    yield driver
    assert contents(driver.replayed()) == contents(driver.engine)


@pytest.fixture
def frozen_window(wire, run):
    """Gives the server a window last written in the year 2100, and one written now."""
    run.now = 4_102_444_800_000
    for ask, key in ((run, "ahead"), (wire, "sliding")):
        ask(f"PFRESERVE {key} WINDOW 60")
        ask(f"PFADD {key} x")
    wire("RESTORE", "ahead", 0, run("DUMP ahead"))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    for name, signer in [("ca", None), ("server", "ca"), ("client", "ca"), ("stranger", None)]:
        words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
        words += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
        if signer:
            words += " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"
            words += " -addext basicConstraints=critical,CA:FALSE"
        else:
            words += " -addext keyUsage=critical,keyCertSign,digitalSignature"
        command = [program("openssl"), *words.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder
