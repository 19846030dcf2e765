"""A Bloom filter that forgets.

It never denies an item that was added within the window. Each of the n + 1 slices is a whole filter
for the full capacity at error/(n + 1), so the chance that any admits another item is below the
error asked for. An add goes to its own slice whatever the others hold, which renews the item.

Layout "windowed-bloom" 1: real error, then a ring of "bloom".
"""

from operator import attrgetter

from sketchd import cpu
from sketchd.sketches.bloom.limits import ADDED, PRESENT
from sketchd.sketches.bloom.structure import Bloom
from sketchd.sketches.core import codec, hashing
from sketchd.sketches.core.contract import Info, Plan, Sketch
from sketchd.sketches.core.items import Items
from sketchd.sketches.core.slices import Span
from sketchd.sketches.core.spending import spend
from sketchd.sketches.core.window import Window


class WindowedBloom(Window):
    TAG = "windowed-bloom"
    KIND = Bloom
    PARAMETERS = attrgetter("parameters")

    @staticmethod
    def plan_for(span: Span, error: float, capacity: int, expansion: int = 2) -> Plan:
        part = Bloom.plan(error / (span.slices + 1), capacity, expansion)
        whole = Plan({**part.info, "target_error": error}, part.build)
        return WindowedBloom.plan(span, whole, (error,))

    @staticmethod
    def read_header(source: codec.Decoder) -> tuple[float, ...]:
        return (source.real("the error rate", 5e-324, 1 - 2**-53),)

    def forget(self) -> None:
        # An item's first probe is the same in every slice that has not scaled.
        self._bits: int = self.head.sketch.layers()[0].bits

    def insert(self, items: Items) -> None:
        self._outdated = 0  # the items added that a later slice has already
        Window.insert(self, items)
        if self._outdated:
            written = self.live[self.place]
            written.renewed = min(written.renewed + self._outdated, 2**62)

    def write(self, sketch: Sketch, items: Items) -> None:
        hashes = items.hashes()
        if self.place < 0:
            sketch.doubles = self.head.sketch.doubles  # type: ignore[attr-defined]
        sketch.insert(items)
        for at in range(items.count):
            if self.recalled is None:
                self.prefetch_ahead(hashes, at, items.count)
            if items.answers[at] != ADDED:
                continue
            if self.recalled is None:
                place = self._newest_with(hashes[2 * at], hashes[2 * at + 1], self.place)
            else:
                place = self.recalled.answers[at]
            if place >= 0:
                last_seen = self.live[place]
                if last_seen.number < self.aimed:
                    last_seen.renewed += last_seen.renewed < 2**62
                else:
                    self._outdated += 1
                items.answers[at] = PRESENT

    def merging_effort(self) -> int:
        return 8 * len(self.live)

    def recall(self, items: Items) -> None:
        self._find(items, self.place)

    def query(self, items: Items) -> None:
        self._find(items, -1)
        for at in range(items.count):
            items.answers[at] = items.answers[at] >= 0

    def _find(self, items: Items, besides: int) -> None:
        hashes = items.hashes()
        for at in range(items.count):
            spend(100 * len(self.live))
            self.prefetch_ahead(hashes, at, items.count)
            items.answers[at] = self._newest_with(hashes[2 * at], hashes[2 * at + 1], besides)

    def _newest_with(self, first: int, second: int, besides: int) -> int:
        """The place of the first live slice that has the item, other than `besides`; or −1."""
        bit = hashing.probe(first, second, 0, self._bits)
        live = self.live
        for at in range(len(live)):
            if at == besides:
                continue
            each = live[at]
            bloom = each.sketch
            if bloom.newest.older is None and not bloom.newest.words[bit >> 6] >> (bit & 63) & 1:
                continue
            if bloom.has(first, second):
                return at
        return -1

    def foresee(self, item: Items) -> None:
        hashes = item.hashes()
        self.head.sketch.prefetch(hashes[0], hashes[1])
        self.prefetch(hashes[0], hashes[1])

    def prefetch(self, first: int, second: int) -> None:
        """A slice is mostly far below its capacity, so one probe settles it."""
        bit = hashing.probe(first, second, 0, self._bits)
        for each in self.live:
            bloom = each.sketch
            if bloom.newest.older is None:
                cpu.prefetch(bloom.newest.words, bit >> 3)
            else:
                bloom.prefetch(first, second)

    def describe(self) -> Info:
        blank = self.head.sketch.blank_info()
        live = [sketch.info() for sketch in self.sketches()]
        whole = {**blank, "target_error": self.header[0]}
        for name in ("capacity", "fill", "bits", "hashes", "layers"):
            whole[name] = max([info[name] for info in live or [blank]])
        for info, each in zip(live, self.live, strict=True):
            whole["items"] = min(whole["items"] + max(0, info["items"] - each.renewed), 2**63 - 1)
            whole["current_error"] += (1.0 - whole["current_error"]) * info["current_error"]
        return whole


codec.register(WindowedBloom.TAG, 1, WindowedBloom.load)
