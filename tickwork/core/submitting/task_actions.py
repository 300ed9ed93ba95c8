"""Pausing, resuming, running or moving many tasks at once: all or none."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.db.models import Q
from pydantic import Field

from tickwork.common.errors import Conflict, Invalid, NotFound
from tickwork.core.db.database import transactional
from tickwork.core.definitions import drift, task_batches, tasks, versions
from tickwork.core.definitions.task_drafts import Draft
from tickwork.core.definitions.tasks import Pause
from tickwork.core.models import Project, Run, Task
from tickwork.core.projects import allowances
from tickwork.core.sql import limits
from tickwork.core.submitting import idempotency, requests, submissions
from tickwork.core.submitting.submissions import Submission
from tickwork.spec.task import read_task
from tickwork.spec.values import Name, Whole

# The tasks' rows stay locked throughout, and planning waits for them.
MAX_TASKS = 200

Action = Literal["pause", "resume", "run", "move"]
_OWN_FIELDS = {"reason": "pause", "until": "pause", "group": "move"}


class TaskAction(Pause):
    """`reason` and `until` go with `pause`, and `group` with `move`."""

    action: Action
    tasks: list[Name] = Field(min_length=1, max_length=MAX_TASKS)
    group: Name | None = None
    versions: dict[Name, Whole] = Field(
        {}, max_length=MAX_TASKS, description="The version that each of these tasks must be at."
    )


@dataclass(frozen=True)
class Effect:
    """What an action means for one task."""

    task: Task
    is_needless: bool  # The task is as the action would leave it.
    obstacle: str

    @property
    def applies(self) -> bool:
        return not (self.is_needless or self.obstacle)


@dataclass(frozen=True)
class Outcome:
    affected: list[str]
    unchanged: list[str]
    runs: list[Run]


def preview(project: Project, asked: TaskAction) -> list[Effect]:
    found = _find(project, asked.tasks, lock=False)
    return [_effect(task, asked) for task in sorted(found, key=lambda task: task.name)]


def apply(
    project: Project, asked: TaskAction, *, by: str, now: datetime, key: str | None = None
) -> Outcome:
    """The key counts only for `run`. The other actions are idempotent."""
    if asked.action != "run":
        return _apply(project, asked, by, now)
    request = ["task-actions", asked.model_dump(mode="json", exclude_defaults=True)]
    runs, _ = idempotency.once(
        project, key, request, lambda: _apply(project, asked, by, now).runs, now
    )
    return Outcome(sorted(set(asked.tasks)), [], runs)


@transactional
def _apply(project: Project, asked: TaskAction, by: str, now: datetime) -> Outcome:
    _check_fields(asked)
    if asked.action == "move":
        project.lock()  # As `tasks.save` does, first.
    found = _find(project, asked.tasks, lock=True)
    limits.lock(task.limit_id for task in found)
    affected, unchanged = [], []
    for task in sorted(found, key=lambda task: task.name):
        if task.name in asked.versions:
            tasks.require_version(task, asked.versions[task.name])
        if (effect := _effect(task, asked)).obstacle:
            raise Conflict(f"{task.name}: {effect.obstacle}")
        if effect.applies:
            affected.append(task.name)
        else:
            unchanged.append(task.name)
    if asked.action == "move":
        by_name = {task.name: task for task in found}
        _move(project, [by_name[name] for name in affected], asked.group, by, now)
    elif asked.action != "run":
        for name in affected:
            _switch(project, name, asked, by, now)
    wanted = [Submission(name) for name in affected if asked.action == "run"]
    runs = submissions.place(project, wanted, by=by, now=now) if wanted else []
    if runs:
        requests.record_batch(project, runs, by=by, now=now)
    return Outcome(affected, unchanged, runs)


def _check_fields(asked: TaskAction) -> None:
    for field, action in _OWN_FIELDS.items():
        if getattr(asked, field) and asked.action != action:
            raise Invalid({field: f"This goes with the action {action}."})
    if asked.action == "move" and not asked.group:
        raise Invalid({"group": "Name the group to move to."})
    if strangers := asked.versions.keys() - set(asked.tasks):
        raise Invalid({"versions": f"{min(strangers)} is not one of `tasks`."})


def _find(project: Project, names: Sequence[str], *, lock: bool) -> list[Task]:
    rows = Task.objects.existing().filter(project=project, name__in=names).order_by("pk")
    found = list((rows.select_for_update() if lock else rows).prefetch_related("definition"))
    if missing := set(names) - {task.name for task in found}:
        raise NotFound(f"There is no task named {min(missing)!r}.")
    return found


def _effect(task: Task, asked: TaskAction) -> Effect:
    spec = task.spec
    match asked.action:
        case "pause" | "resume":
            return Effect(task, task.paused == (asked.action == "pause"), "")
        case "run" if spec.ping:
            return Effect(task, False, "It is a watched job, which runs elsewhere.")
        case "run":
            required = [name for name, param in spec.params.items() if param.required]
            return Effect(task, False, f"It needs a value for {required[0]}." if required else "")
        case "move":
            pinned = f"It runs on node {spec.node}, whatever its group." if spec.node else ""
            return Effect(task, spec.group == asked.group, pinned)


def _switch(project: Project, name: str, asked: TaskAction, by: str, now: datetime) -> None:
    try:
        tasks.set_paused(project, name, asked.action == "pause", asked, by=by, now=now)
    except Conflict as refusal:
        raise Conflict(f"{name}: {refusal}") from None


def _move(project: Project, moved: list[Task], group: str | None, by: str, now: datetime) -> None:
    def refuse(name: str, refusal: Invalid) -> None:
        raise Conflict(f"{name}: {refusal}") from None

    drafts = []
    for task in moved:
        try:
            wish = read_task(versions.fields(task.definition) | {"group": group})
            drafts.append(Draft(project, wish, task, by=by, now=now))
        except Invalid as refusal:
            refuse(task.name, refusal)
    with allowances.changing_tasks(project):
        task_batches.save_drafts(project, drafts, by=by, now=now, on_refusal=refuse)
    drift.refresh(project, Q(pk__in=[task.pk for task in moved]))
