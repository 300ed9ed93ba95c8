"""Running a task for the due times of a past range."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import groupby, islice

from pydantic import BaseModel, ConfigDict, Field

from tickwork.common.errors import Conflict, Invalid, TickworkError
from tickwork.common.words import moment
from tickwork.core.audit import audit
from tickwork.core.definitions import holiday_coverage, tasks
from tickwork.core.models import Cause, Project, Run, RunState, Task
from tickwork.core.planning.due_times import TICK, PassedOver
from tickwork.core.planning.exclusions import Exclusions
from tickwork.core.runs.changes import Changes
from tickwork.core.runs.ending import end_runs
from tickwork.core.submitting import idempotency, submissions
from tickwork.core.submitting.submissions import RunRequest, Submission
from tickwork.schedules import Schedule, Span, load_zone
from tickwork.schedules.clock import Clock
from tickwork.spec import params
from tickwork.spec.params import Values
from tickwork.spec.ping import why_not_run
from tickwork.spec.values import Instant, Priority

MAX_DUE_TIMES = 10_000


class Range(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    start: Instant = Field(description="Included. Without an offset, in the task's zone.")
    end: Instant = Field(description="Included, and not in the future.")


class BackfillRequest(Range):
    params: Values = {}
    priority: Priority | None = None


@dataclass(frozen=True)
class Preview:
    due: Span
    excluded: int | None  # Not counted in a range that is too large to run.
    warning: str = ""


def preview(project: Project, task_name: str, asked: Range, *, now: datetime) -> Preview:
    task = tasks.find(project, task_name)
    with _usable_schedule():
        past = _Past.of(task, asked, now)
        if past.span.count > MAX_DUE_TIMES:
            return Preview(past.span, None)
        _, excluded = past.sort()
    first, last = past.span.first, past.span.last
    warning = holiday_coverage.warning(task, first, last) if first and last else ""
    return Preview(past.span, sum(passed.span.count for passed in excluded), warning)


def warning_of(records: list[Run]) -> str:
    """What `preview` warns of, for a backfill that has started."""
    if not (records and (task := records[0].task)):
        return ""
    due_times = [run.due_at for run in records]
    return holiday_coverage.warning(task, min(due_times), max(due_times))


def start(
    project: Project,
    task_name: str,
    asked: BackfillRequest,
    *,
    by: str,
    now: datetime,
    key: str | None = None,
) -> tuple[list[Run], bool]:
    """Record every due time of the range, unless this key has done so already.

    Return the records, queued or skipped by a calendar, and whether they are new.
    """
    try:
        # Ahead of the transaction: the database hangs up on one that idles while this counts.
        create = _prepare(project, task_name, asked, by, now)
    except TickworkError as refusal:
        # A repeated key still gets its answer, even if the task has changed or gone since.
        create = partial(_refuse, refusal)
    request = ["backfill", task_name, asked.model_dump(mode="json", exclude_defaults=True)]
    return idempotency.once(project, key, request, create, now)


def _prepare(
    project: Project, task_name: str, asked: BackfillRequest, by: str, now: datetime
) -> Callable[[], list[Run]]:
    task = tasks.find(project, task_name)
    params.check(task.spec.params, asked.params)
    with _usable_schedule():
        past = _Past.of(task, asked, now)
        _check_count(past.span.count)
        due_times, excluded = past.sort()
    request = RunRequest(params=asked.params, priority=asked.priority)
    wanted = [Submission(task_name, request, due_at=due, is_backfill=True) for due in due_times]

    def create() -> list[Run]:
        queued = submissions.place(project, wanted, by=by, now=now)
        ends = [passed.record(task, now, requested_by=by) for passed in excluded]
        skipped = [end.run for end in ends]
        end_runs(Changes(new=skipped, ends=ends), now)
        what = asked.model_dump(mode="json", exclude_defaults=True) | {"runs": len(queued)}
        audit.record("task.backfill", task_name, project=project, by=by, now=now, after=what)
        return queued + skipped

    return create


def _refuse(refusal: TickworkError) -> list[Run]:
    raise refusal


def _check_count(count: int) -> None:
    if not count:
        raise Invalid({"end": "The task has no due time in this range."})
    if count > MAX_DUE_TIMES:
        most = f"A backfill takes at most {MAX_DUE_TIMES:,}."
        raise Invalid({"end": f"This range holds {count:,} due times. {most}"})


@contextmanager
def _usable_schedule() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise Conflict(f"Mend the task's schedule first: {error}") from None


@dataclass(frozen=True)
class _Past:
    """A task's due times in (after, until]."""

    task: Task
    schedule: Schedule
    after: datetime
    until: datetime
    span: Span

    @classmethod
    def of(cls, task: Task, asked: Range, now: datetime) -> "_Past":
        if task.spec.ping:
            raise Conflict(why_not_run(task.name))
        clock = Clock(load_zone(task.spec.timezone))
        first, last = clock.instant_of(asked.start), clock.instant_of(asked.end)
        if last < first:
            raise Invalid({"end": "The end must not come before the start."})
        if last > now:
            raise Invalid({"end": f"The range must be past: it is now {moment(now)}."})
        if (schedule := task.spec.schedule(task.created_at, back_to=first)) is None:
            raise Conflict(f"The task {task.name} has no schedule, and so no due times.")
        return cls(task, schedule, first - TICK, last, schedule.span(first - TICK, last))

    def sort(self) -> tuple[list[datetime], list[PassedOver]]:
        """The due times to run, and those that calendars exclude."""
        due_times: list[datetime] = []
        excluded = []
        blackouts = Exclusions([self.task]).of(self.task)
        parts = blackouts.divide(self.schedule, self.after, self.until)
        for why, in_a_row in groupby(parts, key=lambda part: part.why_excluded):
            alike = list(in_a_row)
            span = self.schedule.span(alike[0].after, alike[-1].until)
            if why:
                excluded.append(PassedOver(RunState.SKIPPED, Cause.CALENDAR, why, span))
            else:
                due_times += islice(self.schedule.upcoming(alike[0].after), span.count)
        return due_times, excluded
