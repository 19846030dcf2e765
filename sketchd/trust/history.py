"""History ids. Two servers with one id and one offset hold the same bytes.

An id is 40 hex digits. It changes whenever a server starts to write as a primary:

    12  the lineage, which every descendant of one primary shares
     8  how many promotions there have been
    10  random at each promotion
    10  random at each promotion, and at each restart of a primary; zeros once writes were lost
"""

import re
from collections.abc import Callable

PATTERN = re.compile(rb"[0-9a-f]{40}")
NO_HISTORY = "0" * 40

_LINEAGE, _PROMOTIONS, _REIGN = slice(12), slice(12, 20), slice(30)
_LOST = "0" * 10


def first(random_bytes: Callable[[int], bytes]) -> str:
    return random_bytes(6).hex() + "0" * 8 + random_bytes(10).hex()


def after_restart(history: str, random_bytes: Callable[[int], bytes]) -> str:
    return history[_REIGN] + random_bytes(5).hex()


def after_promotion(history: str, random_bytes: Callable[[int], bytes]) -> str:
    count = (promotions(history) + 1) % 2**32
    return f"{history[_LINEAGE]}{count:08x}{random_bytes(10).hex()}"


def promotions(history: str) -> int:
    return int(history[_PROMOTIONS], 16)


def after_loss(history: str) -> str:
    """The data may be from before a promotion, so it proves nothing."""
    return history and history[_REIGN] + _LOST


def is_witness(theirs: str, ours: str) -> bool:
    """Whether its holder has followed the primary of `ours`, and no other since."""
    return theirs[_REIGN] == ours[_REIGN] and not theirs.endswith(_LOST)


def is_rival(theirs: str, ours: str) -> bool:
    """Whether it comes of a promotion that `ours` knows nothing of."""
    return (
        theirs[_LINEAGE] == ours[_LINEAGE]
        and theirs[_PROMOTIONS] >= ours[_PROMOTIONS]
        and theirs[_REIGN] != ours[_REIGN]
    )
