"""Reading runs back, for the API and the pages. Nothing here changes anything."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from django.db.models import F, Model, QuerySet

from tickwork.core import reasons
from tickwork.core.models import Attempt, Edge, Project, Run, RunState, Task
from tickwork.core.names import is_name

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    next: int | None  # The `before` of the following page, if there is one.


def page(rows: QuerySet[M], *, before: int | None, limit: int) -> Page[M]:
    """The newest rows with ids below `before`. Rows added meanwhile shift no later page."""
    if before is not None:
        rows = rows.filter(pk__lt=before)
    found = list(rows.order_by("-pk")[: limit + 1])
    return Page(found[:limit], found[limit - 1].pk if len(found) > limit else None)


def runs(
    project: Project,
    *,
    task: str | None = None,
    state: str | None = None,
    parent: int | None = None,
) -> QuerySet[Run]:
    """A project's runs, those of deleted tasks too."""
    # Joined, the task's table could lead the query, and MySQL would sort all of history.
    rows = Run.objects.prefetch_related("task", "project")
    if state is not None:
        rows = rows.filter(state=state)
    if parent is not None:
        rows = rows.filter(parent=parent)
    if task is None and state is None:
        # By the project's index, MySQL would reach an old page through all the newer runs.
        return rows.alias(owner=F("project") + 0).filter(owner=project.pk)
    if task is None:
        return rows.filter(project=project)
    named = Task.objects.filter(project=project, name=task).first() if is_name(task) else None
    return rows.filter(task=named) if named else rows.none()


def without_children(rows: QuerySet[Run]) -> QuerySet[Run]:
    # Asked for a null parent, MySQL could choose that index, and sort all of history.
    return rows.filter(step="")


def doer_of(run: Run) -> Run:
    """The run that did this one's work: itself, or the original of a step that a rerun kept."""
    is_kept = run.state == RunState.SUCCEEDED and not run.attempt_count
    return run.carries_on if is_kept and run.carries_on else run


@dataclass(frozen=True)
class RunReport:
    run: Run
    reason: str
    attempts: list[Attempt]  # Oldest first, each with its node and script version loaded.
    after: list[int]  # The runs that it comes after.

    @property
    def last_attempt(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def log_complete(self) -> bool:
        """Whether the run has finished, and the output of all its attempts has arrived."""
        return self.run.is_finished and all(map(has_whole_log, self.attempts))

    @property
    def log_expired(self) -> bool:
        return any(attempt.log_expired for attempt in self.attempts)


def has_whole_log(attempt: Attempt) -> bool:
    """For an attempt of a `RunReport`."""
    return bool(vars(attempt)["log_complete"])


def report(runs: Sequence[Run], now: datetime) -> list[RunReport]:
    """Each run with its reason, attempts and upstream runs, in a fixed number of queries."""
    attempts = defaultdict(list)
    rows = Attempt.objects.filter(run__in=runs).with_log_complete()
    for attempt in rows.select_related("node", "script_version").order_by("number"):
        attempts[attempt.run_id].append(attempt)
    after = defaultdict(list)
    edges = Edge.objects.filter(run__in=runs).order_by("run", "upstream")
    for run_id, upstream_id in edges.values_list("run", "upstream"):
        after[run_id].append(upstream_id)
    reason = reasons.explain(runs, now)
    return [RunReport(run, reason[run.pk], attempts[run.pk], after[run.pk]) for run in runs]
