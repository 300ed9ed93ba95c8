"""The quota of API requests a second: a bucket that holds one second's worth, and refills evenly.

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
local rate, time = tonumber(ARGV[1]), redis.call('TIME')
local now = time[1] + time[2] / 1e6
local left, at = unpack(redis.call('HMGET', KEYS[1], 'left', 'at'))
left = math.min(rate, (left or rate) + math.max(0, now - (at or now)) * rate)
if left < 1 then return 0 end
redis.call('HSET', KEYS[1], 'left', left - 1, 'at', string.format('%.6f', now))
redis.call('PEXPIRE', KEYS[1], 1000)
return 1
"""


class Limiter:
    def __init__(self, link: ImpatientLink, steady: Callable[[], float] = time.monotonic) -> None:
        self._link, self._steady = link, steady
        self._buckets: dict[int, tuple[float, float]] = {}  # What was left, and when.
        self._lock = threading.Lock()

    def take(self, project_id: int, rate: int) -> bool:
        shared = self._link.ask(lambda redis: redis.eval(_TAKE, 1, KEY.format(project_id), rate))
        return self._take_own(project_id, rate) if shared is None else bool(shared)

    def _take_own(self, project_id: int, rate: int) -> bool:
        with self._lock:
            now = self._steady()
            left, at = self._buckets.get(project_id, (rate, now))
            if (left := min(rate, left + (now - at) * rate)) < 1:
                return False
            self._buckets[project_id] = left - 1, now
            return True


def count_request(project: Project) -> None:
    """Raises `TooFast` if the project has no request left. A refused one does not count."""
    rate = project.max_rate
    if rate is not None and not _limiter(impatient_link()).take(project.pk, rate):
        may = f"The project {project.name} may make {count_of(rate, 'request')} a second."
        raise TooFast(f"{may} Try again in a second.")


@functools.cache
def _limiter(link: ImpatientLink) -> Limiter:
    return Limiter(link)
