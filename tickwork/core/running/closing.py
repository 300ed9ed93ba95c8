"""What the end of an attempt means for its run: the end of that too, or another attempt."""

from collections.abc import Sequence
from datetime import datetime

from tickwork.core.alerts import endings
from tickwork.core.cluster.hints import Hint, wake_triggers
from tickwork.core.db import bulk
from tickwork.core.models import Attempt, Run, RunState, Wanted
from tickwork.core.queueing import queue
from tickwork.core.queueing.limits import LockedLimits
from tickwork.core.running.verdicts import Result, Verdict, judge

MEASURES = (
    "exit_code",
    "cpu_seconds",
    "peak_memory",
    "progress",
    "progress_note",
    "log_chunks",
    "user",
    "folder",
)
_ATTEMPT_FIELDS = ("state", "cause", "reason", "late_result", "started_at", "finished_at")
_RUN_FIELDS = (
    "state",
    "cause",
    "reason",
    "wanted",
    "not_before",
    "started_at",
    "finished_at",
    "outputs",
)


def close(attempt: Attempt, result: Result, *, may_retry: bool = True) -> Run:
    """Change an open attempt and its run, in memory."""
    run: Run = attempt.run
    verdict = judge(result, run)
    attempt.state, attempt.cause, attempt.reason = verdict
    attempt.started_at = max(attempt.started_at, result.started_at or attempt.started_at)
    attempt.finished_at = max(attempt.started_at, result.finished_at)
    if attempt.number == 1:
        run.started_at = attempt.started_at
    run.outputs = result.outputs
    spec = run.definition.spec
    is_broadcast = spec.broadcast and run.is_parent  # Its children have the retries.
    retries = spec.retries if may_retry and not is_broadcast else 0
    if verdict.state not in (RunState.FAILED, RunState.CRASHED) or attempt.number > retries:
        finish(run, verdict, attempt.finished_at)
    elif run.wanted == Wanted.STOPPED:
        finish(run, Verdict(RunState.STOPPED, run.cause, run.reason), attempt.finished_at)
    elif run.task and run.task.deleted_at:
        reason = f"{verdict.reason}; not retried, as its task was deleted"
        finish(run, verdict._replace(reason=reason), attempt.finished_at)
    else:
        if run.parent and run.parent.wanted == Wanted.PAUSED:  # Its attempt could not be paused.
            run.wanted, run.reason = run.parent.wanted, run.parent.reason
        run.state = RunState.PAUSED if run.wanted == Wanted.PAUSED else RunState.QUEUED
        delay = spec.delay_after(attempt.number)
        run.not_before = attempt.finished_at + delay if delay else None
    return run


def finish(run: Run, verdict: Verdict, at: datetime) -> None:
    run.state, run.cause, run.reason = verdict
    run.finished_at = at


def save(
    attempts: Sequence[Attempt], runs: Sequence[Run], locked: LockedLimits, now: datetime
) -> list[Run]:
    """Store the changes, release limits, queue retries and alerts; return the runs that ended."""
    bulk.update(attempts, _ATTEMPT_FIELDS + MEASURES)
    bulk.update(runs, _RUN_FIELDS)
    queue.enqueue([run for run in runs if run.state == RunState.QUEUED], locked, now)
    if any(attempt.locks for attempt in attempts):
        wake_triggers(Hint.WORK)  # The next in line may be for another node.
    ended = [run for run in runs if run.is_finished]
    endings.report(ended, now, attempts)
    return ended
