"""Freezing a project, and thawing it again. No trigger knows of this: only rows change.

Each task's next time is put aside, and each run that waits is paused. A copy of those rows is
frozen too, so starting the copy and cancelling the move are the same thaw.
"""

import time
from collections.abc import Callable, Sequence

from django.db.models import Case, F, Q, QuerySet, When

from tickwork.common.errors import Conflict
from tickwork.common.words import count_of
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import (
    BATCH_SIZE,
    IDS_AT_ONCE,
    batches,
    retrying,
    then_resting,
    transactional,
)
from tickwork.core.maintenance.retention.kept import OUTPUT_AWAITED_FOR
from tickwork.core.maintenance.retention.terms import cutoff
from tickwork.core.maintenance.transfer.paging import pages
from tickwork.core.maintenance.transfer.parts import TASKS
from tickwork.core.models import (
    Attempt,
    AuditEntry,
    Project,
    Run,
    RunState,
    Task,
    Wanted,
)
from tickwork.core.monitoring import unannounced
from tickwork.core.planning import planning
from tickwork.core.planning.watched_jobs import edits
from tickwork.core.projects import quotas
from tickwork.core.reports.statistics import rolling
from tickwork.core.runs import control
from tickwork.core.runs.workflows import cleanup
from tickwork.spec.kinds import RunKind

# This also tells the runs that a thaw resumes from those that somebody has paused.
REASON = "its project is being moved to another installation"
LOOK_EVERY = 0.2
RUNS_SHOWN = 5


def freeze(
    project: Project, *, wait: float, may_lose_output: bool, on_wait: Callable[[str], None]
) -> str:
    """Wait until nothing executes, and all is stored and counted; return the fingerprint."""
    deadline = time.monotonic() + wait

    def wait_for(obstacle: Callable[[], str]) -> None:
        while what := obstacle():
            if time.monotonic() >= deadline:
                raise Conflict(f"Gave up waiting for {what}.")
            on_wait(what)
            time.sleep(LOOK_EVERY)

    before, after = "", fingerprint(project)
    while before != after:  # A last request may have rescheduled a task that was already frozen.
        _put_times_aside(project)
        wait_for(lambda: _hold_back(project))
        wait_for(lambda: _unstarted_listeners(project))
        if not may_lose_output:
            wait_for(_LateOutput(project).describe)
        _count_endings(project)
        before, after = after, fingerprint(project)
    return after


def _put_times_aside(project: Project) -> None:
    for ids in TASKS.ids(project.pk):
        planned = Task.objects.filter(pk__in=ids, next_at__isnull=False)
        with then_resting():
            transactional(planned.update)(frozen_next_at=F("next_at"), next_at=None)


def _hold_back(project: Project) -> str:
    """Say what still executes. Its end may queue a retry, so this is repeated."""
    # A broadcast's runs are for this installation's nodes, so one that has begun is waited for.
    going = Run.objects.without_node_runs().filter(project=project, wanted=Wanted.RUNNING)
    # So is a clean-up, as its workflow is being stopped and cannot be paused.
    cleaning = cleanup.workflows_involved(project.pk)
    going = going.exclude(parent__in=cleaning)
    parents = Attempt.objects.open_in(project.pk).of_parents().filter(run__wanted=Wanted.RUNNING)
    workflows = [
        attempt.run_id
        for attempt in parents.select_related("run__definition")
        if attempt.run.kind is not RunKind.BROADCAST and attempt.run_id not in cleaning
    ]
    for state in (RunState.WAITING, RunState.QUEUED):
        while ids := list(going.filter(state=state).values_list("pk", flat=True)[:IDS_AT_ONCE]):
            with then_resting():
                control.hold_back(ids, REASON)
    for batch in batches(workflows, IDS_AT_ONCE):
        control.hold_back(batch, REASON)
    return f"{_listed(busy)} to end" if (busy := _busy(project)) else ""


@retrying
def _busy(project: Project) -> list[int]:
    """In one query, or a run could slip from one kind into the other between two."""
    unheld = Run.objects.unfinished().filter(project=project).exclude(wanted=Wanted.PAUSED)
    # A watched job's run moves as it is: its end will be reported to the other installation.
    unheld = unheld.exclude(attempts__rid__isnull=False)
    executing = Attempt.objects.open_in(project.pk).on_nodes()
    return sorted(pk for (pk,) in unheld.values_list("pk").union(executing.values_list("run")))


def _unstarted_listeners(project: Project) -> str:
    """Only this installation's monitors know that an error has kept them from starting."""
    runs = unannounced.runs_of(project)
    return f"a monitor to start the tasks that listen to {_listed(runs)}" if runs else ""


class _LateOutput:
    """It searches the recent attempts once, and then only watches those that it found."""

    def __init__(self, project: Project) -> None:
        since = cutoff(OUTPUT_AWAITED_FOR, database_now())
        self._attempts = Attempt.objects.filter(run__project=project, finished_at__gte=since)

    @retrying
    def describe(self) -> str:
        incomplete = self._attempts.with_log_complete().filter(Q(log_complete=False))
        if not (found := list(incomplete.values_list("pk", "run", "node__name"))):
            return ""
        if len(found) <= BATCH_SIZE:
            self._attempts = Attempt.objects.filter(pk__in=[pk for pk, _, _ in found])
        return (
            f"the output of {_listed(sorted({run for _, run, _ in found}))} from node "
            f"{found[0][2]}. If that is gone for good, add --lose-output"
        )


def _listed(run_ids: Sequence[int]) -> str:
    more = ", ..." if len(run_ids) > RUNS_SHOWN else ""
    return f"{count_of(len(run_ids), 'run')} ({', '.join(map(str, run_ids[:RUNS_SHOWN]))}{more})"


def _count_endings(project: Project) -> None:
    """If a monitor counted one during the export, the file would have it twice or not at all."""
    while _has_uncounted(project):
        if not rolling.roll_up(database_now()):
            time.sleep(LOOK_EVERY / 10)


@retrying
def _has_uncounted(project: Project) -> bool:
    runs, *attempts = rolling.uncounted()
    # With `+ 0`, the project's index cannot lead a query through all of its history.
    owned = [
        runs.alias(owner=F("project") + 0),
        *(rows.alias(owner=F("run__project") + 0) for rows in attempts),
    ]
    return any(rows.filter(owner=project.pk).exists() for rows in owned)


@retrying
def fingerprint(project: Project) -> str:
    """It differs once a request that was let in just before the freeze has changed anything.

    Such a request adds a run or an audit entry, and a frozen project's never expire.
    """
    counts = (model.objects.filter(project=project).count() for model in (Run, AuditEntry))
    return " ".join(map(str, counts))


def thaw(project: Project) -> None:
    """Runs first, so that a due time finds its task's line as it was."""
    transactional(quotas.changed)(project)
    held = Run.objects.filter(project=project, wanted=Wanted.PAUSED, reason=REASON)
    # Workflows before their steps, or a step's retry would be paused with its parent.
    _let_go(held.filter(pk__in=Attempt.objects.open_in(project.pk).values("run")))
    _let_go(held.filter(state=RunState.PAUSED))
    for page in TASKS.ids(project.pk):
        for ids in batches(page, planning.TASKS_A_PASS):
            with then_resting():
                _put_times_back(ids)


def _let_go(runs: QuerySet[Run]) -> None:
    for page in pages(runs):
        for ids in batches(page, IDS_AT_ONCE):
            with then_resting():
                control.let_go(ids, database_now())


@transactional
def _put_times_back(task_ids: Sequence[int]) -> None:
    # A last request may have changed a task after its time was put aside.
    is_changed = Q(next_at__isnull=False) | Q(deleted_at__isnull=False)
    next_at = Case(
        When(is_changed, then="next_at"),
        When(paused=True, then="paused_until"),
        default="frozen_next_at",
    )
    frozen = Task.objects.filter(pk__in=task_ids, frozen_next_at__isnull=False)
    thawed = list(frozen.values_list("pk", flat=True))
    frozen.update(next_at=next_at, frozen_next_at=None)
    edits.thaw(task_ids, database_now())
    planning.catch_up_after_stall(thawed, REASON, database_now())
    wake_triggers(Notification.CHANGE)
