"""The due times of a watched job that have no record yet, and which of them a ping stands for."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from tickwork.common.words import moment
from tickwork.core.cluster.uptime import Outage
from tickwork.core.models import Cause, RunState, Task, Watch
from tickwork.core.planning.due_times import TICK, PassedOver, Plan
from tickwork.schedules import Schedule, format_duration
from tickwork.schedules.blackouts import Blackouts, Part

# By how much the clock of the job's machine may be ahead. At most a quarter of the period.
MOST_EARLY = timedelta(seconds=60)
MOST_RANGES = 200
_FOR_EVER = datetime.max.replace(tzinfo=UTC)


def explain(outage: Outage) -> str:
    return f"Tickwork could not take pings until {moment(outage.until)}"


class Awaited:
    """All due times after the task's `planned_until`, and those that pings have passed by."""

    def __init__(self, task: Task, watch: Watch, schedule: Schedule, grace: float) -> None:
        self._task, self._watch, self._schedule = task, watch, schedule
        self._grace = timedelta(seconds=grace)
        read = datetime.fromisoformat
        # Each leaves out its start, and includes its end.
        self._ranges = [(read(after), read(until)) for after, until in watch.passed_by.items()]
        self._ranges.append((task.planned_until or task.created_at, _FOR_EVER))

    def keep(self) -> datetime | None:
        """Put the state in its rows. Return when the next grace ends."""
        *passed_by, (self._task.planned_until, _) = self._ranges
        self._watch.passed_by = {a.isoformat(): until.isoformat() for a, until in passed_by}
        self._task.awaited_at = first = self._schedule.next_after(self._ranges[0][0])
        return first and first + self._grace

    def take_current(self, at: datetime, *, is_start: bool) -> datetime | None:
        """The due time that has just come, or is about to."""
        latest = self._schedule.span(at - self._grace - TICK, at).last
        coming = self._schedule.next_after(at)
        early = coming if coming and coming - at <= self._most_early(coming) else None
        # An end just before a due time is more likely that of a long run.
        return self._take(early, latest) if is_start else self._take(latest, early)

    def take_another(self, at: datetime, *, is_ahead_only: bool) -> datetime | None:
        """The newest that is still within its grace, or else that of a period with no set start."""
        if is_ahead_only:
            return self._take(self._ahead(at))
        earliest = at - self._grace - TICK
        spans = (self._schedule.span(max(a, earliest), min(u, at)) for a, u in self._ranges[::-1])
        return self._take(next((span.last for span in spans if span.last), None), self._ahead(at))

    def _ahead(self, at: datetime) -> datetime | None:
        """`every` alone does not say when in its period a job runs, so any time in it will do."""
        spec, began_at = self._task.spec, self._watch.began_at
        if not spec.every or spec.start_at or not (coming := self._schedule.next_after(at)):
            return None
        start_of_period = coming - timedelta(seconds=spec.every)
        return coming if began_at is None or began_at < start_of_period else None

    def _most_early(self, due: datetime) -> timedelta:
        following = self._schedule.next_after(due)
        return min(MOST_EARLY, (following - due) / 4) if following else MOST_EARLY

    def _take(self, *choices: datetime | None) -> datetime | None:
        for due in filter(None, choices):
            for place, (after, until) in enumerate(self._ranges):
                if after < due <= until:
                    rest = [(after, due - TICK), (due, until)]
                    self._ranges[place : place + 1] = [r for r in rest if self._is_needed(*r)]
                    return due
        return None

    def _is_needed(self, after: datetime, until: datetime) -> bool:
        return until == _FOR_EVER or self._schedule.span(after, until).count > 0

    @property
    def is_overfull(self) -> bool:
        return len(self._ranges) > MOST_RANGES

    def give_up_late(
        self, now: datetime, blackouts: Blackouts, outages: Sequence[Outage]
    ) -> Iterator[PassedOver]:
        """Those whose grace has ended, and the oldest of too many that were passed by."""
        limit = now - self._grace
        if self.is_overfull:
            limit = max(limit, self._ranges[-MOST_RANGES - 1][1])
        for after, until in self._cut(limit):
            plan = Plan(until=after)
            for part in blackouts.divide_end(self._schedule, after, until):
                if part.why_excluded:
                    self._miss(plan, part.after, outages)
                    self._skip(plan, part, Cause.CALENDAR)
            self._miss(plan, until, outages)
            yield from plan.passed_over

    def give_up_all(self, now: datetime, cause: Cause, why: str) -> Iterator[PassedOver]:
        for after, until in self._cut(now):
            if (span := self._schedule.span(after, until)).count:
                yield PassedOver(RunState.SKIPPED, cause, why, span)

    def _cut(self, limit: datetime) -> list[tuple[datetime, datetime]]:
        cut = [(after, min(until, limit)) for after, until in self._ranges if after < limit]
        rest = [(max(after, limit), until) for after, until in self._ranges if until > limit]
        self._ranges = [each for each in rest if self._is_needed(*each)]
        return cut

    def _miss(self, plan: Plan, until: datetime, outages: Sequence[Outage]) -> None:
        """A due time is not missed if its ping may have come during an outage."""

        def miss(end: datetime) -> None:
            why = f"no ping came within {format_duration(self._grace.total_seconds())}"
            span = self._schedule.span(plan.until, min(end, until))
            plan.pass_over(span, RunState.MISSED, Cause.NO_PING, why)

        for outage in outages:
            end = outage.until + self._most_early(self._schedule.next_after(outage.until) or until)
            if end > plan.until:
                miss(outage.since - self._grace)
                why = f"it is not known whether it ran: {explain(outage)}"
                self._skip(plan, Part(plan.until, min(end, until), why), Cause.OUTAGE)
        miss(until)

    def _skip(self, plan: Plan, part: Part, cause: Cause) -> None:
        span = self._schedule.span(plan.until, part.until)
        plan.pass_over(span, RunState.SKIPPED, cause, part.why_excluded or "")
