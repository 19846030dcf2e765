"""`make chaos-cluster`: whatever fails during a move, no confirmed add is lost or denied.

By default each victim has one case, which CHAOS_SEED picks. CHAOS_CASES=all runs every case, and
any other value those whose names contain it, such as "kill the target".
"""

import contextlib
import json
import os
import random
import subprocess
import time
from functools import partial
from typing import NamedTuple

import pytest

from sketchd.cluster.layout import SlotMap
from sketchd.cluster.slots import key_slot
from tests.chaos.tripwire import STEPS, Tripwire
from tests.chaos.witnesses import Witnesses
from tests.cluster.rig import Cluster, Etcd, ask, pause, resume, status
from tests.replication.cluster import TRUSTING, Proxy
from tests.support import ENVIRONMENT, SKETCHD, Error, wait_until

TIMEOUT_MS = 2000
SHORT_OUTAGE, LONG_OUTAGE = 0.2, 3.5  # seconds; the long one brings a failover
PATIENCE = 180
CUT_SHARD, ADDED_SHARD = "a", "d"

HARMS = {
    "the source": ("kill", "pause"),
    "the target": ("kill", "pause"),
    "the command": ("kill", "pause"),
    "another primary": ("kill", "pause"),
    "etcd's leader": ("kill", "pause"),
    f"the primary of {CUT_SHARD}": ("cut off",),
}


class Case(NamedTuple):
    harm: str
    victim: str
    step: str

    def __str__(self):
        return f"{self.harm} {self.victim} at {self.step}"


def chosen_cases(wanted, chance):
    groups = [[Case(harm, it, step) for harm in HARMS[it] for step in STEPS] for it in HARMS]
    if wanted:
        cases = [it for group in groups for it in group if wanted == "all" or wanted in str(it)]
    else:
        cases = [chance.choice(group) for group in groups]
    return chance.sample(cases, len(cases))


class Deployment:
    """Three members of etcd, and shards with a replica each."""

    def __init__(self, stack, new_server, folder):
        self.ports = {}  # where each server listens, by the port that it announces
        self.tripwire = Tripwire(folder)
        self.etcd = Etcd(folder / "etcd", 3)
        stack.callback(self.etcd.kill)
        self.etcd.start()
        make = partial(new_server, command=self.tripwire.command)
        self.cluster = Cluster(self.etcd, make, TIMEOUT_MS)
        self.command = None
        self._stack = stack
        self._output = folder / "command.log"
        self._links = {}  # a server's proxies, to etcd and from other servers

    def add_shard(self, name):
        for _ in range(2):
            if name == CUT_SHARD:
                self._add_behind_proxies(name)
            else:
                port = self.cluster.add(name, *TRUSTING).port
                self.ports[port] = port

    def _add_behind_proxies(self, name):
        *to_etcd, front = links = [Proxy(it) for it in (*self.etcd.members, None)]
        for link in links:
            self._stack.callback(link.close)
        urls = [f"http://127.0.0.1:{link.port}" for link in to_etcd]
        server = self.cluster.add(name, *TRUSTING, "--cluster-announce-port", front.port, urls=urls)
        front.target, self.ports[front.port], self._links[server] = server, server.port, links

    def begin(self, *words):
        options = ["--url", self.cluster.servers[-1].url, "--patience", str(PATIENCE)]
        with self._output.open("wb") as output:
            self.command = subprocess.Popen(
                [*SKETCHD, "cluster", *words, *options],
                stdout=output,
                stderr=output,
                env=ENVIRONMENT,
            )
        self._stack.enter_context(self.command)
        self._stack.callback(self.command.kill)

    def finish(self):
        assert self.command.wait(2 * PATIENCE) == 0, self._output.read_text()

    def suffer(self, case, words, chance, witnesses):
        """Run the command to its end, with that done to it on the way."""
        primaries = {name: self.cluster.primary(name) for name in self.cluster.shards}
        self.tripwire.arm(case.step)
        self.begin(*words)
        wait_until(lambda: self.tripwire.tripped() or self.command.poll() is not None, PATIENCE)
        assert self.tripwire.tripped(), self._output.read_text()
        pid, name = self.tripwire.tripped()
        [source] = [it for it in self.cluster.servers if it.process.pid == pid]
        others = [it for it in primaries.values() if it not in (source, primaries[name])]
        victim = {
            "the source": lambda: source,
            "the target": lambda: primaries[name],
            "the command": lambda: None,
            "another primary": lambda: chance.choice(others),
            "etcd's leader": lambda: wait_until(self.etcd.leader),
            f"the primary of {CUT_SHARD}": lambda: primaries[CUT_SHARD],
        }[case.victim]()
        stopped, is_late = source.process, chance.random() < 0.3
        if is_late:  # within the step, or just after it
            resume(stopped)
            time.sleep(chance.uniform(0, 0.01))
        heal = self._harm(case.harm, victim, words)
        if not is_late and (victim is not source or case.harm == "cut off"):
            resume(stopped)
        if case.harm == "cut off":
            [heir] = [it for it in self.cluster.shards[CUT_SHARD] if it is not victim]
            wait_until(lambda: status(heir)["holds_term"], PATIENCE)
            witnesses.assert_deposed(victim.port)
        is_short = chance.random() < 0.3 or victim is None or case.harm == "cut off"
        time.sleep(SHORT_OUTAGE if is_short else LONG_OUTAGE)
        heal()
        self.finish()

    def _harm(self, harm, victim, words):
        """Gives what undoes it. With no victim, it is done to the command."""
        process = self.command if victim is None else victim.process
        if harm == "pause":
            pause(process)
            return partial(resume, process)
        if harm == "cut off":
            for link in self._links[victim]:
                link.cut()
            return lambda: [link.allow() for link in self._links[victim]]
        process.kill()
        process.wait()
        self.assert_no_traceback()  # a start empties the log
        return partial(self.begin, *words) if victim is None else victim.start

    def assert_no_traceback(self):
        for server in self.cluster.servers:
            assert "Traceback" not in server.log(), server.log()

    def agreed_owners(self):
        """Each slot's shard, if all servers agree, nothing moves, and every replica is in step."""
        replies = [ask(server, "CLUSTER STATUS") for server in self.cluster.servers]
        if any(isinstance(it, Error) for it in replies):  # it is loading a sync
            return False
        reports = [json.loads(it) for it in replies]
        first, slots = reports[0], SlotMap.of(reports[0]["map"]).slots
        names = {shard["id"]: name for name, shard in first["shards"].items()}
        is_calm = (
            all((it["map"], it["shards"]) == (first["map"], first["shards"]) for it in reports)
            and sorted(it["name"] for it in reports if it["holds_term"]) == sorted(names.values())
            and all(shard["online"] for shard in first["shards"].values())
            and all(slot.owner and not slot.target for slot in slots)
        )
        return is_calm and [names[slot.owner] for slot in slots]

    def has_one_home_for_each_key(self, tables):
        """One server answers for it, and only the servers of that shard hold it."""
        if not (owners := self.agreed_owners()):
            return False
        keys = [table.count.encode() for table in tables]
        served = []
        for name, servers in self.cluster.shards.items():
            for server in servers:
                with contextlib.closing(server.wire()) as wire:
                    if any(owners[key_slot(key)] != name for key in wire("KEYS *")):
                        return False
                    served += [key for key in keys if not isinstance(wire("EXISTS", key), Error)]
        return sorted(served) == sorted(keys)

    def terms(self):
        shards = status(self.cluster.servers[0])["shards"]
        return sum(shard["term"] for shard in shards.values())


@pytest.mark.timeout(7200)
def test_no_confirmed_add_is_lost_or_denied(new_server, tmp_path):
    seed = int(os.environ.get("CHAOS_SEED", "1"))
    chance = random.Random(seed)
    cases = chosen_cases(os.environ.get("CHAOS_CASES"), chance)
    assert cases, "no case has such a name"
    with contextlib.ExitStack() as stack:
        deployment = Deployment(stack, new_server, tmp_path)
        for name in "abc":
            deployment.add_shard(name)
        deployment.begin("rebalance")
        deployment.finish()
        witnesses = Witnesses(deployment.ports, seed)
        stack.callback(witnesses.stop)
        witnesses.start()
        deployment.add_shard(ADDED_SHARD)
        for server in deployment.cluster.shards[ADDED_SHARD]:
            witnesses.watch(server.port)
        witnesses.await_progress()

        for number, case in enumerate(cases):
            drains, began, terms = number % 2 == 1, time.monotonic(), deployment.terms()
            words = ["drain", ADDED_SHARD] if drains else ["rebalance", "--include", ADDED_SHARD]
            print(f"{number + 1} of {len(cases)}, {words[0]}: {case}: ", end="", flush=True)
            deployment.suffer(case, words, chance, witnesses)
            wait_until(partial(deployment.has_one_home_for_each_key, witnesses.tables), PATIENCE)
            owners = wait_until(deployment.agreed_owners, PATIENCE)
            assert owners.count(ADDED_SHARD) == (0 if drains else len(owners) // 4)
            witnesses.await_progress()
            witnesses.assert_nothing_lost()
            print(
                f"{deployment.terms() - terms} failovers, {witnesses.rebuild_untrusted()} guards "
                f"rebuilt, calm after {time.monotonic() - began:.1f} s"
            )

        witnesses.assert_nothing_lost()
        deployment.assert_no_traceback()
        confirmed = sum(len(table.confirmed) for table in witnesses.tables)
        print(
            f"Seed {seed}: {confirmed:,} adds confirmed; trusted guards passed "
            f"{witnesses.checks:,} on servers and {witnesses.client_checks:,} in a client"
        )
        assert witnesses.checks
        assert witnesses.client_checks
