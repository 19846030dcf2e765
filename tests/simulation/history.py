"""One history: three servers, a table and its guard's clients, and what a seed does to them."""

import contextlib
import gc
import logging
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

from tests.simulation.cluster import Cluster
from tests.simulation.followers import Followers
from tests.simulation.host import KEY, TIMEOUT
from tests.simulation.oracle import Oracle, Violation
from tests.simulation.readers import Readers, virtual_clocks
from tests.simulation.rebuilder import Rebuilder
from tests.simulation.table import Table
from tests.simulation.world import World
from tests.simulation.writers import Writers

ROUNDS, STEPS = 3, 16  # each round starts from calm
PAUSES = [0, 0, 0.001, 0.004, 0.02, 0.02, 0.05, 0.3]
NEVER_LEFT_OUT = "add", "insert", "start"
# Half of the rounds open with one of these, since chance alone seldom lines such steps up.
OPENINGS = [
    "flood",
    "lose_primary add replace start idle",
    "lose_touch rebuild_at_once add add rejoin add",
    "lose_touch idle rejoin add add add",
    "rebuild isolate_primary rebuild lose_primary rebuild rebuild rebuild",
    "isolate_primary insert lose_primary insert",
    "stall_stream lose_primary rescan idle kill_follower insert idle",
    "lose_touch rescan insert insert rejoin insert",
]


class History:
    def __init__(self, seed, root, say):
        self.random = rng = random.Random(seed)
        self.world = world = World(rng)
        self.say = lambda text: say(f"{world.now:7.3f} {text}")
        trusts_replicas = rng.random() < 0.4
        settings = {
            "guard_trust_replicas": trusts_replicas,
            "guard_lease_ms": rng.choice([10, 100, 100]),
            "appendonly": rng.random() < 0.9,
            "appendfsync": rng.choice(["everysec", "always"]),
            "min_replicas_to_write": rng.choice([0, 0, 0, 1]),
            "min_replicas_max_lag": 1,
        }
        # With the last, many adds set no bit, and the filter grows.
        shape = rng.choice([(0.001, 50), (0.001, 50), (0.9, 30)])
        self.max_lag_ms = rng.choice([0, 0, 0, 60, 250])  # 0 for a table that nobody follows
        self.say(f"{settings}, error and capacity {shape}, MAXLAG {self.max_lag_ms}")

        hosts = {}
        self.oracle = oracle = Oracle(world, hosts)
        self.cluster = cluster = Cluster(world, hosts, oracle, root, settings)
        table = Table(oracle, self.max_lag_ms)
        self.readers = Readers(cluster, oracle, self.say)
        writers = Writers(cluster, oracle, table, self.readers, trusts_replicas)
        if self.max_lag_ms:
            self.keeper = Followers(cluster, oracle, table, writers, shape, self.say)
        else:
            self.keeper = Rebuilder(cluster, oracle, table, writers, shape, self._pass)
        self._replicas_answer = trusts_replicas and not self.max_lag_ms
        # How often each step is taken. It gives what it did, or None if it could not be taken.
        self._weights = {self.idle: 1}
        for part in (cluster, writers, self.readers, self.keeper):
            self._weights |= part.steps()

    def run(self):
        self._calm()
        for _ in range(ROUNDS):
            for step in self._plan_round():
                if outcome := step():
                    self.say(f"{step.__name__}: {outcome}")
                    self._pass_busily(self.random.choice(PAUSES))
            self._pass(self.random.choice([0, 0.6]))
            self._calm()

    def _plan_round(self):
        """It favours some steps and leaves others out, so that they meet."""
        steps = {step.__name__: step for step in self._weights}
        openings = [names for names in map(str.split, OPENINGS) if steps.keys() >= set(names)]
        opening = self.random.choice(openings) if self.random.random() < 0.5 else []
        weights = [
            self._weights[step] * (name in NEVER_LEFT_OUT or self.random.choice([0, 0, 1, 2]))
            for name, step in steps.items()
        ]
        rest = self.random.choices(list(steps), weights, k=STEPS - len(opening))
        return [steps[name] for name in opening + rest]

    def _pass(self, seconds):
        self.world.advance(seconds)
        if self.world.faults:
            raise self.world.faults[0]
        self.oracle.check()

    def _pass_busily(self, seconds):
        """Clients work only when prompted, mostly just before a step, which keeps this cheap."""
        for part, lead in ((self.keeper, 0.02), (self.readers, 0.008)):
            quiet = max(0, seconds - lead)
            self.world.advance(quiet)
            seconds -= quiet
            part.prompt()
        self._pass(seconds)

    def _calm(self):
        """With every fault over, one rebuild has to be enough for the guards to answer."""
        self.say("calm")
        cluster = self.cluster
        cluster.mend(self._until)
        self._pass(0.02)
        self.keeper.mend()
        answering = [cluster.primary, *(cluster.replicas() if self._replicas_answer else [])]

        def all_answer():
            self.keeper.prompt()
            self.world.advance(0.02)
            return all(host("EXISTS", KEY) and not host.node.doubt() for host in answering)

        self._until(all_answer, "answer again")
        probes = [f"absent {number}" for number in range(200)]
        if any(all(host("GUARD.CHECK", KEY, *probes)) for host in answering):
            raise Violation("a trusted guard denies nothing")
        self.readers.mend()

    def _until(self, condition, what):
        deadline = self.world.now + 40  # a link that keeps failing waits up to 30 s
        pause = 0.01
        while not condition():
            if self.world.now > deadline:
                raise Violation(f"the servers do not {what} once things are calm")
            self._pass(pause := min(2 * pause, 0.5))

    def idle(self):
        self._pass(TIMEOUT + 0.3)
        return "for repl-timeout"

    def outcome(self):
        guard = "followed guards" if self.max_lag_ms else "rebuilt guards"
        return Counter({f"{who} of {guard}": n for who, n in self.oracle.denials.items()})


class _Faults(logging.Handler):
    """Takes the servers' log, in which a traceback is a failure."""

    def __init__(self, history):
        super().__init__()
        self._history = history

    def emit(self, record):
        self._history.say(f"    {record.getMessage()}")
        if record.exc_info:
            self._history.world.faults.append(record.exc_info[1])


def simulate(seed, say=lambda line: None):
    """Raises Violation, or a server's own fault. Counts the absent keys denied, by whom."""
    return run_history(History, seed, say)


def run_history(kind, seed, say):
    log = logging.getLogger("sketchd")
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=in_memory) as root, contextlib.ExitStack() as stack:
        history = kind(seed, Path(root), say)
        log.addHandler(handler := _Faults(history))
        log.propagate = False
        stack.callback(_close_files_under, root)
        stack.callback(setattr, log, "propagate", True)
        stack.callback(log.removeHandler, handler)
        stack.enter_context(virtual_clocks())
        stack.callback(history.readers.end)
        stack.callback(history.world.end)
        history.run()
        return history.outcome()


def _close_files_under(root):
    """As the kernel does for a process that has ended."""
    gc.collect(1)
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(f"/proc/self/fd/{name}").startswith(root):
                os.close(int(name))
