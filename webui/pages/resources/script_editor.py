"""A script's page, on which it is edited, and the page for a new one."""

import io
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.common import names
from tickwork.common.errors import Invalid, Outdated, OverQuota
from tickwork.core.definitions import script_text, scripts
from tickwork.core.definitions.script_text import Lost, NotText
from tickwork.core.models import ScriptVersion
from tickwork.core.reports import comparisons
from webui.http.page_request import PageRequest
from webui.pages.forms import shared_scripts, uploads
from webui.pages.forms.conflicts import SAVES_NAMED, Conflict, Save
from webui.pages.forms.controls import Control, boxes, number_of
from webui.pages.forms.shared_scripts import MustAsk
from webui.pages.layout import form_page, go_to, show
from webui.pages.resources.scripts import report_stored

VERSIONS_SHOWN = 10

NAME = Control("name", "Name", "Such as backup.sh or report.py. It cannot be changed later.")
# `script` has the browser choose a language, by the name and the first line.
TEXT = Control("text", "Content", kind="lines", code=True, language="script")


@form_page
def create(request: PageRequest) -> HttpResponse:
    problems = {}
    texts = request.POST.dict() or {TEXT.name: "#!/bin/sh\nset -eu\n\n"}
    if request.method == "POST":
        try:
            return _save(request, names.require_name(texts.get(NAME.name, "").strip()), None)
        except Invalid as refusal:
            problems = _by_control(refusal)
        except Outdated:
            problems = {NAME.name: "There is a script of this name already."}
    return show(request, "scripts/new.html", {"boxes": boxes((NAME, TEXT), texts, problems)})


@form_page
def edit(request: PageRequest, name: str) -> HttpResponse:
    latest = scripts.find(request.project, name)
    if request.method != "POST":
        return _show(request, latest, {"version": latest.number})
    number = number_of(request.POST.get("version", "")) or 0
    base = scripts.find(request.project, name, number)
    try:
        return _save(request, name, base)
    except Invalid as refusal:
        return _show(request, latest, {"version": base.number}, _by_control(refusal))
    except NotText as why:
        return _show(request, latest, {"version": base.number}, {TEXT.name: str(why)})
    except Outdated:
        latest = scripts.find(request.project, name)
        newer = scripts.versions_of(latest.script).filter(number__gt=base.number)[:SAVES_NAMED]
        saves = [Save(each.author, each.created_at, each.number) for each in newer]
        form = {"version": latest.number, "conflict": Conflict("script", saves, [])}
        return _show(request, latest, form | comparisons.of_scripts(base, latest)._asdict())
    except MustAsk as asking:
        return _show(request, latest, {"version": base.number, "question": asking.question})


def _by_control(refusal: Invalid) -> dict[str, str]:
    return {TEXT.name: str(refusal)} if isinstance(refusal, OverQuota) else refusal.problems


def _save(request: PageRequest, name: str, base: ScriptVersion | None) -> HttpResponse:
    if data := script_text.encode_edit(request.POST.get(TEXT.name, ""), base):
        blob = scripts.store(io.BytesIO(data), request.now, owner=request.project)
        opened = base.number if base else 0
        version, is_new = shared_scripts.add_version(request, name, blob, expected_version=opened)
    else:
        version, is_new = scripts.find(request.project, name), False
    messages.success(request, report_stored(version, is_new))
    return go_to(request, "script", version.script.name)


def _show(
    request: PageRequest,
    latest: ScriptVersion,
    form: dict[str, Any],
    problems: dict[str, str] | None = None,
) -> HttpResponse:
    name, texts = latest.script.name, request.POST.dict()
    try:
        content, why_not = script_text.read(latest), None
        texts.setdefault(TEXT.name, content.text)
    except NotText as why:
        content, why_not = None, why
    users = shared_scripts.tasks_running(request, name)
    versions = Paginator(scripts.versions_of(latest.script), VERSIONS_SHOWN)
    context = {
        "latest": latest,
        "content": content,
        "why_not": why_not,
        "is_lost": isinstance(why_not, Lost),
        "is_editable": TEXT.name in texts,
        "boxes": boxes((TEXT, replace(uploads.FILE, help="")), texts, problems or {}),
        "users": users[: shared_scripts.TASKS_NAMED],
        "user_count": len(users),
        # The script's page is where its only task is changed, and it names that by the button.
        "consent": shared_scripts.consent_to(name, users) if len(users) == 1 else "",
        "page": versions.get_page(request.GET.get("page")),
    }
    return show(request, "scripts/script.html", context | form | uploads.LIMIT)
