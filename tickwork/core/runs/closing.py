"""What the end of an attempt means for its run: the end of that too, or another attempt."""

from datetime import datetime

from tickwork.core.models import Attempt, Run, RunState, Wanted
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.outcomes import Outcome, Result, classify
from tickwork.spec.kinds import RunKind

MEASURES = (
    "exit_code",
    "cpu_seconds",
    "peak_memory",
    "progress",
    "progress_note",
    "log_chunks",
    "user",
    "folder",
    "image_digest",
)
ATTEMPT_FIELDS = ("state", "cause", "reason", "late_result", "started_at", "finished_at", *MEASURES)


def close(
    attempt: Attempt, result: Result, changes: Changes, *, may_retry: bool = True, note: str = ""
) -> None:
    """Close an open attempt in memory, and add it and its run to `changes`.

    `note` is added to the reason.
    """
    run: Run = attempt.run
    outcome = classify(result, run)
    if note:
        outcome = outcome._replace(reason=f"{outcome.reason}; {note}")
    attempt.state, attempt.cause, attempt.reason = outcome
    attempt.started_at = max(attempt.started_at, result.started_at or attempt.started_at)
    attempt.finished_at = at = max(attempt.started_at, result.finished_at)
    if attempt.number == 1:
        run.started_at = attempt.started_at
    run.outputs = result.outputs
    changes.attempts.append(attempt)
    # A broadcast's retries are its children's.
    retries = run.definition.spec.retries if may_retry and run.kind is not RunKind.BROADCAST else 0
    if outcome.state not in (RunState.FAILED, RunState.CRASHED) or attempt.number > retries:
        changes.ends.append(End(run, outcome, at))
    elif run.wanted == Wanted.STOPPED:
        changes.ends.append(End(run, Outcome(RunState.STOPPED, run.cause, run.reason), at))
    elif run.task and run.task.deleted_at:
        reason = f"{outcome.reason}; not retried, as its task was deleted"
        changes.ends.append(End(run, outcome._replace(reason=reason), at))
    else:
        _prepare_retry(run, attempt.number, at)
        changes.continuing.append(run)


def _prepare_retry(run: Run, failed_attempt: int, failed_at: datetime) -> None:
    if run.parent and run.parent.wanted == Wanted.PAUSED:  # Its attempt could not be paused.
        run.wanted, run.reason = run.parent.wanted, run.parent.reason
    run.state = RunState.PAUSED if run.wanted == Wanted.PAUSED else RunState.QUEUED
    delay = run.definition.spec.delay_after(failed_attempt)
    run.not_before = failed_at + delay if delay else None
