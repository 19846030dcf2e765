"""A real etcd, and real servers that make a cluster with it."""

import itertools
import json
import os
import shutil
import signal
import subprocess

import httpx
from redis.cluster import RedisCluster

from sketchd.cluster.slots import SLOTS, key_slot
from tests.support import free_port, program, wait_until

_names = itertools.count()


class EtcdMember:
    def __init__(self, folder, name):
        self.name, self.dir, self.log_path = name, folder / name, folder / f"{name}.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.peer_url = f"http://127.0.0.1:{free_port()}"
        self.arguments = []
        self.process = None

    def start(self):
        flags = {
            "name": self.name,
            "data-dir": self.dir,
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": self.peer_url,
            "initial-advertise-peer-urls": self.peer_url,
            "heartbeat-interval": 30,
            "election-timeout": 300,
        }
        command = [program("etcd"), *(f"--{name}={value}" for name, value in flags.items())]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen([*command, *self.arguments], stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def ask(self, path, body):
        """None unless it answers."""
        try:
            reply = httpx.post(f"{self.url}/v3/{path}", json=body, timeout=1, verify=False)
        except httpx.HTTPError:
            return None
        return reply.json() if reply.is_success else None


class Etcd:
    def __init__(self, folder, size=1):
        folder.mkdir(parents=True, exist_ok=True)
        self.members = [EtcdMember(folder, f"etcd{number}") for number in range(size)]
        self.urls = [member.url for member in self.members]
        for member in self.members:
            peers = ",".join(f"{it.name}={it.peer_url}" for it in self.members)
            member.arguments.append(f"--initial-cluster={peers}")

    def start(self):
        for member in self.members:
            member.start()
        wait_until(self.leader)
        return self

    def leader(self):
        for member in self.members:
            status = member.ask("maintenance/status", {})
            if status and status.get("leader") == status["header"]["member_id"]:
                return member
        return None

    def kill(self):
        for member in self.members:
            member.kill()

    def wipe(self):
        for member in self.members:
            shutil.rmtree(member.dir)


class Cluster:
    """Under a prefix of its own, so that tests can share an etcd."""

    def __init__(self, etcd, new_server, timeout_ms=2000):
        self.etcd, self.timeout_ms = etcd, timeout_ms
        self.name = f"test{os.getpid()}-{next(_names)}"
        self.shards = {}  # the servers of each, by its name
        self._new_server = new_server
        self._clients = []

    @property
    def servers(self):
        return [server for servers in self.shards.values() for server in servers]

    def settings(self, shard, urls=None):
        return [
            *("--cluster-etcd", *(urls or self.etcd.urls), "--cluster-name", self.name),
            *("--cluster-shard", shard, "--cluster-node-timeout", str(self.timeout_ms)),
        ]

    def add(self, shard, *arguments, urls=None):
        """The shard's primary, or else a replica, which is in step by the time it is given."""
        server = self._new_server(*self.settings(shard, urls), *arguments)
        self.shards.setdefault(shard, []).append(server)
        node = status(server)["node"]

        def is_known_to(other):
            record = status(other)["shards"].get(shard)
            return record and node in (record["primary"], *record["online"])

        wait_until(lambda: all(map(is_known_to, self.running())))
        self.primary(shard)
        return server

    def build(self, shards=3, replicas=0, *arguments):
        """Shards a, b, c and so on, with equal shares of the slots."""
        for number, shard in enumerate("abcdefgh"[:shards]):
            primary = self.add(shard, *arguments)
            first, end = (SLOTS * it // shards for it in (number, number + 1))
            assert primary.wire()("CLUSTER", "ADDSLOTSRANGE", first, end - 1) == b"OK"
            for _ in range(replicas):
                self.add(shard, *arguments)
        wait_until(lambda: all(b"state:ok" in ask(it, "CLUSTER INFO") for it in self.servers))
        return self

    def running(self):
        return [server for server in self.servers if server.process.poll() is None]

    def primary(self, shard):
        """It waits for one that holds the term. None of the shard's servers may be paused."""

        def holders():
            alive = [server for server in self.shards[shard] if server in self.running()]
            return [server for server in alive if status(server)["holds_term"]]

        return wait_until(holders)[0]

    def client(self, **options):
        self._clients.append(RedisCluster("127.0.0.1", self.running()[0].port, **options))
        return self._clients[-1]

    def dispose(self):
        for client in self._clients:
            client.close()
        for server in self.servers:
            assert "Traceback" not in server.log(), server.log()


def ask(server, *words):
    wire = server.wire()
    try:
        return wire(*words)
    finally:
        wire.close()


def status(server):
    return json.loads(ask(server, "CLUSTER STATUS"))


def key_in(first, last, stem="key"):
    """A key whose slot lies in that range."""
    keys = (f"{stem}{number}" for number in itertools.count())
    return next(key for key in keys if first <= key_slot(key.encode()) <= last)


def pause(process):
    process.send_signal(signal.SIGSTOP)


def resume(process):
    process.send_signal(signal.SIGCONT)
