"""What becomes of the tasks and calendars that their source no longer defines."""

from collections.abc import Sequence
from datetime import datetime

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.audit import audit
from tickwork.core.definitions import calendars, tasks
from tickwork.core.importing.files.wanted import Wanted
from tickwork.core.models import AuditEntry, Calendar, Project, Task
from tickwork.core.sql import bulk
from tickwork.spec.definition_file import Change, Kind

NOT_PRUNED = "It is no longer in its file; --prune would remove it."
NOT_RESTORED = "That apply did not define it, and no later one created it."
NOT_OWNED = "Its file did not create it, so it stays, and is no longer managed."


# The audit entry for the deletion of a task, by the id of its definition.
Entries = dict[int, AuditEntry]


def prepare(project: Project, want: Wanted, *, by: str, now: datetime) -> Entries:
    """The slow part of a prune, which needs no lock."""
    ids = [task.pk for task in _left_over_tasks(project, want) if task.is_owned]
    found = Task.objects.select_related("definition").in_bulk(ids).values()
    return {t.definition_id: tasks.deletion_entry(project, t, by=by, now=now) for t in found}


def keep(project: Project, want: Wanted) -> list[Change]:
    old: list[Task | Calendar] = [
        *_left_over_tasks(project, want),
        *_left_over_calendars(project, want),
    ]
    note = NOT_RESTORED if want.restore else NOT_PRUNED
    return [Change(kind=_kind(row), name=row.name, action="keep", note=note) for row in old]


def prune(
    project: Project, want: Wanted, prepared: Entries, *, by: str, now: datetime
) -> list[Change]:
    """The caller holds the project's lock, and rolls back after `Invalid`."""
    old_tasks = [t for t in _left_over_tasks(project, want) if want.may_prune("task", t.name)]
    old_calendars = [
        each
        for each in _left_over_calendars(project, want)
        if want.may_prune("calendar", each.name)
    ]
    doomed = [task for task in old_tasks if task.is_owned]
    if unmeant := [task for task in doomed if task.source in want.sources_without_tasks]:
        problem = (
            f"No file of {unmeant[0].source} has `tasks`, so all of its tasks would be deleted. "
            "Apply its other files too, or write `tasks: []`."
        )
        raise Invalid({"prune": problem})
    entries = {
        task.pk: prepared.get(task.definition_id)
        or tasks.deletion_entry(project, task, by=by, now=now)
        for task in doomed
    }
    try:
        tasks.delete_all(project, entries, by=by, now=now)
        for calendar in old_calendars:
            if calendar.is_owned:
                calendars.delete(project, calendar.name)
    except Conflict as refusal:
        raise Invalid({"prune": str(refusal)}) from None
    _release(
        project, [task for task in old_tasks if not task.is_owned], ["source", "drift"], by, now
    )
    _release(project, [each for each in old_calendars if not each.is_owned], ["source"], by, now)
    spared = keep(project, want) if want.restore else []
    return [*map(_pruned, old_tasks), *map(_pruned, old_calendars), *spared]


def _left_over_tasks(project: Project, want: Wanted) -> list[Task]:
    rows = Task.objects.existing().filter(project=project, source__in=want.sources).order_by("pk")
    rows = rows.only("name", "source", "is_owned", "definition")
    return [task for task in rows if task.name not in want.tasks]


def _left_over_calendars(project: Project, want: Wanted) -> list[Calendar]:
    rows = Calendar.objects.filter(project=project, source__in=want.sources).order_by("pk")
    return [calendar for calendar in rows if calendar.name not in want.calendars]


def _kind(row: Task | Calendar) -> Kind:
    return "task" if isinstance(row, Task) else "calendar"


def _pruned(row: Task | Calendar) -> Change:
    if row.is_owned:
        return Change(kind=_kind(row), name=row.name, action="delete")
    return Change(kind=_kind(row), name=row.name, action="release", note=NOT_OWNED)


def _release(
    project: Project, rows: Sequence[Task | Calendar], marks: list[str], by: str, now: datetime
) -> None:
    entries = []
    for row in rows:
        action, old = f"{_kind(row)}.release", {"source": row.source}
        entries.append(
            audit.entry(action, row.name, project=project, by=by, now=now, before=old, after=None)
        )
        vars(row).update(dict.fromkeys(marks, ""))
    bulk.update(rows, marks)
    bulk.insert(entries)
