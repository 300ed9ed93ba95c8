"""The route that says why a task is not running."""

from datetime import datetime

from ninja import Router
from pydantic import BaseModel, Field

from tickwork.core.db.clock import database_now
from tickwork.core.definitions import tasks
from tickwork.core.reports import diagnosis
from webui.api.next_runs import SkippedDueTimes, skipped_before
from webui.api.routes.runs import show_runs
from webui.api.routes.tasks import TASK
from webui.api.run_schemas import Run
from webui.api.tokens import ApiRequest

router = Router(tags=["tasks"])


class Diagnosis(BaseModel):
    task: str
    summary: str = Field(description="For people: whether it is running, and else why not.")
    outlook: str = Field(description="For people: when it is next due, or why it never is.")
    next_at: datetime | None = Field(description="The next due time that no calendar excludes.")
    skipped: list[SkippedDueTimes] = Field(description="The due times before that.")
    obstacles: list[str] = Field(description="For people: what would hold back its next run.")
    runs: list[Run] = Field(description="The first few unfinished runs, running ones first.")
    unfinished: int = Field(
        description="How many of its runs are unfinished. 10001 stands for more."
    )
    last_run: Run | None = Field(description="The newest run that has ended.")


@router.get(TASK + "/why", response=Diagnosis)
def diagnose_task(request: ApiRequest, project: str, name: str) -> Diagnosis:
    """Why the task is not running now, and when it will."""
    found = diagnosis.diagnose(tasks.find(request.project, name), database_now())
    return Diagnosis(
        task=name,
        summary=found.summary,
        outlook=found.outlook,
        next_at=found.next_at,
        skipped=skipped_before(found.next_run),
        obstacles=found.obstacles,
        runs=show_runs(found.runs),
        unfinished=found.unfinished,
        last_run=show_runs([found.last_run])[0] if found.last_run else None,
    )
