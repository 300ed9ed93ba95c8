"""Defining and deleting calendars."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tickwork.core import needs, planning
from tickwork.core.calendar_spec import CalendarSpec
from tickwork.core.database import transactional
from tickwork.core.errors import NotFound
from tickwork.core.models import Calendar, Need, Needed, Project, Task
from tickwork.core.names import is_name
from tickwork.core.values import validate


def find(project: Project, name: str) -> Calendar:
    if is_name(name) and (calendar := Calendar.objects.filter(project=project, name=name).first()):
        return calendar
    raise NotFound(f"There is no calendar named {name!r}.")


def save(
    project: Project, data: Mapping[str, Any], *, by: str, now: datetime
) -> tuple[Calendar, bool]:
    """Create or replace the calendar that `data` defines; return it, and whether it is new."""
    return _save(project, validate(CalendarSpec, data), by, now)


@transactional
def _save(project: Project, spec: CalendarSpec, by: str, now: datetime) -> tuple[Calendar, bool]:
    Project.objects.select_for_update().get(pk=project.pk)
    users = Need.objects.filter(kind=Needed.CALENDAR, name=spec.name, task__project=project)
    rows = Task.objects.filter(pk__in=list(users.values_list("task", flat=True))).order_by("pk")
    tasks = list(rows.select_for_update().prefetch_related("definition"))
    # What was due before the change is judged by the calendar as it was then.
    planning.catch_up_all(tasks, now)
    for task in tasks:
        planning.try_again(task, now)
    fields = {"json": spec.model_dump_json(), "updated_by": by, "updated_at": now}
    return Calendar.objects.update_or_create(project=project, name=spec.name, defaults=fields)


@transactional
def delete(project: Project, name: str) -> None:
    Project.objects.select_for_update().get(pk=project.pk)
    calendar = find(project, name)
    needs.refuse_removal(project, Needed.CALENDAR, name)
    calendar.delete()
