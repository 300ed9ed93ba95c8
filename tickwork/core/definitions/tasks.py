"""Defining, pausing and deleting tasks."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from django.db.models import Q, QuerySet
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Invalid, NotFound, Outdated
from tickwork.common.names import is_name
from tickwork.common.words import moment
from tickwork.core.audit import audit, audit_states
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.database import batches, id_list, transactional
from tickwork.core.definitions import drift, listeners, needs, task_batches
from tickwork.core.definitions.task_drafts import Draft
from tickwork.core.models import (
    AuditEntry,
    Cause,
    Needed,
    Project,
    Run,
    Task,
)
from tickwork.core.planning import planning
from tickwork.core.planning.watched_jobs import edits
from tickwork.core.runs import control
from tickwork.core.sql import bulk, limits
from tickwork.schedules import ScheduleError, load_zone
from tickwork.schedules.clock import Clock
from tickwork.spec.task import TaskSpec, read_task
from tickwork.spec.values import Instant

MAX_REASON = 500


class Pause(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    reason: str = Field("", max_length=MAX_REASON)
    until: Instant | None = Field(
        None, description="When it resumes by itself. Without an offset, in the task's zone."
    )


UNEXPLAINED = Pause()


def find(project: Project, name: str, *, lock: bool = False) -> Task:
    tasks = Task.objects.existing().filter(project=project)
    return _named(tasks.select_for_update() if lock else tasks.select_related("definition"), name)


def find_even_if_deleted(project: Project, name: str) -> Task:
    """For reading its versions and its history, which outlive it."""
    return _named(Task.objects.filter(project=project).select_related("definition"), name)


def _named(tasks: QuerySet[Task], name: str) -> Task:
    if is_name(name) and (task := tasks.filter(name=name).first()):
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
) -> tuple[Task, bool]:
    """The same, for what `read_task` returned."""
    # A task that does not exist yet has no row to lock, so two saves of it meet at the project's.
    project.lock()
    old = Task.objects.filter(project=project, name=spec.name).select_related("definition").first()
    if expected_version is not None:
        require_version(old, expected_version)
    draft = Draft(project, (spec, paused), old, by=by, now=now)
    if not (draft.is_new or replace):
        raise Invalid({"name": "There is a task of this name already."})
    task = task_batches.save_drafts(project, [draft], by=by, now=now)[spec.name]
    if draft.version and task.source:
        drift.refresh(project, Q(pk=task.pk))
    return task, draft.is_new


def require_version(task: Task | None, expected: int) -> None:
    if task is None or task.deleted_at:
        raise Outdated(f"Version {expected} of this task was expected, but there is no such task.")
    if (present := task.definition).number != expected:
        raise Outdated(
            f"The task {task.name} is no longer at version {expected}: "
            f"{present.author} saved version {present.number} at {moment(present.created_at)}."
        )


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
    old = audit_states.of_pause(task)
    if task.paused and not paused:
        task.resume()
    elif paused and (terms.model_fields_set or not task.paused):
        until = terms.until and _end_of_pause(task, terms.until, now)
        edits.stop_awaiting(task, f"{by} paused the task", now)
        task.pause(by=by, now=now, reason=terms.reason.strip(), until=until)
    if (new := audit_states.of_pause(task)) != old:
        action = "task.pause" if paused else "task.resume"
        audit.record(action, task.name, project=project, by=by, now=now, before=old, after=new)
    try:
        task_batches.set_next_due(task, after=now, keep_next=True)
    except ScheduleError as error:
        raise Conflict(f"Mend the task's schedule first: {error}") from None
    task.save()
    edits.watch([task], now)
    wake_triggers(Notification.CHANGE)
    return task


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
    task = find(project, name)
    delete_all(project, {task.pk: deletion_entry(project, task, by=by, now=now)}, by=by, now=now)


def deletion_entry(project: Project, task: Task, *, by: str, now: datetime) -> AuditEntry:
    old = audit_states.of_task(task)
    return audit.entry(
        "task.delete", task.name, project=project, by=by, now=now, before=old, after=None
    )


def delete_all(
    project: Project, entries: Mapping[int, AuditEntry], *, by: str, now: datetime
) -> None:
    """Give each task's `deletion_entry` by its id, and hold the project's lock."""
    doomed = task_batches.lock_tasks(entries, now)
    needs.forget(list(entries))  # First, so that a workflow can go together with its tasks.
    needs.refuse_removals(project, Needed.TASK, [task.name for task in doomed])
    limits.lock(task.limit_id for task in doomed)
    why = f"its task was deleted by {by}"
    edits.remove(doomed, why, now)
    listeners.remove(project, doomed)
    unfinished: list[int] = []
    for ids in batches(list(entries)):
        Task.objects.filter(pk__in=id_list(ids)).update(deleted_at=now, next_at=None)
        runs = Run.objects.unfinished().filter(task__in=id_list(ids))
        unfinished += runs.values_list("pk", flat=True)
    bulk.insert(list(entries.values()))
    control.end(sorted(unfinished), Cause.TASK_DELETED, why, now, spare_executing=True)
