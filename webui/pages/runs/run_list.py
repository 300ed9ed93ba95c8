"""Run history: filtered, exported, and stopped or rerun in bulk."""

from typing import Any, Literal

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone

from tickwork.common.errors import Invalid
from tickwork.core.db import bounded
from tickwork.core.db.scanning import Scan
from tickwork.core.models import Cause, Run, RunState
from tickwork.core.reports import run_search
from tickwork.core.reports.run_search import RunFilter
from tickwork.core.runs import open_failures
from tickwork.core.sql import replica
from tickwork.core.submitting import run_actions
from tickwork.core.submitting.run_actions import MAX_RUNS, Action, Outcome, Reruns, Selection
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.http.streams import CSV, name_attachment, streamed
from webui.pages.forms.controls import Control
from webui.pages.forms.filters import NODE, TASK, Filters, period
from webui.pages.layout import PAGE_SIZE, action, back, number_in, page, show
from webui.pages.runs import run_export
from webui.pages.widgets.run_rows import page_of_rows, titles

CONTROLS = (
    TASK,
    Control("state", "State", kind="select", choices=[("", "Any"), *RunState.choices]),
    Control(
        "cause",
        "Cause",
        kind="select",
        choices=[("", "Any"), *((cause, label.capitalize()) for cause, label in Cause.choices)],
    ),
    NODE,
    *period("Due from", "Due before"),
    Control("parent", "Part of run"),
    Control(
        "attention",
        "Needs attention",
        kind="select",
        choices=[("", "Any"), ("backfill", "Failed backfills"), ("one_off", "Failed one-off runs")],
    ),
)
OPEN_FAILURES = {"backfill": open_failures.of_backfills, "one_off": open_failures.of_one_offs}


class ListFilter(RunFilter):
    attention: Literal["backfill", "one_off"] | None = None  # What the Overview lists.


def _filters(request: PageRequest) -> Filters[ListFilter]:
    return Filters(request, ListFilter, CONTROLS, others=["children", "cursor"])


def _matching(request: PageRequest, by: ListFilter) -> Scan[Run]:
    # The history of a task or a node is whole only with what workflows ran of it, or on it.
    with_children = bool("children" in request.GET or by.task or by.node or by.parent)
    runs = run_search.scan(request.project, by, with_children=with_children)
    if not by.attention:
        return runs
    # By their ids, so that a page is full however far back in history they lie.
    rows = OPEN_FAILURES[by.attention](request.project).order_by("-pk")
    rows = rows.filter(task__name=by.task) if by.task else rows
    ids = list(rows.values_list("run", flat=True)[: bounded.MOST_COUNTED])
    return Scan(runs.rows.filter(pk__in=ids), {}, Q(runs.wanted, **runs.key))


@page
def run_list(request: PageRequest) -> HttpResponse:
    filters, cursor = _filters(request), number_in(request, "cursor")
    context = filters.context() | {"cursor": cursor, "with_children": "children" in request.GET}
    if filters.chosen:
        runs = _matching(request, filters.chosen)
        # The first page fetches itself on a change in the primary, which a replica may still lack.
        is_live = filters.chosen.is_about_the_present or bool(request.htmx and not cursor)
        rows, next_cursor = replica.read(
            lambda: page_of_rows(runs, cursor, PAGE_SIZE, request.now),
            by=request.by,
            unless=is_live,
        )
        context |= {
            "rows": rows,
            "next_cursor": next_cursor,
            "is_cut_short": next_cursor and len(rows) < PAGE_SIZE,
            "most": MAX_RUNS,
        }
    return show(request, "runs/list.html", context)


@page
def export(request: PageRequest) -> HttpResponseBase:
    filters = _filters(request)
    if filters.chosen is None:
        return show(request, "runs/list.html", filters.context(), status=422)
    runs, zone = _matching(request, filters.chosen), timezone.get_current_timezone()
    parts = run_export.parts(runs, zone, request.now, by=request.by)
    response = streamed(parts, CSV)
    name_attachment(response, f"runs-{timezone.localtime(request.now):%Y-%m-%d-%H%M}.csv")
    return response


@action
def review(request: PageRequest, verb: Action) -> HttpResponse:
    """Say what would be done to the ticked runs, or to those that the filters match."""
    ids: list[Any] = request.POST.getlist("ids")
    has_more = False
    if "all" in request.POST:
        filters = _filters(request)
        if filters.chosen is None:
            raise Invalid(filters.problems)
        found = _matching(request, filters.chosen).page(before=None, limit=MAX_RUNS)
        ids, has_more = [run.pk for run in found.items], bool(found.next)
    if not ids:
        messages.error(request, f"Tick the runs to {verb} first.")
        return back(request)
    outcomes = run_actions.preview(request.project, verb, validate(Selection, {"ids": ids}))
    return _show_outcomes(request, "runs/review.html", verb, outcomes, {"has_more": has_more})


@action
def carry_out(request: PageRequest, verb: Action) -> HttpResponse:
    project, by, now = request.project, request.by, request.now
    ids = request.POST.getlist("ids")
    if verb == "stop":
        outcomes = run_actions.stop(project, validate(Selection, {"ids": ids}), by=by, now=now)
    else:
        chosen = validate(Reruns, {"ids": ids, "keep_succeeded": "whole" not in request.POST})
        outcomes = run_actions.rerun(project, chosen, by=by, now=now)
    return _show_outcomes(request, "runs/outcome.html", verb, outcomes, {})


def _show_outcomes(
    request: PageRequest, template: str, verb: Action, outcomes: list[Outcome], more: dict[str, Any]
) -> HttpResponse:
    title = titles(outcome.run.pk for outcome in outcomes)
    rows = [(outcome, title[outcome.run.pk]) for outcome in reversed(outcomes)]
    context = {
        "verb": verb,
        "affected": [row for row in rows if not row[0].refusal],
        "spared": [row for row in rows if row[0].refusal],
        "origin": back(request)["Location"],
    }
    return show(request, template, context | more)
