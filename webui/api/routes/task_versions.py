"""The routes of a task's versions."""

from datetime import datetime
from typing import Any

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.core import models
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks, versions
from tickwork.spec.task import TaskSpec
from webui.api.paging import Page, PageQuery, page
from webui.api.routes.tasks import IF_MATCH, OUTDATED, TASK, Task, expected_version, tagged
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["tasks"])

VERSIONS = TASK + "/versions"
VERSION = VERSIONS + "/{int:number}"


class TaskVersion(BaseModel):
    version: int
    author: str
    created_at: datetime
    task_deleted_at: datetime | None = Field(description="When the task was deleted, if it is.")


class WholeTaskVersion(TaskVersion):
    definition: TaskSpec


def _facts(task: models.Task, version: models.Definition) -> dict[str, Any]:
    return {
        "version": version.number,
        "author": version.author,
        "created_at": version.created_at,
        "task_deleted_at": task.deleted_at,
    }


@router.get(VERSIONS, response=Page[TaskVersion])
def list_task_versions(
    request: ApiRequest, project: str, name: str, query: Query[PageQuery]
) -> dict[str, Any]:
    """List its versions, also if it has been deleted."""
    task = tasks.find_even_if_deleted(request.project, name)
    every = versions.of(task).defer("json")
    return page(query, every, lambda rows: (TaskVersion(**_facts(task, r)) for r in rows))


@router.get(VERSION, response=WholeTaskVersion)
def get_task_version(request: ApiRequest, project: str, name: str, number: int) -> WholeTaskVersion:
    """Get one version, with its definition."""
    task = tasks.find_even_if_deleted(request.project, name)
    version = versions.find(task, number)
    return WholeTaskVersion(**_facts(task, version), definition=version.spec)


@router.post(VERSION + "/restore", response=Task, openapi_extra=OUTDATED)
def restore_task_version(
    request: ApiRequest,
    response: HttpResponse,
    project: str,
    name: str,
    number: int,
    if_match: str | None = IF_MATCH,
) -> Task:
    """Save that version's definition as a new version."""
    owner, by, now = request.project, caller(request), database_now()
    expected = expected_version(if_match, owner, name)
    task = versions.restore(owner, name, number, by=by, now=now, expected_version=expected)
    return tagged(task, request, response)
