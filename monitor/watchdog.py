"""Finding crashed nodes."""

import logging
from collections.abc import Callable
from datetime import datetime

from tickwork.core.cluster import services
from tickwork.core.cluster.redis_link import RedisLink
from tickwork.core.gateway import liveness
from tickwork.core.models import Role

logger = logging.getLogger(__name__)


class Watchdog:
    def __init__(
        self, name: str, link: RedisLink, monotonic: Callable[[], float], interval: float
    ) -> None:
        self._name = name
        self._monotonic = monotonic
        self._detector = liveness.CrashDetector(link, monotonic, interval)
        self._connected_since: float | None = None

    @property
    def connected_for(self) -> float:
        """Seconds since the last outage, or since the start."""
        since = self._connected_since
        return 0.0 if since is None else self._monotonic() - since

    def step(self, clock: Callable[[], datetime]) -> None:
        try:
            # A database that refuses this beat refuses the triggers' too, even if it can be read.
            services.beat(Role.MONITOR, self._name, clock())
            crashed = self._detector.look(clock())
        except Exception:
            self._detector.skip_interval()
            self._connected_since = None
            raise
        if self._connected_since is None:
            self._connected_since = self._monotonic()
        for node in crashed:
            logger.warning("Node %s has stopped beating, and is declared crashed", node.name)
