"""Tasks, their definitions and their limits."""

from collections.abc import Collection, Sequence
from datetime import datetime

from tickwork.core.db.database import batches, read_instant
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Definition, Run, Task
from tickwork.core.sql import compatibility, limits
from tickwork.core.sql.definition_cache import remembered
from tickwork.core.sql.limits import LockedLimits
from tickwork.core.sql.rows import load, rows_of
from tickwork.core.sql.statements import (
    FITS_SCHEMA,
    fetch,
    for_update,
    id_set,
    instant,
    placeholders,
)
from tickwork.spec import forward_compat


def next_moment() -> datetime | None:
    sql = "SELECT MIN(next_at) FROM tickwork_task UNION ALL SELECT MIN(not_before) FROM "
    moments = fetch(sql + "tickwork_queueentry")
    return min((read_instant(moment) for (moment,) in moments if moment), default=None)


def lock_due_tasks(now: datetime, count: int) -> list[int]:
    """The longest overdue first, of those whose definition this release can read."""
    avoided = forward_compat.avoided()
    avoid = f"AND definition_id NOT IN {id_set(avoided)}" if avoided else ""
    due = f"SELECT id FROM tickwork_task WHERE next_at <= %s AND {FITS_SCHEMA} {avoid}"
    sql = f"{due} ORDER BY next_at LIMIT {count:d}{for_update(skip_locked=True)}"
    return [pk for (pk,) in fetch(sql, instant(now), compatibility.VERSION)]


def lock_tasks(project_id: int, names: Collection[str]) -> list[Task]:
    """Those that exist, each with its definition."""
    where = f"project_id = %s AND name IN {placeholders(names)} AND deleted_at IS NULL"
    tasks = list(map(shape_of(Task).read, rows_of(Task, where, project_id, *names, lock=True)))
    add_definitions(tasks)
    return tasks


def lock_limits_of(tasks: Collection[Task]) -> LockedLimits:
    """For queueing runs of locked tasks. Results of a task with no cap need not wait for that."""
    uncapped = {task.limit_id for task in tasks if task.spec.concurrency is None}
    return limits.lock_capped((task.limit_id for task in tasks), uncapped)


def _definitions_by_id(ids: Collection[int]) -> dict[int, Definition]:
    return remembered(ids, lambda lacking: load(Definition, lacking))


def steps_of(definition_id: int) -> list[Definition]:
    """Load the steps' definitions through the cache, where their claims will mostly find them."""
    ids = fetch(f"SELECT id FROM tickwork_definition WHERE workflow_id = {definition_id:d}")
    return list(_definitions_by_id([pk for (pk,) in ids]).values())


def add_definitions(owners: Collection[Run] | Collection[Task]) -> None:
    definitions = _definitions_by_id({owner.definition_id for owner in owners})
    for owner in owners:
        owner.definition = definitions[owner.definition_id]


def subjects_in_trouble(subjects: Sequence[str]) -> set[str]:
    """Those of these that have an ongoing alert."""
    sql = "SELECT subject FROM tickwork_alert WHERE ongoing = 1 AND subject IN "
    return {
        found
        for batch in batches(subjects)
        for (found,) in fetch(sql + placeholders(batch), *batch)
    }
