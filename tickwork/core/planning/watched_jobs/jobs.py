"""Some watched jobs, locked and in memory, with all that is to be stored for them."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from tickwork.core.cluster.uptime import Outage, Outages
from tickwork.core.db.database import id_list
from tickwork.core.db.indexes import along
from tickwork.core.models import Attempt, Cause, Run, RunState, Task, Watch
from tickwork.core.planning.due_times import PassedOver
from tickwork.core.planning.exclusions import Exclusions
from tickwork.core.planning.watched_jobs.awaited import Awaited, explain
from tickwork.core.planning.watched_jobs.output import Output
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.sql import bulk
from tickwork.core.sql import tasks as task_sql
from tickwork.schedules import format_duration

BY_A_PING = "a ping"
RETRY_AFTER_ERROR = timedelta(minutes=1)
_TASK_FIELDS = ("planned_until", "awaited_at", "schedule_error")
_WATCH_FIELDS = (
    "check_at",
    "passed_by",
    "pinged_at",
    "began_at",
    "ended_at",
    "stray_at",
    "early_log",
)


@dataclass
class Job:
    task: Task
    watch: Watch
    awaited: Awaited | None = None  # None while it is paused, and once it is taken over.
    running: list[Attempt] = field(default_factory=list)  # Oldest first.


def time_allowed(run: Run) -> timedelta:
    """From a run's start to its end."""
    spec = run.definition.spec
    assert spec.ping
    return timedelta(seconds=spec.timeout or spec.ping.grace)


class Jobs:
    """Give it locked tasks. Those that were never watched are left out."""

    def __init__(self, tasks: Iterable[Task], now: datetime) -> None:
        self._now, self._outages = now, Outages(now)
        by_id = {task.pk: task for task in tasks}
        watches = Watch.objects.filter(task__in=id_list(by_id))
        self.by_task = {watch.task_id: Job(by_id[watch.task_id], watch) for watch in watches}
        task_sql.add_definitions([job.task for job in self.by_task.values()])
        for job in self.by_task.values():
            self._read_schedule(job)
        running = self._load_running()
        self.output = Output(running)
        self._begun: list[Attempt] = []
        self._changes = Changes()

    def _read_schedule(self, job: Job) -> None:
        task = job.task
        try:
            if task.spec.ping and not task.paused and (schedule := task.schedule):
                job.awaited = Awaited(task, job.watch, schedule, task.spec.ping.grace)
                task.schedule_error = ""
        except ValueError as error:
            task.schedule_error = str(error)

    def _load_running(self) -> list[Attempt]:
        rows = Run.objects.filter(task__in=id_list(self.by_task), state=RunState.RUNNING)
        if not (runs := {run.pk: run for run in along("runs_of_task_by_state", rows)}):
            return []
        task_sql.add_definitions(list(runs.values()))
        of_runs = Attempt.objects.filter(run__in=id_list(runs)).order_by("pk")
        attempts = [attempt for attempt in of_runs if attempt.is_watched]
        for attempt in attempts:
            attempt.run = run = runs[attempt.run_id]
            job = self.by_task[run.task_id or 0]
            run.task = job.task
            job.running.append(attempt)
        return attempts

    def begin(self, job: Job, due: datetime | None, at: datetime, rid: str, token: str) -> Attempt:
        """Without a due time, it is a run beside the schedule."""
        # It has no limit, as nothing here could hold it back.
        run = Run.of(job.task, state=RunState.RUNNING, limit_id=None, attempt_count=1)
        run.planned_at, run.due_at, run.started_at = due, due or at, at
        if due is None:
            run.requested_by, run.requested_at = BY_A_PING, at
        token = token or secrets.token_hex(16)
        attempt = Attempt(run=run, number=1, token=token, rid=rid, started_at=at)
        self._begun.append(attempt)
        job.running.append(attempt)
        self.output.add(attempt, job.watch.early_log, at)
        job.watch.began_at, job.watch.early_log = at, ""
        return attempt

    def end(self, job: Job, attempt: Attempt, outcome: Outcome, at: datetime) -> None:
        attempt.state, attempt.cause, attempt.reason = outcome
        attempt.finished_at = at = max(at, attempt.started_at)
        attempt.log_chunks = self.output.chunks_of(attempt)
        job.running = [other for other in job.running if other is not attempt]
        self._changes.attempts.append(attempt)
        self._changes.ends.append(End(attempt.run, outcome, at))

    def settle(self, jobs: Sequence[Job], until: datetime) -> None:
        """Record the pings that should have come by then, and did not."""
        exclusions = Exclusions([job.task for job in jobs])
        for job in jobs:
            for attempt in job.running:
                if (deadline := attempt.started_at + time_allowed(attempt.run)) <= until:
                    self.end(job, attempt, self._without_end(job, attempt, deadline), deadline)
            if not job.awaited:
                continue
            try:
                blackouts = exclusions.of(job.task)
            except ValueError as error:  # One task's calendar must not stop the others' checks.
                job.task.schedule_error = str(error)
            else:
                late = job.awaited.give_up_late(until, blackouts, self._outages_of(job))
                self.record(job, late, until)

    def record(self, job: Job, due_times: Iterable[PassedOver], at: datetime) -> None:
        for each in due_times:
            end = each.record(job.task, at, planned_at=each.span.first)
            self._changes.new.append(end.run)
            self._changes.ends.append(end)

    def _outages_of(self, job: Job) -> list[Outage]:
        moved = job.watch.frozen_until
        found = self._outages.since(moved or job.task.created_at)
        return [Outage(job.task.created_at, moved), *found] if moved else found

    def _without_end(self, job: Job, attempt: Attempt, deadline: datetime) -> Outcome:
        for outage in self._outages_of(job):
            if outage.since <= deadline and outage.until > attempt.started_at:
                # Not the job's failure, but somebody must look: it may as well have died.
                why = f"it is not known how it ended: {explain(outage)}"
                return Outcome(RunState.CRASHED, Cause.OUTAGE, why)
        allowed = format_duration(time_allowed(attempt.run).total_seconds())
        return Outcome(RunState.FAILED, Cause.TIMEOUT, f"timed out: no end came within {allowed}")

    def store_runs(self) -> None:
        begun, changes = self._begun, self._changes
        self._begun, self._changes = [], Changes()
        bulk.insert([attempt.run for attempt in begun])
        for attempt in begun:
            attempt.run = attempt.run  # It has its id now.
        bulk.insert(begun)
        self.output.store()
        end_runs(changes, self._now)

    def store(self) -> None:
        jobs = list(self.by_task.values())
        for job in jobs:
            checks = [attempt.started_at + time_allowed(attempt.run) for attempt in job.running]
            end_of_grace = job.awaited.keep() if job.awaited else None
            if job.task.spec.ping and job.task.schedule_error:
                end_of_grace = self._now + RETRY_AFTER_ERROR
            job.watch.check_at = min(filter(None, [end_of_grace, *checks]), default=None)
        bulk.update([job.task for job in jobs], _TASK_FIELDS)
        bulk.update([job.watch for job in jobs], _WATCH_FIELDS)
        self.store_runs()
