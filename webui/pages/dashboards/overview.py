"""The first page: what needs attention, what is running, and what is next."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet, prefetch_related_objects
from django.http import HttpResponse

from tickwork.common.words import count_of
from tickwork.core.cluster import capacity
from tickwork.core.db import bounded
from tickwork.core.models import UNFINISHED, Attempt, NodeState, Task
from tickwork.core.reports import attention, next_runs
from tickwork.core.runs import open_failures
from tickwork.core.sql import backlog
from tickwork.core.submitting import requests
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import number_of
from webui.pages.layout import action, back, form_page, show
from webui.pages.widgets.approvals import offers
from webui.pages.widgets.run_rows import titles
from webui.pages.widgets.summaries import routine_of

MOST_ROWS = 10


@form_page
def overview(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        return _dismiss(request)
    found = attention.survey(request.project, request.visibility, request.now)
    tasks = Task.objects.existing().filter(project=request.project)
    failing = [each.task for each in found.failing_tasks.first]
    prefetch_related_objects(failing, "definition")
    next_run = next_runs.of_tasks(failing)
    prefetch_related_objects([each.run for each in found.failed_one_offs.first], "definition")
    executing = Attempt.objects.open_in(request.project.pk)
    running = list(executing.select_related("node").order_by("pk")[:MOST_ROWS])
    title = titles(
        [
            *(attempt.run_id for attempt in running),
            *(line.first.pk for line in found.lines.first),
            *(approval.pk for approval in found.approvals.first),
            *(pause.run_id for pause in found.paused_runs.first),
        ]
    )
    alive, loads = request.visibility.nodes().filter(state=NodeState.ALIVE), capacity.loads()
    context = {
        "found": found,
        "failing_tasks": [(each, next_run[each.task.pk]) for each in found.failing_tasks.first],
        "approvals": [
            (offer, title[offer.approval.pk]) for offer in offers(request, found.approvals.first)
        ],
        "one_offs": [
            (failure, routine_of(failure.run.definition.spec))
            for failure in found.failed_one_offs.first
        ],
        "one_off_count": bounded.in_words(found.failed_one_offs.total),
        "lines": [(line, title[line.first.pk]) for line in found.lines.first],
        "paused_runs": [(pause, title[pause.run_id]) for pause in found.paused_runs.first],
        "running": [(attempt, title[attempt.run_id]) for attempt in running],
        "has_more_running": bounded.count(executing, MOST_ROWS) > MOST_ROWS,
        "coming": next_runs.soonest(tasks, MOST_ROWS),
        "runs": _counts(
            {state: backlog.runs_in(state, request.project.pk) for state in UNFINISHED}
        ),
        "tasks": _counts({"active": tasks.paused(False), "paused": tasks.paused()}),
        "nodes": {"count": len(alive), "slots": sum(node.slots for node in alive)},
        "slots_in_use": sum(node.used_slots(loads[node.pk].runs) for node in alive),
        "lists_troubles": True,
    }
    return show(request, "overview/page.html", context)


def _counts(kinds: dict[Any, QuerySet[Any]]) -> dict[str, str]:
    """Of the kinds of which there are any."""
    counts = {str(kind): bounded.count(rows) for kind, rows in kinds.items()}
    return {kind: bounded.in_words(count) for kind, count in counts.items() if count}


def _dismiss(request: PageRequest) -> HttpResponse:
    """The button names a run: as `one`, or as the last of `all` of its kind."""
    chosen = number_of(request.POST.get("one") or request.POST.get("all", ""))
    if chosen:
        with_earlier, by, now = "all" in request.POST, request.by, request.now
        count = open_failures.dismiss(
            request.project, chosen, with_earlier=with_earlier, by=by, now=now
        )
        if count:
            messages.success(request, f"Dismissed {count_of(count, 'failed run')}.")
    return back(request)


@action
def retry(request: PageRequest, run_id: int) -> HttpResponse:
    """Rerun without leaving the page, on which more may need mending."""
    run, _ = requests.rerun(run_id, by=request.by, now=request.now)
    messages.success(request, f"Run #{run.pk} repeats run #{run_id}.")
    return back(request)
