"""One history of a cluster: moves, handovers and elections, and what a seed does to them."""

import random
from collections import Counter
from functools import partial

from sketchd.cluster.slots import SLOTS
from tests.simulation.history import run_history
from tests.simulation.oracle import Violation
from tests.simulation.readers import Readers
from tests.simulation.sharded.oracle import Oracle
from tests.simulation.sharded.shards import Shards
from tests.simulation.sharded.writers import Writers
from tests.simulation.world import World

ROUNDS, STEPS = 3, 12  # each round starts from calm
PAUSES = [0, 0, 0.001, 0.003, 0.01, 0.03, 0.2]
NEVER_LEFT_OUT = "move", "start", "idle"
# Most rounds open with one of these, since chance alone seldom lines such steps up.
OPENINGS = [
    "isolate idle idle",
    "pause idle move",
    "replace idle",
    "cut_power idle",
    "move crash idle",
    "move kill idle idle",
    "move black_out idle",
    "move isolate idle",
    "move shake_etcd idle",
    "shake_etcd move move hand_over",
    "hand_over shake_etcd idle",
    "partition move idle kill idle",
    "back_up_etcd move idle restore_etcd",
    "move back_up_etcd idle restore_etcd",
    "back_up_etcd hand_over idle restore_etcd",
    "idle back_up_etcd isolate idle restore_etcd heal",
    "back_up_etcd kill idle idle kill_the_informed restore_etcd start start idle",
    "back_up_etcd isolate idle move idle kill_the_informed restore_etcd heal idle idle",
    "isolate move idle back_up_etcd move idle kill_the_informed restore_etcd heal idle idle",
]

_SYNC_SECONDS = 1.2  # in which every log is synced


class History:
    """With a script, which is the names of some steps, it has that one round."""

    def __init__(self, seed, root, say, script=""):
        self._script = script.split()
        self.random = rng = random.Random(seed)
        self.world = world = World(rng)
        self.say = lambda text: say(f"{world.now:7.3f} {text}")
        settings = {
            "guard_trust_replicas": rng.random() < 0.6,
            "guard_lease_ms": rng.choice([10, 100]),
            "appendfsync": rng.choice(["everysec", "everysec", "always"]),
        }
        self.hosts = hosts = {}
        self.oracle = oracle = Oracle(world, hosts)
        self.writers = Writers(world, hosts, oracle, settings["guard_trust_replicas"])
        self.shards = Shards(world, hosts, oracle, self.writers, root, settings, self.say)
        self.readers = Readers(self.shards, oracle.tallies[0], self.say)
        self.say(f"{settings}: {', '.join(map(str, hosts.values()))}")
        self._weights = self.shards.steps() | self.writers.steps()

    def run(self):
        self.found()
        for _ in range(1 if self._script else ROUNDS):
            self.writers.is_writing = True
            for step in self._plan_round():
                if outcome := step():
                    self.say(f"{step.__name__}: {outcome}")
                    self._pass(self.random.choice(PAUSES))
            self.calm()

    def found(self):
        self.shards.mend()
        self._until(self.shards.is_settled, "form shards")
        first = self.shards.primary_of("a")
        self.shards.order(first, first.cluster.claim(frozenset(range(SLOTS))))
        self._until(self.shards.is_settled, "take the slots")
        for tally in self.oracle.tallies:
            first("CMS.INITBYDIM", tally.counts, 2048, 8)
        self.writers.rebuild_all()
        self.readers.mend()
        self._pass(_SYNC_SECONDS)

    def _plan_round(self):
        """It favours some steps and leaves others out, so that they meet."""
        steps = {step.__name__: step for step in self._weights}
        if self._script:
            return [steps[name] for name in self._script]
        opening = self.random.choice(OPENINGS).split() if self.random.random() < 0.7 else []
        weights = [
            self._weights[step] * (name in NEVER_LEFT_OUT or self.random.choice([0, 1, 2]))
            for name, step in steps.items()
        ]
        rest = self.random.choices(list(steps), weights, k=STEPS - len(opening))
        return [steps[name] for name in opening + rest]

    def _pass(self, seconds):
        self.world.advance(seconds)
        if self.world.faults:
            raise self.world.faults[0]
        self.oracle.check()

    def calm(self):
        """With every fault over, service resumes unaided, and a rebuild has the guards answer."""
        self.say("calm")
        oracle, shards = self.oracle, self.shards
        shards.mend()

        def serves():
            return shards.is_settled() and all(map(oracle.takers, oracle.tallies))

        self._until(serves, "serve every slot")
        oracle.allow_forks(False)
        self.writers.is_writing = False
        self._pass(_SYNC_SECONDS)
        self._until(lambda: serves() and oracle.is_swept(), "delete the keys that have left")
        oracle.check_counts()
        for host in () if shards.has_risked_a_fork else self.hosts.values():
            if host.view.known.rulings() or host.node.storage.files_set_aside():
                raise Violation(f"{host} has found a fork where there can be none")
        self.writers.rebuild_all()
        for tally in oracle.tallies:
            [owner] = oracle.takers(tally)
            if all(owner("GUARD.CHECK", tally.key, *[f"absent {it}" for it in range(20)])):
                raise Violation(f"{tally.key} denies nothing on {owner}")
        self.readers.mend()

    def _until(self, condition, what):
        deadline, pause = self.world.now + 20, 0.02
        while not condition():
            if self.world.now > deadline:
                for host in self.hosts.values():
                    known, status = host.view.known, host.cluster.status()
                    self.say(f"{host}: {known.node}, lost {known.has_lost}, {known.shard} {status}")
                raise Violation(f"the servers do not {what} once things are calm")
            self._pass(pause := min(2 * pause, 0.3))

    def outcome(self):
        shards, denials = self.shards, self.oracle.denials
        records = [shards.record(name) for name in {it.shard for it in self.hosts.values()}]
        terms = sum(it.term - 1 for it in records)
        return Counter(
            {f"right denials by {who} in a cluster": count for who, count in denials.items()}
            | shards.done
            | {"changes of primary": terms}
            | {"forks ended": sum(len(it.rulings) for it in records)}
        )


def simulate(seed, say=lambda line: None, script=""):
    """Raises Violation, or a server's own fault. Counts what happened."""
    return run_history(partial(History, script=script), seed, say)
