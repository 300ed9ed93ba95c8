"""The troubles of tasks that no ending reveals: late, slow, and no success. A monitor looks."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Min, OuterRef, Q, QuerySet, Subquery

from tickwork.core import hold, reasons, track_record
from tickwork.core.alerts import cases, raising
from tickwork.core.alerts.endings import ENDED_BY_SUCCESS, task_subject
from tickwork.core.alerts.raising import Trouble
from tickwork.core.capacity import Capacity
from tickwork.core.database import batches, retrying, transactional
from tickwork.core.models import (
    Alert,
    AlertEvent,
    Attempt,
    Event,
    EventKind,
    QueueEntry,
    Run,
    RunState,
    Stage,
    Task,
)
from tickwork.core.words import moment, roughly
from tickwork.schedules import format_duration

# A task that is late or slow again within this time is still the same alert.
LINGER = timedelta(hours=1)
SLOW_FACTOR = 3
SLOW_MARGIN = timedelta(minutes=1)
FEWEST_SUCCESSES = 5
ONE_OFF_FORGOTTEN_AFTER = timedelta(days=1)


@retrying
def note_late(now: datetime) -> None:
    """A hold is meant, and a lack of nodes is an alert of its own, so neither counts."""
    runs = [] if hold.current() else _late_runs(now)
    why = reasons.explain(runs, now) if runs else {}
    troubles = [
        _of_run(run, f"is {roughly(now - run.due_at)} late: {why[run.pk]}", why[run.pk])
        for run in runs
    ]
    raising.track(AlertEvent.LATE, troubles, now, linger=LINGER, with_recovery=False)


def _late_runs(now: datetime) -> list[Run]:
    """Each task's first scheduled run that should have started by now."""
    limit = now - timedelta(seconds=settings.TICKWORK_LATE_AFTER)
    if Event.objects.filter(kind=EventKind.RELEASED, created_at__gt=limit).exists():
        return []
    entries = QueueEntry.objects.filter(
        Q(run__not_before=None) | Q(run__not_before__lt=limit),
        stage__in=(Stage.READY, Stage.PARKED),
        due_at__lt=limit,
        run__planned_at__isnull=False,
        run__attempt_count=0,
    )
    if not (lines := list(entries.values_list("run__task", "target", "user").annotate(Min("run")))):
        return []
    capacity = Capacity(now)
    first = [run for _, target, user, run in lines if not capacity.lack_of_nodes(target, user)]
    return list(Run.objects.select_related("definition").in_bulk(first).values())


class SlowRuns:
    """Remembers what is usual for as long as a task executes, as that takes several queries."""

    def __init__(self) -> None:
        self._usual: dict[int, timedelta | None] = {}

    @retrying
    def note(self, now: datetime) -> None:
        attempts = Attempt.objects.open().filter(
            state=RunState.RUNNING, started_at__lt=now - SLOW_MARGIN
        )
        known, self._usual = self._usual, {}
        troubles = []
        for attempt in attempts.select_related("run__task", "run__definition"):
            run, length = attempt.run, now - attempt.started_at
            if run.task is None or run.parent_id:
                continue
            usual = known[run.task.pk] if run.task.pk in known else _usual_length(run.task)
            self._usual[run.task.pk] = known[run.task.pk] = usual
            if usual is not None and length > max(SLOW_FACTOR * usual, usual + SLOW_MARGIN):
                why = f"has run for {roughly(length)}, and usually takes {roughly(usual)}"
                troubles.append(_of_run(run, why, why))
        raising.track(AlertEvent.SLOW, troubles, now, linger=LINGER, with_recovery=False)


def _usual_length(task: Task) -> timedelta | None:
    record = track_record.of(task)
    if len(record.successes) < FEWEST_SUCCESSES:
        return None
    return timedelta(seconds=record.usual_seconds or 0)


def _of_run(run: Run, predicate: str, reason: str) -> Trouble:
    assert run.task_id
    summary = f"{run.definition.task_name} {predicate}"
    return Trouble(run.project_id, task_subject(run.task_id), summary, [cases.of_run(run, reason)])


@retrying
def note_lack_of_success(now: datetime) -> None:
    expecting = (
        Task.objects.existing()
        .filter(definition__json__contains='"expect_success_every":')
        .exclude(definition__json__contains='"expect_success_every":null,')
    )
    alerts = raising.ongoing().filter(event=AlertEvent.NO_SUCCESS)
    if (suspects := list(_lacking_success(expecting, now))) or alerts.exists():
        _confirm(suspects, alerts, now)


@transactional
def _confirm(task_ids: list[int], alerts: QuerySet[Alert], now: datetime) -> None:
    """Look again under the lock, or an alert that a success has just closed would open anew."""
    open_ids = list(alerts.values_list("pk", flat=True))
    list(Alert.objects.filter(pk__in=open_ids).order_by("pk").select_for_update().values_list("pk"))
    troubles = _lacking_success(Task.objects.filter(pk__in=task_ids), now)
    # The success itself announces the recovery.
    raising.track(AlertEvent.NO_SUCCESS, list(troubles.values()), now, with_recovery=False)


def _lacking_success(tasks: QuerySet[Task], now: datetime) -> dict[int, Trouble]:
    successes = Run.objects.filter(task=OuterRef("pk"), state=RunState.SUCCEEDED, shard=None)
    latest = Subquery(successes.order_by("-pk").values("finished_at")[:1])
    troubles = {}
    for task in tasks.select_related("definition").annotate(succeeded_at=latest):
        period, last = task.spec.expect_success_every, task.succeeded_at
        since = max(last or task.created_at, task.created_at)
        start = now - timedelta(seconds=period or 0)
        if period and since < start and not _has_succeeded_since(task, start):
            why = f"its last success was at {moment(last)}" if last else "it has never succeeded"
            why += ", and it is paused" * task.paused
            summary = f"{task.name} has had no success within {format_duration(period)}: {why}"
            case = cases.of_task(task, why)
            troubles[task.pk] = Trouble(task.project_id, task_subject(task.pk), summary, [case])
    return troubles


def _has_succeeded_since(task: Task, start: datetime) -> bool:
    """Of runs that overlap, the newest need not be the last to end."""
    successes = task.runs.filter(state=RunState.SUCCEEDED, shard=None).order_by("-pk")
    return any(
        end and end >= start for end in successes.values_list("finished_at", flat=True)[:100]
    )


@retrying
def close_abandoned(now: datetime) -> None:
    """No success will come for a deleted task, and perhaps none for a one-off run's work."""
    rows = raising.ongoing().filter(event__in=ENDED_BY_SUCCESS)
    old = rows.filter(subject__startswith="work:", seen_at__lt=now - ONE_OFF_FORGOTTEN_AFTER)
    subjects = list(old.values_list("subject", flat=True))
    of_tasks = rows.filter(subject__startswith="task:").values_list("subject", flat=True)
    for ids in batches([int(subject.removeprefix("task:")) for subject in of_tasks]):
        deleted = Task.objects.filter(pk__in=ids).exclude(deleted_at=None)
        subjects += map(task_subject, deleted.values_list("pk", flat=True))
    for batch in batches(subjects):
        transactional(raising.close)(rows.filter(subject__in=batch), now)
