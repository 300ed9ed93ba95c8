"""Icons, states and times, as every page shows them."""

import threading
from datetime import UTC, datetime
from functools import cache

from django import template
from django.template import Context
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe
from lucide.templatetags.lucide import lucide

from tickwork.common.words import count_of
from tickwork.core.models import Attempt, Run
from tickwork.core.reports.local_times import with_local_times
from tickwork.schedules import format_duration
from webui import policy
from webui.http import cookies, public_path
from webui.http.page_request import PageRequest

register = template.Library()

NOTHING = "–"  # noqa: RUF001
# Each state has a shape, so that none is told by its colour alone.
STATE_ICONS = {
    "waiting": "hourglass",
    "queued": "clock",
    "running": "play",
    "paused": "pause",
    "succeeded": "check",
    "failed": "x",
    "stopped": "square",
    "crashed": "zap",
    "skipped": "skip-forward",
    "missed": "clock-alert",
    "alive": "check",
    "draining": "hourglass",
}
UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_loading_icon = threading.Lock()


@register.simple_tag
@cache
def icon(name: str) -> str:
    # A first use reads the whole archive's index. When open pages all come back to a restarted
    # web node, each of its threads would do that for each icon.
    with _loading_icon:
        return lucide(name, size=16, **{"class": "icon", "aria-hidden": "true"})


@register.simple_tag
def state_icon(state: str) -> str:
    return icon(STATE_ICONS[state])


@register.simple_tag
def badge(state: str) -> str:
    shape, word = state_icon(state), state.capitalize()
    return format_html('<span class="badge {}">{}{}</span>', state, shape, word)


@register.filter
def may(request: PageRequest, entry: str) -> bool:
    """`{% if request|may:"edit_task" %}`, with an entry as the policy writes it."""
    return policy.allows(request.rank, entry)


@register.simple_tag
def top_url(path: str) -> str:
    """For a page that belongs to no project."""
    return public_path.of(path)


@register.simple_tag
def zone_cookie() -> str:
    return cookies.ZONE_COOKIE


@register.simple_tag(takes_context=True)
def section_link(context: Context, route: str, label: str, icon_name: str) -> str:
    if not may(context["request"], route):
        return ""
    path, here = reverse(route), context["request"].path
    current = here == path or (route != "overview" and here.startswith(f"{path}/"))
    markup = '<a href="{}" aria-current="page">{}{}</a>' if current else '<a href="{}">{}{}</a>'
    return format_html(markup, path, icon(icon_name), label)


@register.filter
def local_times(sentence: object) -> str:
    """For a reason, a summary or a refusal, whose times the core wrote in UTC."""
    return with_local_times(str(sentence))


@register.filter
def breaking_at_slashes(name: str) -> str:
    """For the name of a zone, which may be too long for its place."""
    return format_html_join(mark_safe("/<wbr>"), "{}", zip(name.split("/")))


@register.simple_tag
def in_zones(instant: datetime) -> str:
    """The instant in the viewer's zone and in UTC, for a tooltip."""
    zones = (timezone.get_current_timezone(), UTC)
    texts = (f"{instant.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}" for zone in zones)
    return "\n".join(dict.fromkeys(texts))


@register.simple_tag(takes_context=True)
def moment(context: Context, instant: datetime | None) -> str:
    if instant is None:
        return NOTHING
    local = timezone.localtime(instant)
    year = "" if local.year == timezone.localtime(context["now"]).year else f" {local.year}"
    return _time(instant, f"{local.day} {local:%b}{year}, {local:%H:%M:%S}")


@register.simple_tag(takes_context=True)
def relative(context: Context, instant: datetime) -> str:
    ahead = (instant - context["now"]).total_seconds()
    markup = '<time data-relative datetime="{}" title="{}">{}</time>'
    return format_html(markup, instant.isoformat(), in_zones(instant), _in_words(ahead))


def _in_words(ahead: float) -> str:
    """times.js carries on in the same words."""
    if abs(ahead) < 1:
        return "now"
    # "1 hour" would stand for too wide a span, so a unit is used from two of it on.
    unit = next((unit for unit, size in UNITS.items() if abs(ahead) >= 2 * size), "second")
    length = count_of(round(abs(ahead) / UNITS[unit]), unit)
    return f"in {length}" if ahead > 0 else f"{length} ago"


def _time(instant: datetime, text: str) -> str:
    markup = '<time datetime="{}" title="{}">{}</time>'
    return format_html(markup, instant.isoformat(), in_zones(instant), text)


@register.simple_tag(takes_context=True)
def elapsed(context: Context, work: Run | Attempt) -> str:
    if work.started_at is None:
        return NOTHING
    if work.finished_at is None:
        return format_duration(max(0, int((context["now"] - work.started_at).total_seconds())))
    return seconds(max(0, (work.finished_at - work.started_at).total_seconds()))


@register.filter
def seconds(length: float | None) -> str:
    if length is None:
        return NOTHING
    return format_duration(round(length, 3 if length < 1 else 1 if length < 60 else 0))
