"""When to plan: at the next due time, which any change to a task may move."""

from datetime import datetime, timedelta

from tickwork.core import queue
from tickwork.core.planning import planning
from tickwork.core.planning.planning_lock import PlanningLock

# How long to leave due tasks to the trigger that has locked them.
LOCKED_RETRY_DELAY = timedelta(milliseconds=50)


class Planner:
    def __init__(self) -> None:
        self.next_at: datetime | None = None
        self._is_stale = True
        self._lock = PlanningLock()

    def look_again(self) -> None:
        self._is_stale = True

    def step(self, now: datetime) -> bool:
        """Return whether a due time came, so that there may be new work."""
        if self._is_stale:
            self.next_at, self._is_stale = planning.next_moment(), False
        if self.next_at is None or self.next_at > now:
            return False
        if not self._lock.take(self.next_at, now):
            self.next_at = None  # The next poll shows whether the winner did its work.
            return False
        planned = planning.plan_due(now)
        self.next_at, released = planning.next_moment(), 0
        if self.next_at and self.next_at <= now:
            released = queue.release_delayed(now)
            self.next_at = planning.next_moment()
        if self.next_at and self.next_at <= now and not (planned or released):
            self.next_at = now + LOCKED_RETRY_DELAY
        return True
