"""Redis's settings that sketchd lacks: which mean nothing here, and which it cannot honour."""

import os

_MEANINGLESS = """
    acllog-max-len active-defrag-cycle-max active-defrag-cycle-min active-defrag-ignore-bytes
    active-defrag-max-scan-fields active-defrag-threshold-lower active-defrag-threshold-upper
    active-expire-effort activedefrag activerehashing always-show-logo
    aof-load-corrupt-tail-max-size aof-load-truncated aof-rewrite-cpulist
    aof-rewrite-incremental-fsync aof-timestamp-enabled aof-use-rdb-preamble appenddirname
    appendfilename array-slice-size array-sparse-kmax array-sparse-kmin bgsave-cpulist
    bio-cpulist busy-reply-threshold cluster-allow-pubsubshard-when-down
    cluster-allow-reads-when-down cluster-allow-replica-migration cluster-announce-bus-port
    cluster-announce-hostname cluster-announce-human-nodename cluster-announce-ip
    cluster-announce-port cluster-announce-tls-port cluster-compatibility-sample-ratio
    cluster-config-file cluster-link-sendbuf-limit cluster-migration-barrier
    cluster-node-timeout cluster-port cluster-preferred-endpoint-type
    cluster-replica-no-failover cluster-replica-validity-factor cluster-require-full-coverage
    cluster-slot-migration-handoff-max-lag-bytes cluster-slot-migration-write-pause-timeout
    cluster-slot-stats-enabled crash-log-enabled crash-memcheck-enabled daemonize dbfilename
    disable-thp dynamic-hz enable-debug-command enable-module-command enable-protected-configs
    hash-max-listpack-entries hash-max-listpack-value hll-sparse-max-bytes hz ignore-warnings
    io-threads io-threads-do-reads jemalloc-bg-thread key-memory-histograms
    latency-monitor-threshold latency-tracking latency-tracking-info-percentiles
    lazyfree-lazy-eviction lazyfree-lazy-expire lazyfree-lazy-server-del lazyfree-lazy-user-del
    lazyfree-lazy-user-flush lfu-decay-time lfu-log-factor list-compress-depth
    list-max-listpack-size locale-collate lookahead lua-replicate-commands lua-time-limit
    max-new-connections-per-cycle max-new-tls-connections-per-cycle maxmemory-eviction-tenacity
    maxmemory-samples no-appendfsync-on-rewrite oom-score-adj oom-score-adj-values pidfile
    proc-title-template propagation-error-behavior rdb-del-sync-files rdb-save-incremental-fsync
    rdbchecksum rdbcompression repl-backlog-ttl repl-disable-tcp-nodelay repl-diskless-load
    repl-diskless-sync repl-diskless-sync-delay repl-diskless-sync-max-replicas
    repl-ping-replica-period replica-full-sync-buffer-limit replica-ignore-disk-write-errors
    replica-ignore-maxmemory replica-lazy-flush sanitize-dump-payload server-cpulist
    set-max-intset-entries set-max-listpack-entries set-max-listpack-value set-proc-title
    shutdown-timeout slowlog-entry-max-argc slowlog-entry-max-string-len
    stop-writes-on-bgsave-error stream-idmp-duration stream-idmp-maxsize stream-node-max-bytes
    stream-node-max-entries syslog-enabled syslog-facility syslog-ident tls-cluster
    tls-prefer-server-ciphers tls-session-cache-size tls-session-cache-timeout
    tls-session-caching tracking-table-max-keys vset-force-single-threaded-execution
    zset-max-listpack-entries zset-max-listpack-value
"""
_MODULES = ("redisbloom.so", "redisearch.so", "rejson.so", "redistimeseries.so")

_TLS = "TLS has only the options in docs/settings.md"
# The values that ask for nothing, and why no other can be honoured.
_BINDING: dict[str, tuple[tuple[str, ...], str]] = {
    "acl-pubsub-default": (("resetchannels",), "give each user `allchannels`"),
    "aclfile": (("",), "move its `user` lines into the conf file"),
    "bind-source-addr": (("",), "the system chooses the address"),
    "cluster-enabled": (("no",), "there is no cluster"),
    "gopher-enabled": (("no",), "there is no Gopher"),
    "hide-user-data-from-log": (("no",), "the log can name keys"),
    "include": ((), "move that file's lines into this one"),
    "loadmodule": (
        (),
        "there are no modules, and RedisBloom's options are the bf- and cf- settings",
    ),
    "notify-keyspace-events": (("",), "there are no keyspace events"),
    "rename-command": ((), "deny the command in a `user` line"),
    "replica-announced": (("yes",), "Sentinel is told of every replica"),
    "replica-read-only": (("yes",), "a replica takes no writes"),
    "replica-serve-stale-data": (("yes",), "a replica answers while its link is down"),
    "shutdown-on-sigint": (("default",), "a signal always stops it as SHUTDOWN does"),
    "shutdown-on-sigterm": (("default",), "a signal always stops it as SHUTDOWN does"),
    "socket-mark-id": (("0",), "sockets are not marked"),
    "supervised": (("no", "auto"), "run it as conf/sketchd.service does"),
    "tls-auth-clients-user": (("off",), _TLS),
    **{
        f"tls-{name}": (("",), _TLS)
        for name in (
            *("ca-cert-dir", "ciphers", "ciphersuites", "client-cert-file", "client-key-file"),
            *("client-key-file-pass", "dh-params-file", "key-file-pass", "protocols"),
        )
    },
}
NAMES = frozenset([*_MEANINGLESS.split(), *_BINDING])


def can_be_ignored(name: str, words: list[str]) -> bool:
    """False if it is none of Redis's. Raises ValueError if it asks for what cannot be done."""
    name = name.lower().replace("slave", "replica").replace("ziplist", "listpack")
    if name.endswith("_cpulist"):
        name = name.replace("_", "-")
    if name == "loadmodule" and len(words) == 1 and os.path.basename(words[0]) in _MODULES:
        return True
    if name in _BINDING and " ".join(words).lower() not in _BINDING[name][0]:
        raise ValueError(f"cannot be honoured: {_BINDING[name][1]}")
    return name in NAMES
