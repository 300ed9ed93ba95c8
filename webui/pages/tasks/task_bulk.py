"""Acting on the tasks chosen in the list: first what it will affect, then what it did."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse

from tickwork.common.errors import Invalid, TickworkError
from tickwork.common.words import count_of
from tickwork.core.models import NodeState
from tickwork.core.projects.visibility import Visibility
from tickwork.core.reports import task_search
from tickwork.core.submitting import task_actions
from tickwork.core.submitting.task_actions import MAX_TASKS, Outcome, TaskAction
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Box, Control, boxes, explain
from webui.pages.layout import action, back, show
from webui.pages.tasks import pause_form
from webui.pages.tasks.task_list import search_in

NAMES_SHOWN = 5
DONE = {"pause": "Paused", "resume": "Resumed", "run": "Queued a run of", "move": "Moved"}


@action
def act(request: PageRequest) -> HttpResponse:
    chosen = {"action": request.POST.get("action"), "tasks": _chosen_names(request)}
    asked = validate(TaskAction, chosen)
    problems: dict[str, str] = {}
    notice = ""
    if "confirmed" in request.POST:
        try:
            asked = validate(TaskAction, chosen | _details(request, asked))
            done = task_actions.apply(request.project, asked, by=request.by, now=request.now)
        except TickworkError as refusal:
            problems = refusal.problems if isinstance(refusal, Invalid) else {}
            notice = f"Nothing was changed. {explain(refusal, pause_form.controls())}"
        else:
            messages.success(request, _report(asked, done))
            return back(request)
    effects = task_actions.preview(request.project, asked.model_copy(update={"group": None}))
    texts = request.POST.dict()
    context = {
        "action": asked.action,
        "affected": [effect.task for effect in effects if effect.applies],
        "left_out": [effect for effect in effects if not effect.applies],
        "notice": notice,
        "boxes": pause_form.boxes_for(texts, problems),
        "group_box": _group_box(Visibility.of(request.project), texts, problems),
        "list_path": back(request)["Location"],
    }
    return show(request, "tasks/bulk.html", context)


def _chosen_names(request: PageRequest) -> list[str]:
    names = request.POST.getlist("task")
    if "all" in request.POST:
        found = task_search.find(request.project, search_in(request))
        names = list(found.values_list("name", flat=True)[: MAX_TASKS + 1])
    if not 0 < len(names) <= MAX_TASKS:
        raise Invalid({"tasks": f"Choose from 1 to {MAX_TASKS}."})
    return names


def _details(request: PageRequest, asked: TaskAction) -> dict[str, Any]:
    if asked.action == "pause":
        return pause_form.read(request.POST.dict(), request.now)
    if asked.action == "move":
        seen = {name: request.POST.get(f"version:{name}") for name in asked.tasks}
        return {"group": request.POST.get("group") or None, "versions": seen}
    return {}


def _group_box(visibility: Visibility, texts: dict[str, str], problems: dict[str, str]) -> Box:
    live = Count("nodes", filter=Q(nodes__state=NodeState.ALIVE))
    groups = visibility.groups().annotate(live=live).order_by("name").values_list("name", "live")
    choices = [(name, f"{name} ({count_of(count, 'live node')})") for name, count in groups]
    control = Control(
        "group",
        "Group",
        "In a group with no live node, runs wait.",
        kind="select",
        choices=[("", "Choose a group"), *choices],
    )
    return boxes([control], texts, problems)["group"]


def _report(asked: TaskAction, done: Outcome) -> str:
    names = ", ".join(done.affected[:NAMES_SHOWN])
    if (more := len(done.affected) - NAMES_SHOWN) > 0:
        names += f" and {more} more"
    where = f" to {asked.group}" if asked.group else ""
    did = f"{DONE[asked.action]} {count_of(len(done.affected), 'task')}{where}"
    rest = f" {count_of(len(done.unchanged), 'task')} needed no change." if done.unchanged else ""
    return f"{did}: {names}.{rest}" if names else rest.strip()
