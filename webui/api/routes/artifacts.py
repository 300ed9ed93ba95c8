"""The routes of artifacts."""

from django.http import StreamingHttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from tickwork.core.definitions import tasks
from tickwork.core.models import Run
from tickwork.core.runs import control
from tickwork.core.store import artifacts
from webui.api import openapi
from webui.api.routes.runs import RUN, AttemptNumber, attempt_of
from webui.api.routes.tasks import TASK
from webui.api.tokens import ApiRequest
from webui.http.downloads import download_artifact

router = Router(tags=["artifacts"])


class Artifact(BaseModel):
    name: str = Field(description="Its path in `$TICKWORK_ARTIFACTS`; in a workflow, `STEP/PATH`.")
    size: int = Field(description="Bytes.")
    sha256: str


class Artifacts(BaseModel):
    items: list[Artifact] = Field(description="All of them, by name.")
    expired: bool = Field(description="Whether the run had some that are gone.")


def _run(run_id: int, attempt: int | None) -> Run:
    run = control.find(run_id)
    if attempt:
        attempt_of(run, attempt)
    return run


@router.get(RUN + "/artifacts", response=Artifacts)
def list_artifacts(request: ApiRequest, id: int, attempt: AttemptNumber | None = None) -> Artifacts:
    """The files that the last attempt left, or the one named. A workflow has its steps'."""
    listing = artifacts.of_run(_run(id, attempt), attempt)
    items = [Artifact(name=f.name, size=f.size, sha256=f.checksum) for f in listing.files]
    return Artifacts(items=items, expired=bool(listing.expired))


@router.get(RUN + "/artifacts/{path:artifact}", openapi_extra=openapi.answers(openapi.FILE))
def get_artifact(
    request: ApiRequest, id: int, artifact: str, attempt: AttemptNumber | None = None
) -> StreamingHttpResponse:
    """Download an artifact."""
    return download_artifact(artifacts.find(_run(id, attempt), artifact, attempt))


@router.get(TASK + "/artifacts/{path:artifact}", openapi_extra=openapi.answers(openapi.FILE))
def get_latest_artifact(
    request: ApiRequest, project: str, name: str, artifact: str
) -> StreamingHttpResponse:
    """Download an artifact of the task's last run that succeeded."""
    return download_artifact(artifacts.find_latest(tasks.find(request.project, name), artifact))
