"""The record of applies, and going back to one."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Case, When
from django.http import HttpResponse
from django.urls import reverse

from tickwork.common import diffs
from tickwork.common.errors import Conflict
from tickwork.core.definitions import version_text
from tickwork.core.importing.files import applies, restoring
from tickwork.core.models import AppliedItem, Apply
from tickwork.spec.definition_file import Change
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import explain, number_of
from webui.pages.layout import PAGE_SIZE, form_page, go_to, page, show

MOST_CHANGES = 200
MOST_DIFFS = 20
_DONE = applies.DONE | {"keep": "left over", "unchanged": "unchanged"}
_PLANNED = {
    "create": "comes back",
    "update": "changes",
    "delete": "is deleted",
    "release": "is no longer managed",
    "keep": "stays as it is",
}
_TONES = {"create": "succeeded", "update": "running", "delete": "failed"}


@page
def apply_list(request: PageRequest) -> HttpResponse:
    shown = Paginator(applies.of(request.project), PAGE_SIZE).get_page(request.GET.get("page"))
    return show(request, "applies/list.html", {"page": shown})


@page
def apply_page(request: PageRequest, number: int) -> HttpResponse:
    apply = applies.find(request.project, number)
    items = apply.items.order_by(Case(When(action="unchanged", then=1), default=0), "pk")
    shown = Paginator(items.defer("given"), PAGE_SIZE).get_page(request.GET.get("page"))
    rows = [(i, _DONE.get(i.action, i.action), _TONES.get(i.action), _link(i)) for i in shown]
    return show(request, "applies/apply.html", {"apply": apply, "page": shown, "rows": rows})


def _link(item: AppliedItem) -> str:
    """A version's page shows what it changed."""
    return reverse(f"{item.kind}_version", args=[item.name, item.version]) if item.version else ""


@form_page
def restore(request: PageRequest, number: int) -> HttpResponse:
    apply, notice = applies.find(request.project, number), ""
    adopt = bool(request.GET.get("adopt"))
    if request.method == "POST":
        seen = number_of(request.POST.get("latest", "")) or 0
        options = restoring.Options(adopt=adopt, latest=seen)
        try:
            done = restoring.restore(
                request.project, number, options, by=request.by, now=request.now
            )
        except Conflict as refusal:
            notice = explain(refusal)
        else:
            messages.success(request, f"Restored apply {number} as apply {done.number}.")
            return go_to(request, "apply", done.number)
    context = {"apply": apply, "notice": notice, "latest": applies.latest_number(request.project)}
    return show(request, "applies/restore.html", context | _preview(request, apply, adopt))


def _preview(request: PageRequest, apply: Apply, adopt: bool) -> dict[str, Any]:
    options = restoring.Options(dry_run=True, adopt=adopt)
    try:
        plan = restoring.restore(
            request.project, apply.number, options, by=request.by, now=request.now
        )
    except Conflict as refusal:
        return {"refusal": explain(refusal), "offers_adoption": "--adopt" in str(refusal)}
    changes = sorted(
        (each for each in plan.changes if each.action != "unchanged"),
        key=lambda each: (each.action != "delete", each.action == "keep"),
    )
    shown = changes[:MOST_CHANGES]
    files = apply.items.filter(kind="bundle", name__in=[each.name for each in shown])
    links = {item.name: _link(item) for item in files}
    rows = [
        {
            "change": each,
            "word": _PLANNED[each.action],
            "tone": _TONES.get(each.action),
            "link": f"{links[each.name]}?from={each.before['version']}"
            if each.kind == "bundle" and each.before
            else "",
            "diff": _diff(each) if index < MOST_DIFFS else None,
        }
        for index, each in enumerate(shown)
    ]
    is_same = all(each.action == "keep" for each in changes)
    return {"rows": rows, "more": len(changes) - len(shown), "is_same": is_same}


def _diff(change: Change) -> diffs.Diff | None:
    before, after = change.before or {}, change.after or {}
    if "text" in before and "text" in after:
        return diffs.compare(before["text"], after["text"])
    if applies.changed_fields(change):
        return diffs.compare(version_text.outline(before), version_text.outline(after))
    return None
