"""Deleting a secret or a calendar, which tasks may still name."""

from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse

from tickwork.common.errors import Conflict
from tickwork.core.definitions import usage
from tickwork.core.models import Needed, Project
from webui.http.page_request import PageRequest
from webui.pages.layout import go_to, show


def confirm_removal(
    request: PageRequest,
    kind: Needed,
    name: str,
    remove: Callable[[Project, str], None],
    *,
    list_route: str,
) -> HttpResponse:
    if request.method == "POST":
        try:
            remove(request.project, name)
        except Conflict as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, f"Deleted the {kind} {name}.")
            return go_to(request, list_route)
    users = usage.of(request.project, kind, name)
    context = {"kind": kind.value, "name": name, "users": users, "list_route": list_route}
    return show(request, "parts/removal.html", context)
