"""The routes of a task's versions."""

from datetime import datetime
from typing import Any

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import BaseModel

from tickwork.core.clock import database_now
from tickwork.core.defining import tasks, versions
from tickwork.core.models import Definition
from tickwork.core.specs.spec import TaskSpec
from webui.api.paging import Page, PageQuery, page
from webui.api.tasks import IF_MATCH, OUTDATED, TASK, Task, expected_version, tagged
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["tasks"])

VERSIONS = TASK + "/versions"
VERSION = VERSIONS + "/{int:number}"


class TaskVersion(BaseModel):
    version: int
    author: str
    created_at: datetime


class WholeTaskVersion(TaskVersion):
    definition: TaskSpec


def _facts(version: Definition) -> dict[str, Any]:
    return {"version": version.number, "author": version.author, "created_at": version.created_at}


@router.get(VERSIONS, response=Page[TaskVersion])
def list_task_versions(
    request: ApiRequest, project: str, name: str, query: Query[PageQuery]
) -> dict[str, Any]:
    rows = versions.of(tasks.find(request.project, name)).defer("json")
    return page(request, query, rows, lambda rows: (TaskVersion(**_facts(row)) for row in rows))


@router.get(VERSION, response=WholeTaskVersion)
def get_task_version(request: ApiRequest, project: str, name: str, number: int) -> WholeTaskVersion:
    version = versions.find(tasks.find(request.project, name), number)
    return WholeTaskVersion(**_facts(version), definition=version.spec)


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
    return tagged(task, response)
