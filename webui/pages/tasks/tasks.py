"""A task's page, and its buttons."""

from datetime import datetime

from django.contrib import messages
from django.http import HttpResponse
from django.utils import timezone
from django.utils.text import Truncator

from tickwork.common.errors import Conflict
from tickwork.core.db.indexes import newest_first
from tickwork.core.definitions import tasks
from tickwork.core.models import Run, Task
from tickwork.core.reports import next_runs, start_events, track_record
from tickwork.core.reports.track_record import TrackRecord
from tickwork.core.runs import pins
from tickwork.core.store import artifacts
from tickwork.core.submitting import requests
from tickwork.schedules import Cron, ScheduleError, load_zone
from tickwork.spec.kinds import RunKind
from webui.http.page_request import PageRequest
from webui.pages.layout import action, back, form_page, go_to, page, show
from webui.pages.tasks import task_events, task_form, watched
from webui.pages.widgets import charts
from webui.pages.widgets.run_rows import rows_of

ON_REQUEST = "On request only"
LATEST_RUNS = 15
LONGEST_EVENTS = 200
# The page is fetched every few seconds, and a workflow's steps may take megabytes.
LONGEST_SETTING = 30_000
SHOWN_IN_HEADING = ("name", "description", "tags")


@page
def task_page(request: PageRequest, name: str) -> HttpResponse:
    task = tasks.find_even_if_deleted(request.project, name)
    runs = list(newest_first(Run.objects.for_display(), task=task.pk)[:LATEST_RUNS])
    texts = task_form.texts_of(task.spec)
    settings = [
        (control.label, dict(control.choices).get(text := texts[control.name], text) or "None")
        for control in task_form.unusual_fields(task.spec)
        if control.name not in SHOWN_IN_HEADING
    ]
    record, next_run = track_record.of(task), next_runs.of(task)
    success = None if task.deleted_at else artifacts.last_success(task)
    context = {
        "task": task,
        "is_broadcast": RunKind.of(task.spec) is RunKind.BROADCAST,
        "next_run": next_run,
        "next_in_own_zone": in_own_zone(task, next_run.at),
        "record": record,
        "trend": _trend(record),
        "schedule": schedule_in_words(task),
        "bundles": [] if task.deleted_at else sorted(task.spec.bundle_names),
        "scripts": [] if task.deleted_at else sorted(pins.named_by(task.spec)[0]),
        "settings": [(label, Truncator(text).chars(LONGEST_SETTING)) for label, text in settings],
        "artifacts": artifacts.of_run(success, part=artifacts.FOR_A_PAGE).files if success else [],
        **watched.context_of(request, task),
        "events": task_events.card(request, task),
        "rows": rows_of(runs, request.now),
    }
    return show(request, "tasks/task.html", context)


def _trend(record: TrackRecord) -> str:
    runs = [run for run in record.runs if run.started_at]
    starts = [timezone.localtime(run.started_at) for run in runs]
    labels = [f"{start.day} {start:%b, %H:%M}" for start in starts]
    series = [
        charts.Series(
            state.label,
            [track_record.seconds_of(run) if run.state == state else None for run in runs],
            state,
        )
        for state in track_record.COUNTED_STATES
        if any(run.state == state for run in runs)
    ]
    return charts.bars("Duration of each run", labels, series, charts.SECONDS) if runs else ""


def in_own_zone(task: Task, instant: datetime | None) -> str:
    """A time as the task's schedule has it, if the viewer's zone is another."""
    zone = task.spec.timezone
    if instant is None or zone == timezone.get_current_timezone_name():
        return ""
    try:
        local = instant.astimezone(load_zone(zone))
    except ScheduleError:
        return ""
    return f"{local.day} {local:%b, %H:%M} in {zone}"


def schedule_in_words(task: Task) -> str:
    times = _due_times_in_words(task)
    if not (events := Truncator(start_events.in_words(task)).chars(LONGEST_EVENTS)):
        return times
    return f"When {events}" if times == ON_REQUEST else f"{times}, and when {events}"


def _due_times_in_words(task: Task) -> str:
    zone = timezone.get_current_timezone()
    try:
        words = schedule.describe(zone) if (schedule := task.schedule) else ON_REQUEST
    except ScheduleError as error:
        return f"Unreadable: {error}"
    if not task.spec.cron:
        return words
    # The zone is that of the cron expression. A start or an end after it names its own.
    times = Cron(task.spec.cron, task.spec.timezone, task.spec.dialect).describe()
    return f"{times} ({task.spec.timezone}){words.removeprefix(times)}"


@form_page
def delete(request: PageRequest, name: str) -> HttpResponse:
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
def resume(request: PageRequest, name: str) -> HttpResponse:
    tasks.set_paused(request.project, name, False, now=request.now)
    return back(request)


@action
def run_now(request: PageRequest, name: str) -> HttpResponse:
    run, _ = requests.run_now(request.project, name, by=request.by, now=request.now)
    return go_to(request, "run", run.pk)
