"""The box that jumps to a task, a run or a node."""

from dataclasses import dataclass

from django.contrib import messages
from django.db.models import QuerySet, Value
from django.db.models.functions import Length, Lower, StrIndex
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse

from tickwork.common import names
from tickwork.core.models import Node, Project, Run, Task
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import number_of
from webui.pages.layout import go_to, page
from webui.pages.widgets.run_rows import titles

MOST_OF_A_KIND = 8


@dataclass(frozen=True)
class Match:
    kind: str
    icon: str
    title: str
    path: str


@page
def jump(request: PageRequest) -> HttpResponse:
    """List the matches while someone types, and open the best when they press Enter."""
    text = request.GET.get("to", "").strip()[: names.MAX_LENGTH]
    found = [*_runs(request.project, text), *_named(request, text)]
    if request.htmx:
        return render(request, "parts/matches.html", {"matches": found, "text": text})
    if found:
        return HttpResponseRedirect(found[0].path)
    messages.error(request, f"No task, run or node matches {text!r}.")
    return go_to(request, "tasks")


def _runs(project: Project, text: str) -> list[Match]:
    number = number_of(text.lower().removeprefix("run").strip().removeprefix("#"))
    if number is None:
        return []
    found = titles(Run.objects.filter(project=project, pk=number).values_list("pk", flat=True))
    return [
        Match("Run", "activity", f"#{pk} of {title}", reverse("run", args=[pk]))
        for pk, title in found.items()
    ]


def _named(request: PageRequest, text: str) -> list[Match]:
    if not (text.isascii() and text.isprintable()):
        return []
    tasks = _names_with(text, Task.objects.existing().filter(project=request.project))
    nodes = _names_with(text, request.visibility.nodes()) if text else []
    return [
        *(Match("Task", "calendar-clock", name, reverse("task", args=[name])) for name in tasks),
        *(Match("Node", "server", name, reverse("node", args=[name])) for name in nodes),
    ]


def _names_with(text: str, rows: QuerySet[Task] | QuerySet[Node]) -> list[str]:
    """The names that hold every word. The earlier the first word stands in one, the better."""
    words = text.lower().split()
    rows = rows.alias(lowered=Lower("name"))
    for word in words:
        rows = rows.filter(lowered__contains=word)
    closeness = [StrIndex("lowered", Value(words[0])), Length("name")] if words else []
    return list(rows.order_by(*closeness, "name").values_list("name", flat=True)[:MOST_OF_A_KIND])
