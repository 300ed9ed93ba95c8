"""How long to wait between tries, and when to give up."""

import random
import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

FIRST_DELAY = 0.2
LONGEST_DELAY = 5.0


class Patience:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._delay = FIRST_DELAY

    def wait(self, at_least: float = 0) -> bool:
        """Sleep before another try, or return False if that try would come too late."""
        left = self._deadline - time.monotonic()
        if at_least >= left:
            return False
        # With jitter, so that the clients that one outage stopped do not all return together.
        time.sleep(min(left, at_least + self._delay * random.uniform(0.5, 1)))
        self._delay = min(2 * self._delay, LONGEST_DELAY)
        return True


def retry_after(header: str) -> float:
    """The seconds that a `Retry-After` asks for, as a number or a date; 0 if it is neither."""
    if header.isascii() and header.isdigit():
        return float(header)
    try:
        return max(0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError, OverflowError):
        return 0
