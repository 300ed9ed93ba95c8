"""The list behind a count of the Statistics page, and the links to it."""

from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from tickwork.common.errors import Invalid
from tickwork.core.models import Cause
from tickwork.core.models.runs import counts_as
from tickwork.core.reports.statistics import counted, reports, tally
from tickwork.core.reports.statistics.counted import FIGURES
from tickwork.core.reports.statistics.endings import Subject
from tickwork.core.reports.statistics.periods import Period
from webui.http.page_request import PageRequest
from webui.pages.layout import PAGE_SIZE, number_in
from webui.pages.widgets.run_rows import rows_of, titles


def cause_label(cause: str) -> str:
    return "a step or node run failed" if cause == Cause.CHILDREN else cause.replace("_", " ")


TITLES = {
    "executions": "Executions",
    "failures": "Executions that failed or crashed",
    **{tally.CAUSES + cause: f"Failures by cause: {cause_label(cause)}" for cause in Cause},
    tally.LATE_RESULTS: "Crashed executions that reported a result later",
    tally.LATE_SUCCESSES: "Crashed executions that had succeeded",
    **{tally.RUNS + state: f"Runs and due times: {state}" for state in tally.RUN_STATES},
    tally.SUCCEEDED_ON_RETRY: "Runs that were saved by a retry",
}


def path(scope: str, name: str, period: Period) -> str:
    """Add `&list=` and a key of `FIGURES`. It holds the period still, as a preset's moves on."""
    edges = {"since": period.since.isoformat(), "until": period.until.isoformat()}
    return f"{reverse('statistics')}?{urlencode(({scope: name} if name else {}) | edges)}"


def key_in(request: PageRequest) -> str:
    """Empty if no list is asked for."""
    if (key := request.GET.get("list", "")) and key not in FIGURES:
        raise Invalid({"list": f"There is no count named {key[:40]!r}."})
    return key


def describe(request: PageRequest, subject: Subject, period: Period, key: str) -> dict[str, Any]:
    figure, cursor = FIGURES[key], number_in(request, "cursor")
    total = figure.of(reports.report(subject, period, request.now).total)
    context: dict[str, Any]
    if figure.state:
        runs = counted.runs(subject, period, figure, before=cursor, limit=PAGE_SIZE)
        context = {"rows": rows_of(runs.items, request.now)}
        listed = sum(counts_as(run.state, run.count) for run in runs.items)
        following = runs.next
    else:
        found = counted.executions(subject, period, figure, before=cursor, limit=PAGE_SIZE)
        title = titles(attempt.run_id for attempt in found.items)
        context = {"attempts": [(a, title[a.run_id]) for a in found.items if a.run_id in title]}
        listed, following = len(found.items), found.next
    return context | {
        "title": TITLES[key],
        "total": total,
        "cursor": cursor,
        "next_cursor": following,
        "is_cut_short": following and listed < PAGE_SIZE,
        "expired": 0 if cursor or following else max(0, total - listed),
    }
