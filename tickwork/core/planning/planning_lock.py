"""A Redis lock on each due time, so that not all triggers query the database at that moment."""

from datetime import datetime, timedelta

from tickwork.core.cluster.redis_link import impatient_link

# After this, whoever sees the due time plans it: the winner has died, or has much to do.
HEAD_START = timedelta(milliseconds=100)


class PlanningLock:
    def __init__(self) -> None:
        self._won: datetime | None = None

    def take(self, moment: datetime, now: datetime) -> bool:
        """Whether to plan. Without Redis all do, and the tasks' row locks decide."""
        if moment == self._won or now - moment >= HEAD_START:
            return True
        key = f"tickwork:planning:{moment.timestamp()}"
        is_first = impatient_link().ask(lambda r: bool(r.set(key, 1, nx=True, px=2 * HEAD_START)))
        if is_first is False:
            return False
        self._won = moment
        return True
