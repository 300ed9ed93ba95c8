"""How a managed task differs from what its file defined. It is stored, so lists need no query."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import F, Q

from tickwork.core.models import Calendar, Definition, Need, Needed, Project, ScriptVersion, Task
from tickwork.core.specs.definition_file import changed_fields


def refresh(project: Project, among: Q) -> None:
    """Work it out anew for some tasks. The caller holds the project's lock."""
    managed = Task.objects.existing().filter(among, project=project).exclude(source="")
    if not (tasks := list(managed.select_related("definition").order_by("pk"))):
        return
    resources = _changed_resources(project)
    for task in tasks:
        if (drift := ", ".join([*_changed_fields(task), *resources[task.pk]])) != task.drift:
            Task.objects.filter(pk=task.pk).update(drift=drift)


def refresh_users(project: Project, kind: Needed, name: str) -> None:
    refresh(project, Q(needs__kind=kind, needs__name=name))


def _changed_fields(task: Task) -> list[str]:
    if task.applied_version == task.definition.number:
        return []
    applied = Definition.objects.get(
        project=task.project_id, task_name=task.name, number=task.applied_version
    )
    return changed_fields(applied.spec, task.spec)


def _changed_resources(project: Project) -> dict[int, list[str]]:
    scripts = (
        ScriptVersion.objects.current()
        .filter(script__project=project)
        .exclude(script__source="")
        .exclude(blob__checksum=F("script__applied_checksum"))
    )
    changed = Q(kind=Needed.SCRIPT, name__in=[version.script.name for version in scripts])
    changed |= Q(kind=Needed.CALENDAR, name__in=list(_changed_calendars(project)))
    by_task = defaultdict(list)
    for need in Need.objects.filter(changed, task__project=project).order_by("kind", "name"):
        by_task[need.task_id].append(f"the {need.kind} {need.name}")
    return by_task


def _changed_calendars(project: Project) -> Iterator[str]:
    # Not compared in SQL, where MySQL would ignore case.
    for calendar in Calendar.objects.filter(project=project).exclude(source=""):
        if calendar.json != calendar.applied_json:
            yield calendar.name
