"""Defining and deleting calendars, and looking ahead in one."""

import heapq
import json
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.common.names import is_name
from tickwork.core.audit import audit
from tickwork.core.db.database import transactional
from tickwork.core.definitions import drift, needs
from tickwork.core.models import Calendar, Need, Needed, Project, Task
from tickwork.core.planning import planning
from tickwork.schedules.blackouts import Blackout, Source
from tickwork.spec.calendar_spec import CalendarSpec
from tickwork.spec.definition_file import calendar_fields, differing
from tickwork.spec.values import validate

LOOK_AHEAD = timedelta(days=366)


def find(project: Project, name: str) -> Calendar:
    if is_name(name) and (calendar := Calendar.objects.filter(project=project, name=name).first()):
        return calendar
    raise NotFound(f"There is no calendar named {name!r}.")


def fields(calendar: Calendar) -> dict[str, Any]:
    """The definition as a person would write it; if it has gone bad, as it is stored."""
    stored = dict(json.loads(calendar.json))
    try:
        return calendar_fields(validate(CalendarSpec, stored))
    except Invalid:
        return stored


def coming(calendar: Calendar, task_zone: str, now: datetime, most: int) -> list[Blackout]:
    """What it excludes within `LOOK_AHEAD`, soonest first. Raises `Invalid` if it has gone bad."""
    sources = validate(CalendarSpec, json.loads(calendar.json)).sources(task_zone)
    each = (_blackouts_of(source, now, now + LOOK_AHEAD) for source in sources)
    return list(islice(heapq.merge(*each), most))


def _blackouts_of(source: Source, start: datetime, end: datetime) -> Iterator[Blackout]:
    while start < end and (blackout := source.first_in(start, end)) and blackout.start < end:
        yield blackout
        start = blackout.stop


def save(
    project: Project,
    data: Mapping[str, Any],
    *,
    by: str,
    now: datetime,
    may_replace: bool = True,
) -> tuple[Calendar, bool]:
    """Create or replace the calendar that `data` defines; return it, and whether it is new."""
    return _save(project, validate(CalendarSpec, data), by, now, may_replace)


@transactional
def _save(
    project: Project, spec: CalendarSpec, by: str, now: datetime, may_replace: bool
) -> tuple[Calendar, bool]:
    project.lock()
    if not may_replace and Calendar.objects.filter(project=project, name=spec.name).exists():
        raise Conflict(f"There is a calendar named {spec.name} already.")
    users = Need.objects.filter(kind=Needed.CALENDAR, name=spec.name, task__project=project)
    rows = Task.objects.filter(pk__in=list(users.values_list("task", flat=True))).order_by("pk")
    tasks = list(rows.select_for_update().prefetch_related("definition"))
    # What was due before the change is judged by the calendar as it was then.
    planning.catch_up_all(tasks, now)
    for task in tasks:
        planning.try_again(task, now)
    present = Calendar.objects.filter(project=project, name=spec.name).first()
    columns = {"json": spec.model_dump_json(), "updated_by": by, "updated_at": now}
    calendar, is_new = Calendar.objects.update_or_create(
        project=project, name=spec.name, defaults=columns
    )
    old, new = fields(present) if present else {}, fields(calendar)
    if differing(old, new):
        action = "calendar.create" if is_new else "calendar.update"
        audit.record(action, spec.name, project=project, by=by, now=now, before=old, after=new)
    if calendar.source:
        drift.refresh_users(project, Needed.CALENDAR, spec.name)
    return calendar, is_new


@transactional
def delete(project: Project, name: str) -> None:
    project.lock()
    calendar = find(project, name)
    needs.refuse_removal(project, Needed.CALENDAR, name)
    calendar.delete()
    audit.record("calendar.delete", name, project=project, before=fields(calendar))
