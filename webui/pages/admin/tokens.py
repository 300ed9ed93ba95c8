"""API tokens. A secret is in the one answer that made it: never in an address or a message."""

from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.accounts import tokens
from tickwork.core.models import Project
from tickwork.spec.values import validate
from webui.http.page_request import PageRequest
from webui.pages.admin.members import ROLE
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import PAGE_SIZE, action, back, form_page, show

LIVES = {f"{days} days": timedelta(days=days) for days in (7, 30, 90, 365)} | {"Never": None}
USUAL_LIFE = "90 days"
NAME = Control("name", "Name", "History shows it as the author of what it does.", example="deploy")
TASKS = Control(
    "tasks",
    "Only these tasks",
    "For a viewer or an operator: it then reaches only these and their runs. Empty for all.",
    example="pay, report",
)
LIFE = Control("life", "Expires after", kind="select", choices=[(life, life) for life in LIVES])


@form_page
def token_list(request: PageRequest) -> HttpResponse:
    return _list(request, request.project, "settings/tokens.html")


@form_page
def superuser_token_list(request: PageRequest) -> HttpResponse:
    return _list(request, None, "settings/superuser_tokens.html")


def _list(request: PageRequest, owner: Project | None, template: str) -> HttpResponse:
    secret, problems = "", {}
    if request.method == "POST":
        try:
            secret = _create(request, owner)
        except Invalid as refusal:
            problems = refusal.problems
        except Conflict as refusal:
            problems = {"name": str(refusal)}
    controls = [NAME, ROLE, LIFE, TASKS] if owner else [NAME, LIFE]
    rows = tokens.of(owner).order_by("-pk")
    context = {
        "page": Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page")),
        "boxes": boxes(
            controls, request.POST.dict() if problems else {"life": USUAL_LIFE}, problems
        ),
        "secret": secret,
        "revoke_route": "revoke_token" if owner else "revoke_superuser_token",
    }
    return show(request, template, context)


def _create(request: PageRequest, owner: Project | None) -> str:
    if (chosen := request.POST.get("life", "")) not in LIVES:
        raise Invalid({"life": "Choose one of these."})
    name, life = request.POST.get("name", "").strip(), LIVES[chosen]
    end = request.now + life if life else None
    if owner is None:
        return tokens.create_for_superuser(name, by=request.by, expires_at=end)
    wish: dict[str, Any] = {"name": name, "role": request.POST.get("role"), "expires_at": end}
    if typed := request.POST.get("tasks", "").strip():
        wish["tasks"] = typed.replace(",", " ").split()
    asked = validate(tokens.TokenRequest, wish)
    return tokens.create(owner, asked, by=request.by, now=request.now)[1]


@action
def revoke(request: PageRequest, number: int, of_project: bool) -> HttpResponse:
    token = tokens.revoke(request.project if of_project else None, number)
    messages.success(request, f"Revoked the token {token.name}.")
    return back(request)
