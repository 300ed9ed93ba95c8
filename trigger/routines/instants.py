"""Reading an ISO 8601 time alike on every node. Before Python 3.11, `fromisoformat` reads few."""

import re
from datetime import date, datetime, time, timedelta, timezone

_INSTANT = re.compile(
    r"(?P<year>\d{4})(?P<dash>-?)"
    r"(?:(?P<month>\d\d)(?P=dash)(?P<day>\d\d)|W(?P<week>\d\d)(?:(?P=dash)(?P<weekday>\d))?)"
    r"(?:\D(?P<hour>\d\d)(?:(?P<colon>:?)(?P<minute>\d\d)"
    r"(?:(?P=colon)(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r" ?(?:Z|(?P<offset>[-+]\d\d(?::?\d\d){0,2}))?)?",
    re.ASCII,
)


def read_instant(text: str) -> datetime:
    """In UTC, which is also what a time without an offset means. Raises `ValueError`."""
    if not (found := _INSTANT.fullmatch(text)):
        raise ValueError(text)

    def numbers(*names: str) -> list[int]:
        return [int(found[name] or 0) for name in names]

    if found["week"]:
        year, week = numbers("year", "week")
        day = date.fromisocalendar(year, week, int(found["weekday"] or 1))
    else:
        day = date(*numbers("year", "month", "day"))
    hour, minute, second = numbers("hour", "minute", "second")
    microsecond = int((found["fraction"] or "")[:6].ljust(6, "0"))
    zone = _zone(found["offset"] or "+00")
    instant = datetime.combine(day, time(hour, minute, second, microsecond), zone)
    return instant.astimezone(timezone.utc)


def _zone(offset: str) -> timezone:
    hours, minutes, seconds = [*map(int, re.findall(r"\d\d", offset)), 0, 0][:3]
    length = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return timezone(-length if offset.startswith("-") else length)
