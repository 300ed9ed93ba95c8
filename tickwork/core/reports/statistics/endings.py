"""What a run or an attempt adds to the statistics, and whose statistics those are."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import OuterRef, Subquery

from tickwork.core.db.database import batches
from tickwork.core.models import Definition, Project, RunState, Scope
from tickwork.core.models.runs import counts_as
from tickwork.core.reports.statistics import tally
from tickwork.core.reports.statistics.histogram import bin_of
from tickwork.schedules.base import EPOCH
from tickwork.spec import jitter
from tickwork.spec.kinds import RunKind
from tickwork.spec.stored import load_spec

MILLISECOND = timedelta(milliseconds=1)


class Subject(NamedTuple):
    project_id: int
    scope: str
    name: str


class Origin(NamedTuple):
    """What the statistics need of a definition."""

    project_id: int
    task_name: str
    group: str | None  # A workflow, a watched job and work that is pinned to a node, have none.
    delay: timedelta  # Its jitter.


def origins(definition_ids: Iterable[int]) -> dict[int, Origin]:
    found = {}
    # Joined, the project could lead the database through all of its definitions.
    name = Subquery(Project.objects.filter(pk=OuterRef("project")).values("name"))
    rows = Definition.objects.values_list("pk", "project", name, "task_name", "json")
    for batch in batches(list(set(definition_ids))):
        for pk, project_id, project, task, stored in rows.filter(pk__in=batch):
            spec = load_spec(stored, is_one_off=not task)
            has_none = spec.node or RunKind.of(spec) in (RunKind.WORKFLOW, RunKind.WATCHED)
            group = None if has_none else spec.group
            found[pk] = Origin(project_id, task, group, jitter.delay(project, task, spec.jitter))
    return found


def milliseconds(instant: datetime) -> int:
    return (instant - EPOCH) // MILLISECOND


class EndedRun(NamedTuple):
    pk: int
    definition_id: int
    task_id: int | None
    parent_id: int | None
    state: str
    due_times: int
    attempt_count: int
    finished_at: datetime

    @staticmethod
    def columns() -> list[str]:
        return ["count" if field == "due_times" else field for field in EndedRun._fields]

    def subjects(self, origin: Origin) -> Iterator[Subject]:
        # A step or a node run is part of its parent's run, unless it is the run of a task.
        if self.task_id or not self.parent_id:
            yield Subject(origin.project_id, Scope.PROJECT, "")
            yield from _task_and_group(origin, self.task_id)

    def counts(self) -> dict[str, int]:
        counts = {tally.RUNS + self.state: counts_as(self.state, self.due_times)}
        if self.attempt_count:
            counts[tally.STARTED_RUNS] = 1
        if self.state == RunState.SUCCEEDED and self.attempt_count > 1:
            counts[tally.SUCCEEDED_ON_RETRY] = 1
        return counts


class Execution(NamedTuple):
    """An attempt, with a little of its run."""

    pk: int
    number: int
    state: str
    cause: str
    late_result: str
    cpu_seconds: float | None
    memory: int
    peak_memory: int | None
    started_at: datetime
    finished_at: Any  # Only an open one has None.
    node: str | None
    definition_id: int
    task_id: int | None
    planned_at: datetime | None

    @staticmethod
    def columns() -> list[str]:
        joined = ["node__name", "run__definition", "run__task", "run__planned_at"]
        return [*Execution._fields[: -len(joined)], *joined]

    @property
    def awaits_late_result(self) -> bool:
        return self.state == RunState.CRASHED and self.cpu_seconds is None and not self.late_result

    @property
    def measured_memory(self) -> int:
        """What it is billed for if it reserved none. A late result may bring this."""
        return 0 if self.memory else self.peak_memory or 0

    def subjects(self, origin: Origin) -> Iterator[Subject]:
        if self.node:
            yield Subject(origin.project_id, Scope.PROJECT, "")
            yield Subject(origin.project_id, Scope.NODE, self.node)
            yield from _task_and_group(origin, self.task_id)
        elif self.task_id:  # A watched job's, or a parent's, whose children count elsewhere.
            yield Subject(origin.project_id, Scope.TASK, origin.task_name)

    def counts(self, origin: Origin) -> dict[str, int]:
        counts = {tally.EXECUTIONS + self.state: 1, **self.reported_counts()}
        if self.state in (RunState.FAILED, RunState.CRASHED):
            counts[tally.CAUSES + self.cause] = 1
        # How long the others ran says more of an operator or a monitor than of the work.
        if self.state in (RunState.SUCCEEDED, RunState.FAILED):
            length = max(0, (self.finished_at - self.started_at) // MILLISECOND)
            counts[tally.DURATION_MS] = length
            counts[f"{tally.DURATIONS}{bin_of(length)}"] = 1
        if self.planned_at and self.number == 1:
            lateness = (self.started_at - self.planned_at - origin.delay) // MILLISECOND
            counts[f"{tally.LATENESS}{bin_of(lateness)}"] = 1
        return counts

    def reported_counts(self) -> dict[str, int]:
        """All that a late result can add to an attempt that is counted already."""
        counts = {tally.CPU_MS: round(self.cpu_seconds * 1000)} if self.cpu_seconds else {}
        if self.late_result:
            counts[tally.LATE_RESULTS] = 1
        if self.late_result.startswith(RunState.SUCCEEDED):
            counts[tally.LATE_SUCCESSES] = 1
        return counts


def _task_and_group(origin: Origin, task_id: int | None) -> Iterator[Subject]:
    if task_id:
        yield Subject(origin.project_id, Scope.TASK, origin.task_name)
    if origin.group:
        yield Subject(origin.project_id, Scope.GROUP, origin.group)
