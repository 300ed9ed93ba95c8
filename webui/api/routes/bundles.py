"""The routes of bundles."""

import shutil
import tempfile
from datetime import datetime
from typing import Any, Self

from django.http import HttpResponse, StreamingHttpResponse
from ninja import Query, Router, Status
from ninja.params.functions import Header
from pydantic import BaseModel, Field

from tickwork.bundles.manifest import Entry, Kind
from tickwork.common.errors import NotFound, Outdated
from tickwork.common.names import require_name
from tickwork.core.db.clock import database_now
from tickwork.core.definitions import bundle_deletion, bundles, trees
from tickwork.core.models import BundleVersion, Project
from tickwork.spec.definition_file import Checksum
from webui.api import openapi
from webui.api.paging import Page, PageQuery, page
from webui.api.routes.tasks import expected_version
from webui.api.tokens import ApiRequest, caller
from webui.http import bundle_downloads

router = Router(tags=["bundles"])

BUNDLES = "/projects/{project}/bundles"
BUNDLE = BUNDLES + "/{name}"
VERSION = BUNDLE + "/versions/{int:number}"

IF_MATCH: Any = Header(
    None, alias="If-Match", description="The bundle's `ETag`, so as not to undo another's change."
)
OUTDATED = {"responses": {412: {"description": "The bundle is not at the expected version."}}}
TAKES_FILE = {"requestBody": {"required": True, "content": openapi.FILE}}


class Bundle(BaseModel):
    """A version of a bundle."""

    name: str
    version: int
    digest: str = Field(description="The same for the same files, however they were sent.")
    files: int
    size: int = Field(description="In bytes, unpacked.")
    uploaded_by: str
    uploaded_at: datetime

    @classmethod
    def of(cls, version: BundleVersion) -> Self:
        return cls(
            name=version.bundle.name,
            version=version.number,
            digest=version.digest,
            files=version.files,
            size=version.size,
            uploaded_by=version.author,
            uploaded_at=version.created_at,
        )


class BundleFile(BaseModel):
    path: str
    kind: Kind = Field(description="A `program` has the run bit. Only empty folders are listed.")
    size: int
    sha256: str | None
    target: str | None = Field(description="Where a link points.")

    @classmethod
    def of(cls, entry: Entry) -> Self:
        path, kind, size, sha256, target = entry
        return cls(path=path, kind=kind, size=size, sha256=sha256 or None, target=target or None)


class BundleFiles(Bundle):
    items: list[BundleFile] = Field([], description="All of them, by path.")


class BundleUpload(BaseModel):
    digest: str


class VersionQuery(BaseModel):
    version: int | None = Field(None, description="Left out, the latest.")


class FileQuery(VersionQuery):
    path: str


class BaseQuery(BaseModel):
    base: Checksum | None = Field(None, description="The digest that the changes are against.")


def _expected(if_match: str | None, project: Project, name: str) -> int | None:
    if if_match is None or if_match.strip() != "*":
        return expected_version(if_match, project, name)
    try:
        return bundles.find(project, name).number
    except NotFound as missing:
        raise Outdated(str(missing)) from None


def _stored(response: HttpResponse, version: BundleVersion, is_new: bool) -> Status[Bundle]:
    response["ETag"] = f'"{version.number}"'
    return Status(201 if is_new else 200, Bundle.of(version))


@router.get(BUNDLES, response=Page[Bundle])
def list_bundles(request: ApiRequest, project: str, query: Query[PageQuery]) -> dict[str, Any]:
    """List the bundles, each at its latest version."""
    return page(query, bundles.listed(request.project), lambda rows: map(Bundle.of, rows))


@router.get(BUNDLE, openapi_extra=openapi.answers(openapi.FILE))
def get_bundle(request: ApiRequest, project: str, name: str) -> StreamingHttpResponse:
    """The latest version, as a tar.gz."""
    return bundle_downloads.archive(
        bundles.find(request.project, name), request.auth.rank_in(request.project)
    )


@router.put(BUNDLE, response={200: Bundle, 201: Bundle}, openapi_extra=TAKES_FILE | OUTDATED)
def put_bundle(
    request: ApiRequest,
    response: HttpResponse,
    project: str,
    name: str,
    if_match: str | None = IF_MATCH,
) -> Status[Bundle]:
    """The body is a zip or a tar.gz. It becomes a new version (201), unless unchanged (200)."""
    owner = request.project
    expected = _expected(if_match, owner, require_name(name))
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(request, file)  # A request cannot seek.
        tree = trees.store_archive(owner, file, database_now())
    by, now = caller(request), database_now()
    added = bundles.add_version(owner, name, tree, by=by, now=now, expected_version=expected)
    return _stored(response, *added)


@router.delete(BUNDLE, response={204: None})
def delete_bundle(request: ApiRequest, project: str, name: str) -> None:
    """Delete it with all its versions. Refused (409) while a task or an unfinished run needs it."""
    bundle_deletion.delete(request.project, name, None, by=caller(request), now=request.now)


@router.get(BUNDLE + "/files", response=BundleFiles)
def list_bundle_files(
    request: ApiRequest, project: str, name: str, query: Query[VersionQuery]
) -> BundleFiles:
    """A version, with its files."""
    version = bundles.find(request.project, name, query.version)
    shown = BundleFiles.of(version)
    shown.items = list(map(BundleFile.of, bundles.files_of(version).entries))
    return shown


@router.get(BUNDLE + "/file", openapi_extra=openapi.answers(openapi.FILE))
def get_bundle_file(
    request: ApiRequest, project: str, name: str, query: Query[FileQuery]
) -> StreamingHttpResponse:
    """The content of one file."""
    version = bundles.find(request.project, name, query.version)
    return bundle_downloads.file(version, query.path, request.auth.rank_in(request.project))


@router.get(BUNDLE + "/versions", response=Page[Bundle])
def list_bundle_versions(
    request: ApiRequest, project: str, name: str, query: Query[PageQuery]
) -> dict[str, Any]:
    """List its versions."""
    rows = bundles.versions_of(bundles.find_even_if_pruned(request.project, name).bundle)
    return page(query, rows, lambda rows: map(Bundle.of, rows))


@router.get(VERSION, openapi_extra=openapi.answers(openapi.FILE))
def get_bundle_version(
    request: ApiRequest, project: str, name: str, number: int
) -> StreamingHttpResponse:
    """That version, as a tar.gz."""
    return bundle_downloads.archive(
        bundles.find(request.project, name, number), request.auth.rank_in(request.project)
    )


@router.delete(VERSION, response={204: None})
def delete_bundle_version(request: ApiRequest, project: str, name: str, number: int) -> None:
    """Delete an old version. Refused (409) while an unfinished run needs it."""
    bundle_deletion.delete(request.project, name, number, by=caller(request), now=request.now)


@router.post(VERSION + "/restore", response={200: Bundle, 201: Bundle}, openapi_extra=OUTDATED)
def restore_bundle_version(
    request: ApiRequest,
    response: HttpResponse,
    project: str,
    name: str,
    number: int,
    if_match: str | None = IF_MATCH,
) -> Status[Bundle]:
    """Its files become a new version (201), unless the latest has the same (200)."""
    owner, by, now = request.project, caller(request), request.now
    expected = _expected(if_match, owner, name)
    added = bundles.restore(owner, name, number, by=by, now=now, expected_version=expected)
    return _stored(response, *added)


@router.post("/projects/{project}/bundle-uploads", response=BundleUpload, openapi_extra=TAKES_FILE)
def upload_bundle_changes(
    request: ApiRequest, project: str, query: Query[BaseQuery]
) -> BundleUpload:
    """For `tickwork apply`: keep a folder's files for a day. It changes no bundle."""
    tree = trees.store_patch(request.project, request, query.base, database_now())
    return BundleUpload(digest=tree.digest)
