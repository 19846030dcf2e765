"""Finds what a key holds, once or again and again."""

import contextlib
import time
from collections.abc import Iterator

import redis
from redis.exceptions import AuthenticationError, NoPermissionError

from sketchd.sketches.answers import FORMS
from sketchd.tools import inventory, json_text
from sketchd.tools.client import fields
from sketchd.tools.errors import ToolError
from sketchd.tools.show import forms
from sketchd.tools.show.forms import Fields
from sketchd.tools.show.source import Source, unix_ms
from sketchd.tools.wording import shown, without_password

WATCH_SECONDS = 1.0


class _NoSketch(ToolError):
    """There may be one later."""


def look(source: Source) -> Fields:
    with contextlib.suppress(redis.ResponseError):  # the key may go or change between two reads
        return _look(source)
    return _look(source)


def watch(source: Source) -> Iterator[Fields]:
    """Without end. While there is no answer, each has an `error` in its place."""
    has_answered = False
    while True:
        began = time.monotonic()
        try:
            found = look(source)
        except (NoPermissionError, AuthenticationError):
            raise
        except (ToolError, redis.RedisError) as error:
            if not (has_answered or isinstance(error, _NoSketch)):
                raise
            found = {**_heading(source), "type": None, "error": without_password(str(error))}
        has_answered = True
        took = time.monotonic() - began
        yield found
        time.sleep(max(WATCH_SECONDS - took, took))  # a costly answer leaves the server a rest


def _heading(source: Source) -> Fields:
    return {**json_text.exact("key", source.key), "time": unix_ms()}


def _look(source: Source) -> Fields:
    [info] = inventory.infos(source.client, [source.key])
    if info is None:
        raise _NoSketch(f"there is no key {shown(source.key)}")
    if info["type"] == b"string":
        raise _NoSketch(f"{shown(source.key)} holds a string, not a sketch")
    whole = inventory.summary(info)
    if source.last is not None:
        if whole.window is None:
            raise ToolError(f"--last needs a window, and {shown(source.key)} has none")
        if source.last > whole.window:
            raise ToolError(f"--last can be at most the window's {whole.window} seconds")
        info = fields(source.read("SKETCH.INFO"))
    found = _heading(source)
    for name in ("type", "memory", "trouble", "window", "slices"):
        found[name] = getattr(whole, name)
    found["last"] = source.last
    if "missing_bytes" in info:
        found["missing_bytes"] = info["missing_bytes"]
    if form := FORMS.get(whole.type):
        found |= forms.READERS[form](source, info)
        if whole.window is not None:
            found["course"] = forms.course(source, form)
    return found
