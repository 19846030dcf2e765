"""Which sketch a Redis DUMP payload holds, and which sketches go back as one."""

from collections.abc import Callable
from typing import Any

from sketchd import cpu
from sketchd.interop import bloom_formats, cuckoo_formats, hyperloglog, rdb, summary_formats
from sketchd.sketches.bloom.redis_layout import RedisBloom
from sketchd.sketches.core import envelope
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.count_min.redis_layout import RedisCountMin
from sketchd.sketches.cuckoo.redis_layout import RedisCuckoo

# Each module type's encoding version, and its reader.
_MODULES: dict[str, tuple[int, Callable[[rdb.Reader], Sketch]]] = {
    "MBbloom--": (4, bloom_formats.read),
    "MBbloomCF": (4, cuckoo_formats.read),
    "CMSk-TYPE": (0, summary_formats.read_count_min),
    "TopK-TYPE": (0, summary_formats.read_top_k),
    "TDIS-TYPE": (0, summary_formats.read_tdigest),
}
_WRITERS: dict[type[Sketch], Callable[[Any, rdb.Writer], None]] = {
    RedisBloom: bloom_formats.write,
    RedisCuckoo: cuckoo_formats.write,
    RedisCountMin: summary_formats.write_count_min,
}


def load_either(payload: cpu.Bytes, room: int) -> Sketch:
    """What RESTORE takes: Redis's format or sketchd's."""
    return (envelope.unseal if envelope.is_sealed(payload) else load)(payload, room)


def dump_either(sketch: Sketch, write: Callable[[cpu.Bytes], object]) -> None:
    """What DUMP gives: Redis's format if it has one for the sketch, or else sketchd's."""
    if not dump(sketch, write):
        envelope.seal(sketch, write)


def load(payload: cpu.Bytes, room: int) -> Sketch:
    source = rdb.Reader(payload, room)
    if source.kind == rdb.STRING:
        sketch = hyperloglog.from_string(source.string("the string"))
    elif source.kind == rdb.MODULE:
        sketch = _read_module(source)
    else:
        raise DecodeError(f"Bad data format: RDB type {source.kind} is no string and no sketch")
    source.finish()
    return sketch


def _read_module(source: rdb.Reader) -> Sketch:
    name, version = source.module()
    check_module(name, version)
    return _MODULES[name][1](source)


def check_module(name: str, version: int) -> None:
    if name not in _MODULES:
        raise DecodeError(f"Bad data format: the module type {name} is no sketch")
    known = _MODULES[name][0]
    if version != known:
        raise DecodeError(f"{name} has encoding version {version}, and sketchd reads only {known}")


def dump(sketch: Sketch, write: Callable[[cpu.Bytes], object]) -> bool:
    """Write the sketch's payload, or nothing and give False if Redis has no form for it."""
    if type(sketch) in _WRITERS:
        out = rdb.Writer(write, rdb.MODULE)
        out.module(sketch.redis_type(), _MODULES[sketch.redis_type()][0])
        _WRITERS[type(sketch)](sketch, out)
    elif (string := hyperloglog.to_string(sketch)) is not None:
        out = rdb.Writer(write, rdb.STRING)
        out.string(string)
    else:
        return False
    out.finish()
    return True
