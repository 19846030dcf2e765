"""Starts the parts, runs their timers, and stops them."""

import asyncio
import gc
import itertools
import logging
import os
import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import sketchd
from sketchd.cluster import absence
from sketchd.commands.framework.declare import load_package
from sketchd.engine import load_commands
from sketchd.server.clients.connection import Connection
from sketchd.server.clients.listeners import Listeners
from sketchd.server.config.settings import Settings, StartError
from sketchd.server.heap import Heap
from sketchd.server.observe.info import BUILD, human_size
from sketchd.server.parts import Parts
from sketchd.storage.errors import FolderError

log = logging.getLogger(__name__)

_TIMER_SLACK = 0.005  # so that the connections' own timers come first


class Server:
    def __init__(self, settings: Settings, conf_path: Path | None = None) -> None:
        load_commands()
        load_package("sketchd.server.admin")
        self.parts = Parts(settings, conf_path)
        self._loop = asyncio.get_running_loop()
        self._listeners = Listeners(settings)
        self._client_ids = itertools.count(1)

    async def run(self) -> bool:
        """Serve until stopped, and say whether the stop was clean. Raises StartError."""
        parts = self.parts
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(signal_number, parts.stop_requested.set)
        for part in (parts.storage, parts.replication, parts.expiry, parts.registry, parts.info):
            self._every(part.TICK_SECONDS, part.tick)
        self._every(Heap.TICK_SECONDS, Heap().tick)
        parts.engine.loading = True
        parts.stepper.start()
        try:
            parts.storage.claim()
            await self._listeners.open(self._new_client, self._scrape_factory)
            await self._load_and_serve()
        except FolderError as error:
            raise StartError(str(error)) from None
        finally:
            self._listeners.close()
            parts.stepper.stop()
        if parts.clustering is not None:
            await parts.clustering.stop()
        parts.storage.commit()
        position = parts.replication.stop()
        for client in list(parts.registry.clients.values()):
            client.close_after_replies()
            client.deliver()
        is_clean = parts.storage.close(position, parts.save_on_stop)
        await self._send_held_replies()
        return is_clean

    async def _send_held_replies(self) -> None:
        parts = self.parts
        left = parts.engine.guards.leases.until + _TIMER_SLACK - parts.storage.machine.now().seconds
        if left > 0 and any(client.outbox.queued for client in parts.registry.clients.values()):
            await asyncio.sleep(left)

    async def _load_and_serve(self) -> None:
        parts = self.parts
        log.info("sketchd %s, %s build, pid %d", sketchd.__version__, BUILD, os.getpid())
        log.info("Data may take up to %s of memory", human_size(parts.engine.max_memory))
        if ignored := ", ".join(parts.settings.ignored):
            log.warning("Ignored, as they mean nothing here: %s", ignored)
        gc.freeze()  # start-up's objects live for good, so no collection need visit them
        stopped = asyncio.ensure_future(parts.stop_requested.wait())
        loaded = asyncio.ensure_future(self._load())
        await asyncio.wait([stopped, loaded], return_when=asyncio.FIRST_COMPLETED)
        if loaded.done():
            loaded.result()
            parts.replication.start()
            if parts.clustering is not None:
                parts.clustering.start()
            parts.engine.loading = False
            log.info("Ready to accept connections on %s", ", ".join(self._listeners.places))
            await stopped
        log.info("Stopping")

    async def _load(self) -> None:
        await self.parts.storage.load()
        if not self.parts.settings.cluster_etcd:
            await absence.begin(self.parts.storage)
        if self.parts.clustering is not None and not self.parts.stop_requested.is_set():
            await self.parts.clustering.open()

    def _every(self, seconds: float, task: Callable[[], None]) -> None:
        def run() -> None:
            self._loop.call_later(seconds, run)
            task()

        self._loop.call_later(seconds, run)

    def _new_client(self) -> asyncio.Protocol:
        return cast(asyncio.Protocol, Connection(self.parts.shared, next(self._client_ids)))

    def _scrape_factory(self) -> Callable[[], asyncio.Protocol]:
        # Imported here, since most of its cost is prometheus_client's, and it may be unused.
        from sketchd.server.observe.metrics_endpoint import Endpoint, Scrape

        return partial(Scrape, Endpoint(self.parts.settings, self.parts.users, self.parts.info))
