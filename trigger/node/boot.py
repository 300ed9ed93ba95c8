"""When this machine booted."""

import time
from contextlib import suppress
from pathlib import Path

from trigger.runner.clock import lease_clock

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def uptime() -> float:
    """Seconds. A system container's boot id is a file that was mounted there when it started."""
    with suppress(OSError):
        if (own := _BOOT_ID.stat()).st_dev != _BOOT_ID.parent.stat().st_dev:
            return max(0.0, time.time() - own.st_mtime)
    return lease_clock()
