"""What becomes of each due time that is found: calendars, `misfire`, `overlap` and `max_queued`."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from tickwork.common.words import count_of, moment
from tickwork.core.models import Cause, Run, RunState, Task
from tickwork.core.planning.loads import Load
from tickwork.core.runs.changes import End
from tickwork.core.runs.outcomes import Outcome
from tickwork.schedules import Schedule, Span, format_duration
from tickwork.schedules.blackouts import Blackouts, Part
from tickwork.spec.task import TaskSpec

TICK = timedelta(microseconds=1)
# Finding a due time takes a moment, so no grace at all would miss every one.
LEAST_GRACE = 1.0
MOST_RUNS_A_PASS = 1000


def grace_of(spec: TaskSpec) -> timedelta:
    return timedelta(seconds=max(spec.misfire_grace, LEAST_GRACE))


@dataclass(frozen=True)
class PassedOver:
    """Due times in a row that will not run, all for one reason."""

    state: RunState
    cause: Cause
    why: str
    span: Span

    @property
    def reason(self) -> str:
        if self.span.count == 1 or self.span.last is None:
            return self.why
        return f"{self.why} ({self.span.count:,} due times, the last at {moment(self.span.last)})"

    def record(self, task: Task, now: datetime, **fields: Any) -> End:
        """The one run that stands for them all, unsaved, and how it ends."""
        run = Run.of(task, due_at=self.span.first, count=self.span.count, **fields)
        return End(run, Outcome(self.state, self.cause, self.reason), now)


@dataclass
class Plan:
    """What happens to each due time up to `until`."""

    until: datetime
    runs: list[datetime] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)

    def pass_over(self, span: Span, state: RunState, cause: Cause, why: str) -> None:
        """Add the next due times, to the previous record if they only carry that on."""
        if (last := span.last) is None:
            return
        previous = self.passed_over[-1] if self.passed_over else None
        if previous and (previous.span.last, previous.why) == (self.until, why):
            span = Span(previous.span.count + span.count, previous.span.first, last)
            self.passed_over.pop()
        self.passed_over.append(PassedOver(state, cause, why, span))
        self.until = last


@dataclass
class Sorter:
    spec: TaskSpec
    schedule: Schedule
    load: Load
    runs_left: int | None
    blackouts: Blackouts

    def sort(self, *, after: datetime, now: datetime) -> Plan:
        plan = Plan(until=after)
        misfired = self.spec.misfire != "all" and self._apply_misfire(plan, now)
        if self.spec.overlap == "replace" and self.spec.concurrency and self.spec.misfire != "all":
            self._keep_only_latest(plan, now)
        self._fill_queue(plan, now, after_misfire=misfired)
        return plan

    def _apply_misfire(self, plan: Plan, now: datetime) -> bool:
        grace = grace_of(self.spec)
        late_until = now - grace
        if late_until <= plan.until:
            return False
        parts = self._parts(plan, late_until)
        latest = self._latest_allowed(parts)
        until = latest - TICK if latest and self.spec.misfire == "once" else late_until
        why = f"found more than {format_duration(grace.total_seconds())} late"
        self._pass_over(plan, parts, until, RunState.MISSED, Cause.MISFIRE, why)
        return latest is not None

    def _keep_only_latest(self, plan: Plan, now: datetime) -> None:
        parts = self._parts(plan, now)
        if latest := self._latest_allowed(parts):
            why = "replaced by a later due time"
            self._pass_over(plan, parts, latest - TICK, RunState.SKIPPED, Cause.OVERLAP, why)

    def _fill_queue(self, plan: Plan, now: datetime, *, after_misfire: bool) -> None:
        room, cause, why = self._room(after_misfire)
        wanted = MOST_RUNS_A_PASS if self.runs_left is None else self.runs_left
        most = min(wanted, MOST_RUNS_A_PASS)
        parts = self.blackouts.divide(self.schedule, plan.until, now)
        # Whatever lies beyond so many parts is left to the next pass.
        for part in islice(parts, self.blackouts.most_parts):
            if len(plan.runs) == min(room, most):
                break
            if part.why_excluded:
                self._exclude(plan, part.until, part.why_excluded)
            else:
                self._queue(plan, part.until, min(room, most) - len(plan.runs))
        if len(plan.runs) == room < most:
            self._pass_over(plan, self._parts(plan, now), now, RunState.SKIPPED, cause, why)

    def _queue(self, plan: Plan, until: datetime, most: int) -> None:
        due = takewhile(lambda instant: instant <= until, self.schedule.upcoming(plan.until))
        for instant in islice(due, most):
            plan.runs.append(instant)
            plan.until = instant

    def _room(self, after_misfire: bool) -> tuple[int, Cause, str]:
        """How many runs may be queued now, and why no more."""
        room, cause, why = self._room_in_task(after_misfire)
        if (shared := self.load.room_in_project) is not None and shared < room:
            return max(0, shared), Cause.QUOTA, "the project had reached its quota of queued runs"
        return room, cause, why

    def _room_in_task(self, after_misfire: bool) -> tuple[int, Cause, str]:
        spec = self.spec
        room = max(0, spec.max_queued - self.load.queued)
        if spec.overlap == "skip" and spec.concurrency is not None:
            free = max(0, spec.concurrency - self.load.overlapping)
            # Due times found together did not overlap when they were due: the planner was late,
            # which is no reason to drop them. But an outage must not end in a burst of runs.
            if free <= room and (not free or after_misfire):
                earlier = count_of(max(self.load.overlapping, spec.concurrency), "earlier run")
                least = "at least " if self.load.is_cut else ""
                return free, Cause.OVERLAP, f"{least}{earlier} had not finished"
        return room, Cause.MAX_QUEUED, f"the task's queue was full (max_queued {spec.max_queued})"

    def _parts(self, plan: Plan, until: datetime) -> list[Part]:
        return self.blackouts.divide_end(self.schedule, plan.until, until)

    def _latest_allowed(self, parts: list[Part]) -> datetime | None:
        allowed = [part for part in parts if not part.why_excluded]
        return self.schedule.span(allowed[-1].after, allowed[-1].until).last if allowed else None

    def _pass_over(
        self,
        plan: Plan,
        parts: list[Part],
        until: datetime,
        state: RunState,
        cause: Cause,
        why: str,
    ) -> None:
        """Run nothing up to `until`. Excluded times are recorded as skipped by their calendar."""
        for part in parts:
            if part.why_excluded and part.until <= until:
                plan.pass_over(self.schedule.span(plan.until, part.after), state, cause, why)
                self._exclude(plan, part.until, part.why_excluded)
        plan.pass_over(self.schedule.span(plan.until, until), state, cause, why)

    def _exclude(self, plan: Plan, until: datetime, why: str) -> None:
        plan.pass_over(self.schedule.span(plan.until, until), RunState.SKIPPED, Cause.CALENDAR, why)
