"""Dates and times as people type them. What could mean two days, as 01/02/2030 can, is refused."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from tickwork.schedules import load_zone

MAX_LENGTH = 80

_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", *_NAMED_MONTHS, *(f"%a {f}" for f in _NAMED_MONTHS))
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I%p", "%I:%M%p", "%I:%M:%S%p")
_NEARBY_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WITH_CLOCK = re.compile(
    r"(?:(?P<day>.+?)(?: at | |T))??"
    r"(?P<clock>\d\d?(?::[\d:.]+)? ?[ap]m\b|\d\d?:[\d:.]+)"
    r" ?(?P<zone>[-+][\d:]+|[a-z][-+\w/]*)?",
    re.ASCII | re.IGNORECASE,
)


def read_time(text: str, today: date | None = None) -> datetime | None:
    """None if the text is no time. It has a zone only if the text gives one.

    With `today`, the year or the whole day may be left out, or the day may be `tomorrow`.
    """
    if not 0 < len(text := text.strip()) <= MAX_LENGTH:
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if not (parts := _WITH_CLOCK.fullmatch(_plain(text))):
        day = read_day(text, today)
        return datetime.combine(day, time()) if day else None
    day = read_day(parts["day"], today) if parts["day"] else today
    if day and (clock := _parse(parts["clock"].replace(" ", ""), _CLOCKS)):
        with suppress(ValueError):
            return datetime.combine(day, clock.time(), _zone(parts["zone"]))
    return None


def read_day(text: str, today: date | None = None) -> date | None:
    if len(text) > MAX_LENGTH:
        return None
    with suppress(ValueError):  # Far quicker, and a calendar may hold thousands.
        return date.fromisoformat(text)
    text = _plain(text)
    if today and text.lower() in _NEARBY_DAYS:
        return today + timedelta(days=_NEARBY_DAYS[text.lower()])
    found = _parse(text, _DAYS)
    if today and not found:
        found = _parse(f"{text} {today.year}", _NAMED_MONTHS)
    return found.date() if found else None


def _plain(text: str) -> str:
    return " ".join(text.replace(",", " ").split())


def _parse(text: str, formats: Iterable[str]) -> datetime | None:
    for each in formats:
        with suppress(ValueError):
            return datetime.strptime(text, each)  # noqa: DTZ007 (the caller knows the zone)
    return None


def _zone(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if name[0] in "+-":
        return time.fromisoformat(f"00:00{name}").tzinfo
    if "/" not in name:
        raise ValueError(name)  # An abbreviation such as CST stands for several zones.
    return load_zone(name)
