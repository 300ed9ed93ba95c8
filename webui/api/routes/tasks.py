"""The routes of tasks."""

import re
from datetime import datetime
from typing import Any, cast

from django.http import HttpResponse
from ninja import Query, Router, Status
from ninja.params.functions import Header
from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Invalid, NotFound, Outdated
from tickwork.core import models
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import task_replacing, tasks, watched
from tickwork.core.models import Project
from tickwork.core.reports import next_runs, task_search
from tickwork.core.reports.next_runs import NextRun
from tickwork.core.submitting import task_actions
from tickwork.spec.task import TaskInput, TaskSpec
from tickwork.spec.values import validate
from webui import policy
from webui.api import openapi
from webui.api.bodies import read_object, read_replacement
from webui.api.idempotency_key import KEY
from webui.api.inputs import repeatable
from webui.api.next_runs import SkippedDueTimes, skipped_before
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest, caller
from webui.http import ping_urls

router = Router(tags=["tasks"])

TASKS = "/projects/{project}/tasks"
TASK = TASKS + "/{name}"

IF_MATCH: Any = Header(
    None, alias="If-Match", description="The task's `ETag`, so as not to undo another's change."
)
OUTDATED = {"responses": {412: {"description": "The task is not at the expected version."}}}


def _read_only(description: str) -> Any:
    return Field(description=description, json_schema_extra={"readOnly": True})


class Task(TaskSpec):
    """A task's definition, and where its schedule stands."""

    model_config = ConfigDict(extra="ignore", json_schema_serialization_defaults_required=True)

    paused: bool
    paused_by: str | None = _read_only("Who paused it.")
    paused_at: datetime | None = _read_only("When it was paused.")
    pause_reason: str | None = _read_only("Why it was paused.")
    paused_until: datetime | None = _read_only("When it resumes by itself.")
    next_at: datetime | None = _read_only(
        "The next due time, even if a calendar excludes it; null while paused."
    )
    next_run_at: datetime | None = _read_only("The next due time that no calendar excludes.")
    skipped: list[SkippedDueTimes] = _read_only("The due times before `next_run_at`.")
    runs_left: int | None = _read_only("What is left of `max_runs`.")
    schedule_error: str | None = _read_only("Why its due times cannot be worked out.")
    ping_url: str | None = _read_only(
        "A watched job's secret URL. Null for a viewer, and if the secret key was lost."
    )
    pinged_at: datetime | None = _read_only("Its last ping, even one after it was taken over.")
    version: int = _read_only("Grows with each change to the definition.")
    created_at: datetime = _read_only("When the task was created.")

    @classmethod
    def of(cls, task: models.Task, request: ApiRequest) -> "Task":
        return cls.of_each([task], request)[0]

    @classmethod
    def of_each(cls, rows: list[models.Task], request: ApiRequest) -> list["Task"]:
        runs, watches = next_runs.of_tasks(rows), watched.watches_of(rows)
        return [
            cls._of(task, _pings(task, watches.get(task.pk), request), runs[task.pk])
            for task in rows
        ]

    @classmethod
    def _of(cls, task: models.Task, pings: dict[str, Any], next_run: NextRun) -> "Task":
        return cls.model_construct(
            **dict(task.spec),
            **pings,
            paused=task.paused,
            paused_by=task.paused_by or None,
            paused_at=task.paused_at,
            pause_reason=task.pause_reason or None,
            paused_until=task.paused_until,
            next_at=task.next_due_at,
            next_run_at=next_run.at,
            skipped=skipped_before(next_run),
            runs_left=task.runs_left,
            schedule_error=task.schedule_error or None,
            version=cast(int, task.definition.number),  # Only steps and one-off runs have none.
            created_at=task.created_at,
        )


def _pings(task: models.Task, watch: models.Watch | None, request: ApiRequest) -> dict[str, Any]:
    url, project = None, request.project
    if watch and task.spec.ping and policy.allows(request.auth.rank_in(project), "ping_urls"):
        url = ping_urls.of_watch(request, project.name, watch)
    return {"ping_url": url, "pinged_at": watch.pinged_at if watch else None}


READ_ONLY = Task.model_fields.keys() - TaskInput.model_fields.keys()
IGNORED = READ_ONLY - task_replacing.PauseFields.model_fields.keys()


class TaskQuery(PageQuery):
    q: str = Field("", description="Words in the name, description, tags or what it runs.")
    state: str = Field("", description=f"One of: {', '.join(task_search.CONDITIONS)}.")
    group: str = ""
    tag: str = repeatable("A task must have them all.")


class TaskActionResult(BaseModel):
    affected: list[str]
    unchanged: list[str] = Field(description="The tasks that were so already.")
    runs: list[int] = Field(description="For `run`, the run of each of `affected`.")


def tagged(task: models.Task, request: ApiRequest, response: HttpResponse) -> Task:
    response["ETag"] = f'"{task.definition.number}"'
    return Task.of(task, request)


def expected_version(if_match: str | None, project: Project, name: str) -> int | None:
    if if_match is None:
        return None
    if if_match.strip() == "*":
        try:
            return tasks.find(project, name).definition.number
        except NotFound as missing:
            raise Outdated(str(missing)) from None
    # A proxy that compresses an answer marks its tag as weak.
    if tag := re.fullmatch(r'(?:W/)?"([0-9]{1,18})"', if_match.strip()):
        return int(tag[1])
    raise Invalid({"If-Match": 'Send one ETag with its quotation marks, such as "3", or *.'})


def _put_body() -> dict[str, Any]:
    body = openapi.json_body(TaskInput, required=True)
    schema = body["requestBody"]["content"]["application/json"]["schema"]
    schema["required"].remove("name")
    schema["description"] = "Give one task type, or `steps`. `name` may be left out."
    schema["properties"].update({field: {"description": "Ignored."} for field in sorted(IGNORED)})
    for name, field in task_replacing.PauseFields.model_fields.items():
        schema["properties"][name] = {"description": field.description}
    return body | OUTDATED


@router.get(TASKS, response=Page[Task])
def list_tasks(request: ApiRequest, project: str, query: Query[TaskQuery]) -> dict[str, Any]:
    """List the tasks that match every filter."""
    tags = [tag for tag in request.GET.getlist("tag") if tag]
    search = task_search.Search(query.q, query.state, query.group, tags)
    rows = task_search.find(request.project, search)
    if request.auth.tasks:
        rows = rows.filter(name__in=request.auth.tasks)
    return page(query, rows.select_related("definition"), lambda some: Task.of_each(some, request))


@router.get(TASK, response=Task)
def get_task(request: ApiRequest, response: HttpResponse, project: str, name: str) -> Task:
    """Get the task, with its version as the `ETag`."""
    return tagged(tasks.find(request.project, name), request, response)


@router.put(TASK, response={200: Task, 201: Task}, openapi_extra=_put_body())
def put_task(
    request: ApiRequest,
    response: HttpResponse,
    project: str,
    name: str,
    if_match: str | None = IF_MATCH,
) -> Status[Task]:
    """Create the task (201) or replace its definition (200)."""
    owner = request.project
    data = read_replacement(request, IGNORED, name=name) | {"name": name}
    expected = expected_version(if_match, owner, name)
    task, is_new = task_replacing.replace(
        owner, data, by=caller(request), now=database_now(), expected_version=expected
    )
    return Status(201 if is_new else 200, tagged(task, request, response))


@router.delete(TASK, response={204: None})
def delete_task(request: ApiRequest, project: str, name: str) -> None:
    """Delete the task. Its queued runs are stopped, a running one goes on, and its runs stay."""
    tasks.delete(request.project, name, by=caller(request), now=database_now())


@router.post(
    TASK + "/pause", response=Task, openapi_extra=openapi.json_body(tasks.Pause, required=False)
)
def pause_task(request: ApiRequest, project: str, name: str) -> Task:
    """Pause the schedule. Runs that are queued or running go on."""
    owner, terms = request.project, validate(tasks.Pause, read_object(request))
    by, now = caller(request), database_now()
    return Task.of(tasks.set_paused(owner, name, True, terms, by=by, now=now), request)


@router.post(TASK + "/resume", response=Task)
def resume_task(request: ApiRequest, project: str, name: str) -> Task:
    """Resume the schedule, from now."""
    return Task.of(tasks.set_paused(request.project, name, False, now=database_now()), request)


@router.post(
    "/projects/{project}/task-actions",
    response=TaskActionResult,
    openapi_extra=openapi.json_body(task_actions.TaskAction, required=True) | OUTDATED,
)
def act_on_tasks(request: ApiRequest, project: str, key: str | None = KEY) -> TaskActionResult:
    """Pause, resume, run or move many tasks: all or none."""
    owner, asked = request.project, validate(task_actions.TaskAction, read_object(request))
    done = task_actions.apply(owner, asked, by=caller(request), now=database_now(), key=key)
    runs = [run.pk for run in done.runs]
    return TaskActionResult(affected=done.affected, unchanged=done.unchanged, runs=runs)
