"""A task's versions: reading them, and going back to one."""

import json
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.db.database import transactional
from tickwork.core.definitions import tasks
from tickwork.core.models import Definition, Project, Task
from tickwork.spec import stored


def of(task: Task) -> QuerySet[Definition]:
    """Those of a deleted task of the same name too."""
    return Definition.objects.filter(project=task.project_id, task_name=task.name, number__gte=1)


def find(task: Task, number: int) -> Definition:
    if version := of(task).filter(number=number).first():
        return version
    raise NotFound(f"The task {task.name} has no version {number}.")


def fields(version: Definition) -> dict[str, Any]:
    """The definition as `tasks.save` takes it."""
    return dict(json.loads(stored.read(version.json)))


@transactional
def restore(
    project: Project,
    name: str,
    number: int,
    *,
    by: str,
    now: datetime,
    expected_version: int | None = None,
) -> Task:
    """Save an old definition as a new version, unless it is the same as the present one."""
    # Held from here, the lock keeps this from bringing back a task that is being deleted.
    project.lock()
    old = fields(find(tasks.find(project, name), number))
    try:
        return tasks.save(project, old, by=by, now=now, expected_version=expected_version)[0]
    except Invalid as refusal:
        raise Conflict(f"Version {number} cannot be restored. {refusal}") from None
