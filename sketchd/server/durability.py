"""Keeps the engine's changes in the data folder."""

from typing import TYPE_CHECKING

from sketchd.engine.journal import Batches

if TYPE_CHECKING:
    from sketchd.server.server import Server


class Durability:
    def __init__(self, server: "Server") -> None:
        self._server = server

    def claim(self) -> None:
        """Take the data folder, before any port is opened."""

    async def load(self) -> None:
        """Read the data folder while clients get LOADING."""

    def append(self, batches: Batches) -> None:
        """Log a turn's changes."""

    def close(self) -> bool:
        """Say whether everything acknowledged is on disk."""
        return True
