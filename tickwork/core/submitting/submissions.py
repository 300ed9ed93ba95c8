"""From checked requests to runs in the queue, many at a time and all or none."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.common.names import is_name
from tickwork.core import queue
from tickwork.core.audit.audit_states import of_work
from tickwork.core.definitions import definitions, needs
from tickwork.core.models import Definition, Project, Run, RunState
from tickwork.core.projects import allowances
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.workflows import dependencies, upstreams
from tickwork.core.sql import bulk, locking
from tickwork.core.sql import tasks as task_sql
from tickwork.spec import params
from tickwork.spec.params import Values
from tickwork.spec.ping import why_not_run
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import Priority, RunId, UtcInstant

MAX_AFTER = 1000
MAX_EDGES = 10_000


class RunRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    params: Values = {}
    priority: Priority | None = None
    not_before: UtcInstant | None = None
    after: list[RunId] = Field([], max_length=MAX_AFTER)


AS_DEFINED = RunRequest()


@dataclass(frozen=True)
class Submission:
    what: str | TaskSpec | Definition  # A task's name, or a one-off run's work.
    request: RunRequest = AS_DEFINED
    due_at: datetime | None = None
    carries_on: int | None = None
    is_backfill: bool = False
    timezone: str = ""
    rerun_of: int | None = None
    expired_upstreams: Sequence[upstreams.Copy] = ()


@contextmanager
def as_item(index: int | None) -> Iterator[None]:
    """Make an error say which item of a batch it is about."""
    try:
        yield
    except (Invalid, NotFound) as error:
        if index is None:
            raise
        detail = error if isinstance(error, Invalid) else f"task: {error}"
        raise Invalid({"runs": f"Item {index + 1}, {detail}"}) from None


def place(
    project: Project,
    submissions: Sequence[Submission],
    *,
    by: str,
    now: datetime,
    is_batch: bool = False,
) -> list[Run]:
    """Create a run for each submission, inside the caller's transaction."""
    if sum(len(submission.request.after) for submission in submissions) > MAX_EDGES:
        raise Invalid({"runs": f"The lists of `after` may hold at most {MAX_EDGES:,} ids in all."})
    with allowances.queueing(project, len(submissions)):
        return _create(_RunFactory(project, submissions, by, now), submissions, now, is_batch)


def _create(
    factory: "_RunFactory", submissions: Sequence[Submission], now: datetime, is_batch: bool
) -> list[Run]:
    runs = []
    for index, submission in enumerate(submissions):
        with as_item(index if is_batch else None):
            runs.append(factory.run_for(submission))
    bulk.insert(runs)
    queue.enqueue([run for run in runs if run.state == RunState.QUEUED], factory.limits, now)
    pairs = zip(runs, submissions, strict=True)
    links = [
        (run, factory.upstreams[pk])
        for run, submission in pairs
        for pk in set(submission.request.after)
    ]
    end_runs(dependencies.link(links, now), now)
    return runs


class _RunFactory:
    """Holds the locks of all that a list of submissions names."""

    def __init__(
        self, project: Project, submissions: Sequence[Submission], by: str, now: datetime
    ) -> None:
        self._project, self._by, self._now = project, by, now
        self._one_offs: dict[str, Definition] = {}
        names = {s.what for s in submissions if isinstance(s.what, str) and is_name(s.what)}
        tasks = task_sql.lock_tasks(project.pk, names) if names else []
        self._tasks = {task.name: task for task in tasks}
        self.limits = task_sql.lock_limits_of(tasks)
        self.upstreams: dict[int, Run] = {}
        if after := {pk for submission in submissions for pk in submission.request.after}:
            named = Run.objects.filter(project=project, pk__in=after)
            locking.lock_rows(list(named.values_list("pk", flat=True)))
            self.upstreams = {run.pk: run for run in named}

    def run_for(self, submission: Submission) -> Run:
        request = submission.request
        if unknown := set(request.after) - self.upstreams.keys():
            raise Invalid({"after": f"There is no run {min(unknown)}."})
        # A rerun's priority was allowed once, so it is capped and not refused.
        if not submission.rerun_of:
            allowances.require_priority(self._project, request.priority)
        run = self._blank_run(submission)
        run.project, run.max_priority = self._project, self._project.max_priority
        run.not_before = request.not_before
        run.due_at = submission.due_at or max(self._now, run.not_before or self._now)
        run.priority, run.requested_by, run.requested_at = request.priority, self._by, self._now
        run.carries_on_id, run.is_backfill = submission.carries_on, submission.is_backfill
        run.rerun_of_id, run.timezone = submission.rerun_of, submission.timezone
        run.expired_upstreams = list(submission.expired_upstreams) or None
        dependencies.wait_for(run, len(set(request.after)))
        return run

    def _blank_run(self, submission: Submission) -> Run:
        what, given = submission.what, submission.request.params
        if isinstance(what, str):
            if (task := self._tasks.get(what)) is None:
                raise NotFound(f"There is no task named {what!r}.")
            if task.spec.ping:
                raise Conflict(why_not_run(what))
            return Run.of(task, params=params.check(task.spec.params, given))
        definition = what if isinstance(what, Definition) else self._define(what)
        return Run(
            project=self._project, definition=definition, state=RunState.QUEUED, params=given
        )

    def _define(self, spec: TaskSpec) -> Definition:
        if (text := spec.model_dump_json()) not in self._one_offs:
            needs.require(self._project, spec, is_task=False)
            self._one_offs[text] = definitions.store(
                self._project, spec, number=None, by=self._by, now=self._now
            )
        return self._one_offs[text]


def of_submission(submission: Submission) -> dict[str, Any]:
    work = of_work(submission.what) if isinstance(submission.what, TaskSpec) else {}
    work.pop("params", None)  # A one-off run declares just those that it is given.
    return work | submission.request.model_dump(mode="json", exclude_defaults=True)
