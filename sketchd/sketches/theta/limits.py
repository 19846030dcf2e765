"""What compiled modules share."""

MIN_K, DEFAULT_K, MAX_K = 16, 16_384, 2**20
MAX_THETA = 2**63 - 1  # stands for 1: every item is kept
SEED = 9001


def most_hashes(k: int) -> int:
    """As many as DataSketches ever keeps at that K."""
    return k * 15 // 8
