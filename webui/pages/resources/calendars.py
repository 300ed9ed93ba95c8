"""Calendars: the list, what one excludes next, and its form."""

import json
from collections.abc import Mapping
from datetime import time
from typing import Any
from zoneinfo import ZoneInfo

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.utils import timezone
from django.utils.formats import date_format

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.definitions import calendars, holiday_coverage, usage
from tickwork.core.models import Calendar, Needed
from tickwork.schedules import load_zone
from tickwork.schedules.blackouts import ONE_DAY, Blackout
from webui.http.page_request import PageRequest
from webui.pages.forms.conflicts import Edit, Stale, Subject
from webui.pages.forms.controls import Control, boxes
from webui.pages.forms.notation import VERBATIM
from webui.pages.forms.typed import read_fields
from webui.pages.layout import PAGE_SIZE, form_page, go_to, page, show
from webui.pages.removal import confirm_removal
from webui.pages.resources.calendar_notation import DATES, REGIONS, WINDOWS

COMING_SHOWN = 30

CONTROLS = (
    Control("name", "Name", "It cannot be changed later.", example="office-closed"),
    Control(
        "timezone",
        "Time zone",
        "Empty it to have each task read the calendar in its own zone.",
        example="Europe/Berlin",
    ),
    Control("description", "Description", kind="lines", notation=VERBATIM, wide=True),
    Control(
        "holidays",
        "Public holidays",
        "Countries or their regions, with commas between them.",
        notation=REGIONS,
        example="US, DE-BY",
        code=True,
        wide=True,
    ),
    Control(
        "dates",
        "Whole days",
        "One a line: a date, or FIRST .. LAST. A note may follow a #.",
        kind="lines",
        notation=DATES,
        example="2030-08-16\n2030-12-24 .. 2030-12-31 # year-end freeze",
        code=True,
        wide=True,
    ),
    Control(
        "windows",
        "Windows",
        "One a line: START .. END, or CRON for DURATION. A note may follow a #.",
        kind="lines",
        notation=WINDOWS,
        example="2030-03-12 08:00 .. 2030-03-12 12:00\n0 18 * * FRI for 2d12h # weekend",
        code=True,
        wide=True,
    ),
)


@page
def calendar_list(request: PageRequest) -> HttpResponse:
    rows = Calendar.objects.filter(project=request.project).order_by("name")
    shown = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    users = usage.of_each(request.project, Needed.CALENDAR, [row.name for row in shown])
    context = {
        "page": shown,
        "rows": [(row, json.loads(row.json), users[row.name]) for row in shown],
    }
    return show(request, "calendars/list.html", context)


@page
def calendar_page(request: PageRequest, name: str) -> HttpResponse:
    calendar = calendars.find(request.project, name)
    stored = json.loads(calendar.json)
    zone = stored["timezone"] or timezone.get_current_timezone_name()
    context: dict[str, Any] = {
        "calendar": calendar,
        "texts": _texts_of(stored),
        "coverage": holiday_coverage.describe(calendar),
        "users": usage.of(request.project, Needed.CALENDAR, name),
    }
    try:
        coming = calendars.coming(calendar, zone, request.now, COMING_SHOWN + 1)
    except Invalid as fault:
        context["fault"] = fault
    else:
        periods = [_period(each, load_zone(zone)) for each in coming[:COMING_SHOWN]]
        context |= {
            # Two regions may share a holiday.
            "coming": list({(each["days"], each["note"]): each for each in periods}.values()),
            "has_more": len(coming) > COMING_SHOWN,
            "its_zone": zone,
        }
    return show(request, "calendars/calendar.html", context)


def _period(blackout: Blackout, zone: ZoneInfo) -> dict[str, object]:
    start, stop = blackout.start.astimezone(zone), blackout.stop.astimezone(zone)
    if start.time() == stop.time() == time():
        ends = [date_format(day, "D j M Y") for day in (start, stop - ONE_DAY)]
    else:
        ends = [date_format(end, "D j M Y, H:i") for end in (start, stop)]
    days = " to ".join(dict.fromkeys(ends))
    return {"start": blackout.start, "days": days, "note": blackout.why.partition(": ")[2]}


@form_page
def edit(request: PageRequest, name: str | None = None) -> HttpResponse:
    calendar = calendars.find(request.project, name) if name else None
    subject = Subject("calendar", name or "", request.project)
    form = Edit(request, subject, CONTROLS, lambda: _texts_of(_stored(request, name)))
    problems: dict[str, str] = {}
    if request.method != "POST" and not name:
        form.texts["timezone"] = timezone.get_current_timezone_name()
    if request.method == "POST":
        try:
            saved = form.save(lambda: _save(request, name), lock=request.project.lock)
        except Stale:
            pass
        except Invalid as refusal:
            problems = refusal.problems
        except Conflict as refusal:
            problems = {"name": str(refusal)}
        else:
            known = holiday_coverage.describe(saved)
            messages.success(request, f"Saved the calendar {saved.name}. {known}".rstrip())
            return go_to(request, "calendar", saved.name)
    context = {
        "calendar": calendar,
        "users": usage.of(request.project, Needed.CALENDAR, name) if name else None,
        "boxes": list(boxes(CONTROLS, form.texts, problems).values()),
        "problems": problems,
        "edit": form,
    }
    return show(request, "calendars/form.html", context)


def _stored(request: PageRequest, name: str | None) -> Mapping[str, Any]:
    return json.loads(calendars.find(request.project, name).json) if name else {}


def _save(request: PageRequest, name: str | None) -> Calendar:
    first_texts = _texts_of(stored := _stored(request, name))
    texts = first_texts | request.POST.dict() | ({"name": name} if name else {})
    data = _read(texts, first_texts, stored)
    project, by, now = request.project, request.by, request.now
    return calendars.save(project, data, by=by, now=now, may_replace=bool(name))[0]


@form_page
def delete(request: PageRequest, name: str) -> HttpResponse:
    calendars.find(request.project, name)
    return confirm_removal(request, Needed.CALENDAR, name, calendars.delete, list_route="calendars")


def _texts_of(stored: Mapping[str, Any]) -> dict[str, str]:
    return {
        c.name: c.notation.write(stored[c.name]) if stored.get(c.name) else "" for c in CONTROLS
    }


def _read(
    texts: Mapping[str, str], first_texts: Mapping[str, str], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """A field that was not touched keeps its exact value."""
    touched = [c for c in CONTROLS if c.as_sent(texts[c.name]) != c.as_sent(first_texts[c.name])]
    kept = {c.name: stored[c.name] for c in CONTROLS if c not in touched and c.name in stored}
    return kept | read_fields(touched, texts)
