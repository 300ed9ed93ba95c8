"""Results that the database has yet to hear of, and how long they can wait.

A report costs as much as several results. So a busy node gathers those that set nothing off, and
fills their slots first. Any other is stored before the next claim, which may take what follows it.
"""

import math
from collections.abc import Callable

from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Ended

# A claim saw that nothing follows its attempt. That is trusted for so long.
SIGHT_LASTS = 0.1
LONGEST_WAIT = 0.05
GOOD_BATCH = 32


class Unreported:
    def __init__(self, clock: Callable[[], float] = lease_clock) -> None:
        self.by_token: dict[str, Ended] = {}
        self.are_awaited = False
        self._clock = clock
        self._due_at = math.inf

    @property
    def patience(self) -> float:
        """For how many more seconds a busy node may gather them."""
        if self.are_awaited or len(self.by_token) >= GOOD_BATCH:
            return 0.0
        return max(0.0, self._due_at - self._clock())

    def add(self, ended: Ended, *, unfollowed_at: float = -math.inf) -> None:
        now = self._clock()
        self.by_token[ended.token] = ended
        self.are_awaited |= now - unfollowed_at > SIGHT_LASTS
        self._due_at = min(self._due_at, now + LONGEST_WAIT)

    def clear(self) -> None:
        self.by_token.clear()
        self.are_awaited, self._due_at = False, math.inf
