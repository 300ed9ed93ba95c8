"""The Statistics page."""

from datetime import datetime, timedelta
from typing import Any

from django.http import HttpResponse

from tickwork.common.errors import Invalid
from tickwork.core.models import Scope
from tickwork.core.reports.statistics import reports
from tickwork.core.reports.statistics.endings import Subject
from tickwork.core.reports.statistics.histogram import Percentiles
from tickwork.core.reports.statistics.periods import Period
from tickwork.core.reports.statistics.reports import Point
from tickwork.core.reports.statistics.tally import EXECUTION_STATES
from tickwork.core.sql import replica
from webui.http.page_request import PageRequest
from webui.pages.dashboards import counted
from webui.pages.forms.typed import read_local_time
from webui.pages.layout import page, show
from webui.pages.widgets import charts
from webui.pages.widgets.charts import Series

PRESETS = {
    "15m": timedelta(minutes=15),
    "1h": timedelta(hours=1),
    "6h": timedelta(hours=6),
    "24h": timedelta(days=1),
    "7d": timedelta(days=7),
    "30d": timedelta(days=30),
    "1y": timedelta(days=365),
}
DEFAULT_PRESET = "1h"
SCOPES = ("task", "node", "group")
LABELS = {"since": "From", "until": "To"}
ROWS_SHOWN, LEADERS_SHOWN = 20, 5
LINE_TONES = {"p50": "accent", "p95": "warn", "p99": "bad"}


@page
def statistics(request: PageRequest) -> HttpResponse:
    names = {scope: request.GET.get(scope, "").strip() for scope in SCOPES}
    is_custom = bool(request.GET.get("since") or request.GET.get("until"))
    preset = "" if is_custom else request.GET.get("last", DEFAULT_PRESET)
    context = {"presets": PRESETS, "preset": preset, "names": names}
    try:
        subject = reports.subject_of(request.project, **names)
        period = _period(request, preset)
        listed = counted.key_in(request)
    except Invalid as refusal:
        context["problems"] = {
            LABELS.get(name, name): why for name, why in refusal.problems.items()
        }
        return show(request, "statistics/page.html", context, status=422)
    if listed:
        rows = replica.read(
            lambda: counted.describe(request, subject, period, listed), by=request.by
        )
        return show(
            request, "statistics/counted.html", rows | {"subject": subject, "period": period}
        )
    context |= replica.read(lambda: _report(request, subject, period), by=request.by)
    if subject.scope == Scope.PROJECT:
        context |= replica.read(lambda: _tables(request, period), by=request.by)
    return show(request, "statistics/page.html", context)


def _period(request: PageRequest, preset: str) -> Period:
    if preset and preset not in PRESETS:
        raise Invalid({"last": f"Choose one of {', '.join(PRESETS)}."})
    until = _instant_in(request, "until") or request.now
    since = _instant_in(request, "since") or until - PRESETS[preset or DEFAULT_PRESET]
    return Period.covering(since, until, request.now)


def _instant_in(request: PageRequest, field: str) -> datetime | None:
    if not (text := request.GET.get(field)):
        return None
    try:
        return read_local_time(text)
    except ValueError as error:
        raise Invalid({field: str(error)}) from None


def _report(request: PageRequest, subject: Subject, period: Period) -> dict[str, Any]:
    report = reports.report(subject, period, request.now)
    total, points = report.total, report.points
    labels = [
        charts.time_label(point.since, period.step, period.end - period.start) for point in points
    ]
    states = [
        Series(state.label, [point.tally.executions[state] for point in points], state)
        for state in EXECUTION_STATES
    ]
    at_once = [Series("Executing at once", [point.concurrency for point in points])]
    return {
        "subject": subject,
        "period": period,
        "total": total,
        "is_empty": not total.counts,
        "lists": counted.path(subject.scope, subject.name, period),
        "causes": [
            (cause, counted.cause_label(cause), count) for cause, count in total.causes.items()
        ],
        "charts": {
            "executions": charts.bars("Executions, by how they ended", labels, states),
            "concurrency": charts.lines("Mean concurrency", labels, at_once, charts.NUMBER),
            "duration": _percentile_chart("duration", labels, points),
            "lateness": _percentile_chart("lateness", labels, points),
        },
    }


def _percentile_chart(measure: str, labels: list[str], points: list[Point]) -> str:
    found: list[Percentiles | None] = [getattr(point.tally, measure) for point in points]
    series = [
        Series(rank, [getattr(each, rank) if each else None for each in found], tone)
        for rank, tone in LINE_TONES.items()
    ]
    return charts.lines(f"Percentiles of {measure}", labels, series, charts.SECONDS)


def _tables(request: PageRequest, period: Period) -> dict[str, Any]:
    project = request.project
    # One more than is shown tells whether there are more.
    busiest: dict[reports.Order, int] = {"busiest": ROWS_SHOWN + 1}
    of_tasks = reports.rankings(
        project, Scope.TASK, period, busiest | {"slowest": LEADERS_SHOWN, "flakiest": LEADERS_SHOWN}
    )
    rows = {
        "task": of_tasks["busiest"],
        "node": reports.rankings(project, Scope.NODE, period, busiest)["busiest"],
        "group": reports.rankings(project, Scope.GROUP, period, busiest)["busiest"],
    }
    return {
        "slowest": of_tasks["slowest"],
        "flakiest": [
            (name, tally, counted.path(Scope.TASK, name, period))
            for name, tally in of_tasks["flakiest"]
        ],
        "tables": [
            {
                "scope": scope,
                "rows": [
                    (
                        name,
                        tally,
                        _own_path(request, scope, name),
                        counted.path(scope, name, period),
                    )
                    for name, tally in found[:ROWS_SHOWN]
                ],
                "has_more": len(found) > ROWS_SHOWN,
            }
            for scope, found in rows.items()
        ],
    }


def _own_path(request: PageRequest, scope: str, name: str) -> str:
    query = request.GET.copy()
    query[scope] = name
    return f"?{query.urlencode()}"
