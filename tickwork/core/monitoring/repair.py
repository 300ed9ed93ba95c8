"""Repairs after the triggers: work that should have moved on and did not."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import BooleanField, Count, Exists, ExpressionWrapper, OuterRef, QuerySet

from tickwork.common.words import count_of, moment
from tickwork.core import queue
from tickwork.core.audit import events
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.batched_scan import BatchedScan
from tickwork.core.db.database import batches, retrying, transactional
from tickwork.core.db.indexes import along
from tickwork.core.models import (
    UNFINISHED,
    Approval,
    Attempt,
    Edge,
    EventKind,
    Limit,
    Node,
    NodeState,
    QueueEntry,
    Run,
    RunState,
    Stage,
)
from tickwork.core.models.runs import AWAITS_TURN
from tickwork.core.monitoring import cluster_checks
from tickwork.core.planning import planning
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.workflows import dependencies, parents, windows
from tickwork.core.sql import backlog, limits, locking


@retrying
def plan_overdue(now: datetime, *, patience: timedelta) -> None:
    """Record the due times that no trigger did, so that they are accounted for."""
    oldest = planning.next_moment()
    planned = 0
    while (first := planning.next_moment()) and first < now - patience:
        tasks, released = planning.plan_due(now), queue.release_delayed(now)
        planned += len(tasks)
        if not (tasks or released):
            break  # A trigger has locked them, and is planning them.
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
    stranded = {
        head: lack
        for head in sorted(backlog.heads(), key=lambda head: (head.millicpus, head.memory))
        if (lack := capacity.lack_of_nodes(*head.wish))
    }
    conditions = {
        cluster_checks.name_of_place(head): f"Runs are waiting: {lack}"
        for head, lack in stranded.items()
    }
    events.track(EventKind.NO_NODE, conditions, now)
    cluster_checks.note_lack_of_nodes(stranded, now)


class StuckRuns:
    """Frees runs that wait although nothing blocks them. Only a fault leaves any."""

    def __init__(self) -> None:
        self._queued, self._waiting = BatchedScan(Run), BatchedScan(Run)

    @retrying
    def free(self, now: datetime) -> None:
        """Look at a batch of the queued runs and one of the waiting, and at every open parent."""
        freed = self._free_queued(now) + self._free_waiting(now)
        freed += sum(_recount_window(pk, now) for pk in windows.miscounted())
        freed += sum(_close(pk, now) for pk in _parents_left_open().values_list("run", flat=True))
        if freed:
            message = f"A monitor freed {count_of(freed, 'run')} that waited for nothing"
            events.record(EventKind.RUNS_FREED, "cluster", message, now)

    def _free_queued(self, now: datetime) -> int:
        queued = backlog.runs_by_project(RunState.QUEUED)
        with self._queued.next_batch(queued, ["entry__stage", "entry__limit"], now) as batch:
            full = {limit for _, stage, limit in batch.rows if stage == Stage.PARKED}
            strays = [pk for pk, stage, _ in batch.rows if stage is None]
            freed = sum(map(_admit, batches(_with_idle_room(full))))
            return freed + sum(_put_back_in_line(batch, now) for batch in batches(strays))

    def _free_waiting(self, now: datetime) -> int:
        waiting = backlog.runs_by_project(RunState.WAITING)
        with self._waiting.next_batch(waiting, [_has_reason_to_wait()], now) as batch:
            return sum(_recount(pk, now) for pk, awaits in batch.rows if not awaits)


def _with_idle_room(limit_ids: Collection[int]) -> list[int]:
    """A guess without locks, so that a healthy installation's limits are left alone."""
    capacities = dict(Limit.objects.filter(pk__in=limit_ids).values_list("pk", "capacity"))
    room = limits.room(capacities)
    ready = along("limit_order", QueueEntry.objects.filter(stage=Stage.READY, limit__in=room))
    ready_counts = dict(ready.values_list("limit").annotate(Count("pk")))
    return [pk for pk in capacities if pk not in room or room[pk] > ready_counts.get(pk, 0)]


@transactional
def _admit(limit_ids: Sequence[int]) -> int:
    locked = limits.lock(limit_ids)
    uncapped = [limit for limit, capacity in locked.items() if capacity is None]
    needlessly_parked = QueueEntry.objects.filter(limit__in=uncapped, stage=Stage.PARKED)
    return needlessly_parked.update(stage=Stage.READY) + queue.admit(locked)


@transactional
def _put_back_in_line(run_ids: Sequence[int], now: datetime) -> int:
    runs = Run.objects.filter(pk__in=run_ids)
    locked = locking.lock_runs(run_ids)
    strays = list(runs.filter(state=RunState.QUEUED, entry=None).select_related("definition"))
    queue.enqueue(strays, locked, now)
    return len(strays)


def _has_reason_to_wait() -> Any:
    awaits_a_run = Exists(Edge.objects.filter(run=OuterRef("pk"), upstream__state__in=UNFINISHED))
    awaits_a_person = Exists(Approval.objects.filter(pk=OuterRef("pk")))
    return ExpressionWrapper(AWAITS_TURN | awaits_a_run | awaits_a_person, BooleanField())


@transactional
def _recount(run_id: int, now: datetime) -> int:
    locking.lock_runs([run_id])
    if run := Run.objects.filter(~_has_reason_to_wait(), pk=run_id, state=RunState.WAITING).first():
        end_runs(dependencies.recount(run, now), now)
    return run is not None


@transactional
def _recount_window(run_id: int, now: datetime) -> int:
    locking.lock_runs([run_id])
    if (changes := windows.recount(run_id, now)) is None:
        return 0
    end_runs(changes, now)
    return len(changes.continuing) + len(changes.ends)


def _parents_left_open() -> QuerySet[Attempt]:
    children = Run.objects.unfinished().filter(parent=OuterRef("run"))
    return Attempt.objects.open().of_parents().filter(~Exists(children))


@transactional
def _close(run_id: int, now: datetime) -> int:
    locking.lock_runs([run_id])
    if is_open := _parents_left_open().filter(run=run_id).exists():
        end_runs(parents.close_finished([run_id], now), now)
    return is_open
