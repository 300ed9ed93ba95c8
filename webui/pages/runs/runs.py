"""A run's page and its buttons."""

from typing import Any

from csp.constants import SELF
from csp.decorators import csp_update
from django.http import HttpResponse, HttpResponseBase
from django.utils.text import capfirst

from tickwork.common.errors import NotFound
from tickwork.core.logs import logs
from tickwork.core.models import Attempt, Cause, Run, RunState
from tickwork.core.reports import history, overview
from tickwork.core.reports.history import RunReport
from tickwork.core.runs import control
from tickwork.core.runs.workflows import cleanup
from tickwork.core.submitting import requests
from webui.http.page_request import PageRequest
from webui.http.streams import PLAIN_TEXT, name_attachment, streamed
from webui.pages.layout import action, back, go_to, number_in, page, show
from webui.pages.runs import approvals, artifacts, run_details, run_family, run_timeline
from webui.pages.widgets.run_rows import titles

UPSTREAMS_SHOWN = 20
ENTRIES_SHOWN = 100
LONGEST_OUTPUT = 4096  # Only a fan-out's can be longer.


@csp_update({"frame-src": [SELF]})  # For the preview of a web page.
@page
def run_page(request: PageRequest, run_id: int) -> HttpResponse:
    run = control.find(run_id)
    doer = run.doer
    report, work = history.report([run, doer], request.now)
    after = report.after[:UPSTREAMS_SHOWN]
    title = titles([run.pk, *after, *([run.parent_id] if run.parent_id else [])])
    timeline = run_timeline.entries(run, work.attempts)
    offers = approvals.of_run(request, run)
    context = {
        "run": run,
        "approvals": offers,
        "title": title[run.pk],
        "parent_title": title[run.parent_id] if run.parent_id else "",
        "sentence": _sentence(report),
        # Its children's durations grow, and so may a length of time that its reason names.
        "is_ticking": run.state == RunState.RUNNING and (run.is_parent or bool(report.reason)),
        "after": [(pk, title[pk]) for pk in after],
        "more_after": len(report.after) - len(after),
        "ran": run_details.execution_of(work),
        "changes": run_details.changes_of(run),
        "event": report.event,
        "source_id": _source_of(report),
        "is_pausable": control.is_pausable(run),
        "has_original": run.rerun_of_id and Run.objects.filter(pk=run.rerun_of_id).exists(),
        "is_cleaning_up": run.is_parent and not run.is_finished and cleanup.is_under_way(run),
        "has_cleanup": any(step.when == "always" for step in doer.definition.spec.steps or []),
        "outputs": [
            (name, text[:LONGEST_OUTPUT] + "…" * (len(text) > LONGEST_OUTPUT))
            for name, text in run.outputs.items()
        ],
        "latest": work.last_attempt,
        "usage": work.last_attempt,
        "timeline": timeline[-ENTRIES_SHOWN:],
        "earlier_entries": max(0, len(timeline) - ENTRIES_SHOWN),
        "may_keep": run.is_parent and run.source_of_children and run.state != RunState.SUCCEEDED,
    }
    family: dict[str, Any] = {}
    if doer.is_parent and (doer.attempt_count or not doer.is_finished):
        family = run_family.describe(request, work, offers)
        context |= {"family": family, "usage": family["usage"]}
        if child := family["chosen"]:
            of_child, its_work = history.report([child, child.doer], request.now)
            context["log"] = _log(request, its_work, f"child={child.pk}&")
            context["child"] = {"run": child, "sentence": _sentence(of_child)}
    else:
        context["log"] = _log(request, work)
    context["artifacts"] = artifacts.card(request, run, family.get("item_ids"))
    return show(request, "runs/run.html", context)


def _source_of(report: RunReport) -> int | None:
    """The run whose end started it, if the project has a page for that."""
    if not (report.event and (source := report.event.details.get("run_id"))):
        return None
    runs = Run.objects.filter(pk=source, project=report.run.project_id)
    return runs.values_list("pk", flat=True).first()


def _log(request: PageRequest, work: RunReport, query: str = "") -> dict[str, Any]:
    """The attempt whose log to show. `query` keeps a link to one of its lines on this run."""
    number = number_in(request, "attempt")
    shown = work.last_attempt if number is None else find_attempt(work.run.pk, number)
    if shown is None or shown.is_of_parent:
        run = work.run
        return {
            "is_parent": bool(shown),
            "is_finished": run.is_finished,
            "is_approval": run.is_approval,
        }
    return {
        "attempt": shown,
        "of": len(work.attempts),
        "link": f"{request.path}?{query}attempt={shown.number}",
    }


def _sentence(report: RunReport) -> str:
    state, reason = report.run.state, report.reason
    if reason.startswith(state) or report.run.cause in (Cause.APPROVED, Cause.REJECTED):
        return f"{capfirst(reason).removesuffix('.')}."
    node = report.last_attempt.node if report.last_attempt else None
    place = f" on {node.name}" if node and state == RunState.RUNNING else ""
    return f"{capfirst(state)}{place}: {reason}." if reason else f"{capfirst(state)}{place}."


def find_attempt(run_id: int, number: int) -> Attempt:
    if attempt := Attempt.objects.filter(run__pk=run_id, number=number).first():
        return attempt
    raise NotFound(f"Run {run_id} has no attempt {number}.")


@page
def download_log(request: PageRequest, run_id: int, number: int) -> HttpResponseBase:
    name = "-".join(overview.paths([control.find(run_id).pk])[run_id])
    response = streamed(logs.pages(find_attempt(run_id, number).pk), PLAIN_TEXT)
    name_attachment(response, f"{name}-run-{run_id}-attempt-{number}.log")
    return response


@action
def pause(request: PageRequest, run_id: int) -> HttpResponse:
    control.pause(run_id, by=request.by)
    return back(request)


@action
def resume(request: PageRequest, run_id: int) -> HttpResponse:
    control.resume(run_id, by=request.by, now=request.now)
    return back(request)


@action
def stop(request: PageRequest, run_id: int) -> HttpResponse:
    # The page may be older than another person's stop.
    control.stop(run_id, by=request.by, now=request.now, ends_cleanup="cleanup" in request.GET)
    return back(request)


@action
def withdraw(request: PageRequest, run_id: int) -> HttpResponse:
    control.withdraw(run_id, by=request.by, now=request.now)
    return back(request)


@action
def rerun(request: PageRequest, run_id: int) -> HttpResponse:
    how = requests.Rerun(keep_succeeded="all" not in request.POST)
    run, _ = requests.rerun(run_id, how, by=request.by, now=request.now)
    return go_to(request, "run", run.pk)
