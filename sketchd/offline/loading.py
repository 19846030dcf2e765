"""Turns what DUMP gave into the library's sketch of that type."""

from sketchd.interop import payload
from sketchd.offline.base import ANY_ROOM, Sketch
from sketchd.offline.digests import LogDigest, TDigest
from sketchd.offline.distinct import HyperLogLog, Theta
from sketchd.offline.filters import Bloom, CountingBloom, Cuckoo
from sketchd.offline.frequencies import CountMin, TopK
from sketchd.sketches.core import envelope
from sketchd.sketches.core.codec import DecodeError, Decoder, NewerLayout
from sketchd.sketches.core.contract import NoRoom
from sketchd.sketches.text import Text

_KINDS = Bloom, CountingBloom, Cuckoo, CountMin, TopK, HyperLogLog, Theta, TDigest, LogDigest
_UNFINISHED = "a value that is still being loaded"
_SERVERS_OWN = {b"guard": "a guard", b"partial": _UNFINISHED, b"incoming": _UNFINISHED}


def loads(data: bytes | bytearray | memoryview) -> Sketch:
    """The plain sketch in a payload that `dumps` gave, or DUMP in sketchd or in Redis."""
    if not isinstance(data, (bytes, bytearray, memoryview)):
        hint = ", which is what DUMP gives for a missing key" if data is None else ""
        raise TypeError(f"a payload is bytes, not {type(data).__name__}{hint}")
    data = bytes(data)
    try:
        inner = payload.load_either(data, ANY_ROOM)
    except NoRoom:
        raise DecodeError("the payload is larger than any sketch") from None
    except NewerLayout:
        if what := _needs_server(data):
            raise _not_plain(what) from None
        raise
    for kind in _KINDS:
        if isinstance(inner, kind._STRUCTURE):
            return kind._around(inner)
    if isinstance(inner, Text):
        raise _not_plain("a string")
    raise _not_plain(_needs_server(data))


def _needs_server(data: bytes) -> str | None:
    """What a sound payload holds, by its tag, as only a server imports the loaders for these."""
    tag = Decoder(memoryview(data)[len(envelope.MAGIC) + 1 :]).blob("a sketch's tag")
    return "a window" if tag.startswith(b"windowed-") else _SERVERS_OWN.get(tag)


def _not_plain(what: str | None) -> DecodeError:
    return DecodeError(f"the payload holds {what or 'another value'}, and not a plain sketch")
