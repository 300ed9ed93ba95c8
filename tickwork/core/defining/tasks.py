"""Defining, pausing and deleting tasks."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Max, Q
from pydantic import BaseModel, ConfigDict, Field

from tickwork.core.auditing import audit, audit_states
from tickwork.core.cluster.hints import Hint, wake_triggers
from tickwork.core.db.database import transactional
from tickwork.core.defining import definitions, listings, needs
from tickwork.core.errors import Conflict, Invalid, NotFound, Outdated
from tickwork.core.models import (
    Cause,
    Definition,
    Limit,
    Needed,
    Project,
    QueueEntry,
    RunState,
    Task,
)
from tickwork.core.names import is_name
from tickwork.core.queueing import limits, planning, queue
from tickwork.core.queueing.due_times import LEAST_GRACE, TICK
from tickwork.core.running import control
from tickwork.core.sources import drift
from tickwork.core.specs import later_fields
from tickwork.core.specs.definition_file import changed_fields
from tickwork.core.specs.spec import SCHEDULE_FIELDS, TaskSpec, read_task
from tickwork.core.values import Instant
from tickwork.core.words import moment
from tickwork.core.workflows import lock_order
from tickwork.schedules import ScheduleError, load_zone
from tickwork.schedules.clock import Clock

MAX_REASON = 500


class Pause(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reason: str = Field("", max_length=MAX_REASON)
    until: Instant | None = Field(
        None, description="When it resumes by itself. Without an offset, in the task's zone."
    )


UNEXPLAINED = Pause()


def find(project: Project, name: str, *, lock: bool = False) -> Task:
    tasks = Task.objects.existing().filter(project=project, name=name)
    tasks = tasks.select_for_update() if lock else tasks.select_related("definition")
    if is_name(name) and (task := tasks.first()):
        return task
    raise NotFound(f"There is no task named {name!r}.")


def save(
    project: Project,
    data: Mapping[str, Any],
    *,
    by: str,
    now: datetime,
    replace: bool = True,
    expected_version: int | None = None,
) -> tuple[Task, bool]:
    """Create or replace the task that `data` defines; return it, and whether it is new.

    With `expected_version`, raise `Outdated` unless the task exists and is at that version.
    """
    spec, paused = read_task(data)
    return save_spec(
        project, spec, paused, by=by, now=now, replace=replace, expected_version=expected_version
    )


@transactional
def save_spec(
    project: Project,
    spec: TaskSpec,
    paused: bool | None,
    *,
    by: str,
    now: datetime,
    replace: bool = True,
    expected_version: int | None = None,
    refresh_drift: bool = True,
) -> tuple[Task, bool]:
    """The same, for what `read_task` returned. `task_batches` writes the same rows in bulk."""
    # A task that does not exist yet has no row to lock, so two saves of it meet at the project's.
    project.lock()
    task = Task.objects.select_for_update().filter(project=project, name=spec.name).first()
    if expected_version is not None:
        require_version(task, expected_version)
    needs.require(project, spec, is_task=True)
    lock_order.require(project, spec, is_task=True)
    is_new = task is None or task.deleted_at is not None
    if not (is_new or replace):
        raise Invalid({"name": "There is a task of this name already."})
    if task and not is_new:
        later_fields.require_known(task.definition)
    task = task or Task(project=project, name=spec.name, limit=Limit.objects.create())
    task.project = project  # Or it would be fetched again.
    planning.catch_up(task, now)
    if is_new:
        task.created_at, task.deleted_at, task.runs_planned = now, None, 0
        task.clear_pause()
        task.clear_source()
    rescheduled = is_new or any(getattr(task.spec, f) != getattr(spec, f) for f in SCHEDULE_FIELDS)
    new_at = spec.at if is_new or spec.at != task.spec.at else None
    is_changed = is_new or bool(changed_fields(task.spec, spec))
    if is_changed:
        old = {} if is_new else audit_states.of_task(task)
        _redefine(task, spec, by, now)
        action, new = "task.create" if is_new else "task.update", audit_states.of_task(task)
        new |= {"paused": True} if is_new and paused else {}
        audit.record(action, task.name, project=project, by=by, now=now, before=old, after=new)
    if is_new and paused:
        _switch(task, paused, UNEXPLAINED, by, now)
    elif paused is not None:
        _switch_on_record(project, task, paused, UNEXPLAINED, by, now)
    after = _before(new_at, task, now) if new_at else now
    _schedule(task, after=after, keep_next=not rescheduled)
    if is_changed:
        needs.record(task)
        listings.record(task)
        lock_order.record(task)
        if task.source and refresh_drift:
            drift.refresh(project, Q(pk=task.pk))
    return task, is_new


def require_version(task: Task | None, expected: int) -> None:
    if task is None or task.deleted_at:
        raise Outdated(f"Version {expected} of this task was expected, but there is no such task.")
    if (present := task.definition).number != expected:
        raise Outdated(
            f"The task {task.name} is no longer at version {expected}: "
            f"{present.author} saved version {present.number} at {moment(present.created_at)}."
        )


def _before(at: datetime, task: Task, now: datetime) -> datetime:
    """Where planning starts for a new `at`, which may have passed on its way here."""
    grace = timedelta(seconds=max(task.spec.misfire_grace, LEAST_GRACE))
    # The planner never goes back, so a time that it has been past would silently never run.
    if at < now - grace or (task.planned_until and at <= task.planned_until):
        raise Invalid({"at": f"This time has passed: it is now {moment(now)}."})
    return min(at - TICK, now)


def _redefine(task: Task, spec: TaskSpec, by: str, now: datetime) -> None:
    versions = Definition.objects.filter(project=task.project_id, task_name=task.name)
    number = (versions.aggregate(last=Max("number"))["last"] or 0) + 1
    task.definition = definitions.store(task.project, spec, number=number, by=by, now=now)
    task.schedule_error = ""
    Limit.objects.filter(pk=task.limit_id).update(capacity=spec.concurrency)  # And so lock it.
    line = QueueEntry.objects.filter(limit=task.limit_id)
    if task.pk and (task.runs.unfinished().exists() or line.exists()):
        _pass_on_to_unstarted_runs(task)
        queue.sort_line(task.limit_id, spec.concurrency)


def _pass_on_to_unstarted_runs(task: Task) -> None:
    """So that moving a task out of an empty group, say, also frees the runs that wait there."""
    entries = QueueEntry.objects.filter(limit=task.limit_id, run__attempt_count=0, run__parent=None)
    entries.update(**queue.placement(task.spec))
    priority, most = task.spec.priority, task.project.max_priority
    entries.filter(run__priority=None).update(
        rank=-(priority if most is None else min(priority, most))
    )
    task.runs.unfinished().filter(attempt_count=0, parent=None).update(definition=task.definition)
    for retry in task.runs.filter(state=RunState.QUEUED, attempt_count__gt=0):
        QueueEntry.objects.filter(pk=retry.pk).update(**queue.placement_of(retry))


def _schedule(task: Task, *, after: datetime, keep_next: bool) -> None:
    if not (keep_next and task.next_at) or task.paused or task.runs_left == 0:
        task.next_at = planning.next_due(task, after)
    if task.next_at and not task.paused:
        task.schedule_error = ""
    task.save()
    wake_triggers(Hint.CHANGE)


@transactional
def set_paused(
    project: Project,
    name: str,
    paused: bool,
    terms: Pause = UNEXPLAINED,
    *,
    by: str = "",
    now: datetime,
) -> Task:
    """Pause or resume the schedule. Runs that are queued or running go on.

    A task that is paused already keeps its pause, unless `terms` give a field.
    """
    task = find(project, name, lock=True)
    planning.catch_up(task, now)
    _switch_on_record(project, task, paused, terms, by, now)
    try:
        _schedule(task, after=now, keep_next=True)
    except ScheduleError as error:
        raise Conflict(f"Mend the task's schedule first: {error}") from None
    return task


def _switch_on_record(
    project: Project, task: Task, paused: bool, terms: Pause, by: str, now: datetime
) -> None:
    old = audit_states.of_pause(task)
    _switch(task, paused, terms, by, now)
    if (new := audit_states.of_pause(task)) != old:
        action = "task.pause" if paused else "task.resume"
        audit.record(action, task.name, project=project, by=by, now=now, before=old, after=new)


def _switch(task: Task, paused: bool, terms: Pause, by: str, now: datetime) -> None:
    if task.paused and not paused:
        task.clear_pause()
        task.next_at = None
    elif paused and (terms.model_fields_set or not task.paused):
        task.paused_until = terms.until and _end_of_pause(task, terms.until, now)
        task.paused, task.paused_by, task.paused_at = True, by, now
        task.pause_reason = terms.reason.strip()


def _end_of_pause(task: Task, until: datetime, now: datetime) -> datetime:
    if until.tzinfo is None:
        until = Clock(load_zone(task.spec.timezone)).instant_of(until)
    if until <= now:
        raise Invalid({"until": f"This time has passed: it is now {moment(now)}."})
    return until.astimezone(UTC)


@transactional
def delete(project: Project, name: str, *, by: str, now: datetime) -> None:
    """Its history stays. A running attempt goes on to its end, and is not retried."""
    project.lock()
    task = find(project, name, lock=True)
    needs.refuse_removal(project, Needed.TASK, name)
    needs.forget(task)
    planning.catch_up(task, now)
    limits.lock([task.limit_id])
    task.deleted_at, task.next_at = now, None
    task.save()
    old = audit_states.of_task(task)
    audit.record("task.delete", name, project=project, by=by, now=now, before=old)
    unfinished = list(task.runs.unfinished().values_list("pk", flat=True))
    why = f"its task was deleted by {by}"
    control.end(unfinished, Cause.TASK_DELETED, why, now, spare_executing=True)
