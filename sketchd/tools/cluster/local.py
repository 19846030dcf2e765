"""A fixed cluster on this machine: its folder, and each server's arguments."""

import os
from pathlib import Path

from sketchd.server.config import resources
from sketchd.server.config.read import read_settings
from sketchd.server.config.settings import Settings, StartError
from sketchd.storage import folder, manifest
from sketchd.storage.syscalls import sync
from sketchd.tools.errors import ToolError

COUNT_FILE = "shards"

_SUBFOLDER = "shard-"
_PORTS = ("port", "tls_port", "metrics_port", "cluster_announce_port")
_LAST_PORT = 65535


def prepare(count: int, arguments: list[str]) -> list[list[str]]:
    """From a server's usual arguments, those of each shard's."""
    try:
        settings, _ = read_settings(arguments)
    except StartError as error:
        raise ToolError("; ".join(str(error).splitlines())) from None
    for name in ("cluster_etcd", "cluster_fixed", "replicaof"):
        if getattr(settings, name):
            raise ToolError(f"a local cluster takes no {name.replace('_', '-')}")
    if not (settings.port or settings.tls_port):
        raise ToolError("a local cluster needs a port")
    each = [[*arguments, *_own_flags(settings, index, count)] for index in range(count)]
    _claim(Path(settings.dir), count)
    return each


def _own_flags(settings: Settings, index: int, count: int) -> list[str]:
    own: dict[str, object] = {
        "cluster_fixed": f"{index} {count}",
        "dir": Path(settings.dir) / f"{_SUBFOLDER}{index}",
    }
    for name in _PORTS:
        if port := getattr(settings, name):
            own[name] = port + index
            if port + index > _LAST_PORT:
                raise ToolError(f"{count} ports from {port} go past {_LAST_PORT}")
    for name in ("unixsocket", "logfile"):
        path = getattr(settings, name)
        if path and not path.startswith("/dev/"):
            stem, suffix = os.path.splitext(path)
            own[name] = f"{stem}-{index}{suffix}"
    # Left to itself, each would count on the whole machine.
    share = resources.available_memory() // count
    if not settings.maxmemory:
        own["maxmemory"] = resources.automatic_max_memory(share)
    if not settings.maxmemory_clients:
        own["maxmemory_clients"] = resources.automatic_client_memory(share)
    return [f"--{name.replace('_', '-')}={value}" for name, value in own.items()]


def _claim(path: Path, count: int) -> None:
    """With another count, keys would lie in shards that are never asked for them."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    names = os.listdir(path)
    if COUNT_FILE in names:
        made = (path / COUNT_FILE).read_text(errors="replace").strip()
        if made != str(count):
            raise ToolError(f"{path} was made with --shards {made[:10]}, and keeps that number")
    elif any(name == manifest.NAME or folder.holds_data(name) for name in names):
        raise ToolError(
            f"{path} is a single server's folder. Use another --dir, and copy the keys with "
            "`sketchd import`."
        )
    elif any(name.startswith(_SUBFOLDER) for name in names):
        raise ToolError(f"{path} has shards, but not the file {COUNT_FILE} with their number")
    else:
        _write(path / COUNT_FILE, f"{count}\n")


def _write(path: Path, text: str) -> None:
    draft = path.with_suffix(".tmp")
    with draft.open("w") as file:
        file.write(text)
        file.flush()
        sync(file.fileno())
    draft.replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        sync(directory)
    finally:
        os.close(directory)
