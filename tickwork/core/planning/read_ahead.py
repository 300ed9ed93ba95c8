"""Reading definitions just before their tasks are due, so that no due time waits for that.

A definition never changes, and nothing is decided here: planning looks at each task afresh.
"""

from datetime import datetime, timedelta

from tickwork.core.db.database import retrying
from tickwork.core.planning.planning import TASKS_A_PASS
from tickwork.core.sql import tasks as task_sql
from tickwork.spec import forward_compat

AHEAD = timedelta(seconds=1)  # Longer than a poll's interval, so it needs no wake-up of its own.


class ReadAhead:
    def __init__(self) -> None:
        self._read_until: datetime | None = None

    def step(self, next_at: datetime, now: datetime) -> None:
        """It queries only if a due time is near, and then at most once in `AHEAD`."""
        is_read = self._read_until is not None and now < self._read_until
        if next_at <= now + AHEAD and not is_read:
            self._read_until = now + AHEAD
            _read(self._read_until)


@retrying
def _read(until: datetime) -> None:
    for definition in task_sql.definitions_due(until, TASKS_A_PASS):
        forward_compat.is_known(definition)  # This parses it.
