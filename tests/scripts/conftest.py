import sys

import pytest

from tests.support import ServerProcess

USERS = (
    *("--user", "app", "on", ">secret", "~app:*", "%R~shared:*", "+@all", "-del"),
    *("--user", "reader", "on", ">secret", "~*", "+@read"),
)
# So that the tests of the time limit are quick.
IMPATIENT = (
    "from sketchd.scripts import limits; limits.SECONDS = 0.05;from sketchd.cli import main; main()"
)


@pytest.fixture(scope="package")
def _shared_server(tmp_path_factory):
    arguments = ("--scripts", "yes", "--guard-lease-ms", 100, *USERS)
    server = ServerProcess(tmp_path_factory.mktemp("scripts"), *arguments).start()
    yield server
    server.dispose()


@pytest.fixture(scope="package")
def impatient(tmp_path_factory):
    folder, command = tmp_path_factory.mktemp("impatient"), [sys.executable, "-c", IMPATIENT]
    server = ServerProcess(folder, "--scripts", "yes", command=command).start()
    yield server
    server.dispose()


@pytest.fixture
def lua(wire):
    return lambda script, *arguments: wire("EVAL", script, 0, *arguments)
