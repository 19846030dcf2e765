"""What the guards of one engine share: the rule's present ruling, and what it needs to hear."""

import math
from collections.abc import Callable

from sketchd.trust.leases import Leases
from sketchd.trust.stamps import Stamps

NEVER = -math.inf

_NOTICE_SECONDS = 0.05  # one notice covers the adds of this long


class Deposed(Exception):
    """Another server has taken this one's place, and would lack the add. Nothing has changed."""


class Verdict:
    """None of it is stored. Times are monotonic seconds."""

    def __init__(self, set_aside: Callable[[int], None] | None = None) -> None:
        self.doubt = ""  # while there is a reason here, no guard is trusted
        self.is_primary = False  # and so adds come from clients, not from a log
        self.is_deposed = False
        self.logs_every_add = False
        self.seconds = 0.0  # the time of the request that is running
        self.term_ends = math.inf  # in a cluster; from then on another server may take adds
        self.stamps = Stamps()
        self.leases = Leases(set_aside or _nothing)

        self.added_at = NEVER  # the latest add that a successor has not been told of
        self.noticed_until = NEVER
        self.give_notice: Callable[[float], None] = _nothing  # of a new such time, before an add

        self.absent = 0  # items looked up, by their answer
        self.maybe = 0
        self.untrusted = 0

    def admit_add(self) -> bool:
        """Comes before any add that is meant for a guard. True if it must be logged regardless.

        An add that sets no bit still has to be in every rebuild that began before it.
        """
        if self.is_deposed:
            raise Deposed
        if self.is_primary:
            self.added_at = self.seconds
            if self.seconds > self.noticed_until:
                self.give_notice(self.seconds + _NOTICE_SECONDS)
                self.noticed_until = self.seconds + _NOTICE_SECONDS
        return self.logs_every_add

    def write_failed(self) -> None:
        """No guard answers until the commit has stopped the server, or revoked their trust."""
        self.doubt = "a write has just failed midway"


def _nothing(amount: float) -> None:
    pass
