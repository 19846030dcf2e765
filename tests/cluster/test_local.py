"""`sketchd cluster local`, and what docs/cluster.md shows on such a cluster."""

import os
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from pathlib import Path

import pytest
from redis.cluster import RedisCluster

from sketchd.cluster.slots import key_slot
from sketchd.server.config import resources
from sketchd.server.config.read import read_settings
from sketchd.tools.cluster.local import prepare
from sketchd.tools.errors import ToolError
from tests.cluster.test_cli import cli
from tests.support import ENVIRONMENT, ROOT, SKETCHD, Wire, free_port, wait_until


def are_free(ports):
    with ExitStack() as stack:
        try:
            for port in ports:
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError:
            return False
    return True


def two_free_ports():
    return next(port for port, after in pairwise(iter(free_port, None)) if after == port + 1)


@contextmanager
def local(folder, port, *settings):
    """Gives the process, and a function for all that it has said."""
    command = [*SKETCHD, "cluster", "local", "--shards", "2", *settings]
    command += ["--port", str(port), "--dir", str(folder / "data")]
    with (folder / "output").open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=ENVIRONMENT)
    try:
        yield process, (folder / "output").read_text
    finally:
        process.terminate()
        process.wait()


def await_starts(said, count):
    wait_until(lambda: said().count("Ready to accept") == count or "Error" in said())
    assert "Error" not in said()


def test_it_restarts_a_server_and_stops_them_all(tmp_path):
    port = two_free_ports()
    with local(tmp_path, port, "--requirepass", "secret") as (process, said):
        await_starts(said, 2)
        assert b"secret" not in Path(f"/proc/{process.pid}/cmdline").read_bytes()
        with RedisCluster("127.0.0.1", port, password="secret") as client:
            assert [client.pfadd(key, "x") for key in ("b", "foo")] == [1, 1]
        url = f"redis://:secret@127.0.0.1:{port}"
        assert re.search(rf"1 +127.0.0.1:{port + 1} +primary +8,192 +1 .* ok", cli(url, "status"))
        assert "fixed slots" in cli(url, "rebalance", 1)

        os.kill(int(re.search(r"^\[1\] .* pid (\d+)", said(), re.MULTILINE)[1]), signal.SIGKILL)
        await_starts(said, 3)
        assert "shard 1 ended by signal 9" in said()
        with closing(Wire(port + 1)) as wire:
            assert [wire("AUTH secret"), wire("PFCOUNT foo")] == [b"OK", 1]

        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert said().count("Stopping") == 2
    assert are_free([port, port + 1])


def test_the_page_spreads_a_count_and_no_server_outlives_a_kill(tmp_path):
    port = two_free_ports()
    with local(tmp_path, port) as (process, said):
        await_starts(said, 2)
        page = (ROOT / "docs" / "cluster.md").read_text().partition("## A hot count")[2]
        example, names = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {}
        exec(example.replace("6379", str(port)), names)
        with names["cluster"] as client:
            assert {key_slot(key.encode()) // 8192 for key in names["PARTS"]} == {0, 1}
            assert max(map(client.pfcount, names["PARTS"])) < 300
            assert names["total"]() == pytest.approx(1000, rel=0.03)
            assert client.dbsize(target_nodes="primaries") == len(names["PARTS"])
        process.kill()
        wait_until(lambda: are_free([port, port + 1]))


def test_a_server_that_cannot_start_stops_the_rest(tmp_path):
    port = two_free_ports()
    with socket.create_server(("127.0.0.1", port + 1)), local(tmp_path, port) as (process, said):
        assert process.wait(60) == 1
    assert "[1] sketchd: " in said()
    assert said().endswith("Error: shard 1 cannot start\n")
    assert are_free([port])


def test_each_server_has_its_own_ports_files_and_memory(tmp_path):
    flags = f"--port 7000 --metrics-port 9121 --logfile a.log --unixsocket s --dir {tmp_path}"
    last, _ = read_settings(prepare(4, flags.split())[3])
    assert (last.port, last.tls_port, last.metrics_port) == (7003, 0, 9124)
    assert (last.logfile, last.unixsocket, last.cluster_fixed) == ("a-3.log", "s-3", (3, 4))
    assert Path(last.dir) == tmp_path / "shard-3"
    assert 0 < last.maxmemory < resources.available_memory() / 4
    last, _ = read_settings(prepare(4, [*flags.split(), "--maxmemory", "1gb"])[3])
    assert last.maxmemory == 1 << 30


@pytest.mark.parametrize(
    ("file", "flags", "refusal"),
    [
        ("shards", "", "was made with --shards 3"),
        ("snapshot.skd", "", "a single server's folder"),
        ("shard-0", "", "not the file shards"),
        ("other", "--port 65535", "go past 65535"),
        ("other", "--port 0", "needs a port"),
        ("other", "--replicaof 127.0.0.1 1", "takes no replicaof"),
        ("other", "--prot 1", "unknown setting 'prot'"),
    ],
)
def test_refusals(tmp_path, file, flags, refusal):
    (tmp_path / file).write_text("3\n")
    with pytest.raises(ToolError, match=refusal):
        prepare(2, ["--dir", str(tmp_path), *flags.split()])
    assert os.listdir(tmp_path) == [file]
