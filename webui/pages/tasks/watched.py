"""A watched job's ping URL, and taking the job over."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.definitions import tasks, watched
from tickwork.core.importing.crontabs import taking_over
from tickwork.core.models import Task
from tickwork.core.projects.visibility import Visibility
from tickwork.core.sql import targets
from tickwork.spec.values import validate
from webui import policy
from webui.http import ping_urls
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import action, form_page, go_to, show
from webui.pages.tasks.crontab_import import places

COMMAND = Control("command", "Command", kind="lines", code=True, wide=True)
PLACE = Control("place", "Runs on", "To do as cron did, the node on its machine.", kind="select")


def context_of(request: PageRequest, task: Task) -> dict[str, Any]:
    """For the task's page."""
    if not (watch := watched.watches_of([task]).get(task.pk)):
        return {}
    is_shown = task.spec.ping and policy.allows(request.rank, "ping_urls")
    return {
        "pinged_at": watch.pinged_at,
        "shows_ping_url": is_shown,
        "ping_url": is_shown and ping_urls.of_watch(request, request.project.name, watch),
        "to_remove": "" if task.spec.ping else taking_over.reminder(task, request.now),
        "runs_twice": watched.runs_twice(task, watch, request.now),
    }


@action
def replace_url(request: PageRequest, name: str) -> HttpResponse:
    watched.replace_key(request.project, name, by=request.by, now=request.now)
    messages.success(request, "Replaced the ping URL. Give the job the new one.")
    return go_to(request, "task", name)


@form_page
def take_over(request: PageRequest, name: str) -> HttpResponse:
    task = tasks.find(request.project, name)
    if not (ping := (spec := task.spec).ping):
        return go_to(request, "task", name)
    own_place = targets.of_job(spec)
    texts = {"command": ping.command or "", "place": own_place, **request.POST.dict()}
    problems = {}
    if request.method == "POST":
        kind, _, place = texts["place"].partition(":")
        given = {"command": COMMAND.as_sent(texts["command"]) or None}
        given["group" if kind == "group" else "node"] = place or None
        try:
            asked = validate(taking_over.Takeover, given)
            taking_over.take_over(request.project, name, asked, by=request.by, now=request.now)
        except Invalid as refusal:
            problems = {
                "command" if f == "command" else "place": p for f, p in refusal.problems.items()
            }
        except Conflict as refusal:
            problems = {"place": str(refusal)}
        else:
            messages.success(request, f"Took over {name}.")
            return go_to(request, "task", name)
    choices = {key: label for key, label in places(Visibility.of(request.project)) if key}
    choices.setdefault(
        own_place, f"{own_place.replace(':', ' ').capitalize()}, which has not joined"
    )
    shown = boxes([COMMAND, PLACE], texts, problems, place=list(choices.items()))
    return show(request, "tasks/take_over.html", {"task": task, "boxes": shown})
