"""The page on which a task is defined."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.utils import timezone
from django_htmx.http import reselect, retarget

from tickwork.common import names
from tickwork.common.errors import Invalid, NotFound, Outdated
from tickwork.core.db.database import transactional
from tickwork.core.definitions import scripts, tasks
from tickwork.core.models import Blob, Bundle, Project, Secret, Task
from tickwork.core.projects.visibility import Visibility
from tickwork.schedules import zone_names
from tickwork.spec.task import TaskSpec
from webui.http.page_request import PageRequest
from webui.pages.forms import shared_scripts, uploads
from webui.pages.forms.conflicts import Conflict
from webui.pages.forms.controls import Box, Choices, boxes, number_of
from webui.pages.forms.shared_scripts import MustAsk, Question
from webui.pages.layout import form_page, go_to, show
from webui.pages.tasks import (
    schedule_preview,
    task_conflict,
    task_events,
    task_form,
    test_runs,
)
from webui.pages.tasks.routine_controls import PARTS
from webui.pages.tasks.task_controls import FIELD_GROUPS, FIELDS, ROUTINE, SCHEDULE
from webui.pages.tasks.workflow import preview as workflow_preview
from webui.pages.tasks.workflow import step_controls

CONTROLS = (*FIELDS, ROUTINE, SCHEDULE, *uploads.CONTROLS, test_runs.VALUES)
COPY = "-copy"
MOST_TASKS_OFFERED = 500
_UNSCHEDULED = {"name": "test", SCHEDULE.name: "none", "on": ""}


@dataclass(frozen=True)
class Form:
    task: Task | None  # None for a new one.
    stored: TaskSpec  # What the form was filled from.
    texts: dict[str, str]

    def number(self, name: str) -> int | None:
        return number_of(self.texts.get(name, ""))


@form_page
def edit(request: PageRequest, name: str | None = None) -> HttpResponse:
    task = tasks.find(request.project, name) if name else None
    stored = task.spec if task else _original(request)
    if request.method != "POST":
        return _show(request, Form(task, stored, _first_texts(request, task, stored)))
    form = Form(task, stored, request.POST.dict())
    try:
        return _test(request, form) if "test" in form.texts else _save(request, form)
    except Invalid as refusal:
        return _show(request, form, refusal)
    except Outdated:
        return _show_conflict(request, form)
    except MustAsk as asking:
        return _show(request, form, question=asking.question)


def _original(request: PageRequest) -> TaskSpec:
    """What a new task starts from."""
    if not (name := request.GET.get("clone")):
        return task_form.DEFAULTS
    try:
        return tasks.find(request.project, name).spec
    except NotFound:
        if request.method == "POST":  # It was deleted meanwhile, and the form has all its fields.
            return task_form.DEFAULTS
        raise


def _first_texts(request: PageRequest, task: Task | None, stored: TaskSpec) -> dict[str, str]:
    texts = task_form.texts_of(stored)
    if task:
        texts["version"] = str(task.definition.number)
    elif stored.name:
        texts["name"] = stored.name[: names.MAX_LENGTH - len(COPY)] + COPY
        # Else the same job would at once run twice at every due time, or for every event.
        texts["paused"] = "" if texts[SCHEDULE.name] == "none" and not stored.on else "on"
    else:
        script = request.GET.get("script", "")
        texts.update(routine="script" if script else "upload", script=script, schedule="cron")
        if bundle := request.GET.get("bundle"):
            texts.update(routine="command", bundle=bundle)
        texts["timezone"] = timezone.get_current_timezone_name()
    return texts


def _read(
    request: PageRequest, form: Form, texts: dict[str, str]
) -> tuple[TaskSpec, uploads.Upload | None]:
    """Checked before a large file is stored for nothing."""
    data, problems = task_form.read(texts, form.stored)
    data = task_form.unsent(texts, form.stored) | data
    if form.task:
        data["name"] = form.task.name
    upload = None
    if texts.get(ROUTINE.name) == "upload":
        try:
            upload = uploads.Upload.of(request)
            data["script"] = upload.name
        except Invalid as refusal:
            problems |= refusal.problems
    return task_form.check(data, problems), upload


def _save(request: PageRequest, form: Form) -> HttpResponse:
    if form.task and (opened := form.number("version")) is not None:
        tasks.require_version(form.task, opened)
    spec, upload = _read(request, form, form.texts)
    saved = _commit(request, form, spec, upload.store(request.now) if upload else None)
    messages.success(request, f"{'Saved' if form.task else 'Created'} {saved.name}.")
    return go_to(request, "task", saved.name)


@transactional
def _commit(request: PageRequest, form: Form, spec: TaskSpec, blob: Blob | None) -> Task:
    project, by, now, task = request.project, request.by, request.now, form.task
    if blob and spec.script:
        version, _ = shared_scripts.add_version(request, spec.script, blob, task=spec.name)
        spec = spec.model_copy(update={"script": version.script.name})
    if task:
        opened = form.number("version")
        return tasks.save(project, dict(spec), by=by, now=now, expected_version=opened)[0]
    data = dict(spec, paused="paused" in form.texts)
    return tasks.save(project, data, by=by, now=now, replace=False)[0]


def _test(request: PageRequest, form: Form) -> HttpResponse:
    if form.texts.get(ROUTINE.name) == "ping":
        raise Invalid({"ping": "A job that runs elsewhere has no test run."})
    # The name and the schedule have no part in it, and may still be blank.
    spec, upload = _read(request, form, form.texts | _UNSCHEDULED)
    values = test_runs.read_values(request, spec)
    run = test_runs.start(request, spec, values, upload.store(request.now) if upload else None)
    form.texts["test_run"] = str(run.pk)
    response = _show(request, form)
    if "was_refused" in form.texts:
        return response
    # With no errors to clear, the form stays as it is, down to the cursor.
    return reselect(retarget(response, "#test-run"), "#test-run")


def _show_conflict(request: PageRequest, form: Form) -> HttpResponse:
    task = tasks.find(request.project, form.stored.name)
    conflict, texts = task_conflict.of(task, form.number("version") or 0, form.texts)
    texts["version"] = str(task.definition.number)
    return _show(request, Form(task, task.spec, texts), conflict=conflict)


def _show(
    request: PageRequest,
    form: Form,
    refusal: Invalid | None = None,
    conflict: Conflict | None = None,
    question: Question | None = None,
) -> HttpResponse:
    texts = form.texts
    schedule = schedule_preview.of(texts, form.task, request.now, request.project)
    problems = task_form.by_control(refusal.problems, texts) if refusal else {}
    if refusal and "test" not in texts:
        # The core reads a schedule only once all else is right, which would cost a second try.
        problems = schedule.problems | problems
    workflow = None
    if "steps" in problems:
        workflow = workflow_preview.of_refusal(request.project, texts, problems["steps"])
        problems["steps"] = str(next(iter(workflow.faults), problems["steps"]))
    choices = _choices(request)
    shown = boxes(CONTROLS, texts, problems, **choices)
    context = {
        "task": form.task,
        "original": "" if form.task else form.stored.name,
        "texts": texts,
        "problems": problems,
        "conflict": conflict,
        "boxes": shown,
        "routines": [
            (kind, [shown[control.name] for control in parts.controls], problems.get(kind))
            for kind, parts in PARTS.items()
        ],
        "field_groups": _folds(shown),
        "question": question,
        "preview": schedule,
        "preview_fields": schedule_preview.FIELDS,
        "events": task_events.preview_of(request, texts),
        "event_fields": task_events.FIELDS,
        "event_examples": task_events.EXAMPLES,
        "can_share": Project.objects.exclude(pk=request.project.pk).exists(),
        "workflow": workflow,
        **step_controls.context(choices),
    }
    if run_id := form.number("test_run"):
        context |= test_runs.context_of(request, run_id)
    return show(request, "tasks/form.html", context | uploads.LIMIT)


def _folds(shown: dict[str, Box]) -> list[dict[str, Any]]:
    usual = task_form.texts_of(task_form.DEFAULTS)
    notable = {
        name for name, text in usual.items() if shown[name].problem or shown[name].text != text
    }
    return [
        {
            "title": group.title,
            "hint": group.hint,
            "boxes": [shown[control.name] for control in group.controls],
            "is_open": any(control.name in notable for control in group.controls),
        }
        for group in FIELD_GROUPS
    ]


def _choices(request: PageRequest) -> dict[str, Choices]:
    secrets = list(Secret.objects.filter(project=request.project).values_list("name", flat=True))
    visibility = Visibility.of(request.project)
    existing = Task.objects.existing().filter(project=request.project)
    known = {
        "script": scripts.listed(request.project).values_list("script__name", flat=True),
        "bundle": Bundle.objects.filter(project=request.project).values_list("name", flat=True),
        "group": visibility.groups().values_list("name", flat=True),
        "node": visibility.nodes().values_list("name", flat=True),
        "task": existing.order_by("name").values_list("name", flat=True)[:MOST_TASKS_OFFERED],
        "timezone": zone_names(),
        **{name: secrets for parts in PARTS.values() for name in parts.secret_controls},
    }
    choices = {key: [(name, name) for name in sorted(names)] for key, names in known.items()}
    prompt = "Choose a script" if choices["script"] else "No script is stored yet"
    blanks = {"script": prompt, "bundle": "None"}
    return {**choices, **{key: [("", label), *choices[key]] for key, label in blanks.items()}}
