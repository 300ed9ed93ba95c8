"""The routes of runs."""

from collections.abc import Sequence
from typing import Annotated, Any

from django.http import StreamingHttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from tickwork.common.errors import NotFound
from tickwork.core import models
from tickwork.core.db.clock import database_now
from tickwork.core.logs import logs
from tickwork.core.reports import history, reasons, run_search, start_events
from tickwork.core.runs import control, signals
from tickwork.core.sql import replica
from tickwork.core.submitting import requests, run_actions, submissions
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.idempotency_key import KEY
from webui.api.paging import Page, PageQuery, page
from webui.api.routes.tasks import TASK
from webui.api.run_details import DetailedRun, detailed_run
from webui.api.run_schemas import LogChunk, LogChunks, Run
from webui.api.tokens import ApiRequest, caller
from webui.http.streams import PLAIN_TEXT, streamed

router = Router(tags=["runs"])

RUNS = "/projects/{project}/runs"
RUN = "/runs/{int:id}"
NEW_OR_REPEATED = {200: Run, 201: Run}

AttemptNumber = Annotated[int, Field(ge=1, le=10**6)]
ChunkNumber = Annotated[int, Field(ge=0, le=2**53)]


class RunQuery(run_search.RunFilter, PageQuery):
    pass


Submission = requests.OneOffRun | requests.TaskRun


class BatchBody(BaseModel, extra="forbid"):
    """Only describes the body: the core reads it item by item."""

    runs: list[Submission] = Field(min_length=1, max_length=requests.MAX_BATCH)


class BatchAnswer(BaseModel):
    items: list[Run] = Field(description="In the order given.")


def show_runs(runs: Sequence[models.Run]) -> list[Run]:
    sent = signals.sent_to(runs)
    return [Run.of(report, sent[report.run.pk]) for report in history.report(runs, database_now())]


def _as_it_is_now(run_id: int) -> Run:
    return show_runs([control.find(run_id)])[0]


def attempt_of(run: models.Run, number: int | None) -> models.Attempt | None:
    attempts = run.doer.attempts.order_by("number")
    chosen = (attempts.filter(number=number) if number else attempts).last()
    if number and not chosen:
        raise NotFound(f"Run {run.pk} has no attempt {number}.")
    return chosen


def _requested(request: ApiRequest, run: models.Run, is_new: bool) -> Status[Run]:
    return Status(201 if is_new else 200, _show_requested(request, [run], is_new)[0])


def _show_requested(request: ApiRequest, runs: list[models.Run], are_new: bool) -> list[Run]:
    """New runs are shown as they were saved: to read them back would hold up their start."""
    if not are_new or any(run.upstream for run in runs):
        fresh = models.Run.objects.prefetch_related("task", "project").in_bulk(
            [run.pk for run in runs]
        )
        return show_runs([fresh[run.pk] for run in runs])
    why = reasons.explain(runs, request.now)
    events = start_events.of_runs(runs)
    reports = (history.RunReport(run, why[run.pk], [], [], events.get(run.pk)) for run in runs)
    return [Run.of(report, []) for report in reports]


@router.post(
    TASK + "/runs",
    response=NEW_OR_REPEATED,
    openapi_extra=openapi.json_body(submissions.RunRequest, required=False),
)
def run_task(request: ApiRequest, project: str, name: str, key: str | None = KEY) -> Status[Run]:
    """Queue a run (201), unless this `Idempotency-Key` has queued it already (200)."""
    owner = request.project
    wish = validate(submissions.RunRequest, read_object(request))
    by, now = caller(request), request.now
    return _requested(request, *requests.run_now(owner, name, wish, by=by, now=now, key=key))


@router.post(
    RUNS, response=NEW_OR_REPEATED, openapi_extra=openapi.json_body(Submission, required=True)
)
def submit_run(request: ApiRequest, project: str, key: str | None = KEY) -> Status[Run]:
    """Queue a one-off run, or a run of the task that the body names."""
    owner, by, now = request.project, caller(request), request.now
    return _requested(
        request, *requests.submit(owner, read_object(request), by=by, now=now, key=key)
    )


@router.post(
    RUNS + "/batch",
    response={200: BatchAnswer, 201: BatchAnswer},
    openapi_extra=openapi.json_body(BatchBody, required=True),
)
def submit_batch(request: ApiRequest, project: str, key: str | None = KEY) -> Status[BatchAnswer]:
    """Queue all of these runs, or none."""
    owner, by, now = request.project, caller(request), request.now
    runs, is_new = requests.submit_batch(owner, read_object(request), by=by, now=now, key=key)
    return Status(201 if is_new else 200, BatchAnswer(items=_show_requested(request, runs, is_new)))


@router.get(RUNS, response=Page[Run])
def list_runs(request: ApiRequest, project: str, query: Query[RunQuery]) -> dict[str, Any]:
    """List runs. With a filter, a page may be short or empty, and still have a `next`."""
    # The policy has checked `parent`, all of whose children a limited token may see.
    runs = run_search.scan(
        request.project, query, among=None if query.parent else request.auth.tasks
    )
    return replica.read(
        lambda: page(query, runs, show_runs),
        by=caller(request),
        unless=query.is_about_the_present,
    )


@router.get(RUN, response=DetailedRun)
def get_run(request: ApiRequest, id: int) -> DetailedRun:
    """Get the run, what it executed and, if it failed, what changed since the last success."""
    return detailed_run(id, request.auth.tasks)


@router.get(RUN + "/log", openapi_extra=openapi.answers(openapi.TEXT))
def get_log(
    request: ApiRequest, id: int, attempt: AttemptNumber | None = None
) -> StreamingHttpResponse:
    """The stdout and stderr that have arrived so far: of the last attempt, or of the one named."""
    chosen = attempt_of(control.find(id), attempt)
    return streamed(logs.pages(chosen.pk) if chosen else iter(()), PLAIN_TEXT)


@router.get(RUN + "/log/chunks", response=LogChunks)
def get_log_chunks(
    request: ApiRequest, id: int, attempt: AttemptNumber | None = None, after: ChunkNumber = 0
) -> LogChunks:
    """The log's chunks that follow number `after`, in order. To follow a log, ask again."""
    run = control.find(id)
    if not (chosen := attempt_of(run, attempt)):
        return LogChunks(items=[], more=False)
    chunks = logs.read(chosen.pk, after=after)
    items = [LogChunk.of(run, chosen, chunk) for chunk in chunks]
    return LogChunks(items=items, more=len(chunks) == logs.PAGE_CHUNKS)


@router.post(RUN + "/pause", response=Run)
def pause_run(request: ApiRequest, id: int) -> Run:
    """Pause a run. A running run's state changes once its node has paused it."""
    control.pause(id, by=caller(request))
    return _as_it_is_now(id)


@router.post(RUN + "/resume", response=Run)
def resume_run(request: ApiRequest, id: int) -> Run:
    """Resume a paused run."""
    control.resume(id, by=caller(request), now=request.now)
    return _as_it_is_now(id)


@router.post(RUN + "/stop", response=Run)
def stop_run(request: ApiRequest, id: int, key: str | None = KEY) -> Run:
    """Stop a run, or cancel one that has not started. It makes no further attempt.

    A workflow still runs its `always` steps. A second stop ends those, unless it has the same key.
    """
    run_actions.stop_once(id, by=caller(request), now=request.now, key=key)
    return _as_it_is_now(id)


@router.post(RUN + "/withdraw", response=Run)
def withdraw_run(request: ApiRequest, id: int) -> Run:
    """Stop a run only if it has not started."""
    control.withdraw(id, by=caller(request), now=request.now)
    return _as_it_is_now(id)


@router.post(
    RUN + "/rerun",
    response=NEW_OR_REPEATED,
    openapi_extra=openapi.json_body(requests.Rerun, required=False),
)
def rerun(request: ApiRequest, id: int, key: str | None = KEY) -> Status[Run]:
    """Queue a new run for a finished one's due time, as its task is defined now."""
    how = validate(requests.Rerun, read_object(request))
    return _requested(
        request, *requests.rerun(id, how, by=caller(request), now=request.now, key=key)
    )
