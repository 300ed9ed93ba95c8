"""How a task's latest runs went, at a cost that does not grow with its history."""

from dataclasses import dataclass
from statistics import median

from tickwork.core.db.indexes import newest_first
from tickwork.core.models import Run, RunState, Task

RUNS_COUNTED = 50
# A run that was stopped, skipped or missed says nothing of whether the task works.
COUNTED_STATES = (RunState.SUCCEEDED, RunState.FAILED, RunState.CRASHED)


@dataclass(frozen=True)
class TrackRecord:
    runs: list[Run]  # Oldest first.

    @property
    def successes(self) -> list[Run]:
        return [run for run in self.runs if run.state == RunState.SUCCEEDED]

    @property
    def success_percent(self) -> int | None:
        return 100 * len(self.successes) // len(self.runs) if self.runs else None

    @property
    def usual_seconds(self) -> float | None:
        """The median of the successes, as failures often end early."""
        lengths = [seconds_of(run) for run in self.successes if run.started_at]
        return median(lengths) if lengths else None


def of(task: Task) -> TrackRecord:
    whole_runs = Run.objects.without_node_runs()
    # One state at a time is the order of an index, so nothing is sorted.
    by_state = (
        newest_first(whole_runs, task=task.pk, state=state)[:RUNS_COUNTED]
        for state in COUNTED_STATES
    )
    runs = sorted((run for rows in by_state for run in rows), key=lambda run: run.pk)
    return TrackRecord(runs[-RUNS_COUNTED:])


def seconds_of(run: Run) -> float:
    if not (run.started_at and run.finished_at):
        return 0
    return max(0, (run.finished_at - run.started_at).total_seconds())
