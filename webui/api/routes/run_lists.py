"""The routes that deal with many runs at once: stop, rerun, and the search in their logs."""

from datetime import datetime
from typing import Self

from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.core.db.clock import database_now
from tickwork.core.reports import log_search
from tickwork.core.sql import replica
from tickwork.core.submitting import run_actions
from tickwork.spec.values import validate
from webui.api import openapi
from webui.api.bodies import read_object
from webui.api.idempotency_key import KEY
from webui.api.paging import Page
from webui.api.routes.runs import RUNS
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["runs"])


class RunOutcome(BaseModel):
    id: int
    refusal: str | None = Field(description="Why this run was left as it is.")
    rerun: int | None = Field(description="The run that repeats it.")


class RunOutcomes(BaseModel):
    items: list[RunOutcome] = Field(description="In the order of their ids.")

    @classmethod
    def of(cls, outcomes: list[run_actions.Outcome]) -> Self:
        items = [
            RunOutcome(
                id=each.run.pk,
                refusal=each.refusal or None,
                rerun=each.rerun.pk if each.rerun else None,
            )
            for each in outcomes
        ]
        return cls(items=items)


class LogQuery(log_search.LogFilter):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, description="The `next` of the previous page.")


class LogHit(BaseModel):
    run: int
    attempt: int
    node: str | None
    line: int | None = Field(description="From 1. It may be null in a notice of Tickwork's own.")
    at: datetime
    stream: str
    thread: str | None
    text: str = Field(description="The line around the match, without escape sequences.")

    @classmethod
    def of(cls, hit: log_search.Hit) -> Self:
        return cls(
            run=hit.attempt.run_id,
            attempt=hit.attempt.number,
            node=hit.attempt.node.name if hit.attempt.node else None,
            line=hit.line,
            at=hit.at,
            stream=hit.stream,
            thread=hit.thread or None,
            text=hit.before + hit.match + hit.after,
        )


class LogHits(Page[LogHit]):
    back_to: datetime | None = Field(
        description="When the attempt started that it stopped at. Null if it looked at all."
    )


@router.post(
    RUNS + "/stop",
    response=RunOutcomes,
    openapi_extra=openapi.json_body(run_actions.Selection, required=True),
)
def stop_runs(request: ApiRequest, project: str) -> RunOutcomes:
    """Stop each of these runs that can be stopped."""
    owner, by, now = request.project, caller(request), database_now()
    chosen = validate(run_actions.Selection, read_object(request))
    return RunOutcomes.of(run_actions.stop(owner, chosen, by=by, now=now))


@router.post(
    RUNS + "/rerun",
    response=RunOutcomes,
    openapi_extra=openapi.json_body(run_actions.Reruns, required=True),
)
def rerun_runs(request: ApiRequest, project: str, key: str | None = KEY) -> RunOutcomes:
    """Rerun each of these runs that can be rerun: under one `Idempotency-Key`, only once."""
    owner, by, now = request.project, caller(request), database_now()
    chosen = validate(run_actions.Reruns, read_object(request))
    return RunOutcomes.of(run_actions.rerun(owner, chosen, by=by, now=now, key=key))


@router.get("/projects/{project}/logs", response=LogHits)
def search_logs(request: ApiRequest, project: str, query: Query[LogQuery]) -> LogHits:
    """Lines that match, newest first. A page may be short or empty: go on until `next` is null."""
    owner = request.project
    query.require_known(owner)
    found = replica.read(
        lambda: log_search.search(
            owner, query, cursor=query.cursor, limit=query.limit, among=request.auth.tasks
        ),
        by=caller(request),
    )
    return LogHits(
        items=[LogHit.of(hit) for hit in found.hits],
        next=str(found.next) if found.next else None,
        back_to=found.back_to,
    )
