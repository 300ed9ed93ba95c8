"""The record of a project's applies: writing it, and finding one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from tickwork.common.errors import Conflict, NotFound
from tickwork.core.audit import audit
from tickwork.core.db.database import batches
from tickwork.core.importing.files.wanted import Wanted
from tickwork.core.models import AppliedItem, Apply, Bundle, Project, Script, Task
from tickwork.core.sql import bulk
from tickwork.spec.definition_file import Application, Change, calendar_fields, differing

DONE = {"create": "created", "update": "updated", "delete": "deleted", "release": "released"}
_NAMES_IN_SUMMARY = 3


def of(project: Project) -> QuerySet[Apply]:
    return Apply.objects.filter(project=project).order_by("-number")


def find(project: Project, number: int) -> Apply:
    if apply := of(project).filter(number=number).first():
        return apply
    if 0 < number < latest_number(project):
        raise NotFound(f"Apply {number} has expired.")
    raise NotFound(f"There is no apply {number}.")


def latest_number(project: Project) -> int:
    """0 if there has been none. Retention keeps the latest, so no number is given twice."""
    return of(project).values_list("number", flat=True).first() or 0


def record(
    project: Project,
    asked: Application,
    want: Wanted,
    changes: Sequence[Change],
    *,
    by: str,
    now: datetime,
) -> int:
    """Call it once the changes are made, with the project's lock. Returns the apply's number."""
    latest, restore = latest_number(project), want.restore
    if restore and restore.latest != latest:
        raise Conflict(f"Apply {latest} was made meanwhile. Look at the changes again.")
    apply = Apply.objects.create(
        project=project,
        number=latest + 1,
        author=by,
        created_at=now,
        commit=asked.commit or "",
        is_dirty=bool(asked.commit and asked.dirty),
        sources=sorted(want.sources),
        restores=restore.number if restore else None,
        summary=_summary(changes),
    )
    defined = _defined(project, want)
    bulk.insert([_item(apply, each, defined.get((each.kind, each.name), {})) for each in changes])
    if restore:
        after = {"apply": apply.number}
        audit.record("apply.restore", restore.number, project=project, by=by, now=now, after=after)
    return apply.number


def changed_fields(change: Change) -> list[str]:
    has_fields = change.kind in ("task", "calendar")
    return (
        differing(change.before, change.after)
        if has_fields and change.before and change.after
        else []
    )


def _item(apply: Apply, change: Change, columns: Mapping[str, Any]) -> AppliedItem:
    return AppliedItem(
        apply_id=apply.pk,
        project_id=apply.project_id,
        kind=change.kind,
        name=change.name,
        action=change.action,
        changed_fields=", ".join(changed_fields(change)),
        **columns,
    )


def _defined(project: Project, want: Wanted) -> dict[tuple[str, str], dict[str, Any]]:
    """By kind and name, the columns that a restore needs."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for name, task in want.tasks.items():
        paused = task.value[1]
        given = {} if paused is None else {"paused": paused}
        found["task", name] = {"source": task.source, "given": given}
    for name, calendar in want.calendars.items():
        given = calendar_fields(calendar.value)
        found["calendar", name] = {"source": calendar.source, "given": given}
    for name, script in want.scripts.items():
        found["script", name] = {"source": script.source, "given": script.value.model_dump()}
    for name, bundle in want.bundles.items():
        found["bundle", name] = {"source": bundle.source, "given": bundle.value.model_dump()}
    numbers: list[tuple[str, list[str], QuerySet[Any, Any]]] = [
        ("task", [*want.tasks], Task.objects.values_list("name", "definition__number")),
        ("script", [*want.scripts], Script.objects.values_list("name", "latest")),
        ("bundle", [*want.bundles], Bundle.objects.values_list("name", "latest")),
    ]
    for kind, names, rows in numbers:
        for some in batches(names):
            for name, number in rows.filter(project=project, name__in=some):
                found[kind, name]["version"] = number
    return found


def _summary(changes: Sequence[Change]) -> str:
    subjects: dict[str, list[str]] = defaultdict(list)
    for change in sorted(changes, key=lambda each: each.kind != "task"):
        subjects[change.action].append(f"{change.kind} {change.name}")
    parts = []
    for action, done in DONE.items():
        if shown := subjects[action][:_NAMES_IN_SUMMARY]:
            more = len(subjects[action]) - len(shown)
            parts.append(f"{done} {', '.join(shown)}" + (f" and {more:,} more" if more else ""))
    return "; ".join(parts) or "no changes"
