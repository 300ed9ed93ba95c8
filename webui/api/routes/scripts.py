"""The routes of scripts."""

import shutil
import tempfile
from datetime import datetime
from typing import Any, Self

from django.http import HttpResponse, StreamingHttpResponse
from ninja import Query, Router, Status
from ninja.params.functions import Header
from pydantic import BaseModel, Field

from tickwork.common.errors import NotFound, Outdated
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import script_deletion, scripts
from tickwork.core.models import Project, ScriptVersion
from webui.api import openapi
from webui.api.paging import Page, PageQuery, page
from webui.api.routes.tasks import expected_version
from webui.api.tokens import ApiRequest, caller
from webui.http.downloads import download_script, tag_version

router = Router(tags=["scripts"])

SCRIPTS = "/projects/{project}/scripts"
SCRIPT = SCRIPTS + "/{name}"
VERSION = SCRIPT + "/versions/{int:number}"

IF_MATCH: Any = Header(
    None, alias="If-Match", description="The script's `ETag`, so as not to undo another's change."
)
OUTDATED = {"responses": {412: {"description": "The script is not at the expected version."}}}


class Script(BaseModel):
    """A version of a script."""

    name: str
    version: int
    size: int = Field(description="In bytes.")
    checksum: str = Field(description="SHA-256, in hexadecimal.")
    uploaded_by: str
    uploaded_at: datetime

    @classmethod
    def of(cls, version: ScriptVersion) -> Self:
        return cls(
            name=version.script.name,
            version=version.number,
            size=version.blob.size,
            checksum=str(version.blob.checksum),
            uploaded_by=version.author,
            uploaded_at=version.created_at,
        )


def _expected(if_match: str | None, project: Project, name: str) -> int | None:
    if if_match is None or if_match.strip() != "*":
        return expected_version(if_match, project, name)
    try:
        return scripts.find(project, name).number
    except NotFound as missing:
        raise Outdated(str(missing)) from None


@router.get(SCRIPTS, response=Page[Script])
def list_scripts(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the scripts, each at its latest version."""
    rows = scripts.listed(request.project)
    return page(query, rows, lambda rows: map(Script.of, rows))


@router.get(SCRIPT, openapi_extra=openapi.answers(openapi.FILE))
def get_script(request: ApiRequest, project: str, name: str) -> StreamingHttpResponse:
    """The content of the latest version."""
    return download_script(scripts.find(request.project, name))


@router.put(
    SCRIPT,
    response={200: Script, 201: Script},
    openapi_extra={"requestBody": {"required": True, "content": openapi.FILE}} | OUTDATED,
)
def put_script(
    request: ApiRequest,
    response: HttpResponse,
    project: str,
    name: str,
    if_match: str | None = IF_MATCH,
) -> Status[Script]:
    """The body is the file. It becomes a new version (201), unless it is unchanged (200)."""
    owner = request.project
    expected = _expected(if_match, owner, name)
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(request, file)  # A request cannot seek.
        version, is_new = scripts.upload(
            owner, name, file, by=caller(request), now=database_now(), expected_version=expected
        )
    tag_version(response, version)
    return Status(201 if is_new else 200, Script.of(version))


@router.delete(SCRIPT, response={204: None})
def delete_script(request: ApiRequest, project: str, name: str) -> None:
    """Delete it with all its versions. Refused (409) while a task or an unfinished run needs it."""
    script_deletion.delete(request.project, name, None, by=caller(request), now=request.now)


@router.get(SCRIPT + "/versions", response=Page[Script])
def list_script_versions(
    request: ApiRequest, project: str, name: str, query: Query[PageQuery]
) -> dict[str, Any]:
    """List its versions."""
    rows = scripts.versions_of(scripts.find(request.project, name).script)
    return page(query, rows, lambda rows: map(Script.of, rows))


@router.get(VERSION, openapi_extra=openapi.answers(openapi.FILE))
def get_script_version(
    request: ApiRequest, project: str, name: str, number: int
) -> StreamingHttpResponse:
    """The content of that version."""
    return download_script(scripts.find(request.project, name, number))


@router.delete(VERSION, response={204: None})
def delete_script_version(request: ApiRequest, project: str, name: str, number: int) -> None:
    """Delete an old version. Refused (409) while an unfinished run needs it."""
    script_deletion.delete(request.project, name, number, by=caller(request), now=request.now)


@router.post(VERSION + "/restore", response={200: Script, 201: Script}, openapi_extra=OUTDATED)
def restore_script_version(
    request: ApiRequest,
    response: HttpResponse,
    project: str,
    name: str,
    number: int,
    if_match: str | None = IF_MATCH,
) -> Status[Script]:
    """Its content becomes a new version (201), unless the latest has the same (200)."""
    owner = request.project
    expected = _expected(if_match, owner, name)
    version, is_new = scripts.restore(
        owner, name, number, by=caller(request), now=database_now(), expected_version=expected
    )
    tag_version(response, version)
    return Status(201 if is_new else 200, Script.of(version))
