"""When a task next runs. `Task.next_at` is only its next due time, which a calendar may exclude."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain, groupby, islice, takewhile

from django.db.models import Exists, OuterRef, QuerySet, prefetch_related_objects

from tickwork.common.words import moment
from tickwork.core.db.indexes import along
from tickwork.core.models import Need, Needed, Task
from tickwork.core.planning.due_times import TICK
from tickwork.core.planning.exclusions import Exclusions
from tickwork.schedules import Schedule
from tickwork.schedules.blackouts import Blackouts, Part

HORIZON = timedelta(days=10 * 366)
MOST_WITH_CALENDARS = 200  # Of the tasks that `soonest` works through.


@dataclass(frozen=True)
class Skipped:
    """Due times in a row that a calendar excludes, all for one reason."""

    first: datetime
    last: datetime
    count: int
    reason: str

    def __str__(self) -> str:
        more = f", and {self.count - 1:,} more up to {moment(self.last)}" if self.count > 1 else ""
        return f"{moment(self.first)} will be skipped{more}: {self.reason}."


@dataclass(frozen=True)
class NextRun:
    at: datetime | None = None
    skipped: Sequence[Skipped] = ()  # Before it.
    problem: str = ""  # Why it cannot be worked out.

    @property
    def rank(self) -> datetime:
        """For sorting, with those that never come last."""
        return self.at or datetime.max.replace(tzinfo=UTC)


def upcoming(
    schedule: Schedule, blackouts: Blackouts, after: datetime
) -> Iterator[datetime | Skipped]:
    """Each due time that is to run, and what is skipped in between, for as far as that is cheap."""
    if not blackouts.sources:
        yield from schedule.upcoming(after)
        return
    until = (schedule.next_after(after) or after) + HORIZON
    parts = islice(blackouts.divide(schedule, after, until), blackouts.most_parts)
    for is_excluded, alike in groupby(parts, key=lambda part: bool(part.why_excluded)):
        if is_excluded:
            yield from skipped_in(schedule, alike)
        else:
            for part in alike:
                yield from takewhile(part.until.__ge__, schedule.upcoming(part.after))


def skipped_in(schedule: Schedule, parts: Iterable[Part]) -> Iterator[Skipped]:
    for reason, alike in groupby(parts, key=lambda part: part.why_excluded):
        if reason:
            in_a_row = list(alike)
            span = schedule.span(in_a_row[0].after, in_a_row[-1].until)
            if span.first and span.last:
                yield Skipped(span.first, span.last, span.count, reason)


def once_planned(task: Task, exclusions: Exclusions) -> NextRun:
    """For a paused task, the first run after the end of its pause."""
    skipped: list[Skipped] = []
    try:
        if not ((first := task.next_at or task.awaited_at) and (schedule := task.schedule)):
            return NextRun()
        for each in upcoming(schedule, exclusions.of(task), first - TICK):
            if isinstance(each, datetime):
                return NextRun(each, skipped)
            skipped.append(each)
    except ValueError as error:
        return NextRun(problem=str(error))
    return NextRun(None, skipped)


def of_tasks(tasks: Sequence[Task]) -> dict[int, NextRun]:
    """By the id of each, in one query at most. A paused task has none."""
    found = {task.pk: NextRun(task.next_due_at) for task in tasks}
    with_calendars = [task for task in tasks if task.next_due_at and task.spec.calendars]
    exclusions = Exclusions(with_calendars)
    return found | {task.pk: once_planned(task, exclusions) for task in with_calendars}


def of(task: Task) -> NextRun:
    return of_tasks([task])[task.pk]


def soonest(tasks: QuerySet[Task], most: int) -> list[tuple[Task, NextRun]]:
    """Those that run next, in order, and after them those that would but for a calendar."""
    due = along("tasks_by_next_time", tasks.filter(paused=False, next_at__isnull=False))
    due = due.order_by("next_at")
    first = list(due[:most])
    found = _with_next_runs(first)
    if any(run.at != task.next_at for task, run in found):
        # Whatever has no calendar runs when it is due, so only the first few can come into it.
        has_calendar = Exists(Need.objects.filter(task=OuterRef("pk"), kind=Needed.CALENDAR))
        others = due.exclude(pk__in=[task.pk for task in first])
        more = chain(
            others.filter(~has_calendar)[:most], others.filter(has_calendar)[:MOST_WITH_CALENDARS]
        )
        found += _with_next_runs(list(more))
    running = sorted((pair for pair in found if pair[1].at), key=lambda pair: pair[1].rank)[:most]
    shown = {task.pk for task, _ in running}
    return running + [pair for pair in found[: len(first)] if pair[0].pk not in shown]


def _with_next_runs(tasks: list[Task]) -> list[tuple[Task, NextRun]]:
    prefetch_related_objects(tasks, "definition")
    runs = of_tasks(tasks)
    return [(task, runs[task.pk]) for task in tasks]
