"""Loops whose work uses the database."""

import time
from collections.abc import Callable

from django.conf import settings
from django.db import connection

from tickwork.common import loops
from tickwork.common.errors import Outage
from tickwork.core.db.database import OUTAGES, explain, seconds_until_idle


class Backoff(loops.Backoff):
    def __init__(self, work_name: str, clock: Callable[[], float] = time.monotonic) -> None:
        # Never longer than a heartbeat, or the end of an outage would look like a crash.
        super().__init__(work_name, settings.TICKWORK_TIMING.heartbeat, clock)

    def fail(self, error: Exception) -> None:
        connection.close()
        super().fail(Outage(explain(error)) if isinstance(error, OUTAGES) else error)


class Loop(loops.Loop):
    def __init__(self, name: str, step: Callable[[], object], interval: float) -> None:
        # `connection` stands for the calling thread's, so its method is looked up there.
        super().__init__(name, step, interval, Backoff(name), lambda: connection.close())

    def _sleep(self, seconds: float) -> bool:
        """Close an idle connection before the server does, which would log that as a fault."""
        wake_at = time.monotonic() + seconds
        if (left := seconds_until_idle()) < seconds and not super()._sleep(left):
            connection.close()
        return super()._sleep(wake_at - time.monotonic())
