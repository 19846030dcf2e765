"""The Lua runtime, and the few functions by which it reaches Python.

Only strings, numbers and booleans cross, and no exception: lupa would hand a script the object.
"""

import logging
import random
import time
from importlib import resources
from typing import Any

from lupa import lua51

from sketchd.commands.framework.errors import CommandError
from sketchd.protocol.text import printable
from sketchd.scripts import bytecode, limits
from sketchd.scripts.cache import Script, sha1_hex
from sketchd.scripts.calls import Calls, TooManyWrites

log = logging.getLogger(__name__)

# In this order, each is given those before it. The last one gives the entry points.
_MODULES = ("watchdog", "resp", "patterns", "library", "bit", "cjson", "redis", "sandbox")
_LOG_LEVELS = (logging.DEBUG, logging.DEBUG, logging.INFO, logging.WARNING)
_LONGEST_ERROR = 64 << 10

_TIME, _MEMORY, _DEPTH, _WRITES, _FAULT = range(1, 6)
_STOPS = {
    _TIME: f"it ran past its time limit of {limits.SECONDS} seconds",
    _MEMORY: f"it passed its memory limit of {limits.MEMORY_BYTES >> 20} MB",
    _DEPTH: f"its reply passed the depth limit of {limits.REPLY_DEPTH}",
    _WRITES: "its writes are larger than client-query-buffer-limit",
    _FAULT: "internal error; see the server's log",
}


def _no_attributes(target: object, name: object, is_setting: bool) -> None:
    raise AttributeError


class Interpreter:
    def __init__(self, calls: Calls, redis_version: str) -> None:
        self._calls = calls
        self._functions: dict[bytes, Any] = {}
        self._compiled_bytes = self._log_lines = 0
        self._deadline = 0.0
        lua: Any = lua51.LuaRuntime(
            encoding=None,
            register_eval=False,
            register_builtins=False,
            attribute_filter=_no_attributes,
            max_memory=limits.ALLOCATED_BYTES,
        )
        self._lua = lua
        host = {
            b"call": self._call,
            b"is_permitted": lambda *words: calls.is_permitted(list(words)),
            b"is_late": lambda: time.monotonic() > self._deadline,
            b"log": self._log,
            b"seed": lambda: random.getrandbits(31),
            b"sha1hex": sha1_hex,
            b"VERSION": redis_version.encode(),
            b"VERSION_NUMBER": int.from_bytes(map(int, redis_version.split("."))),
            b"MEMORY_BYTES": limits.MEMORY_BYTES,
            b"REPLY_DEPTH": limits.REPLY_DEPTH,
            b"JSON_DEPTH": limits.JSON_DEPTH,
            b"TIME": _TIME,
            b"MEMORY": _MEMORY,
            b"DEPTH": _DEPTH,
        }
        modules = lua.table_from({b"host": lua.table_from(host)})
        for name in _MODULES:
            source = (resources.files("sketchd.scripts") / "lua" / f"{name}.lua").read_bytes()
            modules[name.encode()] = lua.globals()[b"loadstring"](source, b"=library")(modules)
        sandbox = modules[b"sandbox"]
        self._compile, self._run = sandbox[b"compile"], sandbox[b"run"]
        self._recover, self._collect = sandbox[b"recover"], sandbox[b"collect"]

    def compiled(self, script: Script) -> Any:
        function = self._functions.get(script.sha)
        if function is not None:
            return function
        function, text = self._compile(script.code)
        problem = printable(text, 512) if function is None else bytecode.problem_with(text)
        if problem:
            self._tidy()
            raise CommandError(f"ERR Error compiling script (new function): {problem}")
        if self._compiled_bytes > limits.COMPILED_BYTES:  # they count against a script's memory
            self._functions, self._compiled_bytes = {}, 0
        self._compiled_bytes += 3 * len(text) + 512
        self._functions[script.sha] = function
        self._tidy()
        return function

    def run(self, script: Script, keys: list[bytes], arguments: list[bytes], resp3: bool) -> bytes:
        function, table = self.compiled(script), self._lua.table_from
        self._deadline, self._log_lines = time.monotonic() + limits.SECONDS, 0
        try:
            outcome = self._run(function, table(keys), table(arguments), resp3)
        except (lua51.LuaError, MemoryError):  # a limit was passed outside the script's own code
            self._lua.set_max_memory(0)
            outcome = self._recover()
            self._lua.set_max_memory(limits.ALLOCATED_BYTES)
        self._tidy()
        if isinstance(outcome, bytes):
            if outcome[:1] == b"-" and len(outcome) < _LONGEST_ERROR and outcome.isascii():
                raise CommandError(outcome[1:-2].decode())  # so that it is counted as a failure
            return outcome
        sha = script.sha.decode()
        if not isinstance(outcome, tuple):
            log.warning("Stopped the script %s: %s", sha, _STOPS[outcome])
            raise CommandError(f"ERR Script stopped: {_STOPS[outcome]}. script: {sha}")
        message, line = outcome
        line = line or int(b"\n" not in script.code.rstrip())  # a tail call leaves no line
        where = f", on @user_script:{line}." if line else ""
        text = message[:_LONGEST_ERROR].decode(errors="backslashreplace")
        raise CommandError(f"{text} script: {sha}{where}")

    def _tidy(self) -> None:
        """So that the next script's arguments fit, and an idle server holds little."""
        if self._lua.get_memory_used() > 2 * limits.COMPILED_BYTES:
            self._lua.set_max_memory(0)  # collecting allocates too
            self._collect()
            self._lua.set_max_memory(limits.ALLOCATED_BYTES)

    def _call(self, resp3: bool, *words: bytes) -> bytes | int:
        """The reply, or why the script has to stop."""
        try:
            if time.monotonic() > self._deadline:
                return _TIME
            reply = self._calls.run(list(words), resp3)
            return reply if len(reply) <= limits.MEMORY_BYTES else _MEMORY
        except TooManyWrites:
            return _WRITES
        except Exception:
            log.exception("Fault in a script's call")
            return _FAULT

    def _log(self, level: int, message: bytes) -> None:
        self._log_lines += 1
        if self._log_lines <= limits.LOG_LINES:
            log.log(_LOG_LEVELS[int(level)], "Script: %s", printable(message, 1024))
