"""A server in cluster mode, and its end of the links that other servers make."""

import asyncio
import json
from functools import partial

from sketchd.cluster import peers
from sketchd.cluster.cluster import Cluster
from sketchd.cluster.environment import Surroundings
from sketchd.cluster.layout import ClusterError, encode
from sketchd.cluster.view import View
from sketchd.commands.framework.errors import CommandError
from sketchd.storage import origin
from sketchd.storage.folder import log_name
from tests import in_process
from tests.simulation.host import Host
from tests.simulation.sharded.etcd import Store

NODE_TIMEOUT = 1.0


class ShardHost(Host):
    def __init__(self, world, hosts, etcd, root, port, shard, settings):
        own = {"cluster_shard": shard, "cluster_node_timeout": int(1000 * NODE_TIMEOUT)}
        super().__init__(world, hosts, None, root, port, settings | own)
        self.shard = shard
        self.cluster = self.view = None
        self._etcd = etcd

    def __str__(self):
        return f"server {self.port} of {self.shard}"

    def siblings(self):
        return [it for it in self._hosts.values() if it.shard == self.shard and it is not self]

    def leads(self):
        return self.is_serving and self.view.known.is_primary()

    def takes_writes(self, key):
        """As of now, though it may be paused."""
        return self.leads() and self("DEL", f"{{{key}}}none") == 0

    async def _load(self, node):
        """In the server's own order."""
        node.machine.stream_from_child = self._stream
        view = self.view = View(node.engine, ("host", self.port))
        call = partial(peers.Peer.call, self._connect, node.settings)
        parts = node.settings, node.engine, node.trust, node.storage, node.replication
        store = Store(self._etcd, self.port, self.process)
        cluster = self.cluster = Cluster(Surroundings(*parts, view, call), store)
        node.storage.claim()
        await node.storage.load()
        await cluster.open()
        node.replication.start()
        cluster.start()
        node.engine.loading = False
        self.is_serving = True

    async def _stream(self, pieces):
        """Like a child, it reads them all as of its first step. They then come in fragments."""
        data = b"".join(pieces)
        while data:
            await asyncio.sleep(self.world.random.uniform(0, 0.005))
            size = self.world.random.randint(1, 150_000)
            yield data[:size]
            data = data[size:]

    def stop(self, save):
        self.is_serving = False
        stopped = self.process.launch(self.cluster.stop())
        while not stopped.done():
            self.world.advance(0.001)
        super().stop(save)

    def cut_power(self):
        """The log keeps the mark that truncation frees, or the folder would pass for a copy."""
        newest = self.folder / log_name(self.node.storage._log.files.newest.generation)
        super().cut_power()
        with newest.open("r+b") as log:
            origin.mark(log.fileno())

    def accept(self, caller):
        return _Peer(self)


class _Peer(in_process.Peer):
    """It also takes CLUSTER PEER, one request at a time. The work goes on if the caller leaves."""

    def __init__(self, host):
        super().__init__(host.node)
        self._cluster = host.cluster
        self._process = host.process
        self._turn = asyncio.Lock()

    def _obey(self, replication, request):
        if request[0] == b"PEER":
            self._process.launch(self._serve(json.loads(request[1]), request[2]))
        elif request[0] == b"MEMBER":
            self._admit(request[2], request[1].decode())
            self._reply_ok()
        else:
            if request[0] == b"SYNC":
                self._admit(request[4])
            super()._obey(replication, request)

    def _admit(self, port, node=None):
        if not self._cluster.may_feed(("host", int(port)), node):
            raise CommandError("CLUSTERDOWN this server is not the primary of that server's shard")

    async def _serve(self, request, data):
        async with self._turn:
            if self.is_closing():
                return
            if request["do"] == "begin":
                self.on_close.append(partial(self._cluster.target.forget, self))
            try:
                reply = encode(await self._cluster.serve(self, request, data))
            except ClusterError as error:
                self.write(f"-ERR {error}\r\n".encode())
            else:
                self._node.storage.commit()
                self.write(b"$%d\r\n%b\r\n" % (len(reply), reply))
