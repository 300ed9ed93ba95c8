"""What a node reports of its attempts. A late or repeated report changes nothing it should not.

Where a `node_id` is given, reports on the attempts of other nodes are ignored.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

from tickwork.core.db.database import transactional
from tickwork.core.models import Attempt, Cause, LogChunk, RunState, Stream
from tickwork.core.runs import closing
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.ending import end_runs
from tickwork.core.runs.outcomes import Outcome, Result, classify
from tickwork.core.runs.workflows import parents
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import bulk, locking
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql.attempts import Owners
from tickwork.core.sql.limits import LockedLimits
from tickwork.protocol import StatusUpdate


@transactional
def record_status_updates(conditions: Sequence[StatusUpdate], node_id: int | None = None) -> None:
    by_token = {condition.token: condition for condition in conditions}
    _, found = _lock(attempt_sql.owners_of_attempts(by_token, node_id))
    attempts = [attempt for attempt in found if attempt.finished_at is None]
    for attempt in attempts:
        condition = by_token[attempt.token]
        attempt.run.state = attempt.state = (
            RunState.PAUSED if condition.paused else RunState.RUNNING
        )
        attempt.progress, attempt.progress_note = condition.progress, condition.progress_note
    runs = [attempt.run for attempt in attempts]
    bulk.update(attempts, ["state", "progress", "progress_note"])
    bulk.update(runs, ["state"])
    parents.show_pauses(parents.ids_of(runs))


@transactional
def record_results(
    results: Sequence[Result],
    now: datetime,
    node_id: int | None = None,
    owners: Mapping[int, Owners] | None = None,  # By attempt, if the caller knows them all.
) -> None:
    """Close the attempts and do all that follows from it, all or nothing."""
    changes = _close_attempts(results, node_id, owners)
    locked_parents = parents.ids_of(attempt.run for attempt in changes.attempts)
    end_runs(changes, now, locked_parents=locked_parents)
    paused = [run for run in changes.continuing if run.state == RunState.PAUSED]
    parents.show_pauses(parents.ids_of(paused))


@transactional
def record_alone(result: Result, now: datetime, node_id: int | None = None) -> None:
    """A last resort that frees the attempt's slot and limit. A monitor repairs the rest."""
    end_runs(_close_attempts([result], node_id), now, cascade=False)


def _close_attempts(
    results: Sequence[Result], node_id: int | None, owners: Mapping[int, Owners] | None = None
) -> Changes:
    by_token = {result.token: result for result in results}
    locked, attempts = _lock(owners or attempt_sql.owners_of_attempts(by_token, node_id))
    changes = Changes(limits=locked)
    for attempt in attempts:
        result = by_token[attempt.token]
        if attempt.finished_at is None:
            closing.close(attempt, result, changes)
        elif attempt.is_unheard_of and result.ending != "lost":
            _record_late(attempt, result, changes)
        else:
            continue
        _take_measures(attempt, result)
    return changes


def _lock(owners: Mapping[int, Owners]) -> tuple[LockedLimits, list[Attempt]]:
    locked = locking.lock_owners(owners.values())
    locking.lock_rows({each.run_id for each in owners.values()})
    attempts = attempt_sql.attempts_with_runs(owners)
    task_sql.add_definitions([attempt.run for attempt in attempts])
    return locked, attempts


def _record_late(attempt: Attempt, result: Result, changes: Changes) -> None:
    """Show the result on its crashed attempt. A success cancels a retry that has not started."""
    run = attempt.run
    outcome = classify(result, run)
    attempt.late_result = f"{outcome.state}: {outcome.reason}"
    changes.attempts.append(attempt)
    awaits_retry = not run.is_finished and run.attempt_count == attempt.number
    if outcome.state == RunState.SUCCEEDED and awaits_retry:
        reason = f"{outcome.reason}, as its node reported after it had been given up"
        run.outputs = result.outputs
        success = Outcome(outcome.state, Cause.EXIT_CODE, reason)
        changes.ends.append(End(run, success, result.finished_at))


def _take_measures(attempt: Attempt, result: Result) -> None:
    if result.ending == "lost":
        return
    for field in closing.MEASURES:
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
