"""How a managed task differs from what its file defined. It is stored, so lists need no query."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from tickwork.core.db.database import batches, id_list
from tickwork.core.models import (
    BundleVersion,
    Calendar,
    Definition,
    Need,
    Needed,
    Project,
    ScriptVersion,
    Task,
)
from tickwork.spec.definition_file import changed_fields
from tickwork.spec.stored import load_spec


def refresh(project: Project, among: Q) -> None:
    """Work it out anew for some tasks. The caller holds the project's lock."""
    managed = Task.objects.existing().filter(among, project=project).exclude(source="")
    if not (stored := dict(managed.values_list("pk", "drift"))):
        return
    fields, resources = _changed_fields(project, managed), _changed_resources(project)
    outdated = defaultdict(list)
    for pk in sorted(stored):
        if (drift := ", ".join([*fields.get(pk, []), *resources[pk]])) != stored[pk]:
            outdated[drift].append(pk)
    for drift, task_ids in outdated.items():
        for ids in batches(task_ids):
            Task.objects.filter(pk__in=id_list(ids)).update(drift=drift)


def refresh_users(project: Project, kind: Needed, name: str) -> None:
    refresh(project, Q(needs__kind=kind, needs__name=name))


def _changed_fields(project: Project, managed: QuerySet[Task]) -> dict[int, list[str]]:
    applied = Definition.objects.filter(
        project=project, task_name=OuterRef("name"), number=OuterRef("applied_version")
    )
    edited = managed.exclude(applied_version=F("definition__number"))
    rows = edited.values_list("pk", Subquery(applied.values("json")), "definition__json")
    return {pk: changed_fields(load_spec(old), load_spec(new)) for pk, old, new in rows}


def _changed_resources(project: Project) -> dict[int, list[str]]:
    scripts = (
        ScriptVersion.objects.current()
        .filter(script__project=project)
        .exclude(script__source="")
        .exclude(blob__checksum=F("script__applied_checksum"))
    )
    bundles = (
        BundleVersion.objects.current()
        .filter(bundle__project=project)
        .exclude(bundle__source="")
        .exclude(digest=F("bundle__applied_digest"))
    )
    changed = Q(kind=Needed.SCRIPT, name__in=[version.script.name for version in scripts])
    changed |= Q(kind=Needed.BUNDLE, name__in=[version.bundle.name for version in bundles])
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
