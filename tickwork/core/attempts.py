"""What a node reports of its attempts. A late or repeated report changes nothing it should not."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from tickwork.core import bulk, limits, queue
from tickwork.core.database import transactional
from tickwork.core.limits import LockedLimits
from tickwork.core.models import (
    Attempt,
    Cause,
    LogChunk,
    QueueEntry,
    Run,
    RunState,
    Stream,
    Wanted,
)
from tickwork.core.verdicts import Result, Verdict, judge

_MEASURES = ("exit_code", "cpu_seconds", "peak_memory", "progress", "progress_note", "log_chunks")
_ATTEMPT_FIELDS = ("state", "cause", "reason", "late_result", "started_at", "finished_at")
_RUN_FIELDS = ("state", "cause", "reason", "not_before", "started_at", "finished_at")


@dataclass(frozen=True, kw_only=True)
class Condition:
    """How an open attempt is doing."""

    token: str
    paused: bool
    progress: float | None
    progress_note: str


@transactional
def record_conditions(conditions: Sequence[Condition]) -> None:
    by_token = {condition.token: condition for condition in conditions}
    run_ids = list(Attempt.objects.filter(token__in=by_token).values_list("run", flat=True))
    runs = Run.objects.select_for_update().order_by("pk").in_bulk(run_ids)
    attempts = list(Attempt.objects.open().filter(token__in=by_token))
    for attempt in attempts:
        condition = by_token[attempt.token]
        attempt.state = RunState.PAUSED if condition.paused else RunState.RUNNING
        attempt.progress, attempt.progress_note = condition.progress, condition.progress_note
        runs[attempt.run_id].state = attempt.state
    bulk.update(attempts, ["state", "progress", "progress_note"])
    bulk.update([runs[attempt.run_id] for attempt in attempts], ["state"])


@transactional
def record_results(results: Sequence[Result], now: datetime) -> None:
    """Close the attempts, release their limits and queue their retries, all or nothing."""
    by_token = {result.token: result for result in results}
    locked, attempts = _lock(by_token)
    changed, runs = [], []
    for attempt in attempts:
        result = by_token[attempt.token]
        if attempt.finished_at is None:
            runs.append(_close(attempt, result))
        elif attempt.is_unheard_of and result.ending != "lost":
            _record_late(attempt, result)
        else:
            continue
        _take_measures(attempt, result)
        changed.append(attempt)
    bulk.update(changed, _ATTEMPT_FIELDS + _MEASURES)
    bulk.update(runs, _RUN_FIELDS)
    queue.enqueue([run for run in runs if run.state == RunState.QUEUED], locked, now)


def _lock(tokens: Collection[str]) -> tuple[LockedLimits, list[Attempt]]:
    attempts = Attempt.objects.filter(token__in=list(tokens))
    limit_of = dict(attempts.values_list("run", "run__limit"))
    locked = limits.lock(limit_of.values())
    list(Run.objects.select_for_update().filter(pk__in=limit_of).order_by("pk").values_list("pk"))
    return locked, list(attempts.select_related("run__definition"))


def _close(attempt: Attempt, result: Result) -> Run:
    run: Run = attempt.run
    verdict = judge(result, run)
    attempt.state, attempt.cause, attempt.reason = verdict
    attempt.started_at = max(attempt.started_at, result.started_at or attempt.started_at)
    attempt.finished_at = max(attempt.started_at, result.finished_at)
    if attempt.number == 1:
        run.started_at = attempt.started_at
    spec = run.definition.spec
    if verdict.state not in (RunState.FAILED, RunState.CRASHED) or attempt.number > spec.retries:
        _finish(run, verdict, attempt.finished_at)
    elif run.wanted == Wanted.STOPPED:
        _finish(run, Verdict(RunState.STOPPED, run.cause, run.reason), attempt.finished_at)
    elif run.task.deleted_at:
        reason = f"{verdict.reason}; not retried, as its task was deleted"
        _finish(run, verdict._replace(reason=reason), attempt.finished_at)
    else:
        run.state = RunState.PAUSED if run.wanted == Wanted.PAUSED else RunState.QUEUED
        delay = spec.delay_after(attempt.number)
        run.not_before = attempt.finished_at + delay if delay else None
    return run


def _finish(run: Run, verdict: Verdict, at: datetime) -> None:
    run.state, run.cause, run.reason = verdict
    run.finished_at = at


def _record_late(attempt: Attempt, result: Result) -> None:
    """Show the result on its crashed attempt. A success also cancels a retry not yet started."""
    verdict = judge(result, attempt.run)
    attempt.late_result = f"{verdict.state}: {verdict.reason}"
    if verdict.state != RunState.SUCCEEDED or attempt.run.is_finished:
        return
    if attempt.run.attempt_count == attempt.number:
        QueueEntry.objects.filter(pk=attempt.run_id).delete()
        reason = f"{verdict.reason}, as its node reported after it had been given up"
        _finish(attempt.run, Verdict(verdict.state, Cause.EXIT_CODE, reason), result.finished_at)
        bulk.update([attempt.run], _RUN_FIELDS)


def _take_measures(attempt: Attempt, result: Result) -> None:
    if result.ending == "lost":
        return
    for field in _MEASURES:
        setattr(attempt, field, getattr(result, field))
    if result.last_notice:
        attempt.log_chunks = (result.log_chunks or 0) + 1
        notice = LogChunk(
            attempt=attempt,
            seq=attempt.log_chunks,
            at=result.finished_at,
            stream=Stream.SYSTEM,
            text=result.last_notice,
        )
        LogChunk.objects.bulk_create([notice], ignore_conflicts=True)
