"""What the schedule in the task form means: its words, next times and next clock change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice

from django.http import HttpResponse
from django.shortcuts import render

from tickwork.common.errors import Invalid
from tickwork.core.definitions import tasks
from tickwork.core.models import Project, Task
from tickwork.core.planning import exclusions
from tickwork.core.reports import next_runs
from tickwork.core.reports.next_runs import Skipped
from tickwork.schedules import Cron, Schedule, load_zone
from tickwork.schedules.changes import next_change
from tickwork.spec.task import SCHEDULE_FIELDS, TaskSpec
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import in_form_words
from webui.pages.layout import page
from webui.pages.tasks import task_form
from webui.pages.tasks.task_controls import FIELDS as CONTROLS
from webui.pages.tasks.task_controls import ROUTINE, SCHEDULE

PREVIEWED_TIMES = 5
MOST_LINES = 10
FIELDS = (SCHEDULE.name, *SCHEDULE_FIELDS, "max_runs", "calendars")


@dataclass(frozen=True)
class Preview:
    problems: dict[str, str] = field(default_factory=dict)
    words: str = ""  # Empty if there is no schedule.
    times: tuple[datetime | Skipped, ...] = ()
    zone: str = "UTC"
    clock_change: str = ""


@page
def preview(request: PageRequest) -> HttpResponse:
    name = request.GET.get("task")
    task = tasks.find(request.project, name) if name else None
    context = {
        "now": request.now,
        "preview": of(request.GET.dict(), task, request.now, request.project),
    }
    return render(request, "tasks/preview.html", context)


def of(texts: Mapping[str, str], task: Task | None, now: datetime, project: Project) -> Preview:
    own = {name: text for name, text in texts.items() if name in FIELDS}
    stored = task.spec if task else task_form.DEFAULTS
    data, problems = task_form.read(own | {ROUTINE.name: "command"}, stored)
    try:
        spec = task_form.check(data | {"name": "preview", "command": "true"}, problems)
    except Invalid as refusal:
        faults = refusal.problems.items()
        return Preview({field: in_form_words(why, CONTROLS) for field, why in faults})
    if not (schedule := spec.schedule(task.created_at if task else now)):
        return Preview()
    count = PREVIEWED_TIMES
    if spec.max_runs is not None:
        count = min(count, max(0, spec.max_runs - (task.runs_planned if task else 0)))
    try:
        blackouts = exclusions.of_spec(project, spec)
    except ValueError as error:
        return Preview({"calendars": f"{error}."})
    times = tuple(_first(next_runs.upcoming(schedule, blackouts, now), count))
    change = _clock_change(spec, schedule, now) if times and not spec.at else ""
    return Preview({}, schedule.describe(load_zone(spec.timezone)), times, spec.timezone, change)


def _first(times: Iterator[datetime | Skipped], runs: int) -> Iterator[datetime | Skipped]:
    """So many runs, with what is skipped before them."""
    for each in islice(times, MOST_LINES):
        if not runs:
            return
        runs -= isinstance(each, datetime)
        yield each


def _clock_change(spec: TaskSpec, schedule: Schedule, now: datetime) -> str:
    change = next_change(load_zone(spec.timezone), max(now, spec.start_at or now))
    if change is None:
        return f"The clocks do not change in {spec.timezone} within a year."
    if spec.end_at and spec.end_at < change.at:
        return "The schedule ends before the clocks next change."
    if spec.cron is None:
        effect = change.effect_on_period(timedelta(seconds=spec.every or 0))
    else:
        effect = change.effect_on_cron(schedule, Cron(spec.cron, "UTC", spec.dialect))
    return f"{change.describe()} {effect}"
