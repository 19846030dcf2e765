"""Reclaims expired keys that nobody asks for, a few at a time so that clients are not kept."""

from typing import TYPE_CHECKING

from sketchd import cpu

if TYPE_CHECKING:
    from sketchd.server.server import Server

_PERIOD = 0.1
_KEYS_A_TURN = 500


class Expiry:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._catching_up = False
        server.every(_PERIOD, self._tick)

    def _tick(self) -> None:
        if not self._catching_up:
            self._reclaim()

    def _reclaim(self) -> None:
        server = self._server
        # A replica's deletes come from its primary, and a failing log has no room for them.
        idle = server.engine.loading or server.committer.failing or server.settings.replicaof
        count = 0 if idle else server.engine.reclaim_expired(cpu.unix_ms(), _KEYS_A_TURN)
        if count:
            server.committer.schedule()
        self._catching_up = count == _KEYS_A_TURN
        if self._catching_up:
            server.loop.call_soon(self._reclaim)
