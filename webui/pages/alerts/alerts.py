"""Alerts with their deliveries, and the silences that hold them back."""

from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpResponse

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.alerts import channel_warnings, channels, records, silences
from tickwork.core.db import pagination
from tickwork.core.models import Alert, AlertEvent, Project
from webui.http.page_request import PageRequest
from webui.pages.forms.controls import Control, boxes
from webui.pages.forms.typed import read_fields
from webui.pages.layout import action, back, form_page, go_to, number_in, page, show

ALERTS_IN_A_PAGE = 20
DELIVERIES_IN_THE_LIST = 5
TROUBLES = [choice for choice in AlertEvent.choices if choice[0] != AlertEvent.RECOVERED]
SILENCE = (
    Control("duration", "For", f"Such as 30m, 8h or 2d; up to {silences.LONGEST.days} days."),
    Control("event", "Event", kind="select", choices=[("", "Any"), *TROUBLES]),
    Control("task", "Task", "Empty for any."),
    Control("tag", "Tag", "Only tasks with this tag. Empty for any."),
    Control("reason", "Reason", example="Database upgrade", wide=True),
)


@page
def alert_list(request: PageRequest) -> HttpResponse:
    open_from, closed_from = number_in(request, "open"), number_in(request, "closed")
    alerts, older = _open_then_closed(request.project, open_from, closed_from)
    listed = list(channels.listed(request.project))
    warnings = channel_warnings.of_each(request.project, listed)
    context = {
        "alerts": alerts,
        "older": older and urlencode(older),
        "is_older": open_from or closed_from,
        "most": DELIVERIES_IN_THE_LIST,
        "silences": silences.active(request.project, request.now),
        "has_channels": bool(listed),
        "faulty_channels": [channel.name for channel in listed if warnings[channel.pk]],
    }
    return show(request, "alerts/list.html", context)


def _open_then_closed(
    project: Project, open_before: int | None, closed_before: int | None
) -> tuple[list[Alert], dict[str, int]]:
    """A page of alerts, and the query of the next."""
    alerts: list[Alert] = []
    if closed_before is None:
        rows = records.alerts(project, only_open=True)
        ongoing = pagination.page(rows, before=open_before, limit=ALERTS_IN_A_PAGE)
        if ongoing.next:
            return ongoing.items, {"open": ongoing.next}
        alerts = ongoing.items
    rows, room = records.closed_alerts(project), ALERTS_IN_A_PAGE - len(alerts)
    closed = list((rows.filter(pk__lt=closed_before) if closed_before else rows)[: room + 1])
    return alerts + closed[:room], {"closed": closed[room].pk + 1} if closed[room:] else {}


@page
def alert_page(request: PageRequest, number: int) -> HttpResponse:
    context = {"alert": records.find(request.project, number), "most": records.DELIVERIES_SHOWN}
    return show(request, "alerts/alert.html", context)


@action
def acknowledge(request: PageRequest, number: int) -> HttpResponse:
    records.acknowledge(request.project, number, by=request.by, now=request.now)
    messages.success(request, "Acknowledged. It sends no more reminders.")
    return back(request)


@form_page
def new_silence(request: PageRequest) -> HttpResponse:
    # An alert's button fills the form in by the address.
    texts = request.POST.dict() or {"duration": "1h", **request.GET.dict()}
    problems = {}
    if request.method == "POST":
        try:
            data = read_fields(SILENCE, texts)
            silence = silences.create(request.project, data, by=request.by, now=request.now)
        except Invalid as refusal:
            problems = refusal.problems
        except Conflict as refusal:
            messages.error(request, str(refusal))
        else:
            if silence.tag and (why := channel_warnings.of_tag(request.project, silence.tag)):
                messages.warning(request, f"The silence holds nothing back yet. {why[0]}")
            else:
                messages.success(request, "The silence has begun.")
            return go_to(request, "alerts")
    return show(request, "alerts/silence.html", {"boxes": boxes(SILENCE, texts, problems)})


@action
def end_silence(request: PageRequest, number: int) -> HttpResponse:
    silences.end(request.project, number, by=request.by, now=request.now)
    messages.success(request, "Ended the silence. What it held back is sent now, if still open.")
    return back(request)
