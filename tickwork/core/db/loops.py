"""What keeps a role's loops going through outages."""

import logging
import random
import threading
import time
from collections.abc import Callable

from django.conf import settings
from django.db import connection

from tickwork.core.db.database import OUTAGES, explain

logger = logging.getLogger(__name__)

FIRST_WAIT = 0.1


class Backoff:
    """Tries one kind of work, and after each failure leaves it alone for longer."""

    def __init__(self, work_name: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._name = work_name
        self._clock = clock
        self._failures = 0
        self._resume_at = 0.0

    @property
    def wait(self) -> float:
        return max(0.0, self._resume_at - self._clock())

    def attempt(self, work: Callable[[], object]) -> bool:
        """Do the work, unless it is too soon; return whether it is done."""
        if self.wait:
            return False
        try:
            work()
        except Exception as error:
            self._fail(error)
            return False
        if self._failures:
            logger.info("%s works again", self._name)
        self._failures = 0
        return True

    def _fail(self, error: Exception) -> None:
        connection.close()
        if not self._failures and isinstance(error, OUTAGES):
            logger.warning("%s must wait. %s", self._name, explain(error))
        elif not self._failures:
            logger.error("%s failed, and will be tried again", self._name, exc_info=error)
        # Never longer than a heartbeat, or the end of an outage would look like a crash.
        ceiling = min(FIRST_WAIT * 2 ** min(self._failures, 16), settings.TICKWORK_TIMING.heartbeat)
        self._resume_at = self._clock() + random.uniform(ceiling / 2, ceiling)
        self._failures += 1


class Loop:
    """A thread that calls `step` at every interval, and sooner when woken."""

    def __init__(self, name: str, step: Callable[[], object], interval: float) -> None:
        self.name, self.step = name, step
        self._interval = interval
        self._backoff = Backoff(name)
        self._woken = threading.Event()
        self._stopped = False
        # A daemon, so that a call to a hung server cannot hold up an exit.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, wait: float = 0.0) -> None:
        """Make the step in progress the last one, and wait a limited time for it to end."""
        self._stopped = True
        self.wake()
        self._thread.join(wait)

    def _run(self) -> None:
        while not self._stopped:
            next_at = time.monotonic() + self._interval
            done = self._backoff.attempt(self.step)
            self._woken.wait(next_at - time.monotonic() if done else self._backoff.wait)
            self._woken.clear()
        connection.close()
