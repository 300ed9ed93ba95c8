"""The route that lists the events which came for a task. `/events` has the cluster's own."""

from datetime import datetime

from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.models import RunState
from tickwork.core.reports import start_events
from tickwork.spec import on
from webui.api.routes.tasks import TASK
from webui.api.tokens import ApiRequest
from webui.http import hook_lines

router = Router(tags=["tasks"])


class TaskEvent(BaseModel):
    at: datetime
    kind: str = Field(description="task, webhook, file or boot.")
    summary: str = Field(description="For people: what happened.")
    outcome: str = Field(
        description="`run` or `skipped` if it was accepted, and else `ignored` or `refused`."
    )
    reason: str | None = Field(description="For people: why nothing runs.")
    run: int | None = Field(description="Its record, which a debounce shares among several.")
    state: RunState | None = Field(description="That record's.")
    status: int | None = Field(description="The answer to a delivery that was not accepted.")
    count: int = Field(description="How many alike were refused. In a flood, not all are counted.")

    @classmethod
    def of(cls, happening: start_events.Happening) -> "TaskEvent":
        run = happening.run
        return cls(
            at=happening.at,
            kind=happening.kind,
            summary=happening.summary,
            outcome=happening.outcome,
            reason=happening.reason or None,
            run=run.pk if run else None,
            state=RunState(run.state) if run else None,
            status=happening.status,
            count=happening.count,
        )


class TaskEvents(BaseModel):
    items: list[TaskEvent] = Field(description="The newest first.")
    webhook_url: str | None
    problems: list[str] = Field(description="For people: what keeps events from reaching it.")
    awaited: list[str] = Field(description="For people: the due dates that still lack a success.")


class EventQuery(BaseModel):
    limit: int = Field(50, ge=1, le=1000, description="Of accepted events, and of refusals.")


@router.get(TASK + "/events", response=TaskEvents)
def list_task_events(
    request: ApiRequest, project: str, name: str, query: Query[EventQuery]
) -> TaskEvents:
    """The task's recent events, with what became of each."""
    task = tasks.find_even_if_deleted(request.project, name)
    has_hook = on.secret_names(task.spec.on) and not task.deleted_at
    return TaskEvents(
        items=list(map(TaskEvent.of, start_events.recent(task, query.limit))),
        webhook_url=hook_lines.url_of(request, project, name) if has_hook else None,
        problems=start_events.problems_of(task, database_now()),
        awaited=list(start_events.awaited(task)),
    )
