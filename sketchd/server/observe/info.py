"""The sections of INFO, under Redis's names."""

import os
import platform
import resource
import secrets
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

import sketchd
from sketchd.engine import dispatch
from sketchd.engine.remains import REMAINS
from sketchd.engine.state import Engine
from sketchd.replication import report
from sketchd.replication.replication import Replication
from sketchd.server.config import resources
from sketchd.server.config.settings import Settings
from sketchd.server.observe.statistics import Statistics
from sketchd.storage.storage import Storage

BUILD = "interpreted" if dispatch.__file__.endswith(".py") else "compiled"
REDIS_VERSION = "8.0.0"  # clients switch features on by it

Fields: TypeAlias = Mapping[str, object]

_SYNCS = ("sync_full", "sync_partial_ok", "sync_partial_err")
_EVENTS = (
    "total_connections_received",
    "rejected_connections",
    "evicted_clients",
    "client_query_buffer_limit_disconnections",
    "client_output_buffer_limit_disconnections",
    "acl_access_denied_auth",
)


class Clients(Protocol):
    buffered: int

    def info(self) -> Fields: ...
    def bytes_sent(self) -> int: ...
    def channel_count(self) -> int: ...


@dataclass
class ServerInfo:
    TICK_SECONDS = 0.25

    settings: Settings
    engine: Engine
    storage: Storage
    replication: Replication
    statistics: Statistics
    clients: Clients
    conf_path: Path | None
    memory: int  # that the machine allows

    def __post_init__(self) -> None:
        self._run_id = secrets.token_hex(20)
        self._started = time.monotonic()
        self._peak_memory = 0
        self._samples: deque[tuple[float, int]] = deque(maxlen=5)
        watches = self.engine.watches
        self.sections: dict[str, Callable[[], Fields]] = {  # in Redis's order
            "server": self._general,
            "clients": lambda: {**self.clients.info(), "total_watched_keys": watches.key_count()},
            "memory": self._memory,
            "persistence": self.storage.info,
            "stats": self._stats,
            "replication": lambda: report.info(self.replication),
            "cpu": _cpu,
            "commandstats": self._commands,
            "errorstats": self._errors,
            "cluster": lambda: {"cluster_enabled": 0},
            "keyspace": self._keyspace,
        }
        self.tick()

    def reset_counters(self) -> None:
        engine = self.engine
        self.statistics.reset()
        self.statistics.bytes_sent = -self.clients.bytes_sent()
        self.replication.transfers.counts.clear()
        engine.keyspace_hits = engine.keyspace_misses = engine.expired_keys = 0
        engine.error_counts.clear()
        engine.guards.absent = engine.guards.maybe = engine.guards.untrusted = 0
        self._peak_memory = 0
        self._samples.clear()
        self.tick()

    def tick(self) -> None:
        self._samples.append((time.monotonic(), self.statistics.commands))
        self._peak_memory = max(self._peak_memory, self.engine.keyspace.memory)

    def guard_lookups(self) -> dict[str, int]:
        """Items that were answered "absent" or "maybe", or let through for lack of trust."""
        guards = self.engine.guards
        return {"absent": guards.absent, "maybe": guards.maybe, "untrusted": guards.untrusted}

    def _general(self) -> Fields:
        uptime = int(time.monotonic() - self._started)
        system = os.uname()
        return {
            "redis_version": REDIS_VERSION,
            "sketchd_version": sketchd.__version__,
            "sketchd_build": BUILD,
            "python_version": platform.python_version(),
            "redis_mode": "standalone" if self.engine.gate is None else "cluster",
            "os": f"{system.sysname} {system.release} {system.machine}",
            "arch_bits": sys.maxsize.bit_length() + 1,
            "process_id": os.getpid(),
            "run_id": self._run_id,
            "tcp_port": self.settings.port or self.settings.tls_port,
            "server_time_usec": time.time_ns() // 1000,
            "uptime_in_seconds": uptime,
            "uptime_in_days": uptime // 86400,
            "config_file": self.conf_path or "",
        }

    def _memory(self) -> Fields:
        engine = self.engine
        used = engine.keyspace.memory
        self._peak_memory = max(self._peak_memory, used)
        fields: dict[str, object] = {}
        for name, size in {
            "used_memory": used,
            "used_memory_rss": resources.resident_memory(),
            "used_memory_peak": self._peak_memory,
            "total_system_memory": self.memory,
            "maxmemory": engine.max_memory,
        }.items():
            fields |= {name: size, f"{name}_human": human_size(size)}
        return fields | {
            "used_memory_dataset": used,
            "mem_guard_rings": engine.guards.leases.memory,
            "mem_clients_normal": self.clients.buffered,
            "maxmemory_policy": "noeviction",
            "lazyfree_pending_objects": REMAINS.count,
        }

    def _stats(self) -> Fields:
        engine, counts = self.engine, self.statistics
        (then, commands_then), (now, commands_now) = self._samples[0], self._samples[-1]
        rate = (commands_now - commands_then) / max(now - then, self.TICK_SECONDS)
        return {
            **{event: counts.events.get(event, 0) for event in _EVENTS},
            "total_commands_processed": counts.commands,
            "instantaneous_ops_per_sec": round(rate),
            "total_net_input_bytes": counts.bytes_received,
            "total_net_output_bytes": counts.bytes_sent + self.clients.bytes_sent(),
            "long_jobs": len(engine.jobs.live),
            "expired_keys": engine.expired_keys,
            "evicted_keys": 0,
            "keyspace_hits": engine.keyspace_hits,
            "keyspace_misses": engine.keyspace_misses,
            "pubsub_channels": self.clients.channel_count(),
            "total_error_replies": sum(engine.error_counts.values()),
            **{f"guard_lookups_{answer}": n for answer, n in self.guard_lookups().items()},
            **{event: self.replication.transfers.counts[event] for event in _SYNCS},
        }

    def _commands(self) -> Fields:
        return {
            f"cmdstat_{counts.name}": {
                "calls": counts.calls,
                "usec": counts.nanoseconds // 1000,
                "usec_per_call": f"{counts.nanoseconds / 1000 / max(1, counts.calls):.2f}",
                "rejected_calls": counts.rejected,
                "failed_calls": counts.failed,
            }
            for counts in self.statistics.by_command()
        }

    def _errors(self) -> Fields:
        errors = sorted(self.engine.error_counts.items())
        return {f"errorstat_{code}": {"count": count} for code, count in errors}

    def _keyspace(self) -> Fields:
        now = time.time_ns() // 10**6
        fields = {}
        for db, database in enumerate(self.engine.keyspace.databases):
            if database.order:
                expiring = database.deadlines.heap
                sample = expiring[:: 1 + len(expiring) // 64]
                left = sum(max(0, entry.deadline - now) for entry in sample)
                fields[f"db{db}"] = {
                    "keys": len(database.order),
                    "expires": len(expiring),
                    "avg_ttl": left // max(1, len(sample)),
                }
        return fields


def human_size(size: int) -> str:
    power = max(0, size.bit_length() - 1) // 10
    return f"{size / 1024**power:.2f}{'BKMGTPE'[power]}" if power else f"{size}B"


def _cpu() -> Fields:
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return {
        "used_cpu_sys": f"{own.ru_stime:.6f}",
        "used_cpu_user": f"{own.ru_utime:.6f}",
        "used_cpu_sys_children": f"{children.ru_stime:.6f}",
        "used_cpu_user_children": f"{children.ru_utime:.6f}",
    }
