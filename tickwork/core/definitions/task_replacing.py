"""Replacing a task from fields that may have been read from it, pause and all."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from tickwork.common.errors import Conflict, Invalid, Outdated
from tickwork.core.db.database import transactional
from tickwork.core.definitions import tasks
from tickwork.core.models import Project, Task
from tickwork.spec.task import TaskSpec, read_task
from tickwork.spec.values import Instant, UtcInstant, validate


class PauseFields(BaseModel):
    paused_at: UtcInstant | None = Field(
        None, description="As it was read. If that is outdated, `paused` may not switch the task."
    )
    pause_reason: str | None = Field(
        None, max_length=tasks.MAX_REASON, description="Counts with `paused: true`."
    )
    paused_until: Instant | None = Field(None, description="Counts with `paused: true`.")


def replace(
    project: Project,
    data: Mapping[str, Any],
    *,
    by: str,
    now: datetime,
    expected_version: int | None,
) -> tuple[Task, bool]:
    """As `tasks.save`, for a task's fields together with `PauseFields`."""
    spec, paused = read_task({f: v for f, v in data.items() if f not in PauseFields.model_fields})
    return _replace(project, spec, paused, validate(PauseFields, data), by, now, expected_version)


@transactional
def _replace(
    project: Project,
    spec: TaskSpec,
    paused: bool | None,
    given: PauseFields,
    by: str,
    now: datetime,
    expected_version: int | None,
) -> tuple[Task, bool]:
    project.lock()
    old = (
        Task.objects.existing().select_for_update().filter(project=project, name=spec.name).first()
    )
    was_read = "paused_at" in given.model_fields_set
    is_outdated = old is not None and was_read and given.paused_at != old.paused_at
    if old and is_outdated and paused not in (None, old.paused):
        # A pause makes no new version, so the expected version cannot tell.
        what = f"paused by {old.paused_by}" if old.paused else "resumed"
        raise (Conflict if expected_version is None else Outdated)(
            f"The task {spec.name} was {what} since these fields were read. Read it again, "
            "or leave out `paused` to keep that, or `paused_at` to overrule it."
        )
    task, is_new = tasks.save_spec(
        project, spec, paused, by=by, now=now, expected_version=expected_version
    )
    if paused and not is_outdated:
        task = _set_terms(task, given, by, now)
    return task, is_new


def _set_terms(task: Task, given: PauseFields, by: str, now: datetime) -> Task:
    sent = given.model_fields_set
    reason = (given.pause_reason or "") if "pause_reason" in sent else task.pause_reason
    until = given.paused_until if "paused_until" in sent else task.paused_until
    if (reason, until) == (task.pause_reason, task.paused_until):
        return task
    terms = tasks.Pause(reason=reason, until=until)
    try:
        return tasks.set_paused(task.project, task.name, True, terms, by=by, now=now)
    except Invalid as refusal:
        raise Invalid({"paused_until": refusal.problems["until"]}) from None
