"""The routes of tasks."""

from datetime import datetime
from typing import Any, cast

from ninja import Query, Router, Status
from pydantic import ConfigDict, Field

from tickwork.core import models, tasks
from tickwork.core.clock import database_now
from tickwork.core.errors import Invalid
from tickwork.core.models import Project
from tickwork.core.spec import TaskInput, TaskSpec
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["tasks"])

TASKS = "/projects/{project}/tasks"
TASK = TASKS + "/{name}"


def _read_only(description: str) -> Any:
    return Field(description=description, json_schema_extra={"readOnly": True})


class Task(TaskSpec):
    """A task's definition, and where its schedule stands."""

    model_config = ConfigDict(extra="ignore", json_schema_serialization_defaults_required=True)

    paused: bool
    next_at: datetime | None = _read_only("The next due time.")
    runs_left: int | None = _read_only("What is left of `max_runs`.")
    schedule_error: str | None = _read_only("Why its due times cannot be worked out.")
    version: int = _read_only("Grows with each change to the definition.")
    created_at: datetime = _read_only("When the task was created.")

    @classmethod
    def of(cls, task: models.Task) -> "Task":
        return cls.model_construct(
            **dict(task.spec),
            paused=task.paused,
            next_at=task.next_at,
            runs_left=task.runs_left,
            schedule_error=task.schedule_error or None,
            version=cast(int, task.definition.number),  # Only steps and one-off runs have none.
            created_at=task.created_at,
        )


READ_ONLY = Task.model_fields.keys() - TaskInput.model_fields.keys()


def _put_body() -> dict[str, Any]:
    body = openapi.json_body(TaskInput, required=True)
    schema = body["requestBody"]["content"]["application/json"]["schema"]
    schema["required"].remove("name")
    schema["description"] = "Give one routine, or `steps`. `name` may be left out."
    schema["properties"].update({field: {"description": "Ignored."} for field in sorted(READ_ONLY)})
    return body


@router.get(TASKS, response=Page[Task])
def list_tasks(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    rows = models.Task.objects.existing().filter(project=Project.named(project))
    return page(request, query, rows.select_related("definition"), lambda rows: map(Task.of, rows))


@router.get(TASK, response=Task)
def get_task(request: ApiRequest, project: str, name: str) -> Task:
    return Task.of(tasks.find(Project.named(project), name))


@router.put(TASK, response={200: Task, 201: Task}, openapi_extra=_put_body())
def put_task(request: ApiRequest, project: str, name: str) -> Status[Task]:
    """Create the task (201) or replace its definition (200)."""
    owner = Project.named(project)
    data = {field: value for field, value in read_object(request).items() if field not in READ_ONLY}
    if data.setdefault("name", name) != name:
        raise Invalid({"name": "This is not the name in the path. A task cannot be renamed."})
    task, is_new = tasks.save(owner, data, by=caller(request), now=database_now())
    return Status(201 if is_new else 200, Task.of(task))


@router.delete(TASK, response={204: None})
def delete_task(request: ApiRequest, project: str, name: str) -> None:
    """Its queued runs are stopped, a running one goes on, and its history stays."""
    tasks.delete(Project.named(project), name, by=caller(request), now=database_now())


@router.post(TASK + "/pause", response=Task)
def pause_task(request: ApiRequest, project: str, name: str) -> Task:
    """Pause the schedule. Runs that are queued or running go on."""
    return Task.of(tasks.set_paused(Project.named(project), name, True, now=database_now()))


@router.post(TASK + "/resume", response=Task)
def resume_task(request: ApiRequest, project: str, name: str) -> Task:
    """Resume the schedule, from now."""
    return Task.of(tasks.set_paused(Project.named(project), name, False, now=database_now()))
