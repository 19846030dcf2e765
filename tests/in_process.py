"""Storage and replication with no server: one loop, no other thread, no child and no listener."""

import asyncio
import socket
from concurrent.futures import Executor, Future

from sketchd.commands.framework.errors import CommandError
from sketchd.engine.dispatch import LOADING
from sketchd.replication.replication import Replication
from sketchd.server.config.settings import Settings
from sketchd.storage import snapshot_file
from sketchd.storage.environment import Machine
from sketchd.storage.storage import Storage
from sketchd.trust.rule import Trust
from tests.support import Driver, as_dict, new_reader


class Inline(Executor):
    def submit(self, step):
        future = Future()
        try:
            future.set_result(step())
        except Exception as error:
            future.set_exception(error)
        return future


class Halted(BaseException):
    """Stands for the end of the process."""


class InlineMachine(Machine):
    def __init__(self, unix_ms):
        super().__init__()
        self.unix_ms = unix_ms
        self.disk = self.background = Inline()

    def halt(self, why):
        raise Halted(why)

    async def prepare_to_fork(self, gathering_from):
        pass

    def write_snapshot(self, file, header, data, spare):
        written = Inline().submit(lambda: snapshot_file.write(file, header, data, spare))
        return self.in_background(written.result)


class Stored:
    """An engine and its storage. Calling it runs a command, and commits nothing."""

    def __init__(self, path, machine=None, seed=0, **settings):
        self.run = Driver(seed)
        self.engine = self.run.engine
        self.settings = Settings(dir=str(path), **settings)
        self.engine.guards.leases.milliseconds = self.settings.guard_lease_ms
        self.trust = Trust(self.engine, self.settings)
        self.machine = machine or InlineMachine(lambda: self.run.now)
        self.storage = Storage(self.engine, self.trust, self.settings, self.machine)

    def __call__(self, *words):
        return self.run(*words)

    async def start(self):
        self.storage.claim()
        await self.storage.load()
        return self

    def doubt(self):
        return (as_dict(self("SKETCH.INFO guard"))["reason"] or b"").decode()


class Node(Stored):
    """With replication too."""

    def __init__(self, path, machine, connect, seed, **settings):
        super().__init__(path, machine, seed, **settings)
        self.replication = Replication(
            self.engine, self.trust, self.storage, self.settings, connect
        )

    def stop(self, save=None):
        self.storage.commit()
        position = self.replication.stop()
        self.cut_links()
        return self.storage.close(position, save)

    def cut_links(self):
        for peer in self.replication.replicas.attached:
            peer.drop()


class PairedNode(Node):
    """`network` has the nodes by port, and a link is a socket pair."""

    def __init__(self, network, path, port, **settings):
        super().__init__(path / str(port), None, self._connect, port, port=port, **settings)
        self.network = network

    async def start(self):
        await super().start()
        self.replication.start()
        self.network[self.settings.port] = self
        return self

    def stop(self):
        del self.network[self.settings.port]
        return super().stop()

    async def _connect(self, host, port, limit):
        if port not in self.network:
            raise ConnectionRefusedError("nobody is there")
        near, far = socket.socketpair()
        peer = Peer(self.network[port])
        await self.machine.loop.connect_accepted_socket(lambda: peer, far)
        return await asyncio.open_connection(sock=near, limit=limit)


class Peer(asyncio.Protocol):
    """What a server's connection and its REPL commands do for a replica."""

    def __init__(self, node, on_request=lambda name: None):
        self.bytes_received = self.held = 0
        self.on_close = []
        self._node = node
        self._on_request = on_request
        self._reader = new_reader()

    def connection_made(self, transport):
        self.write, self.drop = transport.write, transport.abort
        self.buffered, self.is_closing = transport.get_write_buffer_size, transport.is_closing

    def connection_lost(self, error):
        for callback in self.on_close:
            callback()

    def check_output(self):
        pass

    def data_received(self, data):
        self.bytes_received += len(data)
        self._reader.feed(data)
        while not self.is_closing() and (request := self._reader.gets()) is not ...:
            try:
                self._obey(self._node.replication, request[1:])
            except CommandError as error:
                self.write(f"-{error}\r\n".encode())
            else:
                self._on_request(request[1])

    def _obey(self, replication, request):
        if self._node.engine.loading:
            raise CommandError(LOADING)
        match request:
            case [b"ADDED", microseconds]:
                replication.add_heard_of(int(microseconds) / 1e6)
                self._reply_ok()
            case [b"SYNC", version, history, offset, port]:
                position = history.decode(), int(offset)
                replication.attach(self, ("host", int(port)), position, int(version))
                self._reply_ok()
            case [b"ACK", offset]:
                replication.acknowledged(replication.replicas.attached[self], int(offset))
            case [b"PROMOTED"]:
                replication.replica_promoted(replication.replicas.attached[self])

    def _reply_ok(self):
        self._node.storage.commit()
        self.write(b"+OK\r\n")


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)
