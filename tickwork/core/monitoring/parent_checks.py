"""What a monitor does for parent runs, which no node executes."""

from datetime import datetime, timedelta

from django.db.models import Max, Q

from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.database import retrying, transactional
from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, Cause, QueueEntry, Run, RunState, Stage, Wanted
from tickwork.core.runs import control
from tickwork.core.runs.workflows.held import Held
from tickwork.core.sql import backlog, locking, targets
from tickwork.schedules import format_duration

# What a clean-up step has beyond its own `timeout`, to wait for a node and to be retried.
CLEANUP_SECONDS = 600


@retrying
def time_out_workflows(now: datetime) -> None:
    """Keep each workflow's `timeout`, and the bound on its clean-up. Held time does not count."""
    watched = Attempt.objects.open().filter(Q(times_out_at__isnull=False) | Q(is_cleaning_up=True))
    if not (attempts := list(watched.select_related("run"))):
        return
    held = Held()
    for attempt in attempts:
        if attempt.times_out_at and attempt.run.wanted == Wanted.RUNNING:
            is_held = held.is_on_hold or attempt.run_id in held.runs
            if is_held != bool(attempt.paused_at) or (not is_held and attempt.times_out_at <= now):
                _keep_time(attempt.run_id, is_held, now)
    if cleaning := [attempt.run_id for attempt in attempts if attempt.is_cleaning_up]:
        _bound_cleanups(cleaning, held, now)


@transactional
def _keep_time(run_id: int, is_held: bool, now: datetime) -> None:
    locking.lock_runs([run_id])
    timed = Attempt.objects.open().filter(run=run_id, run__wanted=Wanted.RUNNING)
    if not (attempt := timed.first()) or attempt.times_out_at is None:
        return
    if is_held:
        attempt.paused_at = attempt.paused_at or now
    else:
        attempt.resume_clock(now)
    attempt.save(update_fields=["times_out_at", "paused_at"])
    if not is_held and attempt.times_out_at <= now:
        control.time_out(attempt, now)


def _bound_cleanups(workflow_ids: list[int], held: Held, now: datetime) -> None:
    steps = along("runs_of_parent", Run.objects.unfinished().filter(parent__in=workflow_ids))
    due = steps.filter(waiting_for=0).exclude(wanted=Wanted.STOPPED)
    for step in due.prefetch_related("definition"):
        seconds = CLEANUP_SECONDS + (step.definition.spec.timeout or 0)
        allowed = timedelta(seconds=seconds)
        deadline = step.cleanup_deadline or now + allowed
        if deadline <= now and (last_turn := _last_turn(step)):
            deadline = max(deadline, last_turn + allowed)
        if step.wanted == Wanted.PAUSED or step.pk in held.runs:
            _set_deadline(step, None)
        elif now < deadline:
            _set_deadline(step, deadline)
        else:
            why = f"it did not end within the {format_duration(seconds)} that it had to clean up"
            transactional(control.end)([step.pk], Cause.TIMEOUT, why, now)


def _last_turn(step: Run) -> datetime | None:
    """When an item or a node last made way for the next, which needs its own time."""
    if not step.attempts.open().filter(window__isnull=False).exists():
        return None
    children = along("runs_of_parent", Run.objects.filter(parent=step))
    last: datetime | None = children.aggregate(last=Max("finished_at"))["last"]
    return last


def _set_deadline(step: Run, deadline: datetime | None) -> None:
    if step.cleanup_deadline != deadline:
        Run.objects.filter(pk=step.pk).update(cleanup_deadline=deadline)


@retrying
def give_up_on_lost_nodes(now: datetime) -> None:
    """One node that has gone must not hold up a broadcast, and with it every later one."""
    open_parents = list(Attempt.objects.open().of_parents().values_list("run", flat=True))
    if not open_parents:
        return
    capacity = Capacity(now)
    for head in backlog.heads(stages=Stage.values):
        if (node := targets.node_of(head.target)) and (why := capacity.absence_of(node)):
            for run_id in _node_runs_queued_for(node, open_parents):
                _give_up(run_id, why, now)


def _node_runs_queued_for(node: str, open_parents: list[int]) -> list[int]:
    children = along("runs_of_parent", Run.objects.node_runs().filter(parent__in=open_parents))
    queued = children.filter(state=RunState.QUEUED, step=node)
    return list(queued.values_list("pk", flat=True))


@transactional
def _give_up(run_id: int, why: str, now: datetime) -> None:
    locking.lock_runs([run_id], with_entries=True)
    if QueueEntry.objects.filter(pk=run_id).exists():
        control.end([run_id], Cause.NODE_LOST, why, now)
