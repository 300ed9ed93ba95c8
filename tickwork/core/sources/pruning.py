"""What becomes of the tasks and calendars that their source no longer defines."""

from datetime import datetime

from tickwork.core.auditing import audit
from tickwork.core.defining import calendars, needs, tasks
from tickwork.core.errors import Conflict, Invalid
from tickwork.core.models import Calendar, Project, Task
from tickwork.core.sources.wanted import Wanted
from tickwork.core.specs.definition_file import Change, Kind

NOT_PRUNED = "It is no longer in its file; --prune would remove it."
NOT_OWNED = "Its file did not create it, so it stays, and is no longer managed."


def tidy(project: Project, want: Wanted, *, prune: bool, by: str, now: datetime) -> list[Change]:
    """The caller holds the project's lock, and rolls back after `Invalid`."""
    of_sources = {"project": project, "source__in": want.sources}
    managed_tasks = Task.objects.existing().filter(**of_sources).order_by("pk")
    old_tasks = [task for task in managed_tasks if task.name not in want.tasks]
    managed_calendars = Calendar.objects.filter(**of_sources).order_by("pk")
    old_calendars = [each for each in managed_calendars if each.name not in want.calendars]
    if not prune:
        return [*map(_keep, old_tasks), *map(_keep, old_calendars)]
    for task in old_tasks:
        if task.is_owned:
            needs.forget(task)  # So that a workflow and its tasks can go in any order.
    old: list[Task | Calendar] = [*old_tasks, *old_calendars]
    return [(_delete if row.is_owned else _release)(project, row, by, now) for row in old]


def _kind(row: Task | Calendar) -> Kind:
    return "task" if isinstance(row, Task) else "calendar"


def _keep(row: Task | Calendar) -> Change:
    return Change(kind=_kind(row), name=row.name, action="keep", note=NOT_PRUNED)


def _release(project: Project, row: Task | Calendar, by: str, now: datetime) -> Change:
    cleared = {"source": "", "drift": ""} if isinstance(row, Task) else {"source": ""}
    type(row).objects.filter(pk=row.pk).update(**cleared)
    action, old = f"{_kind(row)}.release", {"source": row.source}
    audit.record(action, row.name, project=project, by=by, now=now, before=old)
    return Change(kind=_kind(row), name=row.name, action="release", note=NOT_OWNED)


def _delete(project: Project, row: Task | Calendar, by: str, now: datetime) -> Change:
    try:
        if isinstance(row, Task):
            tasks.delete(project, row.name, by=by, now=now)
        else:
            calendars.delete(project, row.name)
    except Conflict as refusal:
        raise Invalid({"prune": str(refusal)}) from None
    return Change(kind=_kind(row), name=row.name, action="delete")
