import pytest
from click.testing import CliRunner

from sketchd.cli import load
from tests.support import as_dict


@pytest.fixture
def feed(server):
    def feed(data, *arguments, key="k", url=server.url):
        arguments = [key, *map(str, arguments), "--url", url]
        return CliRunner().invoke(load.main, arguments, data, catch_exceptions=False)

    return feed


@pytest.fixture
def loaded(wire, feed):
    """Exactly the items that arrive, with their counts. The output is left in `summary`."""

    def loaded(data, *arguments):
        wire("DEL k")
        wire("TOPK.RESERVE k 100")
        result = feed(data, *arguments)
        assert result.exit_code == 0, result.stderr
        loaded.summary = result.stdout
        return as_dict(wire("TOPK.LIST k WITHCOUNT"))

    return loaded


@pytest.fixture
def refused(wire, feed):
    """The one line that the load fails with."""

    def refused(data, *arguments, **options):
        wire("TOPK.RESERVE k 100")
        result = feed(data, *arguments, **options)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        return result.stderr

    return refused


@pytest.fixture
def file(tmp_path):
    def file(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return file
