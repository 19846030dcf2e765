"""What the server asks of scripts: to keep them, and to run them."""

from functools import cached_property
from typing import TYPE_CHECKING

from sketchd.commands.framework.errors import CommandError
from sketchd.engine.session import Session
from sketchd.engine.state import Engine
from sketchd.scripts import limits
from sketchd.scripts.cache import Cache, Script
from sketchd.scripts.calls import Calls

if TYPE_CHECKING:
    from sketchd.scripts.interpreter import Interpreter

_ARGUMENT_COST = 48  # a Lua string's header, and its place in a table


class Runner:
    def __init__(self, engine: Engine, redis_version: str) -> None:
        self._redis_version = redis_version
        self._calls = Calls(engine)
        # Apart, so that a client that builds a script for each EVAL evicts nobody's loaded ones.
        self._loaded = Cache(limits.LOADED_SCRIPTS)
        self._evaluated = Cache(limits.EVALUATED_SCRIPTS)

    @cached_property
    def _interpreter(self) -> "Interpreter":
        from sketchd.scripts.interpreter import Interpreter

        return Interpreter(self._calls, self._redis_version)

    def find(self, sha: bytes) -> Script | None:
        sha = sha[:41].lower()
        return self._loaded.get(sha) or self._evaluated.get(sha)

    def add(self, source: memoryview, to_keep: bool) -> Script:
        if len(source) > limits.SOURCE_BYTES:
            raise CommandError(f"ERR a script can be at most {limits.SOURCE_BYTES} bytes long")
        script = Script(bytes(source))
        self._interpreter.compiled(script)
        (self._loaded if to_keep else self._evaluated).add(script)
        return script

    def flush(self) -> None:
        self._loaded.clear()
        self._evaluated.clear()

    def run(self, session: Session, script: Script, key_count: int, read_only: bool) -> bytes:
        """The reply in RESP. The keys and arguments are the request's words from the fourth on."""
        if read_only and script.declares_writes:
            raise CommandError("ERR Can not execute a script with write flag using *_ro command.")
        request = session.request
        if request.end - request.start + _ARGUMENT_COST * request.count > limits.MEMORY_BYTES:
            raise CommandError("ERR the arguments are larger than a script's memory limit")
        words, split = request.words(), 3 + key_count
        self._calls.begin(session, read_only or script.forbids_writes)
        try:
            return self._interpreter.run(script, words[3:split], words[split:], session.reply.resp3)
        finally:
            self._calls.end()
