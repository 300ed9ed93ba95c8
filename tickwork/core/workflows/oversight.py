"""What a monitor does for parent runs, which no node executes."""

from datetime import datetime

from django.db.models import QuerySet

from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db import locking
from tickwork.core.db.database import retrying, transactional
from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, Cause, QueueEntry, Run, RunState, Stage
from tickwork.core.queueing import targets
from tickwork.core.reading import backlog
from tickwork.core.running import control


@retrying
def time_out_workflows(now: datetime) -> None:
    for run_id in list(_overdue(now).values_list("run", flat=True)):
        _time_out(run_id, now)


def _overdue(now: datetime) -> QuerySet[Attempt]:
    return Attempt.objects.open().filter(times_out_at__lte=now, paused_at=None)


@transactional
def _time_out(run_id: int, now: datetime) -> None:
    locking.lock_runs([run_id])
    # The attempt ends with its last step, and then finds this cause.
    if _overdue(now).filter(run=run_id).update(cause=Cause.TIMEOUT, times_out_at=None):
        steps = Run.objects.unfinished().filter(parent=run_id).values_list("pk", flat=True)
        control.end(list(steps), Cause.TIMEOUT, "its workflow timed out", now)


@retrying
def give_up_on_lost_shards(now: datetime) -> None:
    """One node that has gone must not hold up a broadcast, and with it every later one."""
    open_parents = list(Attempt.objects.open().filter(node=None).values_list("run", flat=True))
    if not open_parents:
        return
    capacity = Capacity(now)
    for head in backlog.heads(stages=Stage.values):
        if (node := targets.node_of(head.target)) and (why := capacity.absence_of(node)):
            for run_id in _shards_queued_for(node, open_parents):
                _give_up(run_id, why, now)


def _shards_queued_for(node: str, open_parents: list[int]) -> list[int]:
    children = along("runs_of_parent", Run.objects.filter(parent__in=open_parents))
    shards = children.filter(state=RunState.QUEUED, shard__isnull=False, step=node)
    return list(shards.values_list("pk", flat=True))


@transactional
def _give_up(run_id: int, why: str, now: datetime) -> None:
    locking.lock_runs([run_id], with_entries=True)
    if QueueEntry.objects.filter(pk=run_id).exists():
        control.end([run_id], Cause.NODE_LOST, why, now)
