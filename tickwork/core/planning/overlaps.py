"""What a due time does to the earlier runs of its task that are in its way."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from tickwork.core.alerts import cases, endings, raising
from tickwork.core.db.indexes import along
from tickwork.core.models import (
    UNFINISHED,
    AlertEvent,
    Attempt,
    Cause,
    QueueEntry,
    Run,
    RunState,
    Stage,
    Task,
    Wanted,
)
from tickwork.core.runs import control


def replace_oldest(task: Task, newcomers: int, now: datetime) -> int:
    """End the oldest runs; return how many scheduled ones so ended without executing.

    A requested run that has not started is spared: no due time does its work for it.
    """
    if task.spec.concurrency is None:
        return 0
    is_ready = Q(Q(not_before=None) | Q(not_before__lte=now), state=RunState.QUEUED)
    is_replaceable = _has_open_attempt() | (is_ready & Q(planned_at__isnull=False))
    own = task.runs.unfinished().filter(is_replaceable, parent=None, is_backfill=False)
    live = list(own.exclude(wanted=Wanted.STOPPED).order_by("due_at", "pk"))
    return replace(task, live[: max(0, len(live) + newcomers - task.spec.concurrency)], now)


def replace(task: Task, oldest: list[Run], now: datetime) -> int:
    why = "replaced by a later due time"
    control.end([run.pk for run in oldest], Cause.OVERLAP, why, now, unstarted=RunState.SKIPPED)
    skipped = task.runs.filter(pk__in=[run.pk for run in oldest], state=RunState.SKIPPED)
    return min(task.runs_planned, skipped.exclude(planned_at=None).count())


def _has_open_attempt() -> Q:
    return Q(Exists(Attempt.objects.open().filter(run=OuterRef("pk"))))


def promote_backfill(task: Task) -> None:
    """A backfill ranks below the schedule, and would never start behind one that leaves no gap."""
    parked = QueueEntry.objects.filter(limit=task.limit_id, stage=Stage.PARKED)
    line = along("limit_order", parked).order_by("limit_id", "stage", "rank", "due_at")
    most = task.project.max_priority
    rank = -(task.spec.priority if most is None else min(task.spec.priority, most))
    for entries in (line, line.filter(rank=rank + 1)):
        first = entries.values_list("pk", flat=True).first()
        if first and Run.objects.filter(pk=first, is_backfill=True, priority=None).exists():
            QueueEntry.objects.filter(pk=first).update(rank=rank)
            return


def alert_if_blocked(task: Task, now: datetime) -> None:
    """Tell of a run that makes due times skip, has no timeout running, and is never itself late."""
    long_ago = now - timedelta(seconds=settings.TICKWORK_LATE_AFTER)
    is_paused = Q(_has_open_attempt(), state=RunState.PAUSED, started_at__lt=long_ago)
    has_waited = Q(
        Q(requested_at__lt=long_ago) | Q(attempt_count__gt=0) | Q(parent__isnull=False),
        Q(not_before=None) | Q(not_before__lt=long_ago),
        state=RunState.QUEUED,
        due_at__lt=long_ago,
    )
    own = along("runs_of_task_by_state", task.runs.without_node_runs().filter(is_backfill=False))
    for run in own.filter(is_paused | has_waited, state__in=UNFINISHED)[:1]:
        why = f"run {run.pk} is {'paused' if run.state == RunState.PAUSED else 'still queued'}"
        summary = f"{task.name} skips its due times: {why}"
        case = cases.of_task(task, why)
        case["run"], case["state"] = run.pk, run.state
        trouble = raising.Trouble(task.project_id, endings.task_subject(task.pk), summary, [case])
        raising.tell(raising.note(AlertEvent.LATE, [trouble], now), now)
