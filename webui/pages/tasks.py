"""The list of tasks, a task's page, and their buttons."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.utils.text import Truncator

from tickwork.core import history, overview, requests, tasks
from tickwork.core.errors import Conflict
from tickwork.core.models import Task
from tickwork.schedules import ScheduleError
from webui.pages import task_form
from webui.pages.run_rows import rows_of
from webui.pages.shell import PAGE_SIZE, Visit, action, back, form_page, go_to, page, show
from webui.pages.summaries import routine_of

ON_REQUEST = "On request only"
LAST_RESULTS = 8
LATEST_RUNS = 15
# The page is fetched every few seconds, and a workflow's steps may take megabytes.
LONGEST_SETTING = 30_000
SHOWN_IN_HEADING = ("name", "description", "tags")


@page
def home(request: Visit) -> HttpResponse:
    return go_to(request, "tasks")


@page
def task_list(request: Visit) -> HttpResponse:
    every = Task.objects.existing().filter(project=request.project).select_related("definition")
    shown = Paginator(every.order_by("name"), PAGE_SIZE).get_page(request.GET.get("page"))
    runs = overview.latest_runs(list(shown), LAST_RESULTS)
    rows = [
        (task, routine_of(task.spec), _schedule_in_words(task), runs[task.pk]) for task in shown
    ]
    return show(request, "tasks/list.html", {"page": shown, "rows": rows})


@page
def task_page(request: Visit, name: str) -> HttpResponse:
    task = tasks.find(request.project, name)
    runs = history.page(history.runs(request.project, task=name), before=None, limit=LATEST_RUNS)
    texts = task_form.texts_of(task.spec)
    settings = [
        (control.label, dict(control.choices).get(text := texts[control.name], text) or "None")
        for control in task_form.unusual_fields(task.spec)
        if control.name not in SHOWN_IN_HEADING
    ]
    context = {
        "task": task,
        "schedule": _schedule_in_words(task),
        "settings": [(label, Truncator(text).chars(LONGEST_SETTING)) for label, text in settings],
        "rows": rows_of(runs.items, request.now),
    }
    return show(request, "tasks/task.html", context)


def _schedule_in_words(task: Task) -> str:
    try:
        words = schedule.describe() if (schedule := task.schedule) else ON_REQUEST
    except ScheduleError as error:
        return f"Unreadable: {error}"
    return f"{words} ({task.spec.timezone})" if task.spec.cron else words


@form_page
def delete(request: Visit, name: str) -> HttpResponse:
    if request.method == "POST":
        try:
            tasks.delete(request.project, name, by=request.by, now=request.now)
        except Conflict as refusal:
            messages.error(request, str(refusal))
            return go_to(request, "task", name)
        messages.success(request, f"Deleted {name}.")
        return go_to(request, "tasks")
    task = tasks.find(request.project, name)
    context = {"task": task, "unfinished": task.runs.unfinished().count()}
    return show(request, "tasks/delete.html", context)


@action
def set_paused(request: Visit, name: str, paused: bool) -> HttpResponse:
    tasks.set_paused(request.project, name, paused, now=request.now)
    return back(request)


@action
def run_now(request: Visit, name: str) -> HttpResponse:
    run, _ = requests.run_now(request.project, name, by=request.by, now=request.now)
    return go_to(request, "run", run.pk)
