"""Adding a machine: the lines with a join token, and the wait for its agent."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from tickwork.common.errors import Invalid
from tickwork.core.gateway.agents import join_tokens
from tickwork.core.models import JoinToken, Node, Project
from tickwork.core.projects.grants import Grants
from tickwork.spec.values import UserName, validate
from webui.http import join_lines
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import PAGE_SIZE, action, back, form_page, page, show

# Not `default`, which every new project is granted.
USUAL_GROUP = "edge"
CONTROLS = (
    Control("groups", "Groups", "It gets the work and secrets of projects granted one of these."),
    Control(
        "name",
        "Name",
        "Optional. The machine replaces a node that has this name.",
        example="Its host name",
    ),
    Control(
        "users",
        "Users",
        "Optional. Whose crontabs you can import, and whom tasks may run as. Root must then run "
        "the line.",
        example="deploy, www-data",
        wide=True,
    ),
)


class _Machine(join_tokens.JoinTokenRequest):
    users: list[UserName]


@form_page
def ask(request: PageRequest) -> HttpResponse:
    texts = {"groups": USUAL_GROUP, **request.POST.dict()}
    context: dict[str, Any] = {}
    problems = {}
    if request.method == "POST":
        try:
            context = _create(request, texts)
        except Invalid as refusal:
            problems = refusal.problems
    context["boxes"] = boxes(CONTROLS, texts, problems)
    context["tokens"] = join_tokens.serving(request.now).order_by("-pk")[:PAGE_SIZE]
    return show(request, "nodes/add.html", context)


def _create(request: PageRequest, texts: dict[str, str]) -> dict[str, Any]:
    if not (groups := texts["groups"].replace(",", " ").split()):
        raise Invalid({"groups": f"Name a group, such as {USUAL_GROUP}."})
    fields = {"groups": groups, "name": texts.get("name", "").strip() or None}
    users = texts.get("users", "").replace(",", " ").split()
    wish = validate(_Machine, fields | {"users": users})
    token, secret = join_tokens.create(wish, by=request.by, now=request.now)
    lines = join_lines.of(request, token, secret, wish.users)
    projects = map(Grants.of, Project.objects.visible().order_by("name"))
    return {
        "token": token,
        "secret": " && ".join(lines.commands),
        "advice": lines.advice,
        "label": f"Run this on the machine{', as root' if users else ''}",
        "granted": [each.name for each in projects if any(map(each.has_group, token.groups))],
        "replaced": Node.objects.listed().filter(name=token.node_name).first(),
    }


@page
def arrival(request: PageRequest, number: int) -> HttpResponse:
    """The part of the page that fetches itself until the machine is there."""
    token = JoinToken.objects.filter(pk=number).first()
    node = Node.objects.filter(agent__join_token=number).select_related("agent").first()
    context = {
        "token": token,
        "node": node,
        # Its state does not tell: a node that it replaces may still count as alive.
        "is_there": node and node.beat_at > node.agent.joined_at,
        "is_offered": node and any(map(Grants.of(request.project).has_group, node.group_names)),
    }
    return show(request, "nodes/arrival.html", context | {"toasts": []})


@action
def withdraw(request: PageRequest, number: int) -> HttpResponse:
    join_tokens.withdraw(number, by=request.by)
    messages.success(request, f"Withdrew join token {number}.")
    return back(request)
