"""Secrets. A value goes in, and never comes back: not even into a form that was refused."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork import secret_text
from tickwork.core.defining import secrets, usage
from tickwork.core.errors import Conflict, Invalid
from tickwork.core.models import Needed, Secret
from webui.pages.controls import Control, boxes
from webui.pages.removal import confirm_removal
from webui.pages.shell import PAGE_SIZE, Visit, form_page, go_to, show

NAME = Control("name", "Name", "A task gets it as a variable of this name.", example="SHOP_DB")
VALUE = Control(
    "value",
    "Value",
    f"At least {secrets.MIN_CHARACTERS} characters. Stored encrypted, and never shown again.",
    kind="lines",
    code=True,
)


@form_page
def secret_list(request: Visit) -> HttpResponse:
    name = request.POST.get("name", "").strip()
    problems = _save(request, name, may_replace=False) if request.method == "POST" else None
    if problems == {}:
        return go_to(request, "secrets")
    rows = Secret.objects.filter(project=request.project).order_by("name")
    shown = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    users = usage.of_each(request.project, Needed.SECRET, [secret.name for secret in shown])
    context = {
        "page": shown,
        "rows": [(secret, users[secret.name], secrets.is_masked(secret)) for secret in shown],
        "boxes": boxes([NAME, VALUE], {"name": name}, problems or {}),
        "problems": problems,
    }
    return show(request, "secrets/list.html", context)


@form_page
def replace(request: Visit, name: str) -> HttpResponse:
    secret = secrets.find(request.project, name)
    problems = _save(request, name, may_replace=True) if request.method == "POST" else None
    if problems == {}:
        return go_to(request, "secrets")
    context = {
        "secret": secret,
        "users": usage.of(request.project, Needed.SECRET, name),
        "boxes": boxes([VALUE], {}, problems or {}),
    }
    return show(request, "secrets/replace.html", context)


@form_page
def delete(request: Visit, name: str) -> HttpResponse:
    secrets.find(request.project, name)
    return confirm_removal(request, Needed.SECRET, name, secrets.delete, list_route="secrets")


def _save(request: Visit, name: str, *, may_replace: bool) -> dict[str, str]:
    """Store the value that was sent, or return what is wrong with each field."""
    data = {"value": secret_text.as_meant(request.POST.get("value", ""))}
    try:
        _, is_new = secrets.save(
            request.project, name, data, by=request.by, now=request.now, may_replace=may_replace
        )
    except Invalid as refusal:
        return refusal.problems
    except Conflict as refusal:
        return {"name": f"{refusal} To give it a new value, press Replace in the list."}
    messages.success(request, f"{'Set' if is_new else 'Replaced'} the secret {name}.")
    return {}
