"""Pausing, resuming and stopping runs. What is done to a parent is done to its children.

An executing run is only told what is wanted; its trigger brings it there and reports back.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import prefetch_related_objects

from tickwork.common.errors import Conflict
from tickwork.core import queue
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import batches, transactional
from tickwork.core.models import Attempt, Cause, QueueEntry, Run, RunState, SignalKind, Wanted
from tickwork.core.models.runs import AWAITS_TURN
from tickwork.core.runs import signals
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.ending import end_runs, stop_waiting
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.runs.workflows import approvals, cleanup, parents
from tickwork.core.runs.workflows.cleanup import Cleanup
from tickwork.core.sql import bulk, locking
from tickwork.core.sql import events as event_sql
from tickwork.core.sql.limits import LockedLimits
from tickwork.spec.kinds import RunKind
from tickwork.spec.values import MAX_ID


def find(run_id: int) -> Run:
    runs = Run.objects.select_related("project", "task", "definition")
    run = runs.filter(pk=run_id).first() if 0 < run_id <= MAX_ID else None
    if run and not run.project.is_hidden:
        return run
    raise Run.not_found(run_id)


@dataclass(frozen=True)
class _Batch:
    """Locked runs that can still be paused, resumed or stopped."""

    runs: list[Run]
    attempts: dict[int, Attempt]  # The open ones, by run.
    limits: LockedLimits

    @property
    def parent_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts.values() if attempt.is_of_parent]


def _children_of(parent_ids: list[int]) -> list[int]:
    """Thousands may await their turn. Each is paused when that comes, if its parent still is."""
    children = Run.objects.unfinished().filter(parent__in=parent_ids).order_by("pk")
    children = children.exclude(AWAITS_TURN, state=RunState.WAITING)
    return list(children.values_list("pk", flat=True))


def _walk(
    run_ids: Sequence[int],
    *,
    children: Callable[[list[int]], list[int]] | None = _children_of,
    with_stopping: bool = False,
) -> Iterator[_Batch]:
    while run_ids:
        parent_ids = []
        for ids in batches(run_ids):
            locked = locking.lock_runs(ids, with_entries=True)
            rows = Run.objects.annotate(may_have_listeners=event_sql.has_listeners())  # type: ignore[no-redef]
            unfinished = rows.unfinished().filter(pk__in=ids)
            runs = [run for run in unfinished if with_stopping or run.wanted != Wanted.STOPPED]
            attempts = Attempt.objects.open().filter(run__in=runs)
            batch = _Batch(runs, {attempt.run_id: attempt for attempt in attempts}, locked)
            parent_ids += [attempt.run_id for attempt in batch.parent_attempts]
            yield batch
        run_ids = children(parent_ids) if children and parent_ids else []


def is_pausable(run: Run) -> bool:
    """With `pause_mode` never, a run can only be held back before it starts."""
    return run.state != RunState.RUNNING or run.definition.spec.pause_mode != "never"


@transactional
def pause(run_id: int, *, by: str) -> None:
    target = _lock_steerable(run_id)
    if not is_pausable(target):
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
    wake_triggers(Notification.CHANGE)


@transactional
def hold_back(run_ids: Sequence[int], reason: str) -> None:
    """Pause those of these runs that no node executes, without their children and with no signal.

    No other run gets their places in a limit's line, so hold back all of its runs.
    """
    for batch in _walk(run_ids, children=None):
        executing = {pk for pk, attempt in batch.attempts.items() if not attempt.is_of_parent}
        idle = [run for run in batch.runs if run.pk not in executing]
        _pause([run for run in idle if run.wanted == Wanted.RUNNING], batch, reason)


def _pause(runs: list[Run], batch: _Batch, reason: str) -> None:
    for run in runs:
        run.wanted, run.reason = Wanted.PAUSED, reason
        run.state = run.state if run.pk in batch.attempts else RunState.PAUSED
    bulk.update(runs, ["state", "wanted", "reason"])
    QueueEntry.objects.filter(run__in=runs).delete()
    approvals.pause(runs, database_now)
    if timed := [attempt.pk for attempt in batch.parent_attempts]:
        Attempt.objects.filter(pk__in=timed, paused_at=None).update(paused_at=database_now())


def _can_pause(run: Run, batch: _Batch) -> bool:
    if run.wanted == Wanted.PAUSED:
        return False
    attempt = batch.attempts.get(run.pk)
    is_on_a_node = attempt and not attempt.is_of_parent
    return not (is_on_a_node and run.definition.spec.pause_mode == "never")


@transactional
def resume(run_id: int, *, by: str = "", now: datetime) -> None:
    target = _lock_steerable(run_id)
    if target.parent and target.parent.wanted == Wanted.PAUSED:
        raise Conflict(f"Run {run_id} is part of run {target.parent_id}. Resume that one.")
    if target.wanted == Wanted.PAUSED:
        signals.record_request(target, SignalKind.RESUMED, by, now)
    for batch in _walk([run_id]):
        _resume(batch, now)
    wake_triggers(Notification.CHANGE)


@transactional
def let_go(run_ids: Sequence[int], now: datetime) -> None:
    """Undo `hold_back`."""
    for batch in _walk(run_ids, children=None):
        _resume(batch, now)


def _resume(batch: _Batch, now: datetime) -> None:
    runs = [run for run in batch.runs if run.wanted == Wanted.PAUSED]
    for run in runs:
        run.wanted, run.reason = Wanted.RUNNING, ""
        if (attempt := batch.attempts.get(run.pk)) is None:
            run.state = RunState.WAITING if run.waiting_for else run.state_in_its_turn
        elif attempt.is_of_parent:
            run.state = RunState.RUNNING
            attempt.state = RunState.RUNNING
            attempt.resume_clock(now)
            attempt.save(update_fields=["state", "times_out_at", "paused_at"])
    bulk.update(runs, ["state", "wanted", "reason"])
    queued = [run for run in runs if run.state == RunState.QUEUED]
    prefetch_related_objects(queued, "definition")
    queue.enqueue(queued, batch.limits, now)
    approvals.resume(runs, now)


@transactional
def stop(run_id: int, *, by: str, now: datetime, ends_cleanup: bool = True) -> None:
    """Stop a run or, if it is a workflow that is cleaning up, its clean-up.

    So a request that may arrive twice needs a key (see `run_actions`), or must say that it is no
    second stop.
    """
    run = _lock(run_id)
    is_second = ends_cleanup and cleanup.is_under_way(run)
    _end_on_request(run, SignalKind.STOPPED, by, now, is_second_stop=is_second)


@transactional
def withdraw(run_id: int, *, by: str, now: datetime) -> None:
    """Stop a run, but only if it has not started."""
    run = _lock(run_id)
    if run.attempt_count:
        raise Conflict(f"Run {run_id} has started, so it can only be stopped.")
    _end_on_request(run, SignalKind.WITHDRAWN, by, now)


def _end_on_request(
    run: Run, kind: SignalKind, by: str, now: datetime, *, is_second_stop: bool = False
) -> None:
    if run.is_finished and run.state != RunState.STOPPED:
        raise _already_ended(run)
    steps = Cleanup(Cause.REQUESTED, is_second_stop=is_second_stop)
    if _end([run.pk], Cause.REQUESTED, f"{kind} by {by}", now, steps):
        signals.record_request(run, kind, by, now)


def time_out(attempt: Attempt, now: datetime) -> None:
    """Stop the steps of a locked workflow. It ends with the last of them, and finds this cause."""
    Attempt.objects.filter(pk=attempt.pk).update(cause=Cause.TIMEOUT)
    signals.record([attempt.run_id], SignalKind.TIMED_OUT, now)
    steps = Cleanup(Cause.TIMEOUT)
    _end(steps.to_stop([attempt.run_id]), Cause.TIMEOUT, "its workflow timed out", now, steps)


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
    steps = None if spare_executing else Cleanup(cause)
    told = _end(run_ids, cause, reason, now, steps, unstarted=unstarted)
    if cause != Cause.MISFIRE:  # A missed run was sent no signal, so none is recorded.
        kind = SignalKind.REPLACED if cause == Cause.OVERLAP else SignalKind.STOPPED
        signals.record([run.pk for run in told], kind, now, reason=reason)


def _end(
    run_ids: Sequence[int],
    cause: Cause,
    reason: str,
    now: datetime,
    steps: Cleanup | None,
    *,
    unstarted: RunState = RunState.STOPPED,
) -> list[Run]:
    """Return those of the named runs that this request changed.

    `steps` chooses among the children. With None, whatever executes is left alone.
    """
    named, told = set(run_ids), []
    ends: dict[int, End] = {}
    locked: LockedLimits = {}
    again = steps is not None and steps.is_second_stop
    for batch in _walk(run_ids, children=steps.to_stop if steps else None, with_stopping=again):
        runs = [run for run in batch.runs if steps or run.pk not in batch.attempts]
        told += [run for run in runs if run.pk in named]
        for run in runs:
            if run.wanted != Wanted.STOPPED:
                run.wanted, run.cause, run.reason = Wanted.STOPPED, cause, reason
            if steps and steps.must_await_earlier_steps(run):
                run.state = RunState.WAITING
            elif run.pk not in batch.attempts:
                is_unstarted = run.pk in named and not run.attempt_count
                state = unstarted if is_unstarted else RunState.STOPPED
                ends[run.pk] = End(run, Outcome(state, run.cause, run.reason), now)
        stopping = [run for run in runs if run.pk not in ends]
        bulk.update(stopping, ["state", "wanted", "cause", "reason"])
        for run in stopping:
            if (attempt := batch.attempts.get(run.pk)) and attempt.window:
                stop_waiting(run, now)
        locked |= batch.limits
        if batch.attempts and steps:
            wake_triggers(Notification.CHANGE)
    if steps:
        _begin_cleanup(steps, now)
    # Last, or a step would be let in, or skipped, because the one before it was stopped first.
    end_runs(Changes(ends=list(ends.values()), limits=locked), now)
    return told


def _begin_cleanup(steps: Cleanup, now: datetime) -> None:
    steps.begin()
    for batch in _walk(steps.spared):  # The workflow may have been paused.
        _resume(batch, now)
        wake_triggers(Notification.CHANGE)


def _lock(run_id: int) -> Run:
    locking.lock_runs([find(run_id).pk], with_entries=True)
    run = Run.objects.select_related("project", "task", "definition").get(pk=run_id)
    if run.kind is RunKind.WATCHED and not run.parent_id and not run.is_finished:
        raise Conflict(
            f"Run {run_id} is a watched job's: it executes elsewhere, where Tickwork can neither "
            "pause nor stop it. It ends with its next ping, or its timeout."
        )
    return run


def _lock_steerable(run_id: int) -> Run:
    run = _lock(run_id)
    if run.is_finished:
        raise _already_ended(run)
    if run.wanted == Wanted.STOPPED:
        raise Conflict(f"Run {run.pk} is being stopped.")
    return run


def _already_ended(run: Run) -> Conflict:
    return Conflict(f"Run {run.pk} has already ended: its state is '{run.state}'.")
