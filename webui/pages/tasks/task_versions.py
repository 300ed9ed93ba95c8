"""A task's versions: who changed what, and restoring one."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse

from tickwork.common.errors import Conflict
from tickwork.core.definitions import tasks, version_text, versions
from tickwork.core.reports import comparisons
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import explain, number_of
from webui.pages.layout import form_page, go_to, number_in, page, show

VERSIONS_A_PAGE = 20  # Each is read whole, and a workflow may take megabytes.


@page
def version_list(request: PageRequest, name: str) -> HttpResponse:
    task = tasks.find_even_if_deleted(request.project, name)
    every = versions.of(task).order_by("-number")
    shown = Paginator(every, VERSIONS_A_PAGE).get_page(request.GET.get("page"))
    with_one_older = list(every[shown.start_index() - 1 : shown.end_index() + 1])
    pairs = zip(with_one_older[:VERSIONS_A_PAGE], [*with_one_older[1:], None], strict=False)
    rows = [(new, version_text.changed_fields(old, new) if old else None) for new, old in pairs]
    return show(request, "tasks/versions.html", {"task": task, "page": shown, "rows": rows})


@page
def version_page(request: PageRequest, name: str, number: int) -> HttpResponse:
    """What a version changed; with `?from=`, how it differs from that one."""
    task = tasks.find_even_if_deleted(request.project, name)
    version = versions.find(task, number)
    previous = versions.of(task).filter(number=number - 1).first()
    other = versions.find(task, chosen) if (chosen := number_in(request, "from")) else previous
    context = {
        "task": task,
        "version": version,
        "previous": previous,
        "other": other,
        "text": version_text.text_of(version),
        "diff": other and comparisons.of_definitions(other, version),
    }
    return show(request, "tasks/version.html", context)


@form_page
def restore(request: PageRequest, name: str, number: int) -> HttpResponse:
    notice = ""
    if request.method == "POST":
        expected = number_of(request.POST.get("version", "")) or 0
        try:
            task = versions.restore(
                request.project,
                name,
                number,
                by=request.by,
                now=request.now,
                expected_version=expected,
            )
        except Conflict as refusal:
            notice = explain(refusal)
        else:
            messages.success(
                request, f"Restored version {number} as version {task.definition.number}."
            )
            return go_to(request, "task", name)
    task = tasks.find(request.project, name)
    version = versions.find(task, number)
    context = {
        "task": task,
        "version": version,
        "notice": notice,
        "is_same": not version_text.changed_fields(task.definition, version),
        "diff": comparisons.of_definitions(task.definition, version),
    }
    return show(request, "tasks/restore.html", context)
