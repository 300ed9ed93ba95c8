"""The clock that a trigger and its runner share."""

import time

# Unlike the monotonic clock, the boot clock counts the time that a machine spends suspended.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def lease_clock() -> float:
    """Seconds on a clock that nobody can set, and that restarts when the machine does."""
    return time.clock_gettime(_CLOCK)
