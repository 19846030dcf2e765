"""BF.DEBUG and CF.DEBUG: a filter's dimensions, as the lines of text that Redis gives."""

import math

from sketchd.commands.framework import windows
from sketchd.commands.framework.arguments import Key
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import CommandError
from sketchd.interop.chunks import INCOMPLETE, PartialFilter
from sketchd.pacing import pace
from sketchd.sketches.bloom.chain import Chain
from sketchd.sketches.bloom.interface import Filter
from sketchd.sketches.bloom.window import WindowedBloom
from sketchd.sketches.core.contract import Sketch
from sketchd.sketches.cuckoo.structure import Cuckoo
from sketchd.trust.guard import Guard

bloom_command = Family("bf")
cuckoo_command = Family("cf")

_LAYER_EFFORT = 3  # microseconds
_CUCKOO_LINE = (
    "bktsize:{bucket_size} buckets:{buckets} items:{items} deletes:{deletes} filters:{layers} "
    "max_iterations:{max_iterations} expansion:{expansion}"
)


def _chains(bloom: Sketch) -> list[Chain]:
    if isinstance(bloom, Chain):
        return [bloom]
    if isinstance(bloom, Guard):
        shown = bloom.live or bloom.next
        return [shown] if shown else []
    if isinstance(bloom, WindowedBloom):
        return bloom.sketches()
    raise CommandError(f"ERR {INCOMPLETE}")


def _layer_lines(chain: Chain) -> list[bytes]:
    lines = []
    for number, layer in enumerate(chain.layers(), 1):
        share = math.ldexp(chain.error, -number) if chain.expansion else chain.error
        lines.append(
            f"bytes:{layer.bits // 8} bits:{layer.bits} hashes:{layer.hashes} hashwidth:64 "
            f"capacity:{layer.capacity} size:{layer.items} "
            f"ratio:{layer.shape.error or share:g}".encode()
        )
    return lines


def _bloom_lines(bloom: Sketch) -> list[bytes]:
    lines = [f"size:{bloom.info()['items']}".encode()]
    for chain in _chains(bloom):
        pace()
        lines += _layer_lines(chain)
    return lines


@bloom_command("BF.DEBUG", "Describe each layer of a Bloom filter.", Key(), windowed=True)
def bf_debug(call: Call) -> None:
    """The first line is `size:` and what `BF.CARD` gives. Each layer, oldest first, then has a line
    with its `bytes`, `bits`, `hashes`, `hashwidth` (always 64), `capacity`, `size` (its items) and
    `ratio` (its share of the error rate).

    A guard gives the layers of the filter that `BF.INFO` describes, and a window those of each
    live slice, newest first.
    """
    bloom = windows.existing(call, Filter, WindowedBloom, "ERR not found")
    effort = _LAYER_EFFORT * sum([len(chain.layers()) for chain in _chains(bloom)])
    call.reply.value(windows.read(call, bloom, effort, _bloom_lines))


@cuckoo_command("CF.DEBUG", "Describe a cuckoo filter in one line.", Key())
def cf_debug(call: Call) -> None:
    """It has the figures of `CF.INFO`, as `bktsize`, `buckets`, `items`, `deletes`, `filters`,
    `max_iterations` and `expansion`.
    """
    if isinstance(call.value_at(1), PartialFilter):
        raise CommandError(f"ERR {INCOMPLETE}")
    call.reply.bulk(_CUCKOO_LINE.format_map(call.existing(Cuckoo).info()).encode())
