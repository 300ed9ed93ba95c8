"""The nodes' page, with drain and hold."""

from django.http import HttpResponse

from tickwork.core import hold, nodes, overview, services
from tickwork.core.models import Event, Role
from webui.pages.run_rows import titles
from webui.pages.shell import Visit, action, back, go_to, page, show

RECENT_EVENTS = 20


@page
def node_list(request: Visit) -> HttpResponse:
    reports = overview.nodes(request.now)
    title = titles([attempt.run_id for report in reports for attempt in report.attempts])
    context = {
        "nodes": [
            (report, [(attempt, title[attempt.run_id]) for attempt in report.attempts])
            for report in reports
        ],
        "services": [
            service
            for role in Role
            for service in services.live(role, request.now).order_by("name")
        ],
        "events": Event.objects.order_by("-pk")[:RECENT_EVENTS],
    }
    return show(request, "nodes/list.html", context)


@action
def set_drained(request: Visit, name: str, drained: bool) -> HttpResponse:
    nodes.set_drained(name, drained)
    return back(request)


@action
def place_hold(request: Visit) -> HttpResponse:
    hold.hold(by=request.by, reason=request.POST.get("reason", "").strip())
    return go_to(request, "nodes")


@action
def release_hold(request: Visit) -> HttpResponse:
    hold.release(by=request.by)
    return back(request)
