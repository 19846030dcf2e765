"""The server's parts, each given the few others that it uses."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sketchd.engine.state import Engine
from sketchd.replication.replication import Replication
from sketchd.scripts.runner import Runner
from sketchd.server.access import tls
from sketchd.server.access.users import Users
from sketchd.server.clients.connection import Shared
from sketchd.server.clients.registry import Registry
from sketchd.server.config import resources
from sketchd.server.config.settings import Settings
from sketchd.server.expiry import Expiry
from sketchd.server.observe.info import REDIS_VERSION, ServerInfo
from sketchd.server.observe.statistics import Statistics
from sketchd.server.observe.tracing import Tracer
from sketchd.server.stepper import Stepper
from sketchd.storage.environment import Machine
from sketchd.storage.storage import Storage
from sketchd.trust.rule import Trust


class Parts:
    """Every command must have been declared first."""

    def __init__(self, settings: Settings, conf_path: Path | None) -> None:
        self.settings = settings
        self.conf_path = conf_path
        self.stop_requested = asyncio.Event()
        self.save_on_stop: bool | None = None  # as SHUTDOWN asked
        memory = self._memory = resources.available_memory()

        engine = self.engine = Engine(os.urandom)
        trust = Trust(engine, settings)
        storage = self.storage = Storage(engine, trust, settings, Machine())
        connect = partial(tls.connect_to_primary, settings)
        replication = self.replication = Replication(engine, trust, storage, settings, connect)
        self.expiry = Expiry(engine, storage, settings)
        self.stepper = Stepper(engine, storage, replication.replicas)
        self.scripts = Runner(engine, REDIS_VERSION)

        statistics = self.statistics = Statistics()
        tracer = self.tracer = Tracer(settings, statistics)
        self.users = Users(settings)
        registry = self.registry = Registry(settings, self.users, statistics, memory)
        self.info = ServerInfo(
            settings, engine, storage, replication, statistics, registry, conf_path, memory
        )
        self.shared = Shared(
            settings, engine, storage.committer, statistics, tracer, registry, parts=self
        )
        self._setting_followers: list[Callable[[], None]] = []
        for part in (self, tracer, registry, storage, replication):
            self.follow_settings(part.configure)

    def follow_settings(self, follower: Callable[[], None]) -> None:
        """Call `follower` now, and again whenever any setting has changed."""
        self._setting_followers.append(follower)
        follower()

    def settings_changed(self) -> None:
        for follower in self._setting_followers:
            follower()

    def configure(self) -> None:
        """The engine knows no settings, only the limits that they come to."""
        engine, settings = self.engine, self.settings
        engine.databases = settings.databases
        engine.auto_create = settings.auto_create
        engine.use_templates(settings.template, settings.filter_defaults())
        engine.guards.leases.milliseconds = settings.guard_lease_ms
        for_clients = settings.maxmemory_clients or resources.automatic_client_memory(self._memory)
        engine.max_queued_bytes = min(settings.client_query_buffer_limit, for_clients)
        engine.max_memory = settings.maxmemory or resources.automatic_max_memory(self._memory)
