"""Secrets. A value goes in, and never comes back: not even into a form that was refused."""

from functools import partial

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.common import secret_text
from tickwork.common.errors import Conflict, Invalid
from tickwork.common.secret_text import MIN_CHARACTERS
from tickwork.core.definitions import secrets, usage
from tickwork.core.models import Needed, Secret
from webui.http.page_request import PageRequest
from webui.pages.forms.conflicts import Edit, Stale, Subject
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import PAGE_SIZE, form_page, go_to, show
from webui.pages.removal import confirm_removal

NAME = Control("name", "Name", "A task gets it as a variable of this name.", example="SHOP_DB")
VALUE = Control(
    "value",
    "Value",
    f"At least {MIN_CHARACTERS} characters. Stored encrypted, and never shown again.",
    kind="lines",
    code=True,
)
# Stands for the value when a save is checked for being stale.
SET_AT = Control("set_at", "Value", kind="password")


@form_page
def secret_list(request: PageRequest) -> HttpResponse:
    name = request.POST.get("name", "").strip()
    problems = _save(request, name) if request.method == "POST" else None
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
def replace(request: PageRequest, name: str) -> HttpResponse:
    secret = secrets.find(request.project, name)
    form = Edit(
        request,
        Subject("secret", name, request.project),
        [SET_AT],
        lambda: {SET_AT.name: secrets.find(request.project, name).updated_at.isoformat()},
    )
    problems = _save(request, name, form) if request.method == "POST" else None
    if problems == {} and not form.conflict:
        return go_to(request, "secrets")
    context = {
        "secret": secret,
        "edit": form,
        "users": usage.of(request.project, Needed.SECRET, name),
        "boxes": boxes([VALUE], {}, problems or {}),
    }
    return show(request, "secrets/replace.html", context)


@form_page
def delete(request: PageRequest, name: str) -> HttpResponse:
    secrets.find(request.project, name)
    return confirm_removal(request, Needed.SECRET, name, secrets.delete, list_route="secrets")


def _save(request: PageRequest, name: str, replacing: Edit | None = None) -> dict[str, str]:
    """Store the value that was sent, or return what is wrong with each field."""
    data = {"value": secret_text.as_meant(request.POST.get("value", ""))}
    project, by, now = request.project, request.by, request.now
    save = partial(secrets.save, project, name, data, by=by, now=now, may_replace=bool(replacing))
    try:
        _, is_new = replacing.save(save, lock=project.lock) if replacing else save()
    except Stale:
        return {}
    except Invalid as refusal:
        return refusal.problems
    except Conflict as refusal:
        return {"name": f"{refusal} To give it a new value, press Replace in the list."}
    messages.success(request, f"{'Set' if is_new else 'Replaced'} the secret {name}.")
    return {}
