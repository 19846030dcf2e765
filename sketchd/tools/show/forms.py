"""Reads each kind of answer, given the key's SKETCH.INFO."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from sketchd.sketches import answers
from sketchd.sketches.answers import Form
from sketchd.tools import json_text
from sketchd.tools.client import fields
from sketchd.tools.show import histogram
from sketchd.tools.show.source import Source

Fields: TypeAlias = dict[str, Any]

_BOUNDS_AT_ONCE = 1000
_BYTES_AT_ONCE = 1 << 20
_COURSE_QUANTILES = (0.5, 0.99)


def _real(reply: bytes) -> float | None:
    number = float(reply)
    return number if math.isfinite(number) else None


def _percentiles(shares: tuple[float, ...], values: list[bytes]) -> Fields:
    return {f"p{100 * at:g}": _real(value) for at, value in zip(shares, values, strict=True)}


def _distinct(source: Source, info: Fields) -> Fields:
    low, high = answers.interval(info)
    return {"count": info["items"], "low": low, "high": high, "confidence": answers.CONFIDENCE}


def _top(source: Source, info: Fields) -> Fields:
    items = source.read("TOPK.LIST")
    at_once = min(_BOUNDS_AT_ONCE, 1 + _BYTES_AT_ONCE // (1 + max(map(len, items), default=0)))
    bounds = []
    for start in range(0, len(items), at_once):
        bounds += source.read("TOPK.BOUNDS", *items[start : start + at_once])
    rows = [
        {**json_text.exact("item", item), "count": high, "low": low, "high": high}
        for item, (low, high) in zip(items, bounds, strict=True)
    ]
    rows.sort(key=lambda row: -row["count"])  # there may have been adds between the reads
    return {"k": info["k"], "total": info["total"], "overcount": info["overcount"], "top": rows}


def _quantiles(source: Source, info: Fields) -> Fields:
    *values, p1, least, most = source.read("TDIGEST.QUANTILE", *answers.QUANTILES, 0.01, 0, 1)
    found = _percentiles(answers.QUANTILES, values)
    count = 0 if _real(least) is None else info["items"]
    marks = map(float, (least, p1, found["p50"], found["p99"], most)) if count else None
    return {
        "count": count,
        "min": _real(least),
        "max": _real(most),
        "mean": _real(source.read("TDIGEST.TRIMMED_MEAN", 0, 1)),
        "percentiles": found,
        "rank_error": None if "relative_error" in info else float(info["current_error"]),
        "relative_error": float(info["relative_error"]) if "relative_error" in info else None,
        "histogram": [] if marks is None else _bins(source, histogram.edges(*marks), count),
    }


def _bins(source: Source, edges: list[float], count: int) -> list[Fields]:
    # A value on an edge belongs to the bin above, and TDIGEST.CDF would give each a half.
    below = [math.nextafter(edge, -math.inf) for edge in edges[1:-1]]
    shares = source.read("TDIGEST.CDF", *below) if below else []
    ranks = [0, *(min(count, round(count * (_real(it) or 0))) for it in shares), count]
    return [
        {"from": start, "to": end, "count": after - before}
        for (start, before), (end, after) in itertools.pairwise(zip(edges, ranks, strict=True))
    ]


def _frequencies(source: Source, info: Fields) -> Fields:
    confidence = float(info["confidence"])
    return {"total": info["total"], "overcount": info["overcount"], "confidence": confidence}


def _filter(source: Source, info: Fields) -> Fields:
    found = {name: info.get(name, 1) for name in ("items", "capacity", "layers")}
    for name in ("fill", "current_error", "target_error"):
        found[name] = None if info[name] is None else float(info[name])
    if "trusted" in info:
        found |= {name: bool(info[name]) for name in ("trusted", "rebuilding")}
        found["reason"] = info["reason"] and info["reason"].decode(errors="backslashreplace")
    return found


READERS: dict[Form, Callable[[Source, Fields], Fields]] = {
    Form.DISTINCT: _distinct,
    Form.TOP: _top,
    Form.QUANTILES: _quantiles,
    Form.FREQUENCIES: _frequencies,
    Form.FILTER: _filter,
}


def course(source: Source, form: Form) -> list[Fields]:
    """What each slice of a window holds by itself."""
    counts = {at: answers.amount(fields(info)) for at, info in source.each("SKETCH.INFO").items()}
    slices = [{"start": start, "count": count} for start, count in counts.items()]
    if form is Form.QUANTILES:
        values = source.each("TDIGEST.QUANTILE", *_COURSE_QUANTILES)
        gone = [b"nan"] * len(_COURSE_QUANTILES)  # the window may have turned between the reads
        for each, start in zip(slices, counts, strict=True):
            each |= _percentiles(_COURSE_QUANTILES, values.get(start, gone))
    return slices
