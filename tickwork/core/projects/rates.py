"""Rates, such as the quota of API requests a second: each is a bucket that refills evenly.

Redis keeps the bucket for all web nodes. Without it, each process keeps its own.

The `limits` package (5.8) has only windows, which do not refill evenly: at 4 a second, each of its
strategies let nothing through half a second after a burst, where this bucket lets 2 through.
"""

import functools
import threading
import time
from collections.abc import Callable

from tickwork.common.errors import TooFast
from tickwork.common.words import count_of
from tickwork.core.cluster.redis_link import ImpatientLink, impatient_link
from tickwork.core.models import Project

KEY = "tickwork:rate:{}"

# By the server's clock, as the web nodes' may differ. A bucket that has expired is a full one.
_TAKE = """
local rate, most, time = tonumber(ARGV[1]), tonumber(ARGV[2]), redis.call('TIME')
local now = time[1] + time[2] / 1e6
local left, at = unpack(redis.call('HMGET', KEYS[1], 'left', 'at'))
left = math.min(most, (left or most) + math.max(0, now - (at or now)) * rate)
if left < 1 then return 0 end
redis.call('HSET', KEYS[1], 'left', left - 1, 'at', string.format('%.6f', now))
redis.call('PEXPIRE', KEYS[1], math.ceil(1000 * most / rate))
return 1
"""


class Limiter:
    def __init__(self, link: ImpatientLink, steady: Callable[[], float] = time.monotonic) -> None:
        self._link, self._steady = link, steady
        self._buckets: dict[int | str, tuple[float, float]] = {}  # What was left, and when.
        self._lock = threading.Lock()

    def take(self, bucket: int | str, rate: int, burst: int | None = None) -> bool:
        """It holds `burst`, or else one second's worth. A project's is named by its id."""
        most = burst or rate
        shared = self._link.ask(lambda redis: redis.eval(_TAKE, 1, KEY.format(bucket), rate, most))
        return self._take_own(bucket, rate, most) if shared is None else bool(shared)

    def _take_own(self, bucket: int | str, rate: int, most: int) -> bool:
        with self._lock:
            now = self._steady()
            left, at = self._buckets.get(bucket, (most, now))
            if (left := min(most, left + (now - at) * rate)) < 1:
                return False
            self._buckets[bucket] = left - 1, now
            return True


def count_request(project: Project) -> None:
    """Raises `TooFast` if the project has no request left. A refused one does not count."""
    rate = project.max_rate
    if rate is not None and not _limiter(impatient_link()).take(project.pk, rate):
        may = f"The project {project.name} may make {count_of(rate, 'request')} a second."
        raise TooFast(f"{may} Try again in a second.")


def allows(bucket: str, rate: int, *, burst: int) -> bool:
    return _limiter(impatient_link()).take(bucket, rate, burst)


@functools.cache
def _limiter(link: ImpatientLink) -> Limiter:
    return Limiter(link)
