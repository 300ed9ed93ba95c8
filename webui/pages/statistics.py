"""The Statistics page."""

from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.urls import reverse
from django.utils import timezone

from tickwork.core.db import replica
from tickwork.core.errors import Invalid
from tickwork.core.models import Cause, RunState, Scope
from tickwork.core.statistics import reports
from tickwork.core.statistics.endings import Subject
from tickwork.core.statistics.histogram import Percentiles
from tickwork.core.statistics.periods import Period, require_plausible
from tickwork.core.statistics.reports import Point
from tickwork.core.statistics.tally import EXECUTION_STATES
from webui.pages import charts
from webui.pages.charts import Series
from webui.pages.shell import Visit, page, show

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
ROWS_SHOWN, LEADERS_SHOWN = 20, 5
LINE_TONES = {"p50": "accent", "p95": "warn", "p99": "bad"}


@page
def statistics(request: Visit) -> HttpResponse:
    names = {scope: request.GET.get(scope, "").strip() for scope in SCOPES}
    is_custom = bool(request.GET.get("since") or request.GET.get("until"))
    preset = "" if is_custom else request.GET.get("last", DEFAULT_PRESET)
    context = {"presets": PRESETS, "preset": preset, "names": names}
    try:
        subject = reports.subject_of(request.project, **names)
        period = _period(request, preset)
    except Invalid as refusal:
        context["problems"] = refusal.problems
        return show(request, "statistics/page.html", context, status=422)
    context |= replica.read(lambda: _report(request, subject, period), by=request.by)
    if subject.scope == Scope.PROJECT:
        context |= replica.read(lambda: _tables(request, period), by=request.by)
    return show(request, "statistics/page.html", context)


def _period(request: Visit, preset: str) -> Period:
    if preset and preset not in PRESETS:
        raise Invalid({"last": f"Choose one of {', '.join(PRESETS)}."})
    until = _instant_in(request, "until") or request.now
    since = _instant_in(request, "since") or until - PRESETS[preset or DEFAULT_PRESET]
    return Period.covering(since, until, request.now)


def _instant_in(request: Visit, field: str) -> datetime | None:
    if not (text := request.GET.get(field)):
        return None
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        raise Invalid({field: "Give a date and time, such as 2030-01-31T09:00."}) from None
    require_plausible(given, field)
    return given if given.tzinfo else timezone.make_aware(given)


def _report(request: Visit, subject: Subject, period: Period) -> dict[str, Any]:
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
        "runs": [
            (state, count, _runs_path(subject, period, state=state))
            for state, count in total.runs.items()
        ],
        "causes": [
            (_cause_label(cause), count, _failures_path(subject, period, cause))
            for cause, count in total.causes.items()
        ],
        "charts": {
            "executions": charts.bars("Executions, by how they ended", labels, states),
            "concurrency": charts.lines("Mean concurrency", labels, at_once, charts.NUMBER),
            "duration": _percentile_chart("duration", labels, points),
            "lateness": _percentile_chart("lateness", labels, points),
        },
    }


def _cause_label(cause: str) -> str:
    return "A step or shard failed" if cause == Cause.CHILDREN else cause.replace("_", " ")


def _percentile_chart(measure: str, labels: list[str], points: list[Point]) -> str:
    found: list[Percentiles | None] = [getattr(point.tally, measure) for point in points]
    series = [
        Series(rank, [getattr(each, rank) if each else None for each in found], tone)
        for rank, tone in LINE_TONES.items()
    ]
    return charts.lines(f"Percentiles of {measure}", labels, series, charts.SECONDS)


def _failures_path(subject: Subject, period: Period, cause: str) -> str:
    state = RunState.CRASHED if cause == Cause.NODE_LOST else RunState.FAILED
    return _runs_path(subject, period, cause=cause, state=state)  # A success has a cause too.


def _runs_path(subject: Subject, period: Period, **filters: str) -> str:
    if subject.scope == Scope.GROUP:
        return ""  # The run list has no such filter.
    if subject.name:
        filters[subject.scope] = subject.name
    edges = {"since": period.since.isoformat(), "until": period.until.isoformat()}
    return f"{reverse('runs')}?{urlencode(filters | edges)}"


def _tables(request: Visit, period: Period) -> dict[str, Any]:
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
        "flakiest": of_tasks["flakiest"],
        "tables": [
            {
                "scope": scope,
                "rows": [
                    (name, tally, _own_path(request, scope, name))
                    for name, tally in found[:ROWS_SHOWN]
                ],
                "has_more": len(found) > ROWS_SHOWN,
            }
            for scope, found in rows.items()
        ],
    }


def _own_path(request: Visit, scope: str, name: str) -> str:
    query = request.GET.copy()
    query[scope] = name
    return f"?{query.urlencode()}"
