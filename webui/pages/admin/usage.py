"""What a project has used, and its quotas."""

from datetime import date, timedelta
from typing import NamedTuple

from django.http import HttpResponse

from tickwork.common.errors import Invalid
from tickwork.core.models import Project
from tickwork.core.reports import gauges
from tickwork.core.reports.gauges import Gauge
from tickwork.core.reports.statistics import billing
from tickwork.core.reports.statistics.billing import Days
from tickwork.spec.values import format_size
from webui import policy
from webui.http.downloads import download_usage
from webui.http.page_request import PageRequest
from webui.pages.layout import page, show

# Each quota's label, and what happens at it.
QUOTAS = {
    "running": ("Running runs", "Further runs wait."),
    "cpus": ("CPUs", "Runs that ask for more wait."),
    "memory": ("Memory", "Runs that ask for more wait."),
    "queued": ("Queued runs", "Requests are refused, and due times are skipped."),
    "tasks": ("Tasks", "A new task is refused."),
    "stored": ("Scripts and logs", "Uploads are refused, and output is left out."),
    "priority": ("Highest priority", "A higher one is refused."),
    "rate": ("API requests a second", "Requests are refused, but never a stop or a pause."),
}


class Row(NamedTuple):
    gauge: Gauge
    label: str
    effect: str
    used: str
    limit: str


@page
def usage(request: PageRequest) -> HttpResponse:
    try:
        days = _days(request)
    except Invalid as refusal:
        return _refused(request, refusal)
    found = billing.statement([request.project], days)
    end_before = days.since.replace(day=1) - timedelta(days=1)
    context = {
        "statement": found,
        "lines": found.lines[::-1],
        "month_before": Days(end_before.replace(day=1), end_before),
        "reached": [_row(gauge) for gauge in gauges.reached(request.project)],
        "rows": [_row(gauge) for gauge in gauges.read(request.project, only_set=True)],
        "exports_all": policy.ROUTES["GET /usage"] <= request.rank and _has_company(request),
    }
    return show(request, "usage/usage.html", context)


@page
def export_usage(request: PageRequest) -> HttpResponse:
    projects = [request.project]
    if "all" in request.GET:
        policy.require(request.rank, policy.ROUTES["GET /usage"])
        projects = list(Project.objects.visible())
    try:
        return download_usage(billing.statement(projects, _days(request)))
    except Invalid as refusal:
        return _refused(request, refusal)


@page
def quotas(request: PageRequest) -> HttpResponse:
    rows = [_row(gauge) for gauge in gauges.read(request.project)]
    context = {"rows": rows, "has_quotas": any(row.limit for row in rows)}
    return show(request, "usage/quotas.html", context)


def _has_company(request: PageRequest) -> bool:
    return Project.objects.exclude(pk=request.project.pk).exists()


def _days(request: PageRequest) -> Days:
    return Days.read(_day_in(request, "since"), _day_in(request, "until"), request.now)


def _day_in(request: PageRequest, field: str) -> date | None:
    try:
        return date.fromisoformat(text) if (text := request.GET.get(field)) else None
    except ValueError:
        raise Invalid({field: "Give a day, such as 2030-01-31."}) from None


def _refused(request: PageRequest, refusal: Invalid) -> HttpResponse:
    return show(request, "usage/usage.html", {"problems": refusal.problems}, status=422)


def _row(gauge: Gauge) -> Row:
    def written(amount: float | None) -> str:
        if amount is None:
            return ""
        return format_size(int(amount)) if gauge.name in ("memory", "stored") else f"{amount:,.12g}"

    return Row(gauge, *QUOTAS[gauge.name], written(gauge.used), written(gauge.limit))
