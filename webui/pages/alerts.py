"""Alerts with their deliveries, and the silences that hold them back."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse

from tickwork.core.alerts import channels, records, silences
from tickwork.core.errors import Conflict, Invalid
from tickwork.core.models import AlertEvent
from webui.pages.controls import Control, boxes
from webui.pages.shell import Visit, action, back, form_page, go_to, page, show
from webui.pages.typed import read_fields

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
def alert_list(request: Visit) -> HttpResponse:
    rows = records.alerts(request.project).order_by(F("ongoing").desc(nulls_last=True), "-pk")
    context = {
        "page": Paginator(rows, ALERTS_IN_A_PAGE).get_page(request.GET.get("page")),
        "most": DELIVERIES_IN_THE_LIST,
        "silences": silences.active(request.project, request.now),
        "has_channels": channels.listed(request.project).exists(),
    }
    return show(request, "alerts/list.html", context)


@page
def alert_page(request: Visit, number: int) -> HttpResponse:
    context = {"alert": records.find(request.project, number), "most": records.DELIVERIES_SHOWN}
    return show(request, "alerts/alert.html", context)


@action
def acknowledge(request: Visit, number: int) -> HttpResponse:
    records.acknowledge(request.project, number, by=request.by, now=request.now)
    messages.success(request, "Acknowledged. It sends no more reminders.")
    return back(request)


@form_page
def new_silence(request: Visit) -> HttpResponse:
    # An alert's button fills the form in by the address.
    texts = request.POST.dict() or {"duration": "1h", **request.GET.dict()}
    problems = {}
    if request.method == "POST":
        try:
            data = read_fields(SILENCE, texts)
            silences.create(request.project, data, by=request.by, now=request.now)
        except Invalid as refusal:
            problems = refusal.problems
        except Conflict as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, "The silence has begun.")
            return go_to(request, "alerts")
    return show(request, "alerts/silence.html", {"boxes": boxes(SILENCE, texts, problems)})


@action
def end_silence(request: Visit, number: int) -> HttpResponse:
    silences.end(request.project, number, by=request.by, now=request.now)
    messages.success(request, "Ended the silence. What is still open is sent now.")
    return back(request)
