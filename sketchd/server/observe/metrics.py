"""The metrics: INFO's main figures, each command's counts, and the sketches' state and answers."""

import itertools
import time
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

import sketchd
from sketchd.server.observe.info import BUILD, ServerInfo
from sketchd.server.observe.labels import key_label
from sketchd.server.observe.statistics import BUCKET_BOUNDS
from sketchd.server.observe.survey import Findings, number
from sketchd.server.observe.values import METRICS, Exported
from sketchd.sketches import health
from sketchd.sketches.core.contract import Info

# By section of INFO: the field, the metric's name, and its help. One that ends in _total is a
# counter. A field that INFO lacks is left out.
_FROM_INFO = {
    "server": [("uptime_in_seconds", "uptime_seconds", "Time since the start.")],
    "clients": [
        ("connected_clients", "connected_clients", "Clients connected now."),
        ("maxclients", "max_clients", "The most clients allowed."),
    ],
    "memory": [
        ("used_memory", "memory_used_bytes", "The size of the data."),
        ("maxmemory", "memory_max_bytes", "The limit on the size of the data."),
        ("used_memory_rss", "memory_resident_bytes", "The process's resident memory."),
    ],
    "stats": [
        ("total_connections_received", "connections_total", "Connections accepted."),
        ("rejected_connections", "connections_rejected_total", "Connections refused."),
        ("acl_access_denied_auth", "logins_failed_total", "Wrong names or passwords."),
        ("total_net_input_bytes", "received_bytes_total", "Bytes read from clients."),
        ("total_net_output_bytes", "sent_bytes_total", "Bytes written to clients."),
        ("expired_keys", "expired_keys_total", "Keys deleted by their TTL."),
    ],
    "persistence": [
        ("loading", "loading", "1 while the data folder is being read."),
        ("aof_last_write_status", "log_ok", "0 while the log cannot be written."),
        ("aof_current_size", "log_bytes", "The size of the log."),
        ("rdb_last_bgsave_status", "snapshot_ok", "0 if the latest snapshot failed."),
        ("rdb_last_save_time", "snapshot_timestamp_seconds", "When the last snapshot was made."),
        ("rdb_changes_since_last_save", "changes_since_snapshot", "Writes since then."),
    ],
    "replication": [
        ("connected_slaves", "connected_replicas", "Replicas connected now."),
        ("master_link_status", "primary_link_up", "On a replica, 1 while it follows its primary."),
    ],
    "cluster": [
        ("cluster_slots_assigned", "cluster_slots_assigned", "Slots that have an owner."),
        ("cluster_shard_slots", "cluster_shard_slots", "Those that this shard owns."),
        ("cluster_slots_moving", "cluster_slots_moving", "Those that are on their way out of it."),
        ("cluster_is_primary", "cluster_is_primary", "1 on its shard's primary."),
        ("cluster_holds_term", "cluster_holds_term", "1 while this server may take writes."),
        ("cluster_term", "cluster_term", "Rises by one with each new primary of the shard."),
        ("cluster_heirs", "cluster_heirs", "Replicas that may succeed the shard's primary."),
        ("cluster_etcd_ok", "cluster_etcd_ok", "0 while this server cannot use etcd."),
    ],
    "cpu": [
        ("used_cpu_user", "cpu_user_seconds_total", "CPU time in the process."),
        ("used_cpu_sys", "cpu_system_seconds_total", "CPU time in the kernel."),
    ],
}
_STATUS = {"ok": 1, "up": 1, "err": 0, "down": 0}

# By field of SKETCH.INFO, or of `_with_derived`.
_FROM_SKETCH = {
    "memory": ("sketch_memory_bytes", "A sketch's size."),
    "fill": ("sketch_fill_ratio", "How full a sketch is."),
    "target_error": ("sketch_target_error", "The error that a sketch was made for."),
    "current_error": ("sketch_current_error", "A sketch's error at its present fill."),
    "layers": ("sketch_layers", "A filter's layers, each of which a lookup may read."),
    "can_grow": ("sketch_can_grow", "0 for a filter that can add no layer."),
    "trusted": ("guard_trusted", "0 while a guard answers maybe to everything."),
    "rebuild_idle": ("guard_rebuild_idle_seconds", "Time since a rebuild last loaded a key."),
    "lag_seconds": ("guard_lag_seconds", "How far behind its change feed a guard may be."),
    "max_lag_seconds": ("guard_max_lag_seconds", "The lag at which a guard starts to say maybe."),
    "age_seconds": ("guard_age_seconds", "Time since a guard's filter was rebuilt."),
}
_SERIES_AT_ONCE = 64


def collect(server: ServerInfo, findings: Findings, exported: Exported | None) -> Iterator[Metric]:
    """Each is gathered only when it is asked for, so that the caller can give way in between.

    One with many series comes in parts, one after the other.
    """
    about = "The version, and whether it is compiled."
    yield _labelled("build_info", about, ["version", "build"], {(sketchd.__version__, BUILD): 1})
    for section, rows in _FROM_INFO.items():
        fields = server.sections[section]()
        for field, name, about in rows:
            if field in fields:
                text = str(int(value) if isinstance(value := fields[field], bool) else value)
                yield _single(name, about, float(_STATUS.get(text, text)))
    if shard := server.sections["cluster"]().get("cluster_shard"):
        yield _labelled("cluster_info", "This server's shard.", ["shard"], {(shard,): 1})
    yield from _commands(server)
    yield from _engine(server)
    yield from _sketches(findings)
    if exported is not None:
        yield from _values(exported)


def _commands(server: ServerInfo) -> Iterator[Metric]:
    commands = server.statistics.by_command()
    rows: list[tuple[str, str, list[float]]] = [
        ("commands_total", "Commands run.", [it.calls for it in commands]),
        ("commands_failed_total", "Those that gave an error.", [it.failed for it in commands]),
        ("commands_rejected_total", "Refused before running.", [it.rejected for it in commands]),
        ("commands_seconds_total", "Time in them.", [it.nanoseconds / 1e9 for it in commands]),
    ]
    for name, about, values in rows:
        samples = {(it.name,): value for it, value in zip(commands, values, strict=True)}
        yield _labelled(name, about, ["command"], samples)
    bounds = [repr(bound / 1e6) for bound in BUCKET_BOUNDS] + ["+Inf"]
    counts = [sum(it.buckets[bucket] for it in commands) for bucket in range(len(bounds))]
    yield HistogramMetricFamily(
        "sketchd_command_duration_seconds",
        "How long commands ran, without the wait for the log and the network.",
        buckets=list(zip(bounds, itertools.accumulate(counts), strict=True)),
        sum_value=sum(it.nanoseconds for it in commands) / 1e9,
    )


def _engine(server: ServerInfo) -> Iterator[Metric]:
    engine = server.engine
    errors = {(code,): count for code, count in engine.error_counts.items()}
    yield _labelled("errors_total", "Error replies.", ["code"], errors)
    databases = enumerate(engine.keyspace.databases)
    keys = {(str(db),): len(database.order) for db, database in databases if database.order}
    yield _labelled("keys", "Keys in each database.", ["db"], keys)
    lookups = {(answer,): count for answer, count in server.guard_lookups().items()}
    yield _labelled("guard_lookups_total", "Items checked against guards.", ["answer"], lookups)


def _sketches(findings: Findings) -> Iterator[Metric]:
    age = time.monotonic() - findings.began
    yield _single("survey_age_seconds", "How old the figures on sketches may be.", age)
    yield _single("survey_complete", "0 until every key has been seen once.", findings.is_complete)
    by_type = {(kind,): count for kind, count in findings.by_type.items()}
    yield _labelled("sketches", "Sketches of each type.", ["type"], by_type)
    yield _single("sketches_past_error", "Those past their target error.", findings.past_error)
    yield _single("guards_untrusted", "Guards that are not trusted.", findings.untrusted)
    yield _single("windows_frozen", "Windows that are ahead of the clock.", findings.frozen)
    yield _single("filters_full", "Those 90% full that cannot grow.", findings.full)
    yield _single("filters_outgrown", "Those of 16 layers or more.", findings.outgrown)
    yield _single("rebuilds_abandoned", "Those idle for 15 minutes.", findings.abandoned)
    reported = {
        (str(db), key_label(key), str(info["type"])): _with_derived(info)
        for (db, key), info in findings.reported().items()
    }
    for field, (name, about) in _FROM_SKETCH.items():
        samples = {
            labels: number(info, field)
            for labels, info in reported.items()
            if info.get(field) is not None
        }
        yield _labelled(name, about, ["db", "key", "type"], samples)


def _with_derived(info: Info) -> Info:
    derived = {**info, "can_grow": health.can_grow(info)}
    for field in ("lag", "max_lag"):
        if info.get(field) is not None:
            derived[f"{field}_seconds"] = number(info, field) / 1000
    if info.get("rebuilt_at") is not None:
        derived["age_seconds"] = max(0.0, time.time() - number(info, "rebuilt_at") / 1000)
    return derived


def _values(exported: Exported) -> Iterator[Metric]:
    age = time.monotonic() - exported.began
    yield _single("values_age_seconds", "How old the keys' answers may be.", age)
    yield _single("values_complete", "0 unless every matching key is here.", exported.is_complete)
    yield _single("values_keys_left_out", "Those past the limit on series.", exported.left_out)
    for name, (about, own) in METRICS.items():
        labels = ["db", "key", own] if own else ["db", "key"]
        series = iter(exported.series.get(name, {}).items())
        while part := dict(itertools.islice(series, _SERIES_AT_ONCE)):
            family = _labelled(name, about, labels, part)
            if own == "quantile":  # Prometheus keeps that label for summaries
                family.type = "summary"
            yield family


def _single(name: str, about: str, value: float) -> Metric:
    return _labelled(name, about, [], {(): value})


def _labelled(name: str, about: str, labels: list[str], samples: Mapping[Any, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"sketchd_{name}", about, labels=labels)
    for values, value in samples.items():
        family.add_metric(values, value)
    return family
