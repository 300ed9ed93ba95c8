"""Which of a task's unfinished runs stand in the way of its next due time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from tickwork.core.models import Task
from tickwork.core.sql import loads
from tickwork.core.sql.loads import Kind

RUNS_COUNTED = 1000  # With more unfinished in a pass, each task's are counted only so far.


@dataclass(frozen=True)
class Load:
    """A backfill's runs are in none of these counts."""

    executing: int = 0
    paused: int = 0  # How many of those that execute are paused.
    ready: int = 0
    queued: int = 0  # What counts towards `max_queued`.
    is_backfilling: bool = False
    is_stalled: bool = False  # See `stalls`.
    room_in_project: int | None = None
    is_cut: bool = False  # The counts may have stopped short, though past the task's limits.

    @property
    def overlapping(self) -> int:
        """What counts towards `overlap`."""
        if self.is_stalled:
            return 0
        # A run that waits for a backfill's to end must not cost the schedule its next due time.
        return self.executing + (0 if self.is_backfilling else self.ready)


IDLE = Load()


def of_tasks(tasks: Sequence[Task], now: datetime) -> dict[int, Load]:
    counts = loads.count_first([task.pk for task in tasks], RUNS_COUNTED, now)
    most = {}
    if sum(count for *_, count in counts) == RUNS_COUNTED:
        # Past both of a task's limits, the number changes nothing.
        most = {t.pk: max(t.spec.max_queued, t.spec.concurrency or 0) for t in tasks}
        counts = loads.count_each(most, now)
    kinds: defaultdict[int, Counter[Kind]] = defaultdict(Counter)
    for task_id, kind, count in counts:
        kinds[task_id][kind] += count
    busy = {pk: _load(runs, most.get(pk)) for pk, runs in kinds.items()}
    return {task.pk: busy.get(task.pk, IDLE) for task in tasks}


def _load(runs: Counter[Kind], most: int | None) -> Load:
    return Load(
        executing=runs[Kind.EXECUTING] + runs[Kind.PAUSED],
        paused=runs[Kind.PAUSED],
        ready=runs[Kind.READY],
        queued=runs[Kind.READY] + runs[Kind.DELAYED],
        is_backfilling=bool(runs[Kind.BACKFILLING]),
        is_cut=most is not None and runs.total() >= most,
    )
