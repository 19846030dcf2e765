"""A copy of a folder is never taken for the original, and files that were not loaded are named."""

import gzip
import os
import shutil
import subprocess
import tarfile
from dataclasses import replace

import pytest

from sketchd.storage import manifest, syscalls
from tests.in_process import Stored, until
from tests.storage.folders import is_trusted, make_guard
from tests.support import FIXTURES, program

RESTORED = "restored from a backup or a copy"
RESTORES = [
    "rsync -a backup/ data/",
    "rsync -a --delete backup/ data/",
    "rsync -a --inplace backup/ data/",
    "rsync -a --inplace --delete backup/ data/",
    "cp -a backup/. data/",
    "cp -r backup/. data/",
    "tar c -C backup . | tar x -C data",
    "tar c -C backup . | tar x --overwrite -C data",
    "rm data/*; cp -a backup/. data/",
    "rm -r data; mv backup data",
]
HARMLESS = "chown -R $(id -u) data; chmod -R g+rw data; touch data data/*; mv data moved"


@pytest.fixture
def shell(tmp_path):
    program("rsync")
    return lambda line: subprocess.run(line, shell=True, check=True, cwd=tmp_path)


@pytest.fixture
async def node(tmp_path):
    node = await Stored(tmp_path / "data").start()
    make_guard(node)
    node.storage.commit()
    return node


@pytest.fixture(params=["birth times", "none"])
def birth_times(request, monkeypatch):
    if request.param == "none":
        monkeypatch.setattr(syscalls, "birth_time", lambda path: 0)


async def doubt_at(path):
    return (await Stored(path).start()).doubt()


@pytest.mark.parametrize("restore", RESTORES)
async def test_a_backup_of_a_running_server_is_found_out_after_a_crash(
    node, tmp_path, shell, restore
):
    shell("cp -a data backup")
    node("GUARD.ADD guard late")
    node.storage.commit()
    shell(restore)
    assert await doubt_at(tmp_path / "data") == RESTORED


@pytest.mark.parametrize("restore", RESTORES)
async def test_a_backup_of_a_stopped_server_is_found_out(node, tmp_path, shell, restore):
    node.storage.close()
    shell("cp -a data backup")
    node = await Stored(tmp_path / "data").start()
    node("GUARD.ADD guard late")
    node.storage.commit()
    node.storage.close()
    shell(restore)
    assert await doubt_at(tmp_path / "data") == RESTORED


@pytest.mark.usefixtures("birth_times")
async def test_an_old_manifest_is_found_out_in_the_inode_that_it_had(node, tmp_path):
    path = tmp_path / "data" / manifest.NAME
    node.storage.close()
    old, inode = path.read_bytes(), path.stat().st_ino
    (await Stored(path.parent).start()).storage.close()
    path.write_bytes(old)
    found = manifest.read(path)
    home = found.home.replace(f" {inode}:", f" {path.stat().st_ino}:")
    path.write_bytes(replace(found, home=home).encode())
    assert await doubt_at(path.parent) == RESTORED


@pytest.mark.parametrize("restore", ["rm -r data; mv backup data", "rm data/*; ln backup/* data"])
async def test_a_backup_made_of_hard_links_is_found_out(node, tmp_path, shell, restore):
    shell("mkdir backup; ln data/* backup")
    node.storage.snapshots.request()
    await until(lambda: node.storage.info()["rdb_saves"])
    shell(restore)
    assert await doubt_at(tmp_path / "data") == RESTORED


def test_new_owners_modes_times_and_names_cost_no_trust(new_server, shell, tmp_path):
    server = new_server(start=False)
    server.dir = tmp_path / "data"
    make_guard(server.start().wire())
    for stop in (server.stop, server.kill):
        stop()
        shell(f"[ -d data ] || mv moved data; {HARMLESS}")
        server.dir = tmp_path / "moved"
        assert is_trusted(server.start().wire())


@pytest.mark.parametrize(
    ("change", "doubt"),
    [("true", ""), ("chmod 640 data/lock", RESTORED), ("touch -d 2001-01-01 data/log*", RESTORED)],
)
async def test_a_folder_of_the_first_release_is_judged_by_its_own_evidence(
    node, tmp_path, shell, change, doubt
):
    node.storage.close()
    data = tmp_path / "data"
    path = data / manifest.NAME
    shell("rm data/reserve; cp data/log-00000001.skd log; mv log data/log-00000001.skd")
    home = f"{path.stat().st_ino}:{(data / 'lock').stat().st_ctime_ns}"
    path.write_bytes(replace(manifest.read(path), home=home).encode())
    shell(change)
    assert await doubt_at(data) == doubt
    assert await doubt_at(data) == doubt


def test_an_empty_server_names_the_files_that_it_did_not_load(new_server):
    server = new_server(start=False)
    data, snapshot = server.dir, (FIXTURES / "data-v1" / "snapshot.skd").read_bytes()
    files = {
        "snapshot-2026.bak": (snapshot, "a sketchd snapshot. To load it, put it alone"),
        "old/a/snapshot.skd": (snapshot, "a sketchd snapshot"),
        "snapshot.skd.gz": (gzip.compress(b"SKETCHDS"), "compressed or an archive. Unpack it"),
        "dump.rdb": (b"REDIS0012", "a Redis snapshot"),
        "appendonly.aof": (b"#TS:1\r\n", "a Redis append-only file"),
        "appendonlydir/incr": (b"*2\r\n$6\r\nSELECT\r\n", "a Redis append-only file"),
        "two\nlines\x1b\udcff": (b"VALKEY080", "a Redis snapshot"),
    }
    for name, (content, _) in files.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(content)
    with tarfile.open(data / "backup", "w") as archive:
        archive.add(data / "dump.rdb")
    (data / "notes.txt").write_text("nothing to load")
    os.mkfifo(data / "pipe")
    (data / "loop").symlink_to(data)

    lines = [line for line in server.start().log().splitlines() if "EMPTY" in line]
    assert len(lines) == len(files) + 1
    assert all(line.isprintable() and " WARNING " in line for line in lines)
    for name, (_, kind) in files.items():
        shown = name.replace("\n", r"\n").replace("\x1b\udcff", r"\x1b\xff")
        assert f"'{shown}' is {kind}" in server.log()
    assert "`sketchd import` on it" in server.log()


async def test_strays_are_named_at_each_start_until_there_is_data(tmp_path, caplog):
    shutil.copy(FIXTURES / "data-v1" / "snapshot.skd", tmp_path / "renamed")
    for count in (1, 2):
        node = await Stored(tmp_path).start()
        assert caplog.text.count("'renamed' is a sketchd snapshot") == count
    node("SET a 1")
    node.storage.commit()
    await Stored(tmp_path).start()
    assert caplog.text.count("renamed") == 2
