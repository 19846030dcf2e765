"""Puts a server in cluster mode, by its settings. Only such a server imports this."""

import ipaddress
import re
import ssl
from functools import partial

from sketchd.cluster import report, view
from sketchd.cluster.cluster import Cluster
from sketchd.cluster.environment import Fields, Surroundings
from sketchd.cluster.layout import Address, ClusterError
from sketchd.cluster.peers import Peer
from sketchd.engine.state import Engine
from sketchd.protocol.text import printable
from sketchd.replication.environment import Connect
from sketchd.replication.replication import Replication
from sketchd.server.config.settings import Settings, StartError
from sketchd.storage.storage import Storage
from sketchd.trust.rule import Trust

_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
_NAMED_KEYS = 3


class Clustering:
    """`cluster` is None where the slots are fixed, and there is no etcd."""

    def __init__(
        self,
        settings: Settings,
        engine: Engine,
        trust: Trust,
        storage: Storage,
        replication: Replication,
        connect: Connect,
    ) -> None:
        address = settings.replica_announce_ip, settings.replica_announce_port = _address(settings)
        self.view = view.View(engine, address)
        self.cluster: Cluster | None = None
        self._engine = engine
        self._replication = replication
        settings.replicaof = None  # as CONFIG REWRITE may have left it; the shard's record decides
        if settings.cluster_fixed:
            if settings.cluster_etcd:
                raise StartError("give cluster-etcd or cluster-fixed, not both")
            self.view.learn(view.fixed(*address, *settings.cluster_fixed))
        else:
            call = partial(Peer.call, connect, settings)
            parts = engine, trust, storage, replication
            self.cluster = _with_etcd(settings, Surroundings(settings, *parts, self.view, call))

    async def open(self) -> None:
        """Once the data is loaded. Raises StartError."""
        for db, database in enumerate(self._engine.keyspace.databases):
            if db and database.order:
                keys = ", ".join(
                    f"'{printable(it.key, 64)}'" for it in database.order[:_NAMED_KEYS]
                )
                raise StartError(
                    f"a cluster has only database 0, and database {db} holds "
                    f"{len(database.order)} keys, such as {keys}"
                )
        try:
            if self.cluster is not None:
                await self.cluster.open()
        except ClusterError as error:
            raise StartError(str(error)) from None

    def start(self) -> None:
        if self.cluster is not None:
            self.cluster.start()

    async def stop(self) -> None:
        if self.cluster is not None:
            await self.cluster.stop()

    def may_feed(self, address: Address, node: str | None = None) -> bool:
        return self.cluster is not None and self.cluster.may_feed(address, node)

    def status(self) -> Fields:
        """For `sketchd cluster`."""
        engine, feed = self._engine, self._replication.feed
        fixed = {"holds_term": True, "reaches_etcd": None, "problem": "", "move": None}
        return {
            **self.view.known.fields(),
            **(fixed if self.cluster is None else self.cluster.status()),
            "keys": engine.keyspace.key_count(),
            "memory": engine.keyspace.memory,
            "max_memory": engine.max_memory,
            "offset": feed.offset,
        }

    def info(self) -> dict[str, object]:
        """The section of INFO."""
        fields: dict[str, object] = {"cluster_enabled": 1}
        known, shard = self.view.known, self.view.known.shard
        own = [run for run in self.view.runs if shard and run[2].owner == shard.id]
        fields |= {
            "cluster_shard": known.name,
            "cluster_shard_slots": sum(last + 1 - first for first, last, _ in own),
            "cluster_slots_moving": sum(last + 1 - first for first, last, it in own if it.target),
            "cluster_slots_assigned": report.info(self.view)["cluster_slots_assigned"],
            "cluster_term": shard.term if shard else 0,
            "cluster_heirs": len(shard.heirs) if shard else 0,
            "cluster_is_primary": int(known.is_primary()),
            "cluster_holds_term": int(self.cluster is None or self.cluster.member.holds_term()),
        }
        if self.cluster is not None:
            fields["cluster_etcd_ok"] = int(not self.cluster.problems["etcd"])
        return fields


def _address(settings: Settings) -> Address:
    ports = [settings.port, settings.tls_port][:: -1 if settings.tls_replication else 1]
    port = settings.cluster_announce_port or ports[0] or ports[1]
    host = settings.cluster_announce_ip or settings.bind[0].removeprefix("-")
    try:
        is_every = host in ("*", "::*") or ipaddress.ip_address(host).is_unspecified
    except ValueError:
        is_every = not re.fullmatch(r"[\w.-]{1,255}", host, re.ASCII)
    if is_every or not port:
        raise StartError("say where clients reach this server: cluster-announce-ip, and a port")
    return host, port


def _with_etcd(settings: Settings, around: Surroundings) -> Cluster:
    from sketchd.cluster.etcd import Etcd, is_url  # httpx is slow to import

    for name in ("cluster_shard", "cluster_name"):
        if not _NAME.fullmatch(getattr(settings, name)):
            raise StartError(
                f"{name.replace('_', '-')} needs a name of up to 64 letters, digits and . _ -"
            )
    if not all(map(is_url, settings.cluster_etcd)):
        raise StartError("cluster-etcd takes URLs such as http://10.0.0.1:2379")
    login = settings.cluster_etcd_user, settings.cluster_etcd_password
    seconds = min(1.0, settings.cluster_node_timeout / 4000)
    prefix = f"/{settings.cluster_name}/"
    return Cluster(around, Etcd(settings.cluster_etcd, prefix, login, _tls(settings), seconds))


def _tls(settings: Settings) -> ssl.SSLContext | None:
    if not any(url.startswith("https") for url in settings.cluster_etcd):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.cluster_etcd_ca_cert_file or None)
        if settings.cluster_etcd_cert_file:
            key = settings.cluster_etcd_key_file or None
            context.load_cert_chain(settings.cluster_etcd_cert_file, key, "")
    except OSError as error:
        raise StartError(f"cannot load the certificates for etcd: {error}") from None
    return context
