"""Builds sketches where the data lies, with no server, so that only the sketches are sent.

    seen = Bloom(error=0.01, capacity=1_000_000)
    seen.add_many(user_ids)
    client.restore("seen", 0, merge([seen, *others]).dumps())

This package owns the supported names. Each class drives the structure that the server uses.
"""

from sketchd.offline.base import FullError, Sketch, merge
from sketchd.offline.digests import LogDigest, TDigest
from sketchd.offline.distinct import HyperLogLog, Theta
from sketchd.offline.filters import Bloom, CountingBloom, Cuckoo
from sketchd.offline.frequencies import CountMin, TopK
from sketchd.offline.loading import loads
from sketchd.sketches.core.codec import DecodeError
from sketchd.sketches.core.contract import SketchError

__all__ = [
    "Bloom",
    "CountMin",
    "CountingBloom",
    "Cuckoo",
    "DecodeError",
    "FullError",
    "HyperLogLog",
    "LogDigest",
    "Sketch",
    "SketchError",
    "TDigest",
    "Theta",
    "TopK",
    "loads",
    "merge",
]
