"""The net under the triggers: it catches work that should have moved and did not."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Count, Exists, OuterRef, QuerySet

from tickwork.core import dependencies, events, limits, locking, parents, planning, queue
from tickwork.core.alerts import cluster_checks
from tickwork.core.capacity import Capacity
from tickwork.core.database import BATCH_SIZE, batches, retrying, transactional
from tickwork.core.demands import Amount
from tickwork.core.models import (
    UNFINISHED,
    Attempt,
    Edge,
    EventKind,
    Limit,
    Node,
    NodeState,
    Project,
    QueueEntry,
    Run,
    RunState,
    Stage,
)
from tickwork.core.words import count_of, moment


@retrying
def plan_overdue(now: datetime, *, patience: timedelta) -> None:
    """Record the due times that no trigger did, so that they are accounted for."""
    oldest = planning.next_moment()
    planned = 0
    while (first := planning.next_moment()) and first < now - patience:
        tasks, released = planning.plan_due(now), queue.release_delayed(now)
        planned += len(tasks)
        if not (tasks or released):
            break  # A trigger has locked them, and is at it.
    if planned and oldest:
        message = (
            f"No trigger planned the due times of {count_of(planned, 'task')} "
            f"since {moment(oldest)}, so a monitor did"
        )
        events.track(EventKind.UNPLANNED, {"cluster": message}, now)
    elif Node.objects.filter(state=NodeState.ALIVE, beat_at__gt=now - patience).exists():
        events.track(EventKind.UNPLANNED, {}, now)


@retrying
def note_missing_nodes(now: datetime) -> None:
    """Record each place where runs are queued that no live node would take."""
    capacity = Capacity(now)
    in_line = QueueEntry.objects.filter(stage__in=(Stage.READY, Stage.PARKED))
    kinds = in_line.values_list("target", "user", "millicpus", "memory").distinct()
    lacks = {
        (target, user): lack
        for target, user, millicpus, memory in sorted(kinds)
        if (lack := capacity.lack_of_nodes(target, user, Amount(millicpus, memory)))
    }
    conditions = {
        cluster_checks.name_of_place(*place): f"Runs are waiting: {lack}"
        for place, lack in lacks.items()
    }
    events.track(EventKind.NO_NODE, conditions, now)
    cluster_checks.note_lack_of_nodes(lacks, now)


@retrying
def free_stuck_runs(now: datetime) -> None:
    """Move on the runs that wait for nothing. Only a fault leaves any."""
    freed = sum(_admit(batch) for batch in batches(_limits_with_idle_room()))
    strays = _runs_in(RunState.QUEUED).filter(entry=None)
    if stray_ids := list(strays.values_list("pk", flat=True)[:BATCH_SIZE]):
        freed += _put_back_in_line(stray_ids, now)
    freed += sum(
        _recount(pk, now) for pk in list(_waiting_for_nothing().values_list("pk", flat=True))
    )
    freed += sum(_close(pk, now) for pk in list(_parents_left_open().values_list("run", flat=True)))
    if freed:
        message = f"A monitor freed {count_of(freed, 'run')} that waited for nothing"
        events.record(EventKind.RUNS_FREED, "cluster", message, now)


def _limits_with_idle_room() -> list[int]:
    """A guess without locks, so that a healthy installation's limits are left alone."""
    parked = QueueEntry.objects.filter(stage=Stage.PARKED).values("limit")
    capacities = dict(Limit.objects.filter(pk__in=parked).values_list("pk", "capacity"))
    ready = QueueEntry.objects.filter(stage=Stage.READY, limit__in=capacities)
    ready_counts = dict(ready.values_list("limit").annotate(Count("pk")))
    room = limits.room(capacities)
    return [pk for pk in capacities if pk not in room or room[pk] > ready_counts.get(pk, 0)]


@transactional
def _admit(limit_ids: Sequence[int]) -> int:
    locked = limits.lock(limit_ids)
    uncapped = [limit for limit, capacity in locked.items() if capacity is None]
    needlessly_parked = QueueEntry.objects.filter(limit__in=uncapped, stage=Stage.PARKED)
    return needlessly_parked.update(stage=Stage.READY) + queue.admit(locked)


@transactional
def _put_back_in_line(run_ids: list[int], now: datetime) -> int:
    runs = Run.objects.filter(pk__in=run_ids)
    locked = locking.lock_runs(run_ids)
    strays = list(runs.filter(state=RunState.QUEUED, entry=None).select_related("definition"))
    queue.enqueue(strays, locked, now)
    return len(strays)


def _waiting_for_nothing() -> QuerySet[Run]:
    awaited = Edge.objects.filter(run=OuterRef("pk"), upstream__state__in=UNFINISHED)
    return _runs_in(RunState.WAITING).filter(~Exists(awaited))


@transactional
def _recount(run_id: int, now: datetime) -> int:
    locking.lock_runs([run_id])
    if run := _waiting_for_nothing().filter(pk=run_id).first():
        skipped = dependencies.recount(run, now)
        parents.follow(parents.close_finished(parents.ids_of(skipped), now), now)
    return run is not None


def _parents_left_open() -> QuerySet[Attempt]:
    children = Run.objects.unfinished().filter(parent=OuterRef("run"))
    return Attempt.objects.open().filter(~Exists(children), node=None)


@transactional
def _close(run_id: int, now: datetime) -> int:
    locking.lock_runs([run_id])
    if is_open := _parents_left_open().filter(run=run_id).exists():
        parents.follow(parents.close_finished([run_id], now), now)
    return is_open


def _runs_in(state: RunState) -> QuerySet[Run]:
    """Naming every project lets the database use the index, and not read all of history."""
    projects = list(Project.objects.values_list("pk", flat=True))
    return Run.objects.filter(project__in=projects, state=state)
