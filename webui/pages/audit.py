"""The audit log."""

from django.http import HttpResponse

from webui.pages.shell import Visit, page, show


@page
def audit_log(request: Visit) -> HttpResponse:
    return show(request, "settings/base.html", {})


@page
def export_audit(request: Visit) -> HttpResponse:
    return HttpResponse()
