"""A project's definitions, in the form that an apply takes."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, Field

from tickwork.common.errors import NotFound
from tickwork.common.suggestions import did_you_mean
from tickwork.core.db.database import transactional
from tickwork.core.definitions import bundles, calendars, needs, scripts
from tickwork.core.models import Calendar, Needed, Project, Task
from tickwork.spec.definition_file import task_fields


class ExportedScript(BaseModel):
    name: str
    version: int
    size: int
    sha256: str


class ExportedBundle(BaseModel):
    name: str
    version: int
    size: int
    digest: str


class Export(BaseModel):
    tasks: list[dict[str, Any]]
    calendars: list[dict[str, Any]]
    scripts: list[ExportedScript]
    bundles: list[ExportedBundle]
    secrets: list[str] = Field(description="The names of those that the tasks need.")


def export(project: Project, names: Collection[str] = ()) -> Export:
    """These tasks with all that they need; without names, everything in the project."""
    tasks, export = _snapshot(project, names)
    # After the transaction, as it takes far longer than the reading.
    export.tasks = [_fields(task) for task in tasks]
    return export


@transactional
def _snapshot(project: Project, names: Collection[str]) -> tuple[list[Task], Export]:
    project.lock()  # So that an export never holds half of an apply.
    rows = Task.objects.existing().filter(project=project).select_related("definition")
    tasks = {task.name: task for task in rows}
    for name in set(names) - tasks.keys():
        raise NotFound(f"There is no task named {name!r}.{did_you_mean(name, tasks)}")
    needed = _needed_by(set(names or tasks), tasks)
    return [tasks[name] for name in sorted(needed[Needed.TASK])], Export(
        tasks=[],
        calendars=[
            calendars.fields(calendar)
            for calendar in Calendar.objects.filter(project=project).order_by("name")
            if not names or calendar.name in needed[Needed.CALENDAR]
        ],
        scripts=[
            ExportedScript(
                name=each.script.name,
                version=each.number,
                size=each.blob.size,
                sha256=str(each.blob.checksum),
            )
            for each in scripts.listed(project).order_by("script__name")
            if not names or each.script.name in needed[Needed.SCRIPT]
        ],
        bundles=[
            ExportedBundle(
                name=each.bundle.name, version=each.number, size=each.size, digest=each.digest
            )
            for each in bundles.listed(project).order_by("bundle__name")
            if not names or each.bundle.name in needed[Needed.BUNDLE]
        ],
        secrets=sorted(needed[Needed.SECRET]),
    )


def _needed_by(waiting: set[str], tasks: dict[str, Task]) -> dict[Needed, set[str]]:
    needed = {kind: set(waiting if kind == Needed.TASK else ()) for kind in Needed}
    while waiting:
        own = needs.of(tasks[waiting.pop()].spec)
        waiting |= own[Needed.TASK] - needed[Needed.TASK]
        for kind, found in own.items():
            needed[kind] |= found
    return needed


def _fields(task: Task) -> dict[str, Any]:
    # `paused: false` is left out, or every later apply of the file would undo a pause.
    return task_fields(task.spec) | ({"paused": True} if task.paused else {})
