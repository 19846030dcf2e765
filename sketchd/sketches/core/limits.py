"""Numbers that several families share."""

MAX_TOTAL = 2**63 - 1  # of all that one sketch has counted
CACHED_BYTES = 1 << 18  # a smaller table stays in the cache, and is not worth a prefetch
LARGE_TABLE = 4 << 20  # from this size a table has huge pages, and is warmed before a batch
SLICE_OBJECT = 80  # the bytes that a window takes for a slice, besides its sketch
