"""Alert channels. A URL goes in, and never comes back: not even into a form that was refused."""

import re
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.utils.crypto import salted_hmac

from tickwork.common.errors import Conflict, Invalid
from tickwork.core.alerts import channel_warnings, channels, destinations, records
from tickwork.core.models import AlertEvent, Channel
from webui.http.page_request import PageRequest
from webui.pages.forms.conflicts import Edit, Stale, Subject, lines
from webui.pages.forms.controls import Control, boxes
from webui.pages.forms.notation import DURATION, LIST
from webui.pages.forms.typed import read_fields
from webui.pages.layout import action, back, form_page, go_to, page, show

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
# These two only say what a stale save would have undone.
EVENTS = Control("events", "Events", kind="lines")
DESTINATION = Control("destination", "URL or signing secret", kind="password")


@page
def channel_list(request: PageRequest) -> HttpResponse:
    latest = records.last_of_each_channel(request.project)
    listed = list(channels.listed(request.project))
    warnings = channel_warnings.of_each(request.project, listed)
    rows = [(channel, latest.get(channel.pk), warnings[channel.pk]) for channel in listed]
    return show(request, "settings/channels.html", {"rows": rows})


@form_page
def edit(request: PageRequest, name: str | None = None) -> HttpResponse:
    channel = channels.find(request.project, name) if name else None
    form = Edit(
        request,
        Subject("channel", name or "", request.project),
        (DESTINATION, EVENTS, *ROUTING),
        lambda: _texts_of(channels.find(request.project, name)) if name else {},
        checkboxes=EVENTS.name,
    )
    texts = form.texts
    problems: dict[str, str] = {}
    if request.method == "POST":
        try:
            return _save(request, name, form)
        except Stale:
            pass
        except Invalid as refusal:
            problems = {re.split(r"\W", at)[0]: why for at, why in refusal.problems.items()}
        except Conflict as refusal:
            problems = {"name": str(refusal)}
        for hidden in (URL, SECRET):
            # After a stale save, htmx leaves them in the page.
            if texts.pop(hidden.name, "") and not (form.conflict and request.htmx):
                problems.setdefault(hidden.name, "Enter it again: a page never shows it.")
    context = {
        "channel": channel,
        "warnings": channel_warnings.of(request.project, channel) if channel else [],
        "boxes": boxes([NAME, URL, *ROUTING, SECRET], texts, problems),
        "edit": form,
        "problems": problems,
        "events": [(event, label, event in form.ticked) for event, label in AlertEvent.choices],
    }
    return show(request, "settings/channel.html", context)


def _texts_of(channel: Channel) -> dict[str, str]:
    values = ((control, getattr(channel, control.name)) for control in ROUTING)
    goes_to = destinations.unseal(channel)
    destination = salted_hmac(__name__, f"{goes_to.url} {goes_to.secret}" if goes_to else "")
    return {
        **{control.name: control.notation.write(value) for control, value in values if value},
        EVENTS.name: lines(channel.events or []),
        DESTINATION.name: destination.hexdigest(),
    }


def _save(request: PageRequest, old_name: str | None, form: Edit) -> HttpResponse:
    project, by, now, texts, events = (
        request.project,
        request.by,
        request.now,
        form.texts,
        form.ticked,
    )
    name = old_name or texts.get("name", "").strip()
    data: dict[str, Any] = read_fields([URL, *ROUTING, SECRET], texts) | {"events": events or None}
    saved = form.save(
        lambda: channels.save(project, name, data, by=by, now=now, may_replace=bool(old_name)),
        lock=project.lock,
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
def send_test(request: PageRequest, name: str) -> HttpResponse:
    channels.send_test(request.project, name, by=request.by, now=request.now)
    messages.success(request, f"A test is on its way to {name}.")
    return back(request)


@action
def delete(request: PageRequest, name: str) -> HttpResponse:
    channels.delete(request.project, name)
    messages.success(request, f"Deleted the channel {name}.")
    return back(request)
