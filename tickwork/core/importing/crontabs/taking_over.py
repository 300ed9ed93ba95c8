"""Turning a watched job into one that Tickwork runs."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.database import transactional
from tickwork.core.definitions import tasks, versions, watched
from tickwork.core.importing.crontabs.definition import WATCHED_TIMEOUT
from tickwork.core.importing.crontabs.naming import TAG_PREFIX
from tickwork.core.models import Project, Task
from tickwork.core.planning.watched_jobs import ping_keys
from tickwork.core.sql import targets
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import Name, Pasted

REMIND_FOR = timedelta(minutes=15)


class Takeover(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    command: Pasted | None = Field(None, description="By default, that of its `ping`.")
    node: Name | None = Field(None, description="By default it keeps its node or group.")
    group: Name | None = None


@transactional
def take_over(project: Project, name: str, asked: Takeover, *, by: str, now: datetime) -> Task:
    """It is refused unless a node would run it, as its user is about to remove cron's line."""
    project.lock()
    task = tasks.find(project, name)
    task, _ = tasks.save(project, _fields(task, asked), by=by, now=now)
    if lack := Capacity(now).lack_of_nodes(targets.of_spec(task.spec), task.spec.user or ""):
        raise Conflict(f"{name} stays watched, as it could not run: {lack}.")
    return task


def _fields(task: Task, asked: Takeover) -> dict[str, Any]:
    if not (ping := task.spec.ping):
        raise Conflict(f"{task.name} is not a watched job: Tickwork runs it already.")
    if not (command := asked.command or ping.command):
        raise Invalid({"command": "Give the command. This job's definition does not have it."})
    if asked.node and asked.group:
        raise Invalid({"node": "Give a node or a group, not both."})
    fields = versions.fields(task.definition)
    fields |= {"ping": None, "command": command, "shell": ping.shell}
    if asked.node or asked.group:
        fields |= {"node": asked.node, "group": asked.group or task.spec.group}
    if _has_timeout_of_import(task.spec):
        fields["timeout"] = None  # It only told of a start with no end. Cron ends nothing.
    return fields


def _has_timeout_of_import(spec: TaskSpec) -> bool:
    return spec.timeout == WATCHED_TIMEOUT and any(t.startswith(TAG_PREFIX) for t in spec.tags)


def reminder(task: Task, now: datetime) -> str:
    """`what_to_remove`, if the task's last change took it over, and was made just now."""
    present = task.definition
    if now - present.created_at > REMIND_FOR:
        return ""
    before = versions.of(task).filter(number=(present.number or 0) - 1).first()
    return what_to_remove(task) if before and before.spec.ping else ""


def what_to_remove(task: Task) -> str:
    """For a task that was taken over. The start of its key finds the line, and is no secret."""
    key = ping_keys.unseal(watched.watches_of([task])[task.pk]) or ""
    mark = f"/ping/{task.project.name}/{key[:8]}"
    whose = f" of {task.spec.user}" if task.spec.user else ""
    return f"Remove the line with {mark} from the crontab{whose} now, or the job will run twice."
