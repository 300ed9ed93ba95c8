"""Asking why a task is paused, and until when."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.utils import timezone

from tickwork.common.errors import Invalid
from tickwork.core.definitions import tasks
from tickwork.core.models import Task
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.pages.forms import wall_times
from webui.pages.forms.controls import Box, Control, boxes
from webui.pages.layout import back, form_page, show

LENGTHS = {
    "1 hour": timedelta(hours=1),
    "4 hours": timedelta(hours=4),
    "1 day": timedelta(days=1),
    "1 week": timedelta(weeks=1),
}
ENDS = [("", "No end"), *((words, words) for words in LENGTHS), ("time", "Until…")]


@form_page
def pause(request: PageRequest, name: str) -> HttpResponse:
    task = tasks.find(request.project, name)
    texts, problems = _texts_of(task), {}
    if request.method == "POST":
        texts = request.POST.dict()
        try:
            terms = validate(tasks.Pause, read(texts, request.now))
            tasks.set_paused(request.project, name, True, terms, by=request.by, now=request.now)
        except Invalid as refusal:
            problems = refusal.problems
        else:
            messages.success(request, f"Paused {name}.")
            return back(request)
    context = {
        "task": task,
        "boxes": boxes_for(texts, problems),
        "origin": (request.POST or request.GET).get("next", ""),
    }
    return show(request, "tasks/pause.html", context)


def _texts_of(task: Task) -> dict[str, str]:
    until = (
        {"end": "time", "until": wall_times.write(task.paused_until)} if task.paused_until else {}
    )
    return {"reason": task.pause_reason, **until}


def boxes_for(texts: Mapping[str, str], problems: Mapping[str, str]) -> dict[str, Box]:
    return boxes(controls(), texts, problems)


def controls() -> list[Control]:
    return [
        Control("reason", "Reason", "For whoever finds it paused.", example="Database upgrade"),
        Control("end", "Pause for", choices=ENDS),
        Control(
            "until",
            "Resume at",
            f"In {timezone.get_current_timezone_name()}.",
            kind="datetime-local",
        ),
    ]


def read(texts: Mapping[str, str], now: datetime) -> dict[str, Any]:
    """The fields of a `tasks.Pause`."""
    if not (reason := texts.get("reason", "").strip()):
        raise Invalid({"reason": "Give a reason."})
    if not (end := texts.get("end", "")):
        return {"reason": reason}
    until = now + LENGTHS[end] if end in LENGTHS else wall_times.read(texts, "until")
    return {"reason": reason, "until": until}
