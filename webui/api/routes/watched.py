"""The routes that only watched jobs have."""

from ninja import Router
from pydantic import BaseModel, Field

from tickwork.core.db.clock import database_now
from tickwork.core.definitions import watched
from tickwork.core.importing.crontabs import taking_over
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.routes.tasks import TASK, Task
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["tasks"])


class TakenOver(BaseModel):
    task: Task
    next_step: str = Field(description="What to remove from the crontab.")


@router.post(TASK + "/ping-url", response=Task)
def replace_ping_url(request: ApiRequest, project: str, name: str) -> Task:
    """Give a watched job a new `ping_url`. The old one stops working at once."""
    task = watched.replace_key(request.project, name, by=caller(request), now=database_now())
    return Task.of(task, request)


@router.post(
    TASK + "/take-over",
    response=TakenOver,
    openapi_extra=openapi.json_body(taking_over.Takeover, required=False),
)
def take_over_task(request: ApiRequest, project: str, name: str) -> TakenOver:
    """Let Tickwork run a watched job from its next due time on. It keeps its history."""
    asked = validate(taking_over.Takeover, read_object(request))
    by, now = caller(request), database_now()
    task = taking_over.take_over(request.project, name, asked, by=by, now=now)
    return TakenOver(task=Task.of(task, request), next_step=taking_over.what_to_remove(task))
