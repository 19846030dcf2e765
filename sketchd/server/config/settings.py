"""The one table of settings. The conf file, the flags, --help, CONFIG and the docs come from it."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, cast

from sketchd.commands.framework.defaults import Defaults
from sketchd.engine.keyspace import MAX_DATABASES
from sketchd.server.config import kinds
from sketchd.server.config.templates import TemplateLines, Templates
from sketchd.trust.leases import LONGEST_LEASE_MS

T = TypeVar("T")


class StartError(Exception):
    """Its text is for the operator, a line for each cause, and is shown with no traceback."""


@dataclass(frozen=True)
class Setting:
    name: str
    kind: kinds.Kind[Any]
    default: str  # as a conf file would give it
    about: str
    live: bool  # CONFIG SET can change it
    secret: bool

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")


def setting(
    kind: kinds.Kind[T], default: str, about: str, live: bool = True, secret: bool = False
) -> T:
    def initial() -> T:
        if isinstance(kind, kinds.Repeated):
            return cast(T, ())
        return kind.read(default.split() if kind.several_words else [default])

    return field(
        default_factory=initial,
        repr=not secret,
        metadata={"row": (kind, default, about, live, secret)},
    )


_PORT = kinds.Integer(0, 65535)
_MEGABYTE = 1 << 20


@dataclass
class Settings:
    port: int = setting(_PORT, "6379", "The TCP port; 0 for none.", live=False)
    bind: tuple[str, ...] = setting(
        kinds.Words(),
        "127.0.0.1",
        "The addresses to listen on. `*` is every IPv4 address and `::*` every IPv6 one. "
        "One that starts with `-` is skipped if the machine lacks it.",
        live=False,
    )
    unixsocket: str = setting(kinds.Word(), "", "A Unix socket to listen on as well.", live=False)
    unixsocketperm: int = setting(kinds.Octal(), "700", "That socket's permissions.", live=False)
    tcp_backlog: int = setting(
        kinds.Integer(1), "511", "How many connections may wait to be accepted.", live=False
    )
    tcp_keepalive: int = setting(
        kinds.Integer(0, 32767), "300", "Seconds of silence before a peer is probed; 0 for never."
    )
    timeout: int = setting(
        kinds.Integer(), "0", "Seconds after which an idle client is closed; 0 for never."
    )

    tls_port: int = setting(_PORT, "0", "The port for TLS; 0 for none.", live=False)
    tls_cert_file: str = setting(kinds.Word(), "", "This server's certificate (PEM).", live=False)
    tls_key_file: str = setting(kinds.Word(), "", "Its private key (PEM).", live=False)
    tls_ca_cert_file: str = setting(
        kinds.Word(), "", "The authority that signs clients and primaries (PEM).", live=False
    )
    tls_auth_clients: str = setting(
        kinds.Choice("yes", "no", "optional"),
        "yes",
        "Whether a TLS client must show a certificate.",
        live=False,
    )

    protected_mode: bool = setting(
        kinds.YesNo(), "yes", "With no password set, refuse clients from other machines."
    )
    requirepass: str = setting(kinds.Word(), "", "The default user's password.", secret=True)
    user: tuple[tuple[str, ...], ...] = setting(
        kinds.Lines(),
        "",
        "A user in Redis's ACL syntax, one to a line: `user app on >secret ~app:* +@read`. "
        "`ACL SETUSER` changes them.",
        live=False,
        secret=True,
    )

    maxmemory: int = setting(
        kinds.Size(),
        "0",
        "The most memory that data may take. Past it allocations are refused, and nothing is "
        "evicted. 0 takes a share of the machine's or the container's memory.",
    )
    maxmemory_policy: str = setting(
        kinds.Choice("noeviction"), "noeviction", "An evicted filter would lie, so none is."
    )
    maxmemory_clients: int = setting(
        kinds.Size(),
        "0",
        "The most that all clients' buffers may take together. Past it the clients with the "
        "largest are dropped. 0 takes a quarter of the machine's or the container's memory.",
    )
    maxclients: int = setting(kinds.Integer(1), "10000", "The most clients connected at once.")
    proto_max_bulk_len: int = setting(kinds.Size(_MEGABYTE), "512mb", "The longest argument.")
    client_query_buffer_limit: int = setting(
        kinds.Size(_MEGABYTE), "1gb", "The largest request, and the largest transaction."
    )
    client_output_buffer_limit: kinds.BufferLimits = setting(
        kinds.OutputLimits(),
        "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60",
        "For a class of client: the unsent bytes at which it is dropped at once, those at which "
        "it is dropped after some seconds, and those seconds. 0 is no limit.",
    )
    databases: int = setting(
        kinds.Integer(1, MAX_DATABASES), "16", "How many databases SELECT offers.", live=False
    )
    auto_create: bool = setting(
        kinds.YesNo(),
        "yes",
        "Whether an add to a missing Bloom or cuckoo filter makes a small default one. "
        "With `no` it is an error. A template comes first.",
    )
    template: Templates = setting(
        TemplateLines(),
        "",
        "How an add creates a missing key, one to a line: a glob, a creating command without its "
        "key, and an optional TTL in seconds: "
        '`template "visitors:*" PFRESERVE WINDOW 900 TTL 86400`.',
    )
    scripts: bool = setting(kinds.YesNo(), "no", "Whether clients may run Lua scripts, by EVAL.")

    bf_error_rate: float = setting(
        kinds.Rate(), "0.01", "The error of a Bloom filter that an add creates."
    )
    bf_initial_size: int = setting(kinds.Integer(1, 2**30), "100", "Its capacity.")
    bf_expansion_factor: int = setting(
        kinds.Integer(0, 32_768), "2", "A new Bloom filter's `EXPANSION`, if it is given none."
    )
    cf_initial_size: int = setting(
        kinds.Integer(2, 2**30), "1024", "The capacity of a cuckoo filter that an add creates."
    )
    cf_bucket_size: int = setting(
        kinds.Integer(1, 255), "2", "A new cuckoo filter's `BUCKETSIZE`, if it is given none."
    )
    cf_max_iterations: int = setting(kinds.Integer(1, 65_535), "20", "Likewise `MAXITERATIONS`.")
    cf_expansion_factor: int = setting(kinds.Integer(0, 32_768), "1", "Likewise `EXPANSION`.")
    cf_max_expansions: int = setting(
        kinds.Integer(1, 65_536),
        "65536",
        "An add that would give a cuckoo filter more layers than this is refused.",
    )

    dir: str = setting(
        kinds.Folder(), "./sketchd-data", "The folder for the log and snapshots.", live=False
    )
    appendonly: bool = setting(
        kinds.YesNo(),
        "yes",
        "Log every write. With `no`, only snapshots keep the data.",
        live=False,
    )
    appendfsync: str = setting(
        kinds.Choice("always", "everysec", "no"),
        "everysec",
        "When the log is synced to disk: before each reply, once a second, or when the kernel "
        "chooses. It matters only if the machine goes down.",
    )
    save: kinds.Pairs = setting(
        kinds.SavePoints(),
        "3600 1 300 100 60 10000",
        "Pairs of seconds and changes: take a snapshot once both have passed since the last. "
        '`""` for never.',
    )
    auto_aof_rewrite_percentage: int = setting(
        kinds.Integer(),
        "100",
        "Take a snapshot when the log reaches this percentage of the data's size; 0 for never.",
    )
    auto_aof_rewrite_min_size: int = setting(
        kinds.Size(), "64mb", "The log is not held to that percentage while it is below this size."
    )

    replicaof: tuple[str, int] | None = setting(
        kinds.Address(),
        "no one",
        "The host and port of the primary to follow. The REPLICAOF command changes it.",
        live=False,
    )
    masteruser: str = setting(kinds.Word(), "", "The user that a replica logs in as.")
    masterauth: str = setting(kinds.Word(), "", "That user's password.", secret=True)
    tls_replication: bool = setting(kinds.YesNo(), "no", "Reach the primary over TLS.")
    replica_priority: int = setting(
        kinds.Integer(), "100", "Sentinel promotes the lowest first, and never one with 0."
    )
    replica_announce_ip: str = setting(
        kinds.Word(), "", "The address that Sentinel should use for this replica, behind NAT."
    )
    replica_announce_port: int = setting(_PORT, "0", "Likewise its port.")
    repl_backlog_size: int = setting(
        kinds.Size(16 * 1024), "16mb", "How much recent log is kept for replicas that reconnect."
    )
    repl_timeout: int = setting(
        kinds.Integer(1), "60", "Seconds of silence after which either end drops the link."
    )
    min_replicas_to_write: int = setting(
        kinds.Integer(), "0", "Refuse writes while fewer replicas than this are keeping up."
    )
    min_replicas_max_lag: int = setting(
        kinds.Integer(), "10", "A replica that has been silent for more seconds is not keeping up."
    )
    guard_trust_replicas: bool = setting(
        kinds.YesNo(),
        "no",
        "Let guards answer on a linked replica, and keep their trust when it is promoted. "
        "Safe only if every add is confirmed with WAIT.",
    )
    guard_lease_ms: int = setting(
        kinds.Integer(0, LONGEST_LEASE_MS),
        "10",
        "For how long a client's copy of a guard may deny keys before it asks again, up to 100. "
        "While there are such copies, a write to that guard waits as long. 0 allows none.",
    )

    loglevel: str = setting(
        kinds.Choice("debug", "verbose", "notice", "warning", "nothing"),
        "notice",
        "How much the server says.",
    )
    logfile: str = setting(
        kinds.Word(), "", "Where it says it; standard output if empty.", live=False
    )
    slowlog_log_slower_than: int = setting(
        kinds.Integer(-1),
        "10000",
        "Microseconds from which a command enters SLOWLOG; -1 for none.",
    )
    slowlog_max_len: int = setting(kinds.Integer(0, 10**6), "128", "How many SLOWLOG keeps.")
    metrics_port: int = setting(
        _PORT,
        "0",
        "The port for Prometheus metrics, on the `bind` addresses; 0 for none.",
        live=False,
    )
    metrics_password: str = setting(
        kinds.Word(),
        "",
        "If set, a scrape must give it by HTTP basic authentication, under any user name.",
        secret=True,
    )
    metrics_values: tuple[str, ...] = setting(
        kinds.Globs(), "", "Patterns of the keys whose answers the metrics give too."
    )

    ignored: tuple[str, ...] = field(default=(), compare=False)  # Redis's, that were given

    def filter_defaults(self) -> Defaults:
        return Defaults(**{each.name: getattr(self, each.name) for each in fields(Defaults)})


TABLE = {
    name: Setting(name, *each.metadata["row"])
    for each in fields(Settings)
    if each.metadata
    for name in [each.name.replace("_", "-")]
}
ALIASES = {
    "slaveof": "replicaof",
    "slave-priority": "replica-priority",
    "slave-announce-ip": "replica-announce-ip",
    "slave-announce-port": "replica-announce-port",
    "min-slaves-to-write": "min-replicas-to-write",
    "min-slaves-max-lag": "min-replicas-max-lag",
}


def find_setting(name: str) -> Setting | None:
    return TABLE.get(ALIASES.get(name.lower(), name.lower()))
