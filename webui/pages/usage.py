"""What a project has used, and its quotas."""

from django.http import HttpResponse

from webui.pages.shell import Visit, page, show


@page
def usage(request: Visit) -> HttpResponse:
    return show(request, "settings/base.html", {})


@page
def export_usage(request: Visit) -> HttpResponse:
    return HttpResponse()


@page
def quotas(request: Visit) -> HttpResponse:
    """The Quotas tab, at settings/quotas. urls.py routes to it."""
    return show(request, "settings/base.html", {})
