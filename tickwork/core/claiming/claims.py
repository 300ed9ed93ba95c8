"""A node takes ready runs, a batch at a time. A claim never waits for another claim.

Its round trips to the database are bounded, however many projects, tasks, locks and quotas there
are. Where it would need more, it takes what is certain and sets `ClaimState.stopped_short`.
"""

import secrets
from datetime import datetime, timedelta

from tickwork.core.claiming import snapshot
from tickwork.core.claiming.redis_locks import RedisLocks
from tickwork.core.claiming.request import ClaimRequest
from tickwork.core.claiming.selection import Selection
from tickwork.core.db import activity
from tickwork.core.db.database import retrying, transactional
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Attempt, Run, Stage
from tickwork.core.runs import children, pins
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import bulk, limits
from tickwork.core.sql import queue as queue_sql
from tickwork.core.sql import tasks as task_sql
from tickwork.core.sql.queue import Candidate
from tickwork.spec import forward_compat
from tickwork.spec.kinds import RunKind
from tickwork.spec.resources import ResourceRequest

MOST_RUNS = 50  # This many attempts fit one insert, even with all the locks that a run may name.


@retrying
def has_work(request: ClaimRequest) -> bool:
    """Check without a transaction, which on SQLite would lock the whole database."""
    return queue_sql.any_ready(request.targets, request.entry_users)


@transactional
def claim(
    request: ClaimRequest,
    room: int,
    redis_locks: RedisLocks,
    now: datetime,
    *,
    may_wait: bool = True,
) -> list[Attempt]:
    """Open up to `room` attempts. The caller starts them, then releases the Redis locks.

    A transaction that has locked runs may not wait for its node's row, which comes before them.
    """
    if not (found := snapshot.for_slots(request, may_wait=may_wait)):
        request.state.stopped_short = not may_wait
        return []
    attempts = _take(request, found, room, redis_locks, now, of_parents=False)
    pins.choose_scripts(attempts)
    pins.record_bundles(attempts)
    for attempt in attempts:
        attempt.node_id = request.session_id.node_id
    bulk.insert(attempts)
    request.state.shares.watch(attempt.pk for attempt in attempts)
    return attempts


@transactional
def open_parents(
    request: ClaimRequest, room: int, redis_locks: RedisLocks, now: datetime
) -> list[Attempt]:
    """Open the attempts of up to `room` workflows or broadcasts, and create their children."""
    if not (found := snapshot.for_parents(request)):
        request.state.stopped_short = False
        return []
    attempts = _take(request, found, room, redis_locks, now, of_parents=True)
    for attempt in attempts:
        spec = attempt.run.definition.spec
        if spec.timeout and attempt.run.kind is RunKind.WORKFLOW:
            attempt.times_out_at = now + timedelta(seconds=spec.timeout)
        attempt.log_chunks = 0
    bulk.insert(attempts)
    for attempt in attempts:
        task = attempt.run.definition.task_name
        activity.note_once_committed(
            "Attempt started", run=attempt.run_id, attempt=attempt.number, task=task
        )
        children.create(attempt, now)
    return attempts


def _take(
    request: ClaimRequest,
    found: snapshot.Snapshot,
    room: int,
    redis_locks: RedisLocks,
    now: datetime,
    *,
    of_parents: bool,
) -> list[Attempt]:
    """Take runs out of the queue; return an unsaved attempt for each."""
    state, most = request.state, min(room, MOST_RUNS)
    state.stopped_short = False
    candidates = Selection(request, found, most, redis_locks, now, of_parents=of_parents).lock()
    state.stopped_short |= len(candidates) == MOST_RUNS < room
    runs, overfull = _within_limits(candidates, redis_locks)
    if overfull:
        # Their limit is full, so the ending that frees it will let them in again.
        queue_sql.move_entries(overfull, Stage.PARKED)
    task_sql.add_definitions(runs)
    unknown = [run for run in runs if not forward_compat.is_known(run.definition)]
    state.stopped_short |= bool(overfull or unknown)  # The next claim passes all of these by.
    if overfull or unknown or not runs:
        return []
    attempt_sql.add_ancestors(runs)
    attempt_sql.mark_running(runs, now)
    queue_sql.remove_entries([run.pk for run in runs])
    return [_new_attempt(run, now) for run in runs]


def _new_attempt(run: Run, now: datetime) -> Attempt:
    resources = ResourceRequest.of(run.definition.spec, is_node_run=run.is_node_run)
    attempt = shape_of(Attempt).new(
        number=run.attempt_count, token=_new_token(now), started_at=now, **resources.columns
    )
    attempt.run = run
    return attempt


def _new_token(now: datetime) -> str:
    """It starts with the time, so that new tokens share a page of their index, however large."""
    return f"{int(now.timestamp()) % 2**32:08x}{secrets.token_hex(12)}"


def _within_limits(
    candidates: list[Candidate], redis_locks: RedisLocks
) -> tuple[list[Run], list[int]]:
    """Those that may start, and the runs whose limit is full. The rest lost the limit's lock."""
    capped = {each.run.limit_id for each in candidates if each.run.limit_id and each.is_capped}
    if not capped:
        return [each.run for each in candidates], []
    locked = limits.try_for_room(redis_locks.take(capped))
    lost = capped - locked.keys()
    redis_locks.settle(won=locked, lost=lost)
    room = limits.capped(locked)
    admitted, overfull = [], []
    for run in (each.run for each in candidates):
        limit = run.limit_id
        if limit in room:
            room[limit] -= 1
        if limit in room and room[limit] < 0:
            overfull.append(run.pk)
        elif limit not in lost:
            admitted.append(run)
    return admitted, overfull
