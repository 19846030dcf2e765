"""Lists a server's sketches, and judges which are in trouble."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from redis import ResponseError

from sketchd.sketches import answers, health
from sketchd.tools.client import ask, fields, has_code, scan_pages
from sketchd.tools.wording import date, shown

_SCAN_COUNT = 1000
_MANY_LAYERS = 5


class Summary(NamedTuple):
    """Its fields are those of `sketchd info --json`."""

    type: str
    memory: int
    items: int | None
    fill: float | None
    current_error: float | None
    target_error: float | None
    window: int | None
    slices: int | None
    rebuilding: bool
    trouble: str | None


def summaries(client: Any, pattern: bytes, scanned: Callable[[int], None]) -> dict[bytes, Summary]:
    """By key, without those that go meanwhile. `scanned` is told of each page of keys."""
    found: dict[bytes, Summary] = {}
    for keys in scan_pages(client, pattern, _SCAN_COUNT):
        for key, info in zip(keys, infos(client, keys), strict=True):
            if info is not None and info["type"] != b"string":
                found.setdefault(key, summary(info))
        scanned(len(keys))
    return found


def infos(client: Any, keys: list[bytes]) -> Iterator[dict[str, Any] | None]:
    """Each key's SKETCH.INFO. That of a string has only its type, and a missing key has None."""
    replies = ask(client, [("SKETCH.INFO", key) for key in keys])
    for key, reply in zip(keys, replies, strict=True):
        if type(reply) is ResponseError and not has_code(reply, "WRONGTYPE"):
            if not client.exists(key):
                yield None
                continue
            [reply] = ask(client, [("SKETCH.INFO", key)])  # it may have been made again
        if isinstance(reply, Exception) and not has_code(reply, "WRONGTYPE"):
            raise reply
        yield {"type": b"string"} if isinstance(reply, Exception) else fields(reply)


def summary(info: dict[str, Any]) -> Summary:
    return Summary(
        type=info["type"].decode(),
        memory=info["memory"],
        items=answers.amount(info),
        fill=_number(info, "fill"),
        current_error=_number(info, "current_error"),
        target_error=_number(info, "target_error"),
        window=info.get("window"),
        slices=info.get("slices"),
        rebuilding=bool(info.get("rebuilding")),
        trouble=_trouble(info) or None,
    )


def _number(info: dict[str, Any], name: str) -> float | None:
    return None if info.get(name) is None else float(info[name])


def _trouble(info: dict[str, Any]) -> str:
    troubles = []
    if health.is_abandoned(info):
        troubles.append(f"rebuild abandoned: no load for {info['rebuild_idle'] // 60:,} minutes")
    if not info.get("trusted", True):
        return ", ".join([*troubles, f"untrusted: {shown(info['reason'], 200)}"])
    if info.get("missing_bytes"):
        return "incomplete: chunks are missing"
    current, target = _number(info, "current_error"), _number(info, "target_error")
    if "frozen_until" in info:
        troubles.append(f"frozen until {date(info['frozen_until'])} UTC")
    if health.is_nearly_full(info):
        troubles.append("full" if float(info["fill"]) >= 1 else "nearly full")
    if current is not None and target is not None and current > target:
        troubles.append("error above target")
    if info.get("layers", 0) >= _MANY_LAYERS:
        troubles.append(f"outgrown: {info['layers']} layers")
    return ", ".join(troubles)
