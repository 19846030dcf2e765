"""Reclaims expired keys that nobody asks for, a few at a time so that clients are not kept."""

from sketchd.engine.state import Engine
from sketchd.server.config.settings import Settings
from sketchd.storage.storage import Storage
from sketchd.trust.causes import Cause

_KEYS_A_TURN = 500


class Expiry:
    TICK_SECONDS = 0.1

    def __init__(self, engine: Engine, storage: Storage, settings: Settings) -> None:
        self._engine = engine
        self._storage = storage
        self._settings = settings
        self._catching_up = False

    def tick(self) -> None:
        self._engine.cursors.sweep(self.TICK_SECONDS)
        self._engine.guards.leases.sweep(self._storage.machine.now().seconds)
        if not self._catching_up:
            self._reclaim()

    def _reclaim(self) -> None:
        engine, storage = self._engine, self._storage
        is_spent = engine.write_refusal and engine.write_refusal[0] is Cause.RESERVE_SPENT
        # A replica's deletes come from its primary, and a failing log has no room for them.
        is_led = engine.holds_expiry or self._settings.replicaof
        idle = engine.loading or storage.committer.failing or is_spent or is_led
        now = storage.machine.unix_ms()
        count = 0 if idle else engine.reclaim_expired(now, _KEYS_A_TURN)
        if (not idle and engine.drop_unowned_parts(now)) or count:
            storage.commit_soon()
        self._catching_up = count == _KEYS_A_TURN
        if self._catching_up:
            storage.machine.loop.call_soon(self._reclaim)
