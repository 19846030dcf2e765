"""Some shards and their etcd, and what operators and accidents do to them."""

import itertools
import json

from sketchd.cluster.layout import ClusterError, Shard
from sketchd.cluster.ledger import MAP, SHARDS, STATE
from tests.simulation.host import KEY
from tests.simulation.sharded import etcd
from tests.simulation.sharded.host import NODE_TIMEOUT, ShardHost

SIZES = [(2, 2), (2, 2), (3, 1), (2, 1, 1), (3, 2)]

_STALLS = [0.01, 0.15, 0.6 * NODE_TIMEOUT, 1.5 * NODE_TIMEOUT, 2.5 * NODE_TIMEOUT]
_MOVE_STEPS = ["marking", "copying", "catching up", "pausing", "swapping", "swapping", "done"]
_RESTORE_SECONDS = 1.1  # the least for which etcd is away while it is restored


class Shards:
    """Each step gives what it did, or None if it could not be taken."""

    def __init__(self, world, hosts, oracle, writers, root, settings, say):
        self.world = world
        self.random = world.random
        self.hosts = hosts
        self.etcd = etcd.Etcd(world)
        self.etcd.after_change = oracle.check_owners
        self.done = dict.fromkeys(["moves", "handovers"], 0)
        self.has_risked_a_fork = False
        self._oracle = oracle
        self._writers = writers
        self._say = say
        self._backups = [{}]
        self._has_lost_data = False  # since the last calm
        self._involved = []  # in the latest move or handover, so the next fault is aimed at them
        self._work = []
        ports = itertools.count(1)
        for shard, size in zip("abc", self.random.choice(SIZES), strict=False):
            for port in itertools.islice(ports, size):
                hosts[port] = ShardHost(world, hosts, self.etcd, root, port, shard, settings)

    def steps(self):
        return {
            **{self.move: 14, self.hand_over: 5, self.start: 8, self.heal: 4, self.idle: 8},
            **{self.kill: 4, self.crash: 4, self.restart: 2, self.pause: 5, self.cut_power: 4},
            **{self.replace: 3, self.partition: 3, self.isolate: 4, self.reset_links: 1},
            **{self.shake_etcd: 4, self.stop_etcd: 1, self.back_up_etcd: 4, self.restore_etcd: 3},
            **{self.black_out: 1, self.take_over: 1, self.kill_the_informed: 0},
        }

    def record(self, name):
        stored = self.etcd.values.get(SHARDS + name)
        return stored and Shard.of(json.loads(stored))

    def primary_of(self, name):
        record = self.record(name)
        return record and self.hosts[record.address()[1]]

    def as_a_client_finds(self, answers):
        """For the readers."""
        return self._pick(lambda host: answers(host) and host.takes_writes(KEY))

    def _pick(self, condition):
        fitting = [host for host in self.hosts.values() if condition(host)]
        return self.random.choice(fitting) if fitting else None

    def _victim(self):
        involved, self._involved = [it for it in self._involved if it.is_ready], []
        if involved:
            return self.random.choice(involved)
        wants_primary = self.random.random() < 0.6
        return self._pick(lambda host: host.is_ready and (host.leads() or not wants_primary))

    def mend(self):
        self.heal()
        self._involved = []
        for host in self.hosts.values():
            if host.process is None:
                host.start()

    def is_settled(self):
        """Nothing is under way, and every replica is in step and an heir."""
        is_working = any(process.alive and not task.done() for process, task in self._work)
        if is_working or self.etcd.swaps or not all(it.is_ready for it in self.hosts.values()):
            return False
        for host in self.hosts.values():
            record, known = self.record(host.shard), host.view.known
            if not record or known.shard != record or known.has_lost:
                return False
            if known.is_primary() != host.cluster.member.holds_term():
                return False
            if not (known.is_primary() or known.node in set(record.online) & set(record.heirs)):
                return False
            if any(slot.target for _, _, slot in host.view.runs):
                return False
        self._has_lost_data = False
        return True

    def order(self, host, work, kind=None):
        """An operator's command."""

        async def run():
            try:
                await work
            except ClusterError as error:
                self._say(f"    {host} refuses: {error}")
            else:
                if kind:
                    self.done[kind] += 1

        task = host.process.launch(run())
        task.add_done_callback(lambda _: work.close())
        self._work.append((host.process, task))
        return task

    def move(self):
        """It returns at one of the move's steps, where the next fault strikes."""
        tally = self.random.choice([*self._oracle.tallies, self._oracle.tallies[0]])
        source = self._pick(lambda host: host.is_ready and host.takes_writes(tally.key))
        if not source:
            return None
        name = self._pick(lambda host: host.shard != source.shard).shard
        cluster, slots = source.cluster, frozenset({tally.slot, tally.slot + 1})
        task = self.order(source, cluster.move(name, slots), "moves")
        step, deadline = self.random.choice(_MOVE_STEPS), self.world.now + 0.4
        self._writers.hurry(0.25)
        while not task.done() and self.world.now < deadline:
            if cluster.source.move and cluster.source.move.step.startswith(step):
                break
            self.world.advance(0.001)
        target = [it for it in self.hosts.values() if it.shard == name]
        self._involved = [source, source, *target, *[it for it in target if it.leads()]]
        return f"{tally.key} from {source} to {name}, as far as {step}"

    def hand_over(self):
        if host := self._pick(lambda host: host.is_primary() and host.siblings()):
            task = self.order(host, host.cluster.source.hand_over(""), "handovers")
            self._writers.hurry(0.15)
            deadline = self.world.now + 0.15
            while not (task.done() or (host.view.paused and self._is_swapping(host))):
                if self.world.now > deadline:
                    break
                self.world.advance(0.001)
            self._involved = [host, *host.siblings()]
        return host

    def take_over(self):
        """By an heir that has lost nothing, as the operator answers for any other."""

        def is_fit(host):
            known = host.is_ready and host.view.known
            return known and known.shard and known.node in known.shard.heirs and not known.has_lost

        if host := self._pick(is_fit):
            self.order(host, host.cluster.take_over())
        return host

    def idle(self):
        self._involved = []
        self.world.advance(seconds := NODE_TIMEOUT * self.random.choice([0.5, 1.3, 2, 2]))
        return f"for {seconds} s"

    def start(self):
        if host := self._pick(lambda host: host.process is None):
            host.start()
        return host

    def kill(self):
        if host := self._victim():
            host.kill()
        return host

    def crash(self):
        if host := self.kill():
            host.start()
        return host

    def restart(self):
        if host := self._victim():
            host.stop(save=self.random.choice([True, False, None]))
            host.start()
        return host

    def pause(self):
        if host := self._victim():
            host.process.pause(seconds := self.random.choice(_STALLS))
        return host and f"{host} for {seconds} s"

    def _is_swapping(self, host):
        ports = [port for port, new in self.etcd.swaps if any(it.startswith(STATE) for it in new)]
        return host.port in ports

    def _is_covered(self, host):
        """Whether its shard can do without its data."""
        record = self.record(host.shard)
        if self._has_lost_data or not record or self._is_swapping(host):
            return False
        return bool(record.heirs) or self.primary_of(host.shard) is not host

    def _lose_power(self, host):
        """Adds that no disk has synced may go, if no other server has them."""
        if not self._is_covered(host) and host.node.settings.appendfsync != "always":
            for tally in self._oracle.tallies:
                tally.fresh.clear()
        self._has_lost_data = True
        host.cut_power()

    def cut_power(self):
        if host := self._victim():
            self._lose_power(host)
            if self.random.random() < 0.6:
                host.start()
        return host

    def black_out(self):
        if victim := self._victim():
            for host in (victim, *victim.siblings()):
                if host.is_serving:
                    self._lose_power(host)
                    host.start()
        return victim and f"shard {victim.shard}"

    def replace(self):
        """It comes back empty."""
        if not ((host := self._victim()) and self._is_covered(host)):
            return None
        self._has_lost_data = True
        host.kill()
        host.wipe()
        host.start()
        return host

    def _cut(self, host, ports):
        self.world.cut |= {frozenset((host.port, port)) for port in ports}
        return f"{host} from {sorted(ports)}"

    def _others(self, host):
        return [etcd.PORT, *(port for port in self.hosts if port != host.port)]

    def partition(self):
        host = self._victim()
        return host and self._cut(host, self.random.sample(self._others(host), 2))

    def isolate(self):
        """Its clients still reach it."""
        host = self._victim()
        return host and self._cut(host, self.random.choice([[etcd.PORT], self._others(host)]))

    def heal(self):
        self.etcd.is_up, self.etcd.flakiness = True, 0.0
        self.world.heal(list(self.world.cut))
        return "all"

    def reset_links(self):
        if host := self._victim():
            host.reset_links()
        return host

    def shake_etcd(self):
        self.etcd.flakiness = self.random.choice([0.1, 0.3, 0.6])
        return self.etcd.flakiness

    def stop_etcd(self):
        self.etcd.is_up = False
        return "until it is healed"

    def kill_the_informed(self):
        """Before a restore, so that those who have missed some news have nobody to ask."""
        informed = [it for it in self.hosts.values() if it.process and self._is_informed(it)]
        for host in informed:
            host.kill()
        return informed and ", ".join(map(str, informed))

    def back_up_etcd(self):
        self._backups.append(dict(self.etcd.values))
        return len(self._backups) - 1

    def restore_etcd(self):
        """From any backup, or from none."""
        self.etcd.is_up = False
        self.world.advance(_RESTORE_SECONDS)
        if behind := [host.port for host in self.hosts.values() if not self._is_informed(host)]:
            self._oracle.allow_forks(True)
            self.has_risked_a_fork = True
            self._has_lost_data = True  # as a server may hold the only copy of what they missed
        number = self.random.choice([self.random.randrange(len(self._backups)), -1])
        self.etcd.restore(self._backups[number])
        self.etcd.is_up = True
        return f"from backup {number}, while {behind} are behind"

    def _is_informed(self, host):
        """Whether it knows its shard's record and the slots' owners."""
        known, stored = host.view.known, self.etcd.values.get(MAP)
        if not (stored and known.shard) or known.shard != self.record(host.shard):
            return False
        return known.node in known.shard.members and known.map.fields() == json.loads(stored)
