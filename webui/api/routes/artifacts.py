"""The routes of artifacts."""

from django.http import StreamingHttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.core.accounts.actors import Rank
from tickwork.core.definitions import tasks
from tickwork.core.models import Run
from tickwork.core.runs import control
from tickwork.core.store import artifacts
from webui import policy
from webui.api import openapi
from webui.api.paging import PageQuery
from webui.api.routes.runs import RUN, AttemptNumber, attempt_of
from webui.api.routes.tasks import TASK
from webui.api.tokens import ApiRequest
from webui.http.downloads import download_artifact

router = Router(tags=["artifacts"])


class Artifact(BaseModel):
    name: str = Field(description="Its path in `$TICKWORK_ARTIFACTS`; in a workflow, `STEP/PATH`.")
    size: int = Field(description="Bytes.")
    sha256: str | None = Field(description="Null if you may not download it.")
    holds_secret: bool = Field(description="If so, only editors and admins may download it.")

    @classmethod
    def of(cls, file: artifacts.File, rank: Rank) -> "Artifact":
        sha256 = None if policy.why_withheld(rank, file) else file.checksum
        return cls(name=file.name, size=file.size, sha256=sha256, holds_secret=file.holds_secret)


class ArtifactQuery(PageQuery):
    limit: int = Field(1000, ge=1, le=1000)
    attempt: AttemptNumber | None = None


class Artifacts(BaseModel):
    items: list[Artifact] = Field(description="By name.")
    next: str | None
    expired: bool = Field(description="Whether the run had some that are gone.")


def _run(run_id: int, attempt: int | None) -> Run:
    run = control.find(run_id)
    if attempt:
        attempt_of(run, attempt)
    return run


@router.get(RUN + "/artifacts", response=Artifacts)
def list_artifacts(request: ApiRequest, id: int, query: Query[ArtifactQuery]) -> Artifacts:
    """The files that the last attempt left, or the one named. A workflow has its steps'."""
    run = _run(id, query.attempt)
    listing, rank = artifacts.of_run(run, query.attempt), request.auth.rank_in(run.project)
    start = int(query.cursor or 0)
    files = listing.files[start : (end := start + query.limit)]
    return Artifacts(
        items=[Artifact.of(file, rank) for file in files],
        next=str(end) if end < len(listing.files) else None,
        expired=bool(listing.expired),
    )


@router.get(RUN + "/artifacts/{path:artifact}", openapi_extra=openapi.answers(openapi.FILE))
def get_artifact(
    request: ApiRequest, id: int, artifact: str, attempt: AttemptNumber | None = None
) -> StreamingHttpResponse:
    """Download an artifact."""
    file = artifacts.find(run := _run(id, attempt), artifact, attempt)
    return download_artifact(file, request.auth.rank_in(run.project))


@router.get(TASK + "/artifacts/{path:artifact}", openapi_extra=openapi.answers(openapi.FILE))
def get_latest_artifact(
    request: ApiRequest, project: str, name: str, artifact: str
) -> StreamingHttpResponse:
    """Download an artifact of the task's last run that succeeded."""
    file = artifacts.find_latest(tasks.find(request.project, name), artifact)
    return download_artifact(file, request.auth.rank_in(request.project))
