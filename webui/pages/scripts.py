"""The list of scripts, and their upload."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.core import scripts
from tickwork.core.errors import Invalid
from tickwork.core.models import ScriptVersion
from webui.pages import uploads
from webui.pages.controls import boxes
from webui.pages.shell import PAGE_SIZE, Visit, form_page, go_to, show


@form_page
def script_list(request: Visit) -> HttpResponse:
    problems = {}
    if request.method == "POST":
        try:
            return _upload(request)
        except Invalid as refusal:
            problems = refusal.problems
    versions = ScriptVersion.objects.current().filter(script__project=request.project)
    pages = Paginator(versions.order_by("script__name"), PAGE_SIZE)
    context = {
        "page": pages.get_page(request.GET.get("page")),
        "boxes": boxes(uploads.CONTROLS, request.POST.dict(), problems),
    }
    return show(request, "scripts/list.html", context | uploads.LIMIT)


def _upload(request: Visit) -> HttpResponse:
    upload = uploads.Upload.of(request)
    version, is_new = scripts.add_version(
        request.project, upload.name, upload.store(request.now), by=request.by, now=request.now
    )
    outcome = "is stored as" if is_new else "has not changed: it stays at"
    messages.success(request, f"{upload.name} {outcome} version {version.number}.")
    return go_to(request, "scripts")
