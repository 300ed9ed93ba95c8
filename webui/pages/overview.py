"""The first page: what needs attention, what is running, and what is next."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse

from tickwork.core.cluster import capacity
from tickwork.core.db import bounded
from tickwork.core.models import UNFINISHED, Attempt, NodeState, Task
from tickwork.core.queueing import requests
from tickwork.core.reading import attention, backlog
from webui.pages.run_rows import titles
from webui.pages.shell import Visit, action, back, page, show

MOST_ROWS = 10


@page
def overview(request: Visit) -> HttpResponse:
    found = attention.survey(request.project, request.sight, request.now)
    tasks = Task.objects.existing().filter(project=request.project)
    coming = tasks.filter(paused=False, next_at__isnull=False)
    executing = Attempt.objects.open_in(request.project.pk)
    running = list(executing.select_related("node").order_by("pk")[:MOST_ROWS])
    running_count = executing.count()
    title = titles(
        [
            *(attempt.run_id for attempt in running),
            *(line.first.pk for line in found.lines.first),
            *(pause.run_id for pause in found.paused_runs.first),
        ]
    )
    alive, loads = request.sight.nodes().filter(state=NodeState.ALIVE), capacity.loads()
    context = {
        "found": found,
        "lines": [(line, title[line.first.pk]) for line in found.lines.first],
        "paused_runs": [(pause, title[pause.run_id]) for pause in found.paused_runs.first],
        "running": [(attempt, title[attempt.run_id]) for attempt in running],
        "more_running": running_count - len(running),
        "coming": coming.order_by("next_at")[:MOST_ROWS],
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


@action
def retry(request: Visit, run_id: int) -> HttpResponse:
    """Rerun without leaving the page, on which more may need mending."""
    run, _ = requests.rerun(run_id, by=request.by, now=request.now)
    messages.success(request, f"Run #{run.pk} repeats run #{run_id}.")
    return back(request)
