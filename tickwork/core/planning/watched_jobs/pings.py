"""Recording pings, many in one transaction."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from typing import Literal

from tickwork.common.digests import digest
from tickwork.core.db.database import transactional
from tickwork.core.models import Attempt, Cause, Presence, Project, RunState, Task, Watch
from tickwork.core.planning.watched_jobs.jobs import Job, Jobs
from tickwork.core.runs.outcomes import Outcome, Result, classify
from tickwork.core.sql import bulk
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql import tasks as task_sql

Action = Literal["start", "success", "fail", "log"]

EARLY_LOG_AT_EACH_END = 100_000
_LEFT_OUT = "\n[tickwork] some output is left out here\n"
# For so long after a run has ended, its `rid` still means that run.
RID_LASTS = timedelta(minutes=10)
# With no `rid`, a second start within this time is the first one sent again, and an end may be.
REPEAT_WITHIN = timedelta(seconds=30)
MOST_RUNNING = 1000


@dataclass(frozen=True)
class Ping:
    project: str
    key: str
    action: Action
    at: datetime
    exit_code: int | None = None
    rid: str = ""
    text: str = ""

    @property
    def key_digest(self) -> str:
        return digest(self.key)

    @property
    def is_end(self) -> bool:
        return self.action in ("success", "fail")


class Answer(Enum):
    TAKEN = auto()
    UNKNOWN = auto()
    FROZEN = auto()  # Its project is being moved.
    TOO_MANY = auto()  # Of its runs have started, and not ended.


@transactional
def receive(pings: Sequence[Ping], now: datetime) -> list[Answer]:
    """Give them in the order in which they came."""
    watches = Watch.objects.filter(key_digest__in={ping.key_digest for ping in pings})
    tasks = row_sql.load(Task, list(watches.values_list("task", flat=True)), lock=True)
    if not tasks:
        return [Answer.UNKNOWN] * len(pings)
    projects = row_sql.load(Project, {task.project_id for task in tasks.values()})
    for task in tasks.values():
        task.project = projects[task.project_id]
    here = [task for task in tasks.values() if task.project.presence == Presence.HERE]
    frozen = {each.name for each in projects.values() if each.presence != Presence.HERE}
    frozen -= {each.name for each in projects.values() if each.is_hidden}
    receiver = _Receiver(Jobs(here, now), pings)
    answers = [Answer.FROZEN if ping.project in frozen else receiver.take(ping) for ping in pings]
    receiver.store()
    return answers


def _token(task: Task, rid: str) -> str:
    """It finds a run by its `rid` with no further index, and is the same after a move."""
    return digest(f"{task.project.name}/{task.name}/{task.created_at.timestamp()}/{rid}")[:32]


class _Receiver:
    def __init__(self, jobs: Jobs, pings: Sequence[Ping]) -> None:
        self._jobs = jobs
        self._by_key = {(j.task.project.name, j.watch.key_digest): j for j in jobs.by_task.values()}
        # First, or a late ping could be recorded before the due time that it has missed.
        first_at = pings[0].at
        jobs.settle([job for job in jobs.by_task.values() if _is_late(job, first_at)], first_at)
        jobs.store_runs()
        self._by_token = {a.token: a for job in jobs.by_task.values() for a in job.running}
        self._load_ended(pings)
        self._amended: dict[str, Attempt] = {}

    def _load_ended(self, pings: Sequence[Ping]) -> None:
        known = ((self._by_key.get((ping.project, ping.key_digest)), ping.rid) for ping in pings)
        tokens = {_token(job.task, rid) for job, rid in known if job and rid}
        if tokens := tokens - self._by_token.keys():
            ended = list(Attempt.objects.filter(token__in=tokens).select_related("run"))
            task_sql.add_definitions([attempt.run for attempt in ended])
            self._jobs.output.load(ended)
            self._by_token |= {attempt.token: attempt for attempt in ended}

    def take(self, ping: Ping) -> Answer:
        if (job := self._by_key.get((ping.project, ping.key_digest))) is None:
            return Answer.UNKNOWN
        job.watch.pinged_at = ping.at
        attempt = self._named(job, ping) if ping.rid else _latest_without_rid(job, ping)
        if attempt and (ping.rid or ping.action != "start"):
            self._continue(job, attempt, ping)
        elif not job.task.spec.ping:
            job.watch.stray_at = ping.at
        elif ping.action == "log":
            line = ping.text and ping.text.removesuffix("\n") + "\n"
            job.watch.early_log = _shortened(job.watch.early_log + line)
        elif ping.action == "start" and len(job.running) >= MOST_RUNNING:
            return Answer.TOO_MANY
        else:
            self._begin(job, ping, latest=attempt)
        if ping.is_end and not ping.rid:
            job.watch.ended_at = ping.at
        return Answer.TAKEN

    def _named(self, job: Job, ping: Ping) -> Attempt | None:
        attempt = self._by_token.get(_token(job.task, ping.rid))
        if not (attempt and attempt.finished_at and ping.at - attempt.finished_at > RID_LASTS):
            return attempt
        if ping.action != "start" and _lacks_its_end(attempt):
            return attempt
        # The sender uses one `rid` for several runs.
        del self._by_token[attempt.token]
        Attempt.objects.filter(pk=attempt.pk).update(token=secrets.token_hex(16))
        self._jobs.output.forget(attempt)
        return None

    def _begin(self, job: Job, ping: Ping, latest: Attempt | None) -> None:
        awaited, is_start = job.awaited, ping.action == "start"
        due = awaited.take_current(ping.at, is_start=is_start) if awaited else None
        if due is None and latest and ping.at - latest.started_at < REPEAT_WITHIN:
            return
        if awaited and due is None:
            due = awaited.take_another(ping.at, is_ahead_only=bool(_end_repeated(job, ping)))
        token = _token(job.task, ping.rid) if ping.rid else ""
        attempt = self._jobs.begin(job, due, ping.at, ping.rid, token)
        self._by_token[attempt.token] = attempt
        self._jobs.output.add(attempt, ping.text, ping.at)
        if not is_start:
            self._end(job, attempt, ping)

    def _continue(self, job: Job, attempt: Attempt, ping: Ping) -> None:
        """A start, or an end, that its run has had already changes nothing."""
        is_end, is_open = ping.is_end, attempt.finished_at is None
        if not (ping.action == "log" or (is_end and (is_open or _lacks_its_end(attempt)))):
            return
        self._jobs.output.add(attempt, ping.text, ping.at)
        if not is_open:
            self._amend(attempt, _outcome(attempt, ping) if is_end else None)
        elif is_end:
            self._end(job, attempt, ping)

    def _end(self, job: Job, attempt: Attempt, ping: Ping) -> None:
        attempt.exit_code = ping.exit_code
        self._jobs.end(job, attempt, _outcome(attempt, ping), ping.at)

    def _amend(self, attempt: Attempt, late: Outcome | None) -> None:
        if late:
            attempt.late_result = f"{late.state}: {late.reason}"
        if not attempt.log_expired:
            attempt.log_chunks = self._jobs.output.chunks_of(attempt)
        self._amended[attempt.token] = attempt

    def store(self) -> None:
        stored = [attempt for attempt in self._amended.values() if attempt.pk]
        bulk.update(stored, ["late_result", "log_chunks"])
        self._jobs.store()


def _shortened(log: str) -> str:
    kept = EARLY_LOG_AT_EACH_END
    return log[:kept] + _LEFT_OUT + log[-kept:] if len(log) > 2 * kept else log


def _is_late(job: Job, at: datetime) -> bool:
    is_overfull = bool(job.awaited and job.awaited.is_overfull)
    return is_overfull or (job.watch.check_at is not None and job.watch.check_at < at)


def _latest_without_rid(job: Job, ping: Ping) -> Attempt | None:
    """The latest, so that a run which died is left to its timeout."""
    latest = next((attempt for attempt in reversed(job.running) if not attempt.rid), None)
    earlier_end = _end_repeated(job, ping)
    return None if latest and earlier_end and latest.started_at < earlier_end else latest


def _end_repeated(job: Job, ping: Ping) -> datetime | None:
    """When the end came that this one may repeat. It must then vouch for no earlier run."""
    last = job.watch.ended_at
    return (
        last if ping.is_end and not ping.rid and last and ping.at - last < REPEAT_WITHIN else None
    )


def _lacks_its_end(attempt: Attempt) -> bool:
    return attempt.cause in (Cause.TIMEOUT, Cause.OUTAGE) and not attempt.late_result


def _outcome(attempt: Attempt, ping: Ping) -> Outcome:
    if ping.exit_code is not None:
        result = Result(token="", ending="exited", finished_at=ping.at, exit_code=ping.exit_code)
        return classify(result, attempt.run)
    if ping.action == "fail":
        return Outcome(RunState.FAILED, Cause.PING, "it reported a failure")
    return Outcome(RunState.SUCCEEDED, Cause.PING, "it reported success")
