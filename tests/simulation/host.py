"""A machine with a data folder, and the server on it: real parts, with no socket or thread."""

import asyncio
import os
import shutil

from sketchd.server.expiry import Expiry
from sketchd.storage.folder import log_name
from tests.in_process import InlineMachine, Node, Peer
from tests.simulation.world import End

KEY = "guard"
TIMEOUT = 2  # repl-timeout
_EPOCH_MS = 1_800_000_000_000


class Host:
    """`watcher` is told of what the oracle needs to know, as it crosses the wire."""

    kind = "servers"

    def __init__(self, world, hosts, watcher, root, port, settings):
        self.world = world
        self.port = port
        self.folder = root / str(port)
        self.conf_primary = None  # the port in its conf file's `replicaof`
        self.clock_error_ms = 0
        self.process = self.node = None
        self.is_serving = False  # though it may be paused
        self._hosts = hosts
        self._watcher = watcher
        self._settings = settings
        self._backup = root / f"backup{port}"
        self._boots = 0
        self._booted_at = -world.random.uniform(1000, 5000)

    def __str__(self):
        return f"server {self.port}"

    def __call__(self, *words):
        """A request's reply, seen at once by someone on whom nothing rests."""
        return self.serve(*words)[0]

    def serve(self, *words):
        """A request's reply once that is logged, and the seconds for which it is held back."""
        node, session = self.node, self.node.run.session
        with self.process.running():
            node.run.now = node.engine.tell_time(*node.machine.now())
            reply = node(*words)
            node.storage.commit()
        held_until, session.held_until = session.held_until, 0.0
        return reply, max(0.0, held_until - self.process.time()) if held_until else 0.0

    @property
    def is_ready(self):
        return self.is_serving and not self.process.is_paused()

    def leads(self):
        return self.is_serving and self.node.replication.link is None

    def is_primary(self):
        return self.is_ready and self.leads()

    def set_lease(self, milliseconds):
        """CONFIG SET guard-lease-ms, which a restart forgets."""
        self.node.engine.guards.leases.milliseconds = milliseconds

    def start(self):
        process = self.process = self.world.spawn(self._booted_at)
        with process.running():
            machine = InlineMachine(self._unix_ms)
            machine.seconds, machine.boot_id = process.time, f"boot {self._boots}"
            node = self.node = Node(
                self.folder,
                machine,
                self._connect,
                self.world.random.getrandbits(64),
                port=self.port,
                replicaof=self.conf_primary and ("host", self.conf_primary),
                repl_timeout=TIMEOUT,
                **self._settings,
            )
            expiry = Expiry(node.engine, node.storage, node.settings)
            for part in (node.storage, node.replication, expiry):
                process.call_later(part.TICK_SECONDS, self._tick, process, part)
            node.engine.loading = True
            process.launch(self._load(node))

    async def _load(self, node):
        node.storage.claim()
        await node.storage.load()
        self._watcher.starting(self, node.storage.role())
        node.replication.start()
        node.engine.loading = False
        self.is_serving = True

    def _tick(self, process, part):
        if process is self.process:
            process.call_later(part.TICK_SECONDS, self._tick, process, part)
            part.tick()

    def _unix_ms(self):
        return _EPOCH_MS + self.clock_error_ms + int(1000 * self.world.now)

    def follow(self, primary):
        with self.process.running():
            self.node.replication.follow("host", primary.port)

    def lead(self):
        """REPLICAOF NO ONE."""
        replication = self.node.replication
        with self.process.running():
            replication.reinstate() if replication.link is None else replication.promote()
            self.node.storage.commit()

    def reset_links(self):
        for end in self.world.ends:
            if end.process is self.process:
                end.abort()

    def stop(self, save):
        """A process takes time to exit, and its timers run on meanwhile."""
        self.is_serving = False
        with self.process.running():
            assert self.node.stop(save)
        self.world.advance(0.15)
        self.kill()

    def kill(self):
        self.reset_links()
        self.process.alive = self.is_serving = False
        self.process = self.node = None

    def cut_power(self):
        unsynced = self.node.storage.info()["aof_unsynced_bytes"]
        newest = self.folder / log_name(self.node.storage._log.files.newest.generation)
        self.kill()
        os.truncate(newest, newest.stat().st_size - self.world.random.randint(0, unsynced))
        self._boots += 1
        self._booted_at = self.world.now

    def wipe(self):
        shutil.rmtree(self.folder, ignore_errors=True)

    def back_up(self):
        """The copy is of one moment, as a filesystem's snapshot would be."""
        shutil.rmtree(self._backup, ignore_errors=True)
        shutil.copytree(self.folder, self._backup)

    def has_backup(self):
        return self._backup.exists()

    def restore(self):
        self.wipe()
        shutil.copytree(self._backup, self.folder)

    def accept(self, caller):
        return Peer(self.node, lambda request: self._watcher.heard(self, caller, request))

    async def _connect(self, _, port, limit):
        other, ports = self._hosts[port], (self.port, port)
        while frozenset(ports) in self.world.cut or (other.is_serving and not other.is_ready):
            await asyncio.sleep(0.2)
        if not other.is_ready:
            raise ConnectionRefusedError("nobody is there")
        reader = asyncio.StreamReader(limit)
        peer = other.accept(self)
        near = End(self.process, ports, reader.feed_data, reader.feed_eof)
        far = End(other.process, ports, peer.data_received, lambda: peer.connection_lost(None))
        near.other, far.other = far, near
        peer.connection_made(far)
        return reader, near
