"""Quantiles with a guarantee, from logarithmic buckets."""

from sketchd.sketches.log_digest.structure import LogDigest

__all__ = ["LogDigest"]
