"""Copies the sketches of a running Redis or sketchd."""

from collections.abc import Generator
from typing import Any

from sketchd.tools.client import database, info
from sketchd.tools.errors import ToolError
from sketchd.tools.transfer.key_copy import KeyCopier
from sketchd.tools.transfer.outcomes import Result
from sketchd.tools.transfer.scan import Scan
from sketchd.tools.transfer.sources import Source
from sketchd.tools.transfer.target import Target


class ServerImport(Scan):
    def __init__(
        self, sources: list[Source], target: Any, patterns: list[bytes], replace: bool
    ) -> None:
        target_database = info(target, "server").get("run_id"), database(target)
        for source in sources:
            if source.run_id and (source.run_id, database(source.client)) == target_database:
                raise ToolError("the source and the target are the same database; see --url")
        super().__init__(sources, patterns, "end both URLs in /N to copy database N")
        self._sources = sources
        self._target = Target(target, replace)

    def copy_all(self) -> Generator[Result, None, None]:
        for source in self._sources:
            yield from self._copy_from(source, KeyCopier(source.client, self._target).copy)
