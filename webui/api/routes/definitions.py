"""The routes behind `tickwork apply` and `tickwork export`."""

import base64
import shutil
import tempfile

from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.common.errors import NotFound
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import scripts
from tickwork.core.importing.files import applying, exporting
from tickwork.core.importing.files.exporting import Export
from tickwork.core.store import content
from tickwork.spec.definition_file import Application, Outcome
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.inputs import repeatable
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["definitions"])

PROJECT = "/projects/{project}"


class ExportQuery(BaseModel):
    task: str = repeatable("Left out, the whole project is exported.")


class PartQuery(BaseModel):
    version: int | None = Field(None, description="Left out, the latest.")
    part: int = Field(0, ge=0, le=10**6)


class Part(BaseModel):
    base64: str


class Upload(BaseModel):
    sha256: str


@router.post(
    PROJECT + "/apply",
    response=Outcome,
    openapi_extra=openapi.json_body(Application, required=True),
)
def apply_definitions(request: ApiRequest, project: str) -> Outcome:
    """Create and change tasks, calendars and scripts: all or none."""
    owner, asked = request.project, validate(Application, read_object(request))
    return applying.apply(owner, asked, by=caller(request), now=database_now())


@router.post(
    PROJECT + "/apply/preview",
    response=Outcome,
    openapi_extra=openapi.json_body(Application, required=True),
)
def preview_definitions(request: ApiRequest, project: str) -> Outcome:
    """An apply that is always a dry run, and so needs no right to change anything."""
    asked = validate(Application, read_object(request) | {"dry_run": True})
    return applying.apply(request.project, asked, by=caller(request), now=database_now())


@router.post(
    PROJECT + "/uploads",
    response=Upload,
    openapi_extra={"requestBody": {"required": True, "content": openapi.FILE}},
)
def upload_content(request: ApiRequest, project: str) -> Upload:
    """Keep the body for a day, so that an apply can make it a script. It changes no script."""
    owner = request.project
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(request, file)  # A request cannot seek.
        return Upload(sha256=str(scripts.store(file, database_now(), owner=owner).checksum))


@router.get(PROJECT + "/export", response=Export)
def export_definitions(request: ApiRequest, project: str, query: Query[ExportQuery]) -> Export:
    """The definitions of tasks, with the tasks, calendars and scripts that they need."""
    names = [name for name in request.GET.getlist("task") if name]
    return exporting.export(request.project, names)


@router.get(PROJECT + "/export/scripts/{name}", response=Part)
def export_script(request: ApiRequest, project: str, name: str, query: Query[PartQuery]) -> Part:
    """Up to 512 KB of a script, so that a broken download can go on. Parts count from 0."""
    version = scripts.find(request.project, name, query.version)
    start = query.part * content.PART_BYTES
    if not (data := b"".join(content.read(version.blob_id, start, start + content.PART_BYTES))):
        raise NotFound(f"The script {name} has no part {query.part}.")
    return Part(base64=base64.b64encode(data).decode())
