"""Alert channels. A URL goes in, and never comes back: not even into a form that was refused."""

import re
from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from tickwork.core.alerts import channel_warnings, channels, records
from tickwork.core.errors import Conflict, Invalid
from tickwork.core.models import AlertEvent, Channel
from webui.pages.controls import Control, boxes
from webui.pages.notation import DURATION, LIST
from webui.pages.shell import Visit, action, back, form_page, go_to, page, show
from webui.pages.typed import read_fields

NAME = Control("name", "Name", example="ops")
URL = Control(
    "url",
    "URL",
    "A webhook, mailto:ops@example.com, or an Apprise URL such as slack://… "
    "It is stored encrypted, and never shown again.",
    code=True,
    wide=True,
)
ROUTING = (
    Control("tasks", "Only these tasks", "With commas between. Empty for all.", notation=LIST),
    Control("tags", "Or tasks with these tags", "With commas between.", notation=LIST),
    Control(
        "remind_every",
        "Remind every",
        "Such as 4h, until the alert ends or is acknowledged. Empty for never.",
        notation=DURATION,
    ),
)
SECRET = Control(
    "secret",
    "Signing secret",
    "For a webhook. Left empty, it stays, or one is generated.",
    kind="password",
    autocomplete="new-password",
)


@page
def channel_list(request: Visit) -> HttpResponse:
    latest = records.last_of_each_channel(request.project)
    listed = list(channels.listed(request.project))
    warnings = channel_warnings.of_each(request.project, listed)
    rows = [(channel, latest.get(channel.pk), warnings[channel.pk]) for channel in listed]
    return show(request, "settings/channels.html", {"rows": rows})


@form_page
def edit(request: Visit, name: str | None = None) -> HttpResponse:
    channel = channels.find(request.project, name) if name else None
    texts, events = _texts_of(channel), (channel and channel.events) or []
    problems: dict[str, str] = {}
    if request.method == "POST":
        texts, events = request.POST.dict(), request.POST.getlist("events")
        try:
            return _save(request, name, texts, events)
        except Invalid as refusal:
            problems = {re.split(r"\W", at)[0]: why for at, why in refusal.problems.items()}
        except Conflict as refusal:
            problems = {"name": str(refusal)}
        for hidden in (URL, SECRET):
            if texts.pop(hidden.name, ""):
                problems.setdefault(hidden.name, "Enter it again: a page never shows it.")
    context = {
        "channel": channel,
        "warnings": channel_warnings.of(request.project, channel) if channel else [],
        "boxes": boxes([NAME, URL, *ROUTING, SECRET], texts, problems),
        "problems": problems,
        "events": [(event, label, event in events) for event, label in AlertEvent.choices],
    }
    return show(request, "settings/channel.html", context)


def _texts_of(channel: Channel | None) -> dict[str, str]:
    values = ((control, getattr(channel, control.name, None)) for control in ROUTING)
    return {control.name: control.notation.write(value) for control, value in values if value}


def _save(
    request: Visit, old_name: str | None, texts: dict[str, str], events: list[str]
) -> HttpResponse:
    name = old_name or texts.get("name", "").strip()
    data: dict[str, Any] = read_fields([URL, *ROUTING, SECRET], texts) | {"events": events or None}
    saved = channels.save(
        request.project, name, data, by=request.by, now=request.now, may_replace=bool(old_name)
    )
    warnings = channel_warnings.of(request.project, saved.channel)
    if saved.secret:
        context = {"channel": saved.channel, "secret": saved.secret, "warnings": warnings}
        return show(request, "settings/channel.html", context)
    if warnings:
        why = " ".join(warnings)
        messages.warning(request, f"Saved the channel {name}, but it will miss alerts. {why}")
    else:
        messages.success(request, f"Saved the channel {name}.")
    return go_to(request, "channels")


@action
def send_test(request: Visit, name: str) -> HttpResponse:
    channels.send_test(request.project, name, by=request.by, now=request.now)
    messages.success(request, f"A test is on its way to {name}.")
    return back(request)


@action
def delete(request: Visit, name: str) -> HttpResponse:
    channels.delete(request.project, name)
    messages.success(request, f"Deleted the channel {name}.")
    return back(request)
