"""The form of a backfill, which counts the due times before it queues them."""

from collections.abc import Mapping
from datetime import timedelta

from django.contrib import messages
from django.http import HttpResponse
from django.utils import timezone

from tickwork.common.errors import Conflict, Invalid
from tickwork.common.words import count_of
from tickwork.core.definitions import tasks
from tickwork.core.models import Cause, Task
from tickwork.core.submitting import backfill
from tickwork.core.submitting.backfill import BackfillRequest
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.pages.forms import wall_times
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import form_page, go_to, show
from webui.pages.tasks import run_form
from webui.pages.tasks.tasks import in_own_zone, schedule_in_words

FIRST_RANGE = timedelta(days=1)


@form_page
def ask(request: PageRequest, name: str) -> HttpResponse:
    task = tasks.find(request.project, name)
    texts = run_form.first_texts(task.spec.params) | {
        "start": wall_times.write(request.now - FIRST_RANGE),
        "end": wall_times.write(request.now),
    }
    problems: dict[str, str] = {}
    preview, counted = None, ""
    if request.method == "POST":
        texts |= request.POST.dict()
        try:
            asked = _read(task, texts)
            preview = backfill.preview(request.project, name, asked, now=request.now)
            counted = (
                f"{preview.due.count} {preview.due.first} {preview.due.last} {preview.excluded}"
            )
            # Only what was shown is queued: an edit to the range or the task is counted anew.
            if texts.get("confirmed") == counted:
                return _start(request, name, asked)
        except Invalid as refusal:
            problems = refusal.problems
        except Conflict as refusal:
            problems = {"task": str(refusal)}
    zone = f"Included. In {timezone.get_current_timezone_name()}."
    controls = [
        Control("start", "From", zone, kind="datetime-local"),
        Control("end", "To", zone, kind="datetime-local"),
        *run_form.controls(task.spec.params),
    ]
    context = {
        "task": task,
        "schedule": schedule_in_words(task),
        "boxes": list(boxes(controls, texts, problems).values()),
        "problems": problems,
        "preview": preview,
        "runs": preview and preview.due.count - (preview.excluded or 0),
        "first_in_own_zone": preview and in_own_zone(task, preview.due.first),
        "last_in_own_zone": preview and in_own_zone(task, preview.due.last),
        "limit": backfill.MAX_DUE_TIMES,
        "counted": counted,
    }
    return show(request, "tasks/backfill.html", context)


def _read(task: Task, texts: Mapping[str, str]) -> BackfillRequest:
    ends = {field: wall_times.read(texts, field) for field in ("start", "end")}
    return validate(BackfillRequest, {**ends, "params": run_form.read(task.spec.params, texts)})


def _start(request: PageRequest, name: str, asked: BackfillRequest) -> HttpResponse:
    records, _ = backfill.start(request.project, name, asked, by=request.by, now=request.now)
    queued = sum(run.cause != Cause.CALENDAR for run in records)
    messages.success(request, f"Queued {count_of(queued, 'run')} of {name}.")
    return go_to(request, "task", name)
