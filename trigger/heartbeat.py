"""The two heartbeats, and the runner's lease, which they renew.

Each has a thread of its own, so that a store that hangs cannot hold up the beat to the other.
"""

import os
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

from django.conf import settings

from settings.environment import Timing
from tickwork.core.cluster import redis_beats, session
from tickwork.core.cluster.redis_link import RedisLink
from tickwork.core.db.clock import SyncedClock
from tickwork.core.db.database import transactional
from tickwork.core.gateway import nodes
from trigger.runner.clock import lease_clock
from trigger.runner.protocol import Lease


class Heartbeat:
    def __init__(
        self,
        name: str,
        session_id: session.SessionId,
        clock: SyncedClock,
        renew: Callable[[Lease], None],
    ) -> None:
        self.leaving = False
        self.is_refused = False
        self.grants = 0
        self._name = name
        self._session_id = session_id
        self._clock = clock
        self._renew = renew
        self._timing: Timing = settings.TICKWORK_TIMING
        self._redis = RedisLink(settings.TICKWORK_REDIS_URL, rest=0)
        self._lock = threading.Lock()
        self._granted_at = float("-inf")
        self._answering_redis = ""
        # Monitors ask only the server that the node's row names, so only its beats may count.
        self._recorded_redis = ""

    @property
    def is_granted(self) -> bool:
        """Whether the database has granted a lease that still holds."""
        return lease_clock() < self._granted_at + self._timing.lease and not self.is_refused

    def to_database(self) -> None:
        sent, redis_id = lease_clock(), self._answering_redis
        if not self._write(redis_id):
            self.is_refused = True
            return
        with self._lock:
            self._renew(Lease(until=sent + self._timing.lease, granted=True))
            self._granted_at, self._recorded_redis = sent, redis_id
            self.grants += 1
        self._clock.sync()

    def to_redis(self) -> None:
        sent = lease_clock()
        self._answering_redis = server = redis_beats.send(self._redis, self._name)
        with self._lock:
            if server and server == self._recorded_redis and not self.is_refused:
                until = min(sent + self._timing.lease, self._granted_at + self._timing.max_silence)
                self._renew(Lease(until=until, granted=False))

    @transactional
    def _write(self, redis_id: str) -> bool:
        is_alive = nodes.beat(
            self._session_id,
            redis_id=redis_id,
            leaving=self.leaving,
            now=self._clock(),
            load_average=_load_average(),
            disk=_disk(settings.TICKWORK_HOME / "nodes" / self._name),
        )
        with self._lock:
            # Before the commit, which may take effect and never be answered.
            if redis_id != self._recorded_redis:
                self._recorded_redis = ""
        return is_alive


def _load_average() -> float | None:
    try:
        return os.getloadavg()[0]
    except OSError:  # A sandbox may hide it, which is no reason to miss a beat.
        return None


def _disk(folder: Path) -> tuple[int, int] | None:
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return None
    return usage.free, usage.total
