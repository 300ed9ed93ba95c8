"""Planning due times for a cluster whose only live nodes are agents, which do not plan."""

import time
from collections.abc import Callable
from datetime import datetime

from tickwork.core.db.database import retrying
from tickwork.core.models import Node, NodeKind, NodeState
from tickwork.core.planning.planner import Planner

INTERVAL = 0.5


class StandbyPlanner:
    def __init__(self, clock: Callable[[], datetime]) -> None:
        self._clock = clock
        self._planner = Planner()

    def step(self) -> None:
        """Plan all that falls due before the next step, each at its time."""
        if not _has_only_agents():
            return
        ends_at = time.monotonic() + INTERVAL
        self._planner.look_again()
        while time.monotonic() < ends_at:
            self._planner.step(self._clock())
            if not self._planner.next_at:
                return
            wait = (self._planner.next_at - self._clock()).total_seconds()
            if time.monotonic() + wait > ends_at:
                return
            time.sleep(max(0.0, wait))


@retrying
def _has_only_agents() -> bool:
    live = Node.objects.filter(state=NodeState.ALIVE)
    return not live.filter(kind=NodeKind.TRIGGER).exists() and live.exists()
