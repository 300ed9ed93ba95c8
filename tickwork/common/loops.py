"""What keeps a process's loops going through outages."""

import logging
import random
import threading
import time
from collections.abc import Callable

from tickwork.common.errors import Forbidden, Outage

logger = logging.getLogger(__name__)

FIRST_WAIT = 0.1


class Backoff:
    """Tries one kind of work, and after each failure leaves it alone for longer."""

    def __init__(
        self, work_name: str, longest_wait: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._name = work_name
        self._longest_wait = longest_wait
        self._clock = clock
        self._failures = 0
        self._resume_at = 0.0

    @property
    def wait(self) -> float:
        return max(0.0, self._resume_at - self._clock())

    @property
    def is_failing(self) -> bool:
        return self._failures > 0

    def attempt(self, work: Callable[[], object]) -> bool:
        """Do the work, unless it is too soon; return whether it is done."""
        if self.wait:
            return False
        try:
            work()
        except Exception as error:
            self.fail(error)
            return False
        self.succeed()
        return True

    def succeed(self) -> None:
        if self._failures:
            logger.info("%s works again", self._name)
        self._failures = 0

    def fail(self, error: Exception) -> None:
        if not self._failures and isinstance(error, (Outage, Forbidden)):  # Neither is a bug.
            logger.warning("%s must wait. %s", self._name, error)
        elif not self._failures:
            logger.error("%s failed, and will be tried again", self._name, exc_info=error)
        ceiling = min(FIRST_WAIT * 2 ** min(self._failures, 16), self._longest_wait)
        self._resume_at = self._clock() + random.uniform(ceiling / 2, ceiling)
        self._failures += 1


class Loop:
    """A thread that calls `step` at every interval, and sooner when woken."""

    def __init__(
        self,
        name: str,
        step: Callable[[], object],
        interval: float,
        backoff: Backoff,
        on_exit: Callable[[], None],
    ) -> None:
        self.name, self.step, self.interval = name, step, interval
        self._backoff = backoff
        self._on_exit = on_exit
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
            next_at = time.monotonic() + self.interval
            done = self._backoff.attempt(self.step)
            self._sleep(next_at - time.monotonic() if done else self._backoff.wait)
            self._woken.clear()
        self._on_exit()

    def _sleep(self, seconds: float) -> bool:
        """Return whether it was woken."""
        return self._woken.wait(seconds)
