"""The scripts that EVALSHA can name."""

import hashlib
from collections import OrderedDict

from sketchd.commands.framework.errors import CommandError
from sketchd.protocol.text import printable
from sketchd.scripts import limits

_FLAGS = (b"no-writes", b"allow-oom", b"allow-stale", b"no-cluster", b"allow-cross-slot-keys")


def sha1_hex(data: bytes) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest().encode()


class Script:
    def __init__(self, source: bytes) -> None:
        self.sha = sha1_hex(source)
        self.size = len(source)
        self.code = source
        self.declares_writes = self.forbids_writes = False
        if source.startswith(b"#!"):
            shebang, newline, rest = source.partition(b"\n")
            if not newline:
                raise CommandError("ERR Invalid script shebang")
            self.code = newline + rest  # so that lines keep their numbers
            self.forbids_writes = b"no-writes" in _flags(shebang)
            self.declares_writes = not self.forbids_writes


def _flags(shebang: bytes) -> list[bytes]:
    engine, *options = shebang.split()
    if engine != b"#!lua":
        raise CommandError(f"ERR Unexpected engine in script shebang: {printable(engine)}")
    flags = []
    for option in options:
        if not option.startswith(b"flags="):
            raise CommandError(f"ERR Unknown lua shebang option: {printable(option)}")
        flags += option.removeprefix(b"flags=").split(b",")
    for flag in flags:
        if flag and flag not in _FLAGS:
            raise CommandError(f"ERR Unexpected flag in script shebang: {printable(flag)}")
    return flags


class Cache:
    """It drops the script that was used longest ago."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._scripts: OrderedDict[bytes, Script] = OrderedDict()
        self._size = 0

    def get(self, sha: bytes) -> Script | None:
        script = self._scripts.get(sha)
        if script is not None:
            self._scripts.move_to_end(sha)
        return script

    def add(self, script: Script) -> None:
        if self.get(script.sha) is None:
            self._scripts[script.sha] = script
            self._size += script.size
        while len(self._scripts) > self._most or self._size > limits.CACHED_BYTES:
            self._size -= self._scripts.popitem(last=False)[1].size

    def clear(self) -> None:
        self._scripts.clear()
        self._size = 0
