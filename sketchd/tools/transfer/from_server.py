"""Copies the sketches of a running Redis or sketchd."""

from collections.abc import Generator
from typing import Any

from sketchd.tools.client import database, info_of_each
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
        for source in sources:
            if _databases(source.client) & _databases(target):
                raise ToolError("the source and the target are the same database; see --url")
        super().__init__(sources, patterns, "end both URLs in /N to copy database N")
        self._sources = sources
        self._target = Target(target, replace)

    def copy_all(self) -> Generator[Result, None, None]:
        for source in self._sources:
            yield from self._copy_from(source, KeyCopier(source.client, self._target).copy)


def _databases(client: Any) -> set[tuple[str, int]]:
    runs = [it.get("run_id") for it in info_of_each(client, "server")]
    return {(run, database(client)) for run in runs if run}
