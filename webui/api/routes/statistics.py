"""The routes of statistics."""

from datetime import datetime, timedelta
from typing import Literal

from ninja import Query, Router
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from tickwork.core.db.clock import database_now
from tickwork.core.reports.statistics import reports
from tickwork.core.reports.statistics.histogram import Percentiles
from tickwork.core.reports.statistics.periods import Period, require_plausible
from tickwork.core.sql import replica
from webui.api.tokens import ApiRequest, caller

router = Router(tags=["statistics"])

STATISTICS = "/projects/{project}/statistics"


class PeriodQuery(BaseModel):
    since: AwareDatetime | None = Field(None, description="By default, a day before `until`.")
    until: AwareDatetime | None = Field(None, description="By default, now.")

    def period(self, now: datetime) -> Period:
        until = self.until or now
        require_plausible(until, "until")
        return Period.covering(self.since or until - timedelta(days=1), until, now)


class ReportQuery(PeriodQuery):
    task: str | None = None
    node: str | None = None
    group: str | None = None


class RankingQuery(PeriodQuery):
    by: Literal["task", "node", "group"] = "task"
    order: reports.Order = "busiest"
    limit: int = Field(20, ge=1, le=100)


class Figures(BaseModel):
    """Times are in seconds. A percentile is within 2% and a millisecond of the true one."""

    model_config = ConfigDict(from_attributes=True)

    executions: dict[str, int]
    runs: dict[str, int]
    causes: dict[str, int]
    failure_rate: float | None
    succeeded_on_retry: int
    late_results: int
    late_successes: int
    duration: Percentiles | None
    mean_duration: float | None
    lateness: Percentiles | None
    busy_seconds: float
    cpu_seconds: float


class StatisticsPoint(BaseModel):
    since: datetime
    concurrency: float | None
    figures: Figures


class Statistics(BaseModel):
    since: datetime
    until: datetime
    step: int
    total: Figures
    points: list[StatisticsPoint]


class Ranked(BaseModel):
    name: str
    figures: Figures


class Ranking(BaseModel):
    since: datetime
    until: datetime
    items: list[Ranked]


@router.get(STATISTICS, response=Statistics)
def get_statistics(request: ApiRequest, project: str, query: Query[ReportQuery]) -> Statistics:
    """Counts and durations over a period, which is widened to whole roll-ups."""
    owner, now = request.project, database_now()
    subject = reports.subject_of(owner, task=query.task, node=query.node, group=query.group)
    period = query.period(now)
    report = replica.read(lambda: reports.report(subject, period, now), by=caller(request))
    points = [
        StatisticsPoint(
            since=point.since,
            concurrency=point.concurrency,
            figures=Figures.model_validate(point.tally),
        )
        for point in report.points
    ]
    total = Figures.model_validate(report.total)
    return Statistics(
        since=period.since, until=period.until, step=period.step, total=total, points=points
    )


@router.get(STATISTICS + "/ranking", response=Ranking)
def get_ranking(request: ApiRequest, project: str, query: Query[RankingQuery]) -> Ranking:
    """The busiest, slowest or flakiest tasks, nodes or groups."""
    owner, period = request.project, query.period(database_now())
    found = replica.read(
        lambda: reports.rankings(owner, query.by, period, {query.order: query.limit})[query.order],
        by=caller(request),
    )
    items = [Ranked(name=name, figures=Figures.model_validate(tally)) for name, tally in found]
    return Ranking(since=period.since, until=period.until, items=items)
