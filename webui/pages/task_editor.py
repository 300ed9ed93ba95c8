"""The page on which a task is defined, and its preview of the schedule."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render

from tickwork.core import scripts, tasks
from tickwork.core.database import transactional
from tickwork.core.errors import Invalid
from tickwork.core.models import Blob, Node, NodeGroup, Script, Task
from tickwork.core.spec import SCHEDULE_FIELDS, TaskSpec, read_task
from tickwork.schedules import zone_names
from webui.pages import task_form, uploads
from webui.pages.controls import Choices, boxes
from webui.pages.shell import Visit, form_page, go_to, page, show
from webui.pages.task_controls import FIELDS, FOLDS, ROUTINE, SCHEDULE
from webui.pages.tasks import ON_REQUEST

PREVIEWED_TIMES = 5
PREVIEW_FIELDS = (SCHEDULE.name, *SCHEDULE_FIELDS, "max_runs")


class ScriptExists(Invalid):
    def __init__(self, name: str) -> None:
        problem = f"A different script is stored as {name}. Choose another name, or replace it."
        super().__init__({"script_name": problem})


@form_page
def edit(request: Visit, name: str | None = None) -> HttpResponse:
    task = tasks.find(request.project, name) if name else None
    if request.method != "POST":
        return _show_form(request, task, _first_texts(request, task))
    try:
        saved = _save(request, task)
    except Invalid as refusal:
        return _show_form(request, task, request.POST.dict(), refusal)
    messages.success(request, f"{'Saved' if task else 'Created'} {saved.name}.")
    return go_to(request, "task", saved.name)


def _stored(task: Task | None) -> TaskSpec:
    return task.spec if task else task_form.DEFAULTS


def _first_texts(request: Visit, task: Task | None) -> dict[str, str]:
    texts = task_form.texts_of(_stored(task))
    if not task:
        script = request.GET.get("script", "")
        texts.update(routine="script" if script else "upload", script=script, schedule="cron")
    return texts


def _save(request: Visit, task: Task | None) -> Task:
    data, problems = task_form.read(request.POST.dict(), _stored(task))
    if task:
        data |= task_form.unsent(request.POST.dict(), task.spec) | {"name": task.name}
    else:
        data["paused"] = "paused" in request.POST
    upload = None
    if request.POST.get(ROUTINE.name) == "upload":
        try:
            upload = uploads.Upload.of(request)
            data["script"] = upload.name
        except Invalid as refusal:
            problems |= refusal.problems
    # Checked before a large file is stored for nothing.
    _check(data, problems)
    blob = upload.store(request.now) if upload else None
    return _commit(request, task, data, blob)


def _check(data: dict[str, Any], problems: dict[str, str]) -> TaskSpec:
    """Raise the form's own problems together with those that the core finds."""
    if problems and all(data.get(kind) is None for kind in task_form.ROUTINE_KINDS):
        # The routine's problem is known; a stand-in keeps it from being reported twice.
        data = data | {"script": "stand-in", "defaults": None}
    try:
        spec, _ = read_task(data)
    except Invalid as refusal:
        raise Invalid(refusal.problems | problems) from None
    if problems:
        raise Invalid(problems)
    return spec


@transactional
def _commit(request: Visit, task: Task | None, data: dict[str, Any], blob: Blob | None) -> Task:
    project, by, now = request.project, request.by, request.now
    if blob:
        name = data["script"]
        version, is_new = scripts.add_version(project, name, blob, by=by, now=now)
        # Two people's `run.sh` are rarely the same job, and the other task would change unseen.
        may_replace = name == _stored(task).script or "replace_script" in request.POST
        if is_new and version.number > 1 and not may_replace:
            raise ScriptExists(name)
    return tasks.save(project, data, by=by, now=now, replace=task is not None)[0]


def _show_form(
    request: Visit, task: Task | None, texts: dict[str, str], refusal: Invalid | None = None
) -> HttpResponse:
    schedule = _preview_of(texts, task, request.now)
    # The core reads a schedule only once all else is right, which would cost a second try.
    problems = schedule.problems | refusal.problems if refusal else {}
    controls = (*FIELDS, ROUTINE, SCHEDULE, *uploads.CONTROLS)
    shown = boxes(controls, texts, problems, **_choices(request))
    usual = task_form.texts_of(task_form.DEFAULTS)
    notable = {name for name in usual if name in problems or texts.get(name) != usual[name]}
    folds = [
        {
            "title": fold.title,
            "hint": fold.hint,
            "boxes": [shown[control.name] for control in fold.controls],
            "is_open": any(control.name in notable for control in fold.controls),
        }
        for fold in FOLDS
    ]
    form = {
        "texts": texts,
        "problems": problems,
        "folds": folds,
        "offers_replacing": isinstance(refusal, ScriptExists) or "replace_script" in texts,
    }
    context = {
        "task": task,
        "form": form,
        "boxes": shown,
        "preview": schedule,
        "preview_fields": PREVIEW_FIELDS,
    }
    return show(request, "tasks/form.html", context | uploads.LIMIT)


def _choices(request: Visit) -> dict[str, Choices]:
    scripts_here = Script.objects.filter(project=request.project)
    known = {
        "script": scripts_here.values_list("name", flat=True),
        "group": NodeGroup.objects.values_list("name", flat=True),
        "node": Node.objects.values_list("name", flat=True),
        "timezone": zone_names(),
    }
    choices = {key: [(name, name) for name in sorted(names)] for key, names in known.items()}
    prompt = "Choose a script" if choices["script"] else "No script is stored yet"
    return {**choices, "script": [("", prompt), *choices["script"]]}


@dataclass(frozen=True)
class Preview:
    problems: dict[str, str] = field(default_factory=dict)
    words: str = ON_REQUEST
    is_scheduled: bool = False
    times: tuple[datetime, ...] = ()
    zone: str = "UTC"


@page
def preview(request: Visit) -> HttpResponse:
    name = request.GET.get("task")
    task = tasks.find(request.project, name) if name else None
    context = {"now": request.now, "preview": _preview_of(request.GET.dict(), task, request.now)}
    return render(request, "tasks/preview.html", context)


def _preview_of(texts: Mapping[str, str], task: Task | None, now: datetime) -> Preview:
    own = {name: text for name, text in texts.items() if name in PREVIEW_FIELDS}
    data, problems = task_form.read(own | {ROUTINE.name: "command"}, _stored(task))
    try:
        spec = _check(data | {"name": "preview", "command": "true"}, problems)
    except Invalid as refusal:
        return Preview(refusal.problems)
    if not (schedule := spec.schedule(task.created_at if task else now)):
        return Preview()
    count = PREVIEWED_TIMES
    if spec.max_runs is not None:
        count = min(count, max(0, spec.max_runs - (task.runs_planned if task else 0)))
    times = tuple(islice(schedule.upcoming(now), count))
    return Preview(words=schedule.describe(), is_scheduled=True, times=times, zone=spec.timezone)
