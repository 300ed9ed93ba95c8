"""What projects have used, by day. It is read from the roll-ups of days, which are kept."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Self

from tickwork.common.errors import Invalid
from tickwork.core.models import Project, Rollup, Scope
from tickwork.core.reports.statistics import tally
from tickwork.core.reports.statistics.periods import DAY, instant, require_plausible
from tickwork.core.reports.statistics.tally import Tally

MOST_DAYS = 366
_BYTE_MS_IN_GIB_HOUR = 1024**3 * 3_600_000


@dataclass(frozen=True)
class Days:
    """In UTC, with both ends."""

    since: date
    until: date

    @classmethod
    def read(cls, since: date | None, until: date | None, now: datetime) -> Self:
        """By default up to today, and from the start of the last day's month."""
        for field, day in (("since", since), ("until", until)):
            if day:
                require_plausible(day, field)
        until = until or now.astimezone(UTC).date()
        since = since or until.replace(day=1)
        if until < since:
            raise Invalid({"until": "The last day must not come before the first."})
        if until - since >= timedelta(days=MOST_DAYS):
            raise Invalid({"since": f"A period may be at most {MOST_DAYS} days long."})
        return cls(since, until)


@dataclass(frozen=True)
class Usage:
    runs: int
    executions: int
    slot_seconds: float
    cpu_seconds: float
    memory_gib_hours: float

    @classmethod
    def of(cls, sums: Tally) -> Self:
        return cls(
            sums.counts[tally.STARTED_RUNS],
            sums.execution_count,
            sums.busy_seconds,
            sums.cpu_seconds,
            round(sums.counts[tally.MEMORY_BYTE_MS] / _BYTE_MS_IN_GIB_HOUR, 6),
        )


@dataclass(frozen=True)
class Line:
    project: str
    day: date
    usage: Usage


@dataclass(frozen=True)
class Statement:
    days: Days
    lines: list[Line]  # By project and day. A day on which nothing was used has none.
    total: Usage


def statement(projects: Iterable[Project], days: Days) -> Statement:
    lines, total = [], Tally()
    for project, day, sums in _sums(projects, days):
        if any(vars(usage := Usage.of(sums)).values()):
            lines.append(Line(project, day, usage))
            total.add(sums.counts)
    return Statement(
        days, sorted(lines, key=lambda line: (line.project, line.day)), Usage.of(total)
    )


def _sums(projects: Iterable[Project], days: Days) -> Iterator[tuple[str, date, Tally]]:
    names = {project.pk: project.name for project in projects}
    edges = [(day - date(1970, 1, 1)).days * DAY for day in (days.since, days.until)]
    rows = Rollup.objects.filter(
        project__in=names, scope=Scope.PROJECT, name="", span=DAY, start__range=edges
    )
    for project_id, start, counts in rows.values_list("project", "start", "counts").iterator():
        yield names[project_id], instant(start).date(), Tally(counts)
