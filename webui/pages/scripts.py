"""The list of scripts, their upload, and their earlier versions."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase

from tickwork.core.defining import script_deletion, script_text, scripts, usage
from tickwork.core.defining.script_text import NotText
from tickwork.core.errors import Conflict, Invalid
from tickwork.core.models import Needed, ScriptVersion
from webui.api import scripts as api
from webui.pages import diffs, uploads
from webui.pages.controls import boxes
from webui.pages.shell import PAGE_SIZE, Visit, action, form_page, go_to, number_in, page, show

COPIES_SHOWN = 20


@form_page
def script_list(request: Visit) -> HttpResponse:
    problems = {}
    if request.method == "POST":
        try:
            return _upload(request)
        except Invalid as refusal:
            problems = refusal.problems
    versions = scripts.listed(request.project).order_by("script__name")
    shown = Paginator(versions, PAGE_SIZE).get_page(request.GET.get("page"))
    users = usage.of_each(request.project, Needed.SCRIPT, [each.script.name for each in shown])
    context = {
        "page": shown,
        "rows": [(each, users[each.script.name]) for each in shown],
        "boxes": boxes(uploads.CONTROLS, request.POST.dict(), problems),
    }
    return show(request, "scripts/list.html", context | uploads.LIMIT)


def _upload(request: Visit) -> HttpResponse:
    upload = uploads.Upload.of(request)
    stored, is_new = scripts.add_version(
        request.project, upload.name, upload.store(request.now), by=request.by, now=request.now
    )
    messages.success(request, report_stored(stored, is_new))
    if "from_its_page" in request.POST:
        return go_to(request, "script", upload.name)
    return go_to(request, "scripts")


def report_stored(stored: ScriptVersion, is_new: bool) -> str:
    outcome = "is stored as" if is_new else "has not changed: it stays at"
    return f"{stored.script.name} {outcome} version {stored.number}."


@page
def version(request: Visit, name: str, number: int) -> HttpResponse:
    """What a version changed; with `?from=`, how it differs from that one."""
    shown = scripts.find(request.project, name, number)
    earlier = scripts.versions_of(shown.script).filter(number__lt=number)
    other = number_in(request, "from") or earlier.values_list("number", flat=True).first()
    older = scripts.find(request.project, name, other) if other else None
    context = {
        "shown": shown,
        "older": older,
        "user_count": scripts.uses(request.project).filter(name=name).count(),
    }
    return show(request, "scripts/version.html", context | comparison(older, shown))


def comparison(old: ScriptVersion | None, new: ScriptVersion) -> dict[str, Any]:
    """What `scripts/comparison.html` shows."""
    if old and old.blob_id == new.blob_id:
        return {"no_diff": "The two versions are the same file."}
    try:
        before, after = script_text.read(old).text if old else "", script_text.read(new).text
    except NotText as why:
        return {"no_diff": f"There are no lines to compare. {why}"}
    if not (diff := diffs.compare(before, after)).lines:
        return {"no_diff": "Only line endings or the byte-order mark differ."}
    return {"diff": diff}


@page
def download(request: Visit, name: str, number: int) -> HttpResponseBase:
    return api.download(scripts.find(request.project, name, number))


@action
def restore(request: Visit, name: str, number: int) -> HttpResponse:
    stored, is_new = scripts.restore(
        request.project,
        name,
        number,
        by=request.by,
        now=request.now,
        expected_version=number_in(request, "latest"),
    )
    messages.success(request, report_stored(stored, is_new))
    return go_to(request, "script", name)


@form_page
def delete(request: Visit, name: str, number: int | None = None) -> HttpResponse:
    """Without a number, the whole script."""
    context: dict[str, Any] = {"name": name, "number": number}
    try:
        if request.method == "POST":
            return _delete(request, name, number)
        script_deletion.require_unneeded(request.project, name, number)
        context["copies"] = script_deletion.copies(request.project, name, number)[:COPIES_SHOWN]
    except Conflict as refusal:
        context["refusal"] = str(refusal)
    noun = "script" if number is None else "version"
    return show(request, "scripts/delete.html", context | {"noun": noun})


def _delete(request: Visit, name: str, number: int | None) -> HttpResponse:
    script_deletion.delete(request.project, name, number, by=request.by, now=request.now)
    if number is None:
        messages.success(request, f"Deleted the script {name}.")
        return go_to(request, "scripts")
    messages.success(request, f"Deleted version {number} of {name}.")
    return go_to(request, "script", name)
