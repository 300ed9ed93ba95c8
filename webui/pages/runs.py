"""Run history, a run's page, and its buttons."""

from django.http import HttpResponse, HttpResponseBase
from django.utils.text import capfirst

from tickwork.core import control, history, logs, requests
from tickwork.core.errors import NotFound
from tickwork.core.history import RunReport
from tickwork.core.models import Attempt, RunState, Task
from webui.pages.shell import PAGE_SIZE, Visit, action, back, go_to, number_in, page, show
from webui.server.streams import streamed


@page
def run_list(request: Visit) -> HttpResponse:
    task_name, state = request.GET.get("task", "").strip(), request.GET.get("state", "")
    is_state = not state or state in RunState.values
    matching = history.runs(request.project, task=task_name or None, state=state or None)
    cursor = number_in(request, "cursor")
    found = history.page(matching if is_state else matching.none(), before=cursor, limit=PAGE_SIZE)
    known = Task.objects.existing().filter(project=request.project).order_by("name")
    context = {
        "rows": history.report(found.items, request.now),
        "cursor": cursor,
        "next_cursor": found.next,
        "task_name": task_name,
        "task_names": known.values_list("name", flat=True),
        "state": state,
        "states": RunState.choices,
        "problem": "" if is_state else f"A run cannot be in the state {state[:40]!r}.",
    }
    return show(request, "runs/list.html", context)


@page
def run_page(request: Visit, run_id: int) -> HttpResponse:
    [report] = history.report([control.find(run_id)], request.now)
    number = number_in(request, "attempt")
    context = {
        "run": report.run,
        "sentence": _sentence(report),
        "attempts": report.attempts,
        "latest": report.last_attempt,
        "shown": report.last_attempt if number is None else find_attempt(run_id, number),
    }
    return show(request, "runs/run.html", context)


def _sentence(report: RunReport) -> str:
    state, reason = report.run.state, report.reason
    if reason.startswith(state):
        return f"{capfirst(reason)}."
    is_placed = state == RunState.RUNNING and report.last_attempt
    place = f" on {report.attempts[-1].node.name}" if is_placed else ""
    return f"{capfirst(state)}{place}: {reason}." if reason else f"{capfirst(state)}{place}."


def find_attempt(run_id: int, number: int) -> Attempt:
    if attempt := Attempt.objects.filter(run__pk=run_id, number=number).first():
        return attempt
    raise NotFound(f"Run {run_id} has no attempt {number}.")


@page
def download_log(request: Visit, run_id: int, number: int) -> HttpResponseBase:
    run = control.find(run_id)
    response = streamed(logs.pages(find_attempt(run_id, number).pk), "text/plain; charset=utf-8")
    file_name = f"{run.task.name}-run-{run_id}-attempt-{number}.log"
    response["Content-Disposition"] = f'attachment; filename="{file_name}"'
    return response


@action
def pause(request: Visit, run_id: int) -> HttpResponse:
    control.pause(run_id, by=request.by)
    return back(request)


@action
def resume(request: Visit, run_id: int) -> HttpResponse:
    control.resume(run_id, now=request.now)
    return back(request)


@action
def stop(request: Visit, run_id: int) -> HttpResponse:
    control.stop(run_id, by=request.by, now=request.now)
    return back(request)


@action
def rerun(request: Visit, run_id: int) -> HttpResponse:
    run, _ = requests.rerun(run_id, by=request.by, now=request.now)
    return go_to(request, "run", run.pk)
