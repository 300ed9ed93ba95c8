"""The net under the triggers: it catches work that should have moved and did not."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Count

from tickwork.core import events, limits, planning, queue
from tickwork.core.capacity import Capacity
from tickwork.core.database import BATCH_SIZE, batches, retrying, transactional
from tickwork.core.models import (
    EventKind,
    Limit,
    Node,
    NodeState,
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
    lacks = {
        f"{target} user:{user}" if user else target: f"Runs are waiting: {lack}"
        for target, user in in_line.values_list("target", "user").distinct()
        if (lack := capacity.lack_of_nodes(target, user))
    }
    events.track(EventKind.NO_NODE, lacks, now)


@retrying
def free_stuck_runs(now: datetime) -> None:
    """Let in the queued runs that could go. Only a fault leaves any."""
    freed = sum(_admit(batch) for batch in batches(_limits_with_idle_room()))
    strays = Run.objects.filter(state=RunState.QUEUED, entry=None)
    if stray_ids := list(strays.values_list("pk", flat=True)[:BATCH_SIZE]):
        freed += _put_back_in_line(stray_ids, now)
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
    locked = limits.lock(runs.values_list("limit", flat=True))
    list(runs.select_for_update().order_by("pk").values_list("pk"))
    strays = list(runs.filter(state=RunState.QUEUED, entry=None).select_related("definition"))
    queue.enqueue(strays, locked, now)
    return len(strays)
