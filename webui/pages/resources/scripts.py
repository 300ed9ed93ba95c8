"""The list of scripts, their upload, and their earlier versions."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase

from tickwork.common.errors import Conflict, Invalid, Outdated
from tickwork.core.definitions import script_deletion, scripts, usage
from tickwork.core.models import Needed, ScriptVersion
from tickwork.core.reports import comparisons
from webui.http import downloads
from webui.http.page_request import PageRequest
from webui.pages.forms import shared_scripts, uploads
from webui.pages.forms.controls import boxes, number_of
from webui.pages.forms.shared_scripts import MustAsk
from webui.pages.layout import PAGE_SIZE, action, form_page, go_to, number_in, page, show

COPIES_SHOWN = 20


@form_page
def script_list(request: PageRequest) -> HttpResponse:
    problems, question = {}, None
    if request.method == "POST":
        try:
            return _upload(request)
        except Invalid as refusal:
            problems = refusal.problems
        except Outdated as refusal:
            problems = {"file": f"Not uploaded. {refusal} Upload again to replace that."}
        except MustAsk as asking:
            question = asking.question
    versions = scripts.listed(request.project).order_by("script__name")
    shown = Paginator(versions, PAGE_SIZE).get_page(request.GET.get("page"))
    users = usage.of_each(request.project, Needed.SCRIPT, [each.script.name for each in shown])
    context = {
        "page": shown,
        "rows": [(each, users[each.script.name]) for each in shown],
        "boxes": boxes(uploads.CONTROLS, request.POST.dict(), problems),
        "question": question,
    }
    return show(request, "scripts/list.html", context | uploads.LIMIT)


def _upload(request: PageRequest) -> HttpResponse:
    upload = uploads.Upload.of(request)
    opened = number_of(request.POST.get("version", ""))
    stored, is_new = shared_scripts.add_version(
        request, upload.name, upload.store(request.now), expected_version=opened
    )
    messages.success(request, report_stored(stored, is_new))
    if "from_its_page" in request.POST:
        return go_to(request, "script", stored.script.name)
    return go_to(request, "scripts")


def report_stored(stored: ScriptVersion, is_new: bool) -> str:
    outcome = "is stored as" if is_new else "has not changed: it stays at"
    return f"{stored.script.name} {outcome} version {stored.number}."


@page
def version(request: PageRequest, name: str, number: int) -> HttpResponse:
    """What a version changed; with `?from=`, how it differs from that one."""
    shown = scripts.find(request.project, name, number)
    earlier = scripts.versions_of(shown.script).filter(number__lt=number)
    other = number_in(request, "from") or earlier.values_list("number", flat=True).first()
    older = scripts.find(request.project, name, other) if other else None
    context = {
        "shown": shown,
        "older": older,
        "users": usage.of_each(request.project, Needed.SCRIPT, [name], shared_scripts.TASKS_NAMED)[
            name
        ],
    }
    compared = comparisons.of_scripts(older, shown)._asdict()
    return show(request, "scripts/version.html", context | compared)


@page
def download(request: PageRequest, name: str, number: int) -> HttpResponseBase:
    return downloads.download_script(scripts.find(request.project, name, number))


@action
def restore(request: PageRequest, name: str, number: int) -> HttpResponse:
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
def delete(request: PageRequest, name: str, number: int | None = None) -> HttpResponse:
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


def _delete(request: PageRequest, name: str, number: int | None) -> HttpResponse:
    script_deletion.delete(request.project, name, number, by=request.by, now=request.now)
    if number is None:
        messages.success(request, f"Deleted the script {name}.")
        return go_to(request, "scripts")
    messages.success(request, f"Deleted version {number} of {name}.")
    return go_to(request, "script", name)
