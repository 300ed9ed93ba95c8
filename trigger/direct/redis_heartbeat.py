"""A trigger's second heartbeat, which carries its lease through an outage of the database.

It has a thread of its own, so that a store that hangs cannot hold up the beat to the other.
"""

import threading
from collections.abc import Callable

from settings.environment import Timing
from tickwork.core.cluster import redis_beats
from tickwork.core.cluster.redis_link import RedisLink
from trigger.runner.clock import lease_clock


class RedisHeartbeat:
    def __init__(
        self, name: str, url: str | None, timing: Timing, extend: Callable[[float], None]
    ) -> None:
        self.answering_server = ""
        self._name = name
        self._timing = timing
        self._extend = extend
        self._redis = RedisLink(url, rest=0)
        self._lock = threading.Lock()
        self._granted_at = float("-inf")
        # Monitors ask only the server that the node's row names, so only its beats may count.
        self._recorded_server = ""

    def beat(self) -> None:
        sent = lease_clock()
        self.answering_server = server = redis_beats.send(self._redis, self._name)
        with self._lock:
            if server and server == self._recorded_server:
                longest = self._granted_at + self._timing.max_silence
                self._extend(min(sent + self._timing.lease, longest))

    def before_commit(self, server: str) -> None:
        """Of a beat that names this server. The commit may take effect and never be answered."""
        with self._lock:
            if server != self._recorded_server:
                self._recorded_server = ""

    def after_grant(self, server: str, sent: float) -> None:
        with self._lock:
            self._recorded_server, self._granted_at = server, sent
