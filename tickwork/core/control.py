"""Pausing, resuming and stopping runs.

An executing run is only told what is wanted; its trigger brings it there and reports back.
"""

from collections.abc import Sequence
from datetime import datetime

from tickwork.core import limits, queue
from tickwork.core.database import batches, transactional
from tickwork.core.errors import Conflict, NotFound
from tickwork.core.hints import Hint, wake_triggers
from tickwork.core.limits import LockedLimits
from tickwork.core.models import Attempt, Cause, QueueEntry, Run, RunState, Wanted

MAX_ID = 2**63 - 1


def find(run_id: int) -> Run:
    runs = Run.objects.select_related("project", "task", "definition")
    if 0 < run_id <= MAX_ID and (run := runs.filter(pk=run_id).first()):
        return run
    raise NotFound(f"There is no run {run_id}.")


@transactional
def pause(run_id: int, *, by: str) -> None:
    run, locked = _lock_steerable(run_id)
    if run.wanted == Wanted.PAUSED:
        return
    if run.state == RunState.QUEUED:
        QueueEntry.objects.filter(pk=run.pk).delete()
        queue.admit(locked)
        run.state = RunState.PAUSED
    elif run.definition.spec.pause_mode == "never":
        raise Conflict(f"Run {run.pk} cannot be paused: its task has pause_mode 'never'.")
    run.wanted, run.reason = Wanted.PAUSED, f"paused by {by}"
    run.save(update_fields=["state", "wanted", "reason"])
    wake_triggers(Hint.CHANGE)


@transactional
def resume(run_id: int, *, now: datetime) -> None:
    run, locked = _lock_steerable(run_id)
    if run.wanted == Wanted.RUNNING:
        return
    if not run.attempts.open().exists():
        run.state = RunState.QUEUED
        queue.enqueue([run], locked, now)
    run.wanted, run.reason = Wanted.RUNNING, ""
    run.save(update_fields=["state", "wanted", "reason"])
    wake_triggers(Hint.CHANGE)


@transactional
def stop(run_id: int, *, by: str, now: datetime) -> None:
    run, _ = _lock(run_id)
    if run.is_finished and run.state != RunState.STOPPED:
        raise _already_ended(run)
    end([run.pk], Cause.REQUESTED, f"stopped by {by}", now)


def end(
    run_ids: Sequence[int],
    cause: Cause,
    reason: str,
    now: datetime,
    *,
    unstarted: RunState = RunState.STOPPED,
    spare_executing: bool = False,
) -> None:
    """End runs that are not executing, and have the others stopped. The first request stands."""
    for batch in batches(run_ids):
        runs = Run.objects.unfinished().filter(pk__in=batch).exclude(wanted=Wanted.STOPPED)
        locked = limits.lock(runs.values_list("limit", flat=True))
        # Claims lock the entry before the run, so this does too.
        QueueEntry.objects.filter(pk__in=batch).delete()
        list(runs.select_for_update().order_by("pk").values_list("pk"))
        executing = list(Attempt.objects.open().filter(run__in=batch).values_list("run", flat=True))
        idle = runs.exclude(pk__in=executing)
        ending = {"wanted": Wanted.STOPPED, "cause": cause, "reason": reason}
        idle.filter(attempt_count=0).update(state=unstarted, finished_at=now, **ending)
        idle.update(state=RunState.STOPPED, finished_at=now, **ending)
        if executing and not spare_executing:
            runs.update(**ending)
            wake_triggers(Hint.CHANGE)
        queue.admit(locked)


def _lock(run_id: int) -> tuple[Run, LockedLimits]:
    locked = limits.lock([find(run_id).limit_id])
    list(QueueEntry.objects.select_for_update().filter(pk=run_id).values_list("pk"))
    return Run.objects.select_for_update().get(pk=run_id), locked


def _lock_steerable(run_id: int) -> tuple[Run, LockedLimits]:
    run, locked = _lock(run_id)
    if run.is_finished:
        raise _already_ended(run)
    if run.wanted == Wanted.STOPPED:
        raise Conflict(f"Run {run.pk} is being stopped.")
    return run, locked


def _already_ended(run: Run) -> Conflict:
    return Conflict(f"Run {run.pk} has already ended: its state is '{run.state}'.")
