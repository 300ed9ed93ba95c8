"""A task's events on its page and in its form, and the picture of which tasks start which."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse

from tickwork.common.errors import Invalid
from tickwork.common.names import is_name
from tickwork.core.db.database import batches
from tickwork.core.models import Listener, Project, Task
from tickwork.core.reports import overview, start_events
from tickwork.core.reports.start_events import Link
from tickwork.spec import on
from tickwork.spec.params import Declarations
from tickwork.spec.steps import Step
from tickwork.spec.task import TaskSpec
from tickwork.spec.values import validate
from webui.http import hook_lines
from webui.http.page_request import PageRequest
from webui.pages.forms.notation import EVENTS, PARAMS
from webui.pages.layout import form_page, page, show
from webui.pages.widgets import graph

EVENTS_SHOWN = 15
FIELDS = ("name", "on", "params")
# What the form's buttons add.
EXAMPLES = (
    ("After a task", "calendar-clock", "- {task: NAME, when: success}"),
    ("Webhook", "webhook", "- {webhook: {secret: NAME}}"),
    ("File", "file-input", "- {file: /FOLDER/*.csv, settle: 30s}"),
    ("Boot", "power", "- boot"),
)


def card(request: PageRequest, task: Task) -> dict[str, Any]:
    links = [] if task.deleted_at else start_events.around(task)
    entries = [] if task.deleted_at else task.spec.on
    return {
        "recent": start_events.recent(task, EVENTS_SHOWN),
        "problems": start_events.problems_of(task, request.now),
        "awaited": list(start_events.awaited(task)),
        "hook": _hook(request, task.name, entries, task.spec.params),
        "picture": links and _picture(request.project, links, selected=task.name),
    }


def _hook(
    request: PageRequest, name: str, entries: Sequence[on.On], declared: Declarations
) -> dict[str, str] | None:
    for hook in (entry.webhook for entry in entries if entry.webhook):
        url = hook_lines.url_of(request, request.project.name, name)
        return {
            "url": url,
            "secret": hook.secret,
            "curl": hook_lines.curl_line(url, hook, declared),
        }
    return None


@page
def links_page(request: PageRequest) -> HttpResponse:
    links = start_events.links(request.project)
    return show(
        request, "tasks/links.html", {"picture": links and _picture(request.project, links)}
    )


def has_links(project: Project) -> bool:
    rows = Listener.objects.filter(kind="task")
    return (
        rows.filter(task__project=project).exists() or rows.filter(source__project=project).exists()
    )


def _picture(project: Project, links: Sequence[Link], selected: str = "") -> str:
    into: dict[str, list[Link]] = defaultdict(list, {link.source: [] for link in links})
    for link in links:
        into[link.started].append(link)
    own = Task.objects.filter(project=project, name__in=list(into)[: 5 * graph.MAX_STEPS])
    tasks = {task.name: task for task in own.prefetch_related("definition")}
    latest = {
        pk: runs
        for some in batches(list(tasks.values()), graph.MAX_STEPS)
        for pk, runs in overview.latest_runs(some, 1).items()
    }
    boxes, marks = [], {}
    for name, arriving in into.items():
        label = f"{name}…" if name.endswith("/") else name
        whens = {link.when for link in arriving}
        when: Any = whens.pop() if len(whens) == 1 else "success"
        boxes.append(
            Step.model_construct(name=label, after=[e.source for e in arriving], when=when)
        )
        if task := tasks.get(name):
            state = next((run.state for run in latest[task.pk]), "")
            marks[label] = graph.Mark(state, reverse("task", args=[name]), _note(task))
        else:
            marks[label] = graph.Mark("", "", "Another project" if "/" in name else "")
    return graph.draw(boxes, marks, selected=selected, noun="task")


def _note(task: Task) -> str:
    if task.paused:
        return "paused"
    return ", ".join(dict.fromkeys(map(_cause, task.spec.on)))


def _cause(entry: on.On) -> str:
    if not entry.task:
        return entry.kind
    if len(entry.task) > 1:
        return "after all"
    return "on any end" if entry.when == "always" else f"on {entry.when}"


def preview_of(request: PageRequest, texts: Mapping[str, str]) -> dict[str, Any]:
    """What the form's events would mean. Saving checks what they name."""
    try:
        given = {"on": EVENTS.read(texts.get("on", "")) or [], "params": _params(texts)}
        spec = validate(TaskSpec, {"name": "draft", **given})
    except ValueError as error:
        return {"problem": str(error)}
    except Invalid as refusal:
        return {"problem": refusal.problems.get("on", "Mend the parameters first.")}
    if problem := next(on.problems(spec.on, spec.params), ""):
        return {"problem": problem}
    name = name if is_name(name := texts.get("name", "").strip()) else "TASK"
    return {
        "lines": [entry.describe() for entry in spec.on],
        "hook": _hook(request, name, spec.on, spec.params),
    }


def _params(texts: Mapping[str, str]) -> object:
    try:
        return PARAMS.read(texts.get("params", "")) or {}
    except ValueError:
        return {}  # Its own box will say so.


@form_page
def preview(request: PageRequest) -> HttpResponse:
    context = {"events": preview_of(request, request.POST.dict())}
    return render(request, "tasks/events_preview.html", context)
