"""Carries out a rebalance or a drain. It keeps no state: after any setback it plans afresh."""

import logging
import time
from collections.abc import Callable, Collection
from itertools import chain
from typing import Any

from sketchd.cluster.slots import ranges_of
from sketchd.tools.cluster import plan, room
from sketchd.tools.cluster.plan import Step
from sketchd.tools.cluster.survey import Servers, Setback, Survey
from sketchd.tools.errors import ToolError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1
_QUIET_SECONDS = 2  # a setback that passes sooner is not worth a warning


class Mover:
    """It drains a shard if given one, and otherwise evens them all out."""

    def __init__(
        self,
        servers: Servers,
        patience: float,
        drain: str | None = None,
        include: Collection[str] = (),
        skip: Collection[str] = (),
    ) -> None:
        self._servers = servers
        self._patience = patience
        self._drain = drain
        self._skip = set(skip)
        self._marks = dict.fromkeys(include, False) | ({} if drain is None else {drain: True})
        self._stuck_from: float | None = None
        self._warned = ""
        self._seen_moves: list[Any] = []
        survey = servers.survey()
        survey.require_etcd()
        for name in (*self._marks, *skip):
            survey.shard(name)
        if both := self._skip.intersection(self._marks):
            raise ToolError(f"shard {min(both)} cannot also be skipped")
        self.steps = self._plan(survey)

    def run(self, advance: Callable[[float], None], done: Callable[[Step], None]) -> Survey:
        """`advance` is told of slots, and parts of them, as they go."""
        while True:
            try:
                survey = self._prepare()
                if not self.steps:
                    return self._servers.await_spread()
                for step in self.steps:
                    self._take(survey, step, advance)
                    self._stuck_from = None
                    done(step)
            except Setback as setback:
                self._bear(setback)

    def _plan(self, survey: Survey) -> list[Step]:
        names = [name for name in survey.shards if name not in self._skip]
        takers = [it for it in names if not self._marks.get(it, survey.shards[it].drained)]
        if not takers:
            raise ToolError("no shard is left to take the slots")
        held: dict[str | None, Collection[int]] = {name: survey.slots(name) for name in names}
        if self._drain is not None:
            steps = plan.emptying(held, self._drain, takers)
        else:
            steps = plan.even({**held, None: survey.map.where(lambda it: not it.owner)}, takers)
        sizes = {it: survey.memory(it) // len(slots) for it, slots in held.items() if it and slots}
        return [
            it for step in steps for it in plan.in_batches(step, sizes.get(step.source or "", 0))
        ]

    def _prepare(self) -> Survey:
        survey = self._servers.survey()
        if not survey.reports:
            raise Setback(f"no server answers: {next(iter(survey.failures.values()))}")
        self._await_other_moves(survey)
        self.steps = self._plan(survey)
        room.check(self._servers, survey, self.steps)
        for name, drained in self._marks.items():
            if survey.shards[name].drained != drained:
                self._mark(survey, name, drained)
        return survey

    def _mark(self, survey: Survey, name: str, drained: bool) -> None:
        shard = survey.shards[name]
        if drained and not survey.slots(name) and shard.primary not in survey.reports:
            self._servers.order(survey.any_address(), "RETIRE", name)
        else:
            survey.primary(name)
            self._servers.order(shard.address(), "DRAINED", "YES" if drained else "NO")

    def _await_other_moves(self, survey: Survey) -> None:
        """One that a killed run left goes on by itself, or else the servers undo it."""
        moves = [it.fields["move"] for _, it in sorted(survey.reports.items()) if it.fields["move"]]
        if moves and moves != self._seen_moves:
            self._stuck_from = None
        self._seen_moves = moves
        skipped = {survey.shards[name].id for name in self._skip}
        if moves or survey.map.where(lambda it: bool(it.target) and it.owner not in skipped):
            raise Setback("an earlier move has yet to end")

    def _take(self, survey: Survey, step: Step, advance: Callable[[float], None]) -> None:
        ranges, shown = list(chain(*ranges_of(step.slots))), 0.0

        def show(share: float) -> None:
            nonlocal shown
            advance((share - shown) * len(step.slots))
            shown = share

        def watch(status: dict[str, Any]) -> None:
            if (move := status["move"]) and move["bytes"]:
                show(min(1.0, move["sent"] / move["bytes"]))

        words = ["ADDSLOTSRANGE"] if step.source is None else ["MOVE", step.target]
        address = survey.shards[step.source or step.target].address()
        try:
            self._servers.order(address, *words, *ranges, meanwhile=watch)
        except Setback:
            show(0)
            raise
        show(1)

    def _bear(self, setback: Setback) -> None:
        now = time.monotonic()
        if self._stuck_from is None:
            self._stuck_from = now
        if now - self._stuck_from >= self._patience:
            raise ToolError(f"gave up: {setback}. Run it again to go on.")
        if now - self._stuck_from >= _QUIET_SECONDS and str(setback) != self._warned:
            self._warned = str(setback)
            log.warning("%s; trying again", setback)
        time.sleep(_RETRY_SECONDS * (1 if now - self._stuck_from < _QUIET_SECONDS else 5))
