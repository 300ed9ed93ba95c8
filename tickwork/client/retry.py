"""How long to wait between tries, and when to give up."""

import random
import time
from collections.abc import Callable
from datetime import UTC, datetime

from tickwork.client.errors import ClientError

FIRST_DELAY = 0.2
LONGEST_DELAY = 5.0
FIRST_POLL = 0.1
SLOWEST_POLL = 1.0


class RetryBudget:
    def __init__(self, seconds: float, on_retry: Callable[[ClientError], None] | None) -> None:
        self._on_retry = on_retry
        self._deadline = time.monotonic() + seconds
        self._delay = FIRST_DELAY

    def wait(self, error: ClientError, at_least: float) -> bool:
        """Sleep before another try, or return False if that try would come too late."""
        left = self._deadline - time.monotonic()
        if at_least >= left:
            return False
        if self._on_retry:
            self._on_retry(error)
            self._on_retry = None
        # With jitter, so that the clients that one outage stopped do not all return together.
        time.sleep(min(left, at_least + self._delay * random.uniform(0.5, 1)))
        self._delay = min(2 * self._delay, LONGEST_DELAY)
        return True


class Polling:
    """Looks again soon at first, and less often while nothing happens."""

    def __init__(self) -> None:
        self._delay = FIRST_POLL

    def sleep(self) -> float:
        slept, self._delay = self._delay, min(1.5 * self._delay, SLOWEST_POLL)
        time.sleep(slept)
        return slept


def retry_after(header: str) -> float:
    """The seconds that a `Retry-After` asks for, as a number or a date; 0 if it is neither."""
    from email.utils import parsedate_to_datetime

    if header.isascii() and header.isdigit():
        return float(header)
    try:
        return max(0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError, OverflowError):
        return 0
