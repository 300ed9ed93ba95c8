"""What becomes of each due time that the planner finds: `misfire`, `overlap` and `max_queued`."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice, takewhile

from tickwork.core.models import Cause, RunState
from tickwork.core.spec import TaskSpec
from tickwork.core.words import count_of, moment
from tickwork.schedules import Schedule, Span, format_duration

TICK = timedelta(microseconds=1)
# Finding a due time takes a moment, so no grace at all would miss every one.
LEAST_GRACE = 1.0
MOST_RUNS_A_PASS = 1000


@dataclass(frozen=True)
class Load:
    """A task's unfinished runs, and how many of them are queued."""

    unfinished: int = 0
    queued: int = 0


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


@dataclass
class Plan:
    """The fate of every due time up to `until`."""

    until: datetime
    runs: list[datetime] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)


@dataclass
class Sorter:
    spec: TaskSpec
    schedule: Schedule
    load: Load
    runs_left: int | None

    def sort(self, *, after: datetime, now: datetime) -> Plan:
        plan = Plan(until=after)
        misfired = self.spec.misfire != "all" and self._apply_misfire(plan, now)
        if self.spec.overlap == "replace" and self.spec.concurrency and self.spec.misfire != "all":
            self._keep_only_latest(plan, now)
        self._fill_queue(plan, now, after_misfire=misfired)
        return plan

    def _apply_misfire(self, plan: Plan, now: datetime) -> bool:
        grace = max(self.spec.misfire_grace, LEAST_GRACE)
        late_until = now - timedelta(seconds=grace)
        if late_until <= plan.until:
            return False
        if (latest := self.schedule.span(plan.until, late_until).last) is None:
            return False
        until = latest - TICK if self.spec.misfire == "once" else latest
        why = f"found more than {format_duration(grace)} late"
        self._pass_over(plan, until, RunState.MISSED, Cause.MISFIRE, why)
        return True

    def _keep_only_latest(self, plan: Plan, now: datetime) -> None:
        if latest := self.schedule.span(plan.until, now).last:
            why = "replaced by a later due time"
            self._pass_over(plan, latest - TICK, RunState.SKIPPED, Cause.OVERLAP, why)

    def _fill_queue(self, plan: Plan, now: datetime, *, after_misfire: bool) -> None:
        room, cause, why = self._room(after_misfire)
        wanted = MOST_RUNS_A_PASS if self.runs_left is None else self.runs_left
        most = min(wanted, MOST_RUNS_A_PASS)
        due = takewhile(lambda instant: instant <= now, self.schedule.upcoming(plan.until))
        plan.runs = list(islice(due, min(room, most)))
        plan.until = plan.runs[-1] if plan.runs else plan.until
        if len(plan.runs) == room < most:
            self._pass_over(plan, now, RunState.SKIPPED, cause, why)

    def _room(self, after_misfire: bool) -> tuple[int, Cause, str]:
        """How many runs may be queued now, and why no more."""
        spec = self.spec
        room = max(0, spec.max_queued - self.load.queued)
        if spec.overlap == "skip" and spec.concurrency is not None:
            free = max(0, spec.concurrency - self.load.unfinished)
            # Due times found together did not overlap when they were due: the planner was late,
            # which is no reason to drop them. But an outage must not end in a storm.
            if free <= room and (not free or after_misfire):
                earlier = count_of(max(self.load.unfinished, spec.concurrency), "earlier run")
                return free, Cause.OVERLAP, f"{earlier} had not finished"
        return room, Cause.MAX_QUEUED, f"the task's queue was full (max_queued {spec.max_queued})"

    def _pass_over(
        self, plan: Plan, until: datetime, state: RunState, cause: Cause, why: str
    ) -> None:
        span = self.schedule.span(plan.until, until)
        if span.last:
            plan.passed_over.append(PassedOver(state, cause, why, span))
            plan.until = span.last
