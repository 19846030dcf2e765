"""Which sketch a Redis DUMP payload holds, and which sketches go back as one."""

from collections.abc import Callable

from sketchd import cpu
from sketchd.interop import rdb
from sketchd.sketches.codec import DecodeError
from sketchd.sketches.contract import Sketch
from sketchd.sketches.text import Text

# By module type: the version of its encoding, and its reader.
_MODULES: dict[str, tuple[int, Callable[[rdb.Reader], Sketch]]] = {}


def load(payload: bytes, room: int) -> Sketch:
    source = rdb.Reader(payload, room)
    sketch: Sketch
    if source.kind == rdb.STRING:
        sketch = Text(bytes(source.string("the string")))
    elif source.kind == rdb.MODULE:
        sketch = _read_module(source)
    else:
        raise DecodeError(f"Bad data format: RDB type {source.kind} is no string and no sketch")
    source.finish()
    return sketch


def _read_module(source: rdb.Reader) -> Sketch:
    name, version = source.module()
    if name not in _MODULES:
        raise DecodeError(f"Bad data format: the module type {name} is no sketch")
    known, read = _MODULES[name]
    if version != known:
        raise DecodeError(f"{name} has encoding version {version}, and sketchd reads only {known}")
    return read(source)


def dump(sketch: Sketch, write: Callable[[cpu.Bytes], object]) -> bool:
    """Write the sketch's payload, or nothing and give False if Redis has no form for it."""
    if not isinstance(sketch, Text):
        return False
    out = rdb.Writer(write, rdb.STRING)
    out.string(sketch.value)
    out.finish()
    return True
