"""Whether this node's tasks may execute."""

import math

from trigger.runner.protocol import Lease

FROZEN_SECONDS = 600.0  # How long tasks stay frozen without a lease before they are killed.


class LeaseTerm:
    def __init__(self) -> None:
        self.until = -math.inf

    def renew(self, lease: Lease, now: float) -> None:
        # Beats to two stores can be answered out of order, so a renewal never shortens the term.
        if lease.granted or self.holds(now):
            self.until = max(self.until, lease.until)

    def holds(self, now: float) -> bool:
        return now < self.until

    def is_long_expired(self, now: float) -> bool:
        return now >= self.until + FROZEN_SECONDS
