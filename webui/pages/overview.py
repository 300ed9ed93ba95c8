"""The first page."""

from django.http import HttpResponse

from webui.pages.shell import Visit, go_to, page


@page
def overview(request: Visit) -> HttpResponse:
    return go_to(request, "tasks")
