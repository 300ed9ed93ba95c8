"""Old names of what is in `tickwork.core.sql`, until the last callers have changed."""

from tickwork.core.sql.attempts import attempts_with_runs, dependants_of, owners_of_attempts
from tickwork.core.sql.queue import first_parked, move_entries, ready_and_parked
from tickwork.core.sql.tasks import add_definitions, lock_tasks, steps_of

__all__ = [
    "add_definitions",
    "attempts_with_runs",
    "dependants_of",
    "first_parked",
    "lock_tasks",
    "move_entries",
    "owners_of_attempts",
    "ready_and_parked",
    "steps_of",
]
