"""The routes of usage and quotas."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import date
from typing import Literal

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from tickwork.core.db.clock import database_now
from tickwork.core.models import Project
from tickwork.core.reports import gauges
from tickwork.core.reports.statistics import billing
from tickwork.core.reports.statistics.billing import Days
from webui.api import openapi
from webui.api.tokens import ApiRequest
from webui.http.downloads import download_usage

router = Router(tags=["usage"])

PROJECT = "/projects/{project}"
OR_CSV = openapi.answers({"text/csv": {"schema": {"type": "string"}}})


class DaysQuery(BaseModel):
    since: date | None = Field(None, description="By default, the first of the month of `until`.")
    until: date | None = Field(None, description="Included. By default today, in UTC.")
    format: Literal["json", "csv"] = "json"


class UsageFigures(BaseModel):
    runs: int = Field(description="Those that ended, and had started.")
    executions: int = Field(description="Attempts on a node, also of retries and steps.")
    slot_seconds: float
    cpu_seconds: float
    memory_gib_hours: float = Field(description="Of what was reserved, or else of the peak.")


class UsageOfDay(UsageFigures):
    project: str
    day: date


class Usage(BaseModel):
    since: date
    until: date
    total: UsageFigures
    items: list[UsageOfDay] = Field(description="By project and day. Idle days are left out.")


class QuotaUse(BaseModel):
    name: str
    limit: int | float | None = Field(description="Null for no quota.")
    used: int | float | None = Field(description="Null if it is not measured.")


class QuotaUses(BaseModel):
    items: list[QuotaUse]
    reached: list[str]


@router.get(PROJECT + "/usage", response=Usage, openapi_extra=OR_CSV)
def get_project_usage(
    request: ApiRequest, project: str, query: Query[DaysQuery]
) -> Usage | HttpResponse:
    """What the project has used, by day in UTC."""
    return _answer([request.project], query)


@router.get("/usage", response=Usage, openapi_extra=OR_CSV)
def get_usage(request: ApiRequest, query: Query[DaysQuery]) -> Usage | HttpResponse:
    """What every project has used, by day in UTC."""
    return _answer(Project.objects.visible(), query)


@router.get(PROJECT + "/quotas", response=QuotaUses)
def get_quotas(request: ApiRequest, project: str) -> QuotaUses:
    """Each quota, with its present use."""
    found = gauges.read(request.project)
    return QuotaUses(
        items=[QuotaUse(**gauge._asdict()) for gauge in found],
        reached=[gauge.name for gauge in found if gauge.is_reached],
    )


def _answer(projects: Iterable[Project], query: DaysQuery) -> Usage | HttpResponse:
    found = billing.statement(projects, Days.read(query.since, query.until, database_now()))
    if query.format == "csv":
        return download_usage(found)
    items = [
        UsageOfDay(project=one.project, day=one.day, **asdict(one.usage)) for one in found.lines
    ]
    return Usage(**asdict(found.days), total=UsageFigures(**asdict(found.total)), items=items)
