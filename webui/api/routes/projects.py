"""The routes of projects."""

from typing import Any, Self

from ninja import Query, Router, Status
from pydantic import Field

from tickwork.core import models
from tickwork.core.accounts.actors import Actor
from tickwork.core.maintenance import projects
from webui.api import openapi
from webui.api.bodies import read_replacement
from webui.api.paging import Page, PageQuery, page
from webui.api.tokens import ApiRequest

router = Router(tags=["projects"])

PROJECT = "/projects/{project}"


class Project(projects.Terms):
    name: str
    role: str = Field(description="The caller's: a role, or `superuser`.")

    @classmethod
    def as_seen_by(cls, actor: Actor, project: models.Project) -> Self:
        role = actor.rank_in(project).name.lower()
        return cls(name=project.name, role=role, **dict(projects.Terms.of(project)))


@router.get("/projects", response=Page[Project])
def list_projects(request: ApiRequest, query: Query[PageQuery]) -> dict[str, Any]:
    """List the projects that the caller may see."""
    actor = request.auth
    return page(query, actor.projects(), lambda rows: [Project.as_seen_by(actor, p) for p in rows])


@router.get(PROJECT, response=Project)
def get_project(request: ApiRequest, project: str) -> Project:
    """Get the project's grants, quotas and retention."""
    return Project.as_seen_by(request.auth, request.project)


@router.put(
    PROJECT,
    response={200: Project, 201: Project},
    openapi_extra=openapi.json_body(projects.Terms, required=False),
)
def put_project(request: ApiRequest, project: str) -> Status[Project]:
    """Create the project (201), or change the fields that the body gives (200)."""
    saved, is_new = projects.save(project, read_replacement(request, ["role"], name=project))
    return Status(201 if is_new else 200, Project.as_seen_by(request.auth, saved))


@router.delete(PROJECT, response={204: None})
def delete_project(request: ApiRequest, project: str) -> None:
    """Delete the project. Refused (409) once it has had a task, a run or a script."""
    projects.delete(project)
