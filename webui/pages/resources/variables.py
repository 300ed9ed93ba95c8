"""A project's variables."""

from functools import partial

from django.contrib import messages
from django.http import HttpResponse

from tickwork.common import secret_text
from tickwork.common.errors import Conflict, Invalid
from tickwork.core.definitions import variables
from webui.http.page_request import PageRequest
from webui.pages.forms.conflicts import Edit, Stale, Subject
from webui.pages.forms.controls import Control, boxes
from webui.pages.layout import form_page, go_to, show

NAME = Control("name", "Name", "Every task gets it.", example="STAGE")
VALUE = Control(
    "value",
    "Value",
    "Every member can read it, so keep passwords in secrets.",
    kind="lines",
    code=True,
)


@form_page
def variable_list(request: PageRequest) -> HttpResponse:
    name = request.POST.get("name", "").strip()
    problems = _save(request, name) if request.method == "POST" else None
    if problems == {}:
        return go_to(request, "variables")
    context = {
        "variables": variables.listed(request.project),
        "boxes": boxes([NAME, VALUE], request.POST.dict(), problems or {}),
    }
    return show(request, "variables/list.html", context)


@form_page
def edit(request: PageRequest, name: str) -> HttpResponse:
    form = Edit(
        request,
        Subject("variable", name, request.project),
        [VALUE],
        lambda: {VALUE.name: variables.find(request.project, name).value},
    )
    problems = _save(request, name, form) if request.method == "POST" else None
    if problems == {} and not form.conflict:
        return go_to(request, "variables")
    context = {"name": name, "edit": form, "boxes": boxes([VALUE], form.texts, problems or {})}
    return show(request, "variables/edit.html", context)


@form_page
def delete(request: PageRequest, name: str) -> HttpResponse:
    variable = variables.find(request.project, name)
    if request.method != "POST":
        return show(request, "variables/delete.html", {"variable": variable})
    variables.delete(request.project, name, by=request.by)
    messages.success(request, f"Deleted the variable {name}.")
    return go_to(request, "variables")


def _save(request: PageRequest, name: str, editing: Edit | None = None) -> dict[str, str]:
    """Store the value that was sent, or return what is wrong with each field."""
    project, by, now = request.project, request.by, request.now
    sent = request.POST.get("value", "")
    # Left as it was, a value keeps the line breaks that a browser would change.
    old = variables.find(project, name).value if editing else ""
    is_same = VALUE.as_sent(sent) == VALUE.as_sent(old)
    data = {"value": old if is_same else secret_text.as_meant(sent)}
    save = partial(variables.save, project, name, data, by=by, now=now, may_replace=bool(editing))
    try:
        editing.save(save, lock=partial(variables.lock, project)) if editing else save()
    except Stale:
        return {}
    except Invalid as refusal:
        return refusal.problems
    except Conflict as refusal:
        return {"value": str(refusal)}
    messages.success(request, f"Set the variable {name}.")
    return {}
