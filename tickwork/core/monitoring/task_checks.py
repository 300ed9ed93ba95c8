"""A monitor's checks for what no ending reveals: a task is late, slow, or has had no success."""

from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.db.models import Case, OuterRef, Q, QuerySet, Subquery, When

from tickwork.common.words import moment, roughly
from tickwork.core.alerts import cases, raising
from tickwork.core.alerts.endings import ENDED_BY_SUCCESS, task_subject
from tickwork.core.alerts.raising import Trouble
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.batched_scan import BatchedScan
from tickwork.core.db.database import batches, retrying, transactional
from tickwork.core.db.indexes import along, newest_first
from tickwork.core.models import (
    Alert,
    AlertEvent,
    Approval,
    Attempt,
    Cause,
    Event,
    EventKind,
    Listing,
    Run,
    RunState,
    Task,
)
from tickwork.core.planning import hold
from tickwork.core.reports import reasons, track_record
from tickwork.core.reports.track_record import TrackRecord
from tickwork.core.sql import backlog
from tickwork.schedules import format_duration

# A task that is late or slow again within this time is still the same alert.
LINGER = timedelta(hours=1)
MOST_NEW = 1000  # Any more that become late between two looks are left to the lap.
TASKS_PER_BATCH = 500
SLOW_FACTOR = 3
SLOW_MARGIN = timedelta(minutes=1)
FEWEST_SUCCESSES = 5
# With too few successes to judge by, a run that costs due times is slow after this long.
BLOCKING_FOR = timedelta(hours=1)
ONE_OFF_FORGOTTEN_AFTER = timedelta(days=1)


class LateRuns:
    """Looks at the runs that have just become late, and at a batch of all that are queued."""

    def __init__(self) -> None:
        self._scan = BatchedScan(Run)
        self._looked_until: datetime | None = None
        self._noted: set[int] = set()  # The tasks whose first late run this lap has met.

    @retrying
    def note(self, now: datetime) -> None:
        """A hold is deliberate, and a lack of nodes is an alert of its own, so neither counts."""
        limit = now - timedelta(seconds=settings.TICKWORK_LATE_AFTER)
        columns: list[Case | str] = [
            _task_if_late(limit),
            "entry__target",
            "entry__user",
            "entry__capability",
        ]
        queued = backlog.runs_by_project(RunState.QUEUED)
        with self._scan.next_batch(queued, columns, now) as batch:
            noted = set() if batch.starts_lap else self._noted
            rows = batch.rows
            if self._looked_until and not (batch.starts_lap and batch.ends_lap):
                newly = Run.objects.filter(due_at__gte=self._looked_until, due_at__lt=limit)
                rows = [*rows, *newly.order_by("due_at").values_list("pk", *columns)[:MOST_NEW]]
            late = [row for row in rows if row[1] and row[1] not in noted]
            runs = _first_of_each_task(late, now) if late and not _was_held(limit) else []
            why = reasons.explain(runs, now)
            troubles = [
                _of_run(run, f"is {roughly(now - run.due_at)} late: {why[run.pk]}", why[run.pk])
                for run in runs
            ]
            linger = max(LINGER, batch.all_seen_within)
            raising.track(AlertEvent.LATE, troubles, now, linger=linger, with_recovery=False)
        self._looked_until = limit
        self._noted = noted | {run.task_id for run in runs if run.task_id}


def _task_if_late(limit: datetime) -> Case:
    """For a query of runs: the task of a scheduled one that should have started by now."""
    is_late = Q(
        Q(not_before=None) | Q(not_before__lt=limit),
        entry__stage__in=backlog.IN_LINE,
        due_at__lt=limit,
        planned_at__isnull=False,
        attempt_count=0,
    )
    return Case(When(is_late, "task"))


def _was_held(since: datetime) -> bool:
    releases = Event.objects.filter(kind=EventKind.RELEASED, created_at__gt=since)
    return bool(hold.current()) or releases.exists()


def _first_of_each_task(late: list[tuple[int, int, str, str, str]], now: datetime) -> list[Run]:
    lack_of_nodes = cache(Capacity(now).lack_of_nodes)
    firsts: dict[int, int] = {}
    for run_id, task_id, target, user, capability in sorted(late):
        if not lack_of_nodes(target, user, capability=capability):
            firsts.setdefault(task_id, run_id)
    return list(Run.objects.select_related("definition").in_bulk(firsts.values()).values())


class _Usual(NamedTuple):
    length: timedelta
    is_sure: bool

    @classmethod
    def of(cls, record: TrackRecord) -> "_Usual":
        length = timedelta(seconds=record.usual_seconds or 0)
        return cls(length, is_sure=len(record.successes) >= FEWEST_SUCCESSES)


class SlowRuns:
    """Remembers what is usual for as long as a task executes, as that takes several queries."""

    def __init__(self) -> None:
        self._usual: dict[int, _Usual] = {}

    @retrying
    def note(self, now: datetime) -> None:
        attempts = Attempt.objects.open().filter(
            state=RunState.RUNNING, started_at__lt=now - SLOW_MARGIN
        )
        known, self._usual = self._usual, {}
        troubles = []
        for attempt in attempts.select_related("run__task", "run__definition"):
            run, length = attempt.run, now - attempt.started_at
            if run.task is None or run.is_node_run:
                continue
            usual = known.get(run.task.pk) or _Usual.of(track_record.of(run.task))
            self._usual[run.task.pk] = known[run.task.pk] = usual
            why = _why_slow(attempt, length, usual)
            if why and _why_slow(attempt, _time_since_approvals(attempt, now), usual):
                troubles.append(_of_run(run, why, why))
        raising.track(AlertEvent.SLOW, troubles, now, linger=LINGER, with_recovery=False)


def _time_since_approvals(attempt: Attempt, now: datetime) -> timedelta:
    """To wait for a person is not to be slow, and has an alert of its own."""
    asked = Approval.objects.filter(outermost=attempt.run.outermost)
    ends = [end or now for end in asked.values_list("run__finished_at", flat=True)]
    return now - max([attempt.started_at, *ends])


def _why_slow(attempt: Attempt, length: timedelta, usual: _Usual) -> str:
    if length <= max(SLOW_FACTOR * usual.length, usual.length + SLOW_MARGIN):
        return ""
    if usual.is_sure and not attempt.run.parent_id:  # A step leaves this to its workflow.
        return f"has run for {roughly(length)}, and usually takes {roughly(usual.length)}"
    if length > BLOCKING_FOR and _may_block_for_ever(attempt):
        return f"has run for {roughly(length)} with no timeout, and its due times are skipped"
    return ""


def _may_block_for_ever(attempt: Attempt) -> bool:
    run: Run = attempt.run
    if run.definition.spec.timeout or run.is_backfill:
        return False
    since = Run.objects.filter(task=run.task_id, planned_at__gt=attempt.started_at)
    return since.filter(state=RunState.SKIPPED, cause=Cause.OVERLAP).exists()


def _of_run(run: Run, predicate: str, reason: str) -> Trouble:
    assert run.task_id
    summary = f"{run.definition.task_name} {predicate}"
    return Trouble(run.project_id, task_subject(run.task_id), summary, [cases.of_run(run, reason)])


class LackOfSuccess:
    """Looks at a batch of the tasks that expect a success."""

    def __init__(self) -> None:
        self._scan = BatchedScan(Listing, TASKS_PER_BATCH)

    @retrying
    def note(self, now: datetime) -> None:
        expecting = Listing.objects.filter(expects_success__in=[True])
        expecting = along("listings_expecting", expecting).order_by("expects_success", "task_id")
        with self._scan.next_batch({0: expecting}, [], now) as batch:
            tasks = Task.objects.existing().filter(pk__in=[pk for (pk,) in batch.rows])
            alerts = raising.ongoing().filter(event=AlertEvent.NO_SUCCESS)
            if (suspects := list(_lacking_success(tasks, now))) or alerts.exists():
                _confirm(suspects, alerts, batch.all_seen_within, now)


@transactional
def _confirm(
    task_ids: list[int], alerts: QuerySet[Alert], linger: timedelta, now: datetime
) -> None:
    """Look again under the lock, or an alert that a success has just closed would open anew."""
    theirs = alerts.filter(subject__in=list(map(task_subject, task_ids)))
    open_ids = list(theirs.values_list("pk", flat=True))
    list(Alert.objects.filter(pk__in=open_ids).order_by("pk").select_for_update().values_list("pk"))
    troubles = list(_lacking_success(Task.objects.filter(pk__in=task_ids), now).values())
    # The success itself announces the recovery.
    raising.track(AlertEvent.NO_SUCCESS, troubles, now, linger=linger, with_recovery=False)


def _lacking_success(tasks: QuerySet[Task], now: datetime) -> dict[int, Trouble]:
    latest = Subquery(_successes(OuterRef("pk")).values("finished_at")[:1])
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
    ends = _successes(task.pk).values_list("finished_at", flat=True)
    return any(end and end >= start for end in ends[:100])


def _successes(task: int | OuterRef) -> QuerySet[Run]:
    return newest_first(Run.objects.without_node_runs(), task=task, state=RunState.SUCCEEDED)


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
