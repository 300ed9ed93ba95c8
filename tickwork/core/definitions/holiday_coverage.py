"""The years for which calendars know their holidays, and telling people when those run out.

Beyond them a task goes on running, on holidays too: to stop it would lose its working days as well.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Literal

from django.db.models import QuerySet

from tickwork.core.alerts import cases, raising
from tickwork.core.db.database import retrying
from tickwork.core.models import AlertEvent, Calendar, Needed, Task
from tickwork.schedules import load_zone
from tickwork.schedules.public_holidays import known_years

NOTICE = timedelta(days=30)
# Monitors with different releases of the package must not open and close the alert in turn.
LINGER = timedelta(minutes=10)
REMEDY = (
    "Upgrade the `holidays` package on every node, or list the days under `dates` in place of "
    "the country."
)


@dataclass(frozen=True)
class Coverage:
    region: str  # Such as DE or DE-BY.
    first_year: int
    last_year: int

    def __str__(self) -> str:
        return f"{self.region} from {self.first_year} to {self.last_year}"


def of(calendar: Calendar) -> list[Coverage]:
    found = []
    for region in json.loads(calendar.json)["holidays"]:
        place = region["country"], region["subdivision"]
        with suppress(ValueError):  # A region that the package has dropped stops its tasks instead.
            years = known_years(*place)
            found.append(Coverage("-".join(filter(None, place)), years[0], years[-1]))
    return found


def describe(calendar: Calendar) -> str:
    """A sentence, or nothing for a calendar without holidays."""
    return _in_words(known) if (known := of(calendar)) else ""


def _in_words(known: list[Coverage]) -> str:
    return f"Holidays are known for {', '.join(dict.fromkeys(map(str, known)))}."


def warning(task: Task, first: datetime, last: datetime) -> str:
    """What to say if these due times reach beyond the holidays that the task's calendars know."""
    years = [due.astimezone(load_zone(task.spec.timezone)).year for due in (first, last)]
    calendars = Calendar.objects.filter(project=task.project_id, name__in=task.spec.calendars)
    lacking = [
        each
        for calendar in calendars.order_by("name")
        for each in of(calendar)
        if years[0] < each.first_year or years[1] > each.last_year
    ]
    return f"{_in_words(lacking)} In other years, runs may fall on holidays." if lacking else ""


def _with_holidays() -> QuerySet[Calendar]:
    return Calendar.objects.filter(json__contains='"country"').order_by("project", "name")


def _running_out(calendar: Calendar, now: datetime) -> list[Coverage]:
    return [each for each in of(calendar) if each.last_year < (now + NOTICE).year]


def _trouble(name: str, ending: list[Coverage]) -> str:
    ends = ", ".join(f"{each.region} after {each.last_year}" for each in ending)
    return f"The calendar {name} lacks holidays of {ends}, so its tasks may run on them"


def findings(now: datetime) -> Iterator[tuple[Literal["ok", "warning"], str, str | None]]:
    """For `doctor`: a status, a message and a remedy."""
    known = []
    for calendar in _with_holidays().select_related("project"):
        known += of(calendar)
        if ending := _running_out(calendar, now):
            name = f"{calendar.project.name}/{calendar.name}"
            yield "warning", f"{_trouble(name, ending)}.", REMEDY
    if known:
        yield "ok", _in_words(sorted(known, key=str)), None


@retrying
def note_running_out(now: datetime) -> None:
    troubles = []
    for calendar in _with_holidays():
        if ending := _running_out(calendar, now):
            summary = _trouble(calendar.name, ending)
            tasks = _due_after(calendar, min(each.last_year for each in ending))
            if listed := [cases.of_task(t, REMEDY) for t in islice(tasks, raising.MOST_CASES)]:
                subject = f"calendar:{calendar.pk}"
                troubles.append(raising.Trouble(calendar.project_id, subject, summary, listed))
    raising.track(AlertEvent.HOLIDAYS_END, troubles, now, linger=LINGER)


def _due_after(calendar: Calendar, year: int) -> Iterator[Task]:
    end = datetime(year, 12, 31, tzinfo=UTC)  # Early enough for every zone.
    users = Task.objects.filter(needs__kind=Needed.CALENDAR, needs__name=calendar.name)
    planned = users.filter(project=calendar.project_id, next_at__isnull=False)
    for task in planned.select_related("definition").order_by("name"):
        if task.schedule and task.schedule.next_after(end):
            yield task
