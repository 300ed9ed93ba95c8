"""The clock that a trigger and its runner share."""

import time
from functools import partial

# Seconds on a clock that nobody can set, and that restarts when the machine does. Unlike the
# monotonic clock, it counts the time that a machine spends suspended.
lease_clock = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
