"""Walks the keys, and keeps the sketches that most need watching."""

import heapq
import time
from collections import Counter
from typing import TypeAlias

from sketchd.engine.state import Engine
from sketchd.server.observe.reading import Errand, Reader, Unanswered
from sketchd.sketches import health
from sketchd.sketches.core.contract import Info

MAX_REPORTED = 200

_MANY_LAYERS = 16  # as conf/alerts.yml has it
_PATIENCE_SECONDS = 1.0

_Rank: TypeAlias = tuple[bool, bool, bool, bool, bool, float, float]


class Findings:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.is_complete = False
        self.by_type: Counter[str] = Counter()
        self.past_error = 0
        self.untrusted = 0
        self.frozen = 0
        self.full = 0
        self.outgrown = 0
        self.abandoned = 0
        self._worst: list[tuple[_Rank, int, int, bytes, Info]] = []  # a heap, mildest first
        self._seen = 0

    def add(self, db: int, key: bytes, info: Info) -> None:
        target, current = number(info, "target_error"), number(info, "current_error")
        untrusted = info.get("trusted") is False
        past_error = 0 < target < current and not untrusted
        full, abandoned = health.is_nearly_full(info), health.is_abandoned(info)
        outgrown = number(info, "layers") >= _MANY_LAYERS
        self.by_type[str(info["type"])] += 1
        self.past_error += past_error
        self.untrusted += untrusted
        self.frozen += "frozen_until" in info
        self.full += full
        self.outgrown += outgrown
        self.abandoned += abandoned
        self._seen += 1
        nearness = current / target if target and "capacity" in info else 0.0
        troubles = untrusted or abandoned, past_error, full, outgrown
        rank = (*troubles, "trusted" in info, nearness, number(info, "memory"))
        keep = heapq.heappush if len(self._worst) < MAX_REPORTED else heapq.heappushpop
        keep(self._worst, (rank, -self._seen, db, key, info))

    def reported(self) -> dict[tuple[int, bytes], Info]:
        """By database and key, which also drops a key that the walk met twice."""
        return {(db, key): info for _, _, db, key, info in self._worst}


class Survey:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._latest = Findings()
        self._walking = Errand(self._walk)

    async def findings(self) -> Findings:
        """Fresh ones if they come soon; else the last walk's, or the first one's so far."""
        await self._walking.wait(_PATIENCE_SECONDS)
        return self._latest

    async def _walk(self) -> None:
        findings, reader = Findings(), Reader(self._engine)
        if not self._latest.is_complete:
            self._latest = findings
        async for db, entry in reader.entries():
            try:
                info = await reader.info(db, entry)
            except Unanswered:
                continue
            if info["type"] != "string":
                findings.add(db, entry.key, info)
        findings.is_complete = True
        self._latest = findings


def number(info: Info, name: str) -> float:
    value = info.get(name)
    return value if isinstance(value, (int, float)) else 0.0
