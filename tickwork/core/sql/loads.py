"""Counting a task's unfinished runs for the planner."""

from collections.abc import Collection, Mapping
from datetime import datetime
from enum import StrEnum

from tickwork.core.db.database import batches
from tickwork.core.db.indexes import hint
from tickwork.core.sql.statements import MOST_UNIONS, fetch, id_set, instant, union


class Kind(StrEnum):
    """What an unfinished run means to its task's schedule."""

    EXECUTING = "executing"
    PAUSED = "paused"  # In the middle of an attempt.
    READY = "ready"  # Queued, with no time to wait for.
    DELAYED = "delayed"  # A scheduled run that waits out its jitter or a retry delay.
    BACKFILLING = "backfilling"  # A backfill's run with an open attempt.
    OTHER = "other"


Count = tuple[int, Kind, int]  # A task's id, and how many runs of that kind it has.

_STATES = ("running", "paused", "queued")
_HAS_OPEN_ATTEMPT = (
    "EXISTS (SELECT 1 FROM tickwork_attempt a "
    "WHERE a.run_id = r.id AND a.number = r.attempt_count AND a.finished_at IS NULL)"
)
# A broadcast counts once, and not for each of its node runs.
_KIND = f"""CASE
    WHEN shard IS NOT NULL THEN 'other'
    WHEN state = 'paused' AND NOT {_HAS_OPEN_ATTEMPT} THEN 'other'
    WHEN is_backfill THEN CASE WHEN state = 'queued' THEN 'other' ELSE 'backfilling' END
    WHEN state = 'running' THEN 'executing'
    WHEN state = 'paused' THEN 'paused'
    WHEN not_before IS NULL OR not_before <= %s THEN 'ready'
    WHEN planned_at IS NOT NULL THEN 'delayed'
    ELSE 'other' END"""


def count_first(task_ids: Collection[int], most: int, now: datetime) -> list[Count]:
    """Among the first so many runs of all these tasks."""
    sql = _count(f"task_id IN {id_set(task_ids)} AND state IN {_STATES}", most)
    return _read(sql, instant(now))


def count_each(most: Mapping[int, int], now: datetime) -> list[Count]:
    """Up to each task's own most for each state, and without those of the kind `OTHER`."""
    selects = [
        _count(f"task_id = {task:d} AND state = '{state}' AND {_KIND} <> 'other'", count)
        for task, count in most.items()
        for state in _STATES
    ]
    return [
        count
        for batch in batches(selects, MOST_UNIONS)
        for count in _read(union(batch), *[instant(now)] * 2 * len(batch))
    ]


def _count(where: str, most: int) -> str:
    runs = (
        f"SELECT task_id, {_KIND} AS kind FROM tickwork_run r {hint('runs_of_task_by_state')} "
        f"WHERE {where} LIMIT {most:d}"
    )
    return f"SELECT task_id, kind, COUNT(*) FROM ({runs}) runs GROUP BY task_id, kind"


def _read(sql: str, *values: object) -> list[Count]:
    return [(task, Kind(kind), count) for task, kind, count in fetch(sql, *values)]
