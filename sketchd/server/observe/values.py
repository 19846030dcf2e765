"""The answers of the keys that `metrics-values` names, as series."""

import bisect
import contextlib
import os
import time
from collections import defaultdict
from typing import Any, TypeAlias

from sketchd.commands.framework.glob import compile_glob
from sketchd.engine.deadlines import Entry
from sketchd.engine.state import Engine
from sketchd.server.observe.labels import item_label, key_label
from sketchd.server.observe.reading import Errand, Reader, Unanswered
from sketchd.sketches import answers
from sketchd.sketches.answers import Form
from sketchd.sketches.text import Text
from sketchd.sketches.top_k import TopK
from sketchd.sketches.top_k.heaviest import Heaviest

MAX_SERIES = 10_000
MAX_TOP_ITEMS = 100  # of one key
MAX_KEY_BYTES = 4096  # a longer one could take long to match

_QUANTILES = (0, *answers.QUANTILES, 1)
_LISTED_AT_ONCE = 1000  # TOPK.LIST of a larger k is a job, for which the key's writers would wait
_FINDING_SECONDS, _READING_SECONDS = 1.0, 3.0  # that a scrape waits

# By name: the help, and any label besides `db` and `key`.
METRICS = {
    "value_distinct": ("A sketch's estimate of its distinct items.", ""),
    "value_distinct_low": ("The low end of its 95% interval.", ""),
    "value_distinct_high": ("The high end of its 95% interval.", ""),
    "value_quantile": ("The value below which that share of a digest's values lies.", "quantile"),
    "value_top": ("The count of one of a Top-K's first items.", "item"),
    "value_items": ("The items in a filter, or the values in a digest.", ""),
    "value_counted": ("The sum of all counts in a Top-K or a Count-Min.", ""),
    "value_overcount": ("The most by which one of its counts is too high.", ""),
}

_Sample: TypeAlias = tuple[str, str, float]  # a metric, its own label's value, and the number


class Exported:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.is_complete = False
        self.left_out = 0  # keys
        self.series: dict[str, dict[tuple[str, ...], float]] = defaultdict(dict)

    def add(self, db: int, key: bytes, samples: list[_Sample]) -> None:
        labels = str(db), key_label(key)
        for name, own, value in samples:
            self.series[name][(*labels, own) if METRICS[name][1] else labels] = value


class Values:
    """For one value of the setting.

    Keys go by their first matching pattern, database and name, so that the same ones are left out
    at every scrape. Finding them is apart from reading them, which so stays fresh among millions.
    """

    def __init__(self, engine: Engine, patterns: tuple[str, ...]) -> None:
        self.patterns = patterns
        self._engine = engine
        self._globs = [compile_glob(os.fsencode(pattern)) for pattern in patterns]
        self._finding, self._reading = Errand(self._find), Errand(self._read)
        self._chosen: list[tuple[int, int, bytes]] | None = None
        self._matched = 0
        self._latest = Exported()

    async def exported(self) -> Exported:
        """Fresh answers if they come soon, or else the last ones."""
        await self._finding.wait(_FINDING_SECONDS)
        await self._reading.wait(_READING_SECONDS)
        return self._latest

    def close(self) -> None:
        self._finding.cancel()
        self._reading.cancel()
        self._chosen, self._latest = None, Exported()

    async def _find(self) -> None:
        reader = Reader(self._engine)
        chosen: list[tuple[int, int, bytes]] = []
        matched = 0
        async for db, entry in reader.entries():
            if len(entry.key) > MAX_KEY_BYTES or isinstance(entry.value, Text):
                continue
            for rank, matches in enumerate(self._globs):
                if matches(entry.key):
                    found = rank, db, entry.key
                    at = bisect.bisect_left(chosen, found)
                    if chosen[at : at + 1] != [found]:  # a walk can meet a key twice
                        matched += 1
                        chosen.insert(at, found)
                        del chosen[MAX_SERIES:]
                    break
                await reader.give_way()
        self._chosen, self._matched = chosen, matched

    async def _read(self) -> None:
        if self._chosen is None or self._engine.loading:
            return
        reader, exported, room = Reader(self._engine), Exported(), MAX_SERIES
        exported.left_out = self._matched
        for _, db, key in self._chosen:
            with contextlib.suppress(Unanswered):
                entry = reader.entry(db, key)
                info = await reader.info(db, entry)
                samples = await _samples(reader, db, entry, info)
                # A Top-K takes its places before it has the items, so that they push no key out.
                room -= max(len(samples), 2 + min(info["k"], MAX_TOP_ITEMS) if _is_top(info) else 0)
                if room < 0:
                    break
                exported.add(db, key, samples)
            exported.left_out -= 1
            await reader.give_way()
        exported.is_complete = not exported.left_out
        self._latest = exported


def _is_top(info: dict[str, Any]) -> bool:
    return answers.FORMS.get(info["type"]) is Form.TOP


async def _samples(reader: Reader, db: int, entry: Entry, info: dict[str, Any]) -> list[_Sample]:
    form = answers.FORMS.get(info["type"])
    if form is None:
        return []
    if form is Form.DISTINCT:
        low, high = answers.interval(info)
        figures = {"": info["items"], "_low": low, "_high": high}
        return [(f"value_distinct{end}", "", value) for end, value in figures.items()]
    if form in (Form.TOP, Form.FREQUENCIES):
        samples = [("value_counted", "", info["total"]), ("value_overcount", "", info["overcount"])]
    else:
        samples = [("value_items", "", info["items"])]
    if form is Form.QUANTILES:
        values = await reader.first(len(_QUANTILES), db, "TDIGEST.QUANTILE", entry.key, *_QUANTILES)
        samples += [
            ("value_quantile", str(at), it) for at, it in zip(_QUANTILES, values, strict=True)
        ]
    if form is Form.TOP:
        for item, count in (await _top(reader, db, entry, info["k"])).items():
            samples.append(("value_top", item_label(item), count))
            await reader.give_way()
    return samples


async def _top(reader: Reader, db: int, entry: Entry, k: int) -> dict[bytes, int]:
    if k > _LISTED_AT_ONCE and isinstance(entry.value, TopK):
        heaviest = Heaviest(entry.value, MAX_TOP_ITEMS)
        for _ in heaviest.steps():
            await reader.give_way()
        return heaviest.counts()
    listed = await reader.first(2 * MAX_TOP_ITEMS, db, "TOPK.LIST", entry.key, "WITHCOUNT")
    return dict(zip(listed[::2], listed[1::2], strict=True))
