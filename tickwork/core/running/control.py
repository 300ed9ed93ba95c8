"""Pausing, resuming and stopping runs. What is done to a parent is done to its children.

An executing run is only told what is wanted; its trigger brings it there and reports back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import prefetch_related_objects

from tickwork.core.clock import database_now
from tickwork.core.cluster.hints import Hint, wake_triggers
from tickwork.core.db import bulk, locking
from tickwork.core.db.database import batches, transactional
from tickwork.core.errors import Conflict
from tickwork.core.models import Attempt, Cause, QueueEntry, Run, RunState, SignalKind, Wanted
from tickwork.core.queueing import queue
from tickwork.core.queueing.limits import LockedLimits
from tickwork.core.running import signals
from tickwork.core.values import MAX_ID
from tickwork.core.workflows import parents


def find(run_id: int) -> Run:
    runs = Run.objects.select_related("project", "task", "definition")
    run = runs.filter(pk=run_id).first() if 0 < run_id <= MAX_ID else None
    if run and not run.project.is_hidden:
        return run
    raise Run.not_found(run_id)


@dataclass(frozen=True)
class _Batch:
    """Locked runs that can still be steered."""

    runs: list[Run]
    attempts: dict[int, Attempt]  # The open ones, by run.
    limits: LockedLimits

    @property
    def parent_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts.values() if attempt.node_id is None]


def _walk(run_ids: Sequence[int], *, with_children: bool = True) -> Iterator[_Batch]:
    while run_ids:
        parent_ids = []
        for ids in batches(run_ids):
            locked = locking.lock_runs(ids, with_entries=True)
            runs = list(Run.objects.unfinished().filter(pk__in=ids).exclude(wanted=Wanted.STOPPED))
            attempts = Attempt.objects.open().filter(run__in=runs)
            batch = _Batch(runs, {attempt.run_id: attempt for attempt in attempts}, locked)
            parent_ids += [attempt.run_id for attempt in batch.parent_attempts if with_children]
            yield batch
        children = Run.objects.unfinished().filter(parent__in=parent_ids).order_by("pk")
        run_ids = list(children.values_list("pk", flat=True))


@transactional
def pause(run_id: int, *, by: str) -> None:
    target = _lock_steerable(run_id)
    if target.state == RunState.RUNNING and target.definition.spec.pause_mode == "never":
        raise Conflict(f"Run {run_id} cannot be paused: its task has pause_mode 'never'.")
    if target.wanted != Wanted.PAUSED:
        signals.record_request(target, SignalKind.PAUSED, by, database_now())
    affected = parents.ids_of([target])
    for batch in _walk([run_id]):
        runs = [run for run in batch.runs if _can_pause(run, batch)]
        _pause(runs, batch, f"paused by {by}")
        queue.admit(batch.limits)
        affected.update(attempt.run_id for attempt in batch.parent_attempts)
    parents.show_pauses(affected)
    wake_triggers(Hint.CHANGE)


@transactional
def hold_back(run_ids: Sequence[int], reason: str) -> None:
    """Pause those of these runs that no node executes, without their children and with no signal.

    No other run gets their places in a limit's line, so hold back all of its runs.
    """
    for batch in _walk(run_ids, with_children=False):
        executing = {pk for pk, attempt in batch.attempts.items() if attempt.node_id}
        idle = [run for run in batch.runs if run.pk not in executing]
        _pause([run for run in idle if run.wanted == Wanted.RUNNING], batch, reason)


def _pause(runs: list[Run], batch: _Batch, reason: str) -> None:
    for run in runs:
        run.wanted, run.reason = Wanted.PAUSED, reason
        run.state = run.state if run.pk in batch.attempts else RunState.PAUSED
    bulk.update(runs, ["state", "wanted", "reason"])
    QueueEntry.objects.filter(run__in=runs).delete()
    if timed := [attempt.pk for attempt in batch.parent_attempts]:
        Attempt.objects.filter(pk__in=timed, paused_at=None).update(paused_at=database_now())


def _can_pause(run: Run, batch: _Batch) -> bool:
    if run.wanted == Wanted.PAUSED:
        return False
    attempt = batch.attempts.get(run.pk)
    return not (attempt and attempt.node_id and run.definition.spec.pause_mode == "never")


@transactional
def resume(run_id: int, *, by: str = "", now: datetime) -> None:
    target = _lock_steerable(run_id)
    if target.parent and target.parent.wanted == Wanted.PAUSED:
        raise Conflict(f"Run {run_id} is part of run {target.parent_id}. Resume that one.")
    if target.wanted == Wanted.PAUSED:
        signals.record_request(target, SignalKind.RESUMED, by, now)
    for batch in _walk([run_id]):
        _resume(batch, now)
    wake_triggers(Hint.CHANGE)


@transactional
def let_go(run_ids: Sequence[int], now: datetime) -> None:
    """Undo `hold_back`."""
    for batch in _walk(run_ids, with_children=False):
        _resume(batch, now)


def _resume(batch: _Batch, now: datetime) -> None:
    runs = [run for run in batch.runs if run.wanted == Wanted.PAUSED]
    for run in runs:
        run.wanted, run.reason = Wanted.RUNNING, ""
        if (attempt := batch.attempts.get(run.pk)) is None:
            run.state = RunState.WAITING if run.waiting_for else RunState.QUEUED
        elif attempt.node_id is None:
            run.state = RunState.RUNNING
            _resume_clock(attempt, now)
    bulk.update(runs, ["state", "wanted", "reason"])
    queued = [run for run in runs if run.state == RunState.QUEUED]
    prefetch_related_objects(queued, "definition")
    queue.enqueue(queued, batch.limits, now)


def _resume_clock(attempt: Attempt, now: datetime) -> None:
    if attempt.times_out_at and attempt.paused_at:
        attempt.times_out_at += now - attempt.paused_at
    attempt.state, attempt.paused_at = RunState.RUNNING, None
    attempt.save(update_fields=["state", "times_out_at", "paused_at"])


@transactional
def stop(run_id: int, *, by: str, now: datetime) -> None:
    _end_on_request(_lock(run_id), SignalKind.STOPPED, by, now)


@transactional
def withdraw(run_id: int, *, by: str, now: datetime) -> None:
    """Stop a run, but only if it has not started."""
    run = _lock(run_id)
    if run.attempt_count:
        raise Conflict(f"Run {run_id} has started, so it can only be stopped.")
    _end_on_request(run, SignalKind.WITHDRAWN, by, now)


def _end_on_request(run: Run, kind: SignalKind, by: str, now: datetime) -> None:
    if run.is_finished and run.state != RunState.STOPPED:
        raise _already_ended(run)
    if _end([run.pk], Cause.REQUESTED, f"{kind} by {by}", now):
        signals.record_request(run, kind, by, now)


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
    told = _end(run_ids, cause, reason, now, unstarted=unstarted, spare_executing=spare_executing)
    if cause == Cause.TIMEOUT:  # Steps are named, but it is their workflow whose time is up.
        signals.record(parents.ids_of(told), SignalKind.TIMED_OUT, now)
    elif cause != Cause.MISFIRE:  # Nobody told such a run anything: it was missed.
        kind = SignalKind.REPLACED if cause == Cause.OVERLAP else SignalKind.STOPPED
        signals.record([run.pk for run in told], kind, now, reason=reason)


def _end(
    run_ids: Sequence[int],
    cause: Cause,
    reason: str,
    now: datetime,
    *,
    unstarted: RunState = RunState.STOPPED,
    spare_executing: bool = False,
) -> list[Run]:
    """Return those of the named runs to which this was news."""
    named, told, ended = set(run_ids), [], []
    for batch in _walk(run_ids, with_children=not spare_executing):
        runs = [run for run in batch.runs if not (spare_executing and run.pk in batch.attempts)]
        told += [run for run in runs if run.pk in named]
        for run in runs:
            run.wanted, run.cause, run.reason = Wanted.STOPPED, cause, reason
            if run.pk not in batch.attempts:
                is_unstarted = run.pk in named and not run.attempt_count
                run.state, run.finished_at = unstarted if is_unstarted else RunState.STOPPED, now
                ended.append(run)
        QueueEntry.objects.filter(run__in=runs).delete()
        bulk.update(runs, ["state", "wanted", "cause", "reason", "finished_at"])
        queue.admit(batch.limits)
        if batch.attempts and not spare_executing:
            wake_triggers(Hint.CHANGE)
    # Last, or a step would be let in, or skipped, because the one before it was stopped first.
    parents.follow(ended, now)
    return told


def _lock(run_id: int) -> Run:
    locking.lock_runs([find(run_id).pk], with_entries=True)
    return Run.objects.select_related("project", "task").get(pk=run_id)


def _lock_steerable(run_id: int) -> Run:
    run = _lock(run_id)
    if run.is_finished:
        raise _already_ended(run)
    if run.wanted == Wanted.STOPPED:
        raise Conflict(f"Run {run.pk} is being stopped.")
    return run


def _already_ended(run: Run) -> Conflict:
    return Conflict(f"Run {run.pk} has already ended: its state is '{run.state}'.")
