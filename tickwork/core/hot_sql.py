"""The queries that every run and every poll makes, written out.

Building one with the ORM takes several times as long as the database takes to answer it. These
only fetch and lock: the rules are with their callers.
"""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import BooleanField, DateTimeField

from tickwork.core.database import read_instant
from tickwork.core.models import Attempt, Definition, Run
from tickwork.core.models.fields import JsonField


class Candidate(NamedTuple):
    """These compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    limit_id: int | None


def _rows(sql: str, *values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall()) if cursor.description else []


def _list(values: Collection[object]) -> str:
    return f"({', '.join(['%s'] * len(values)) or 'NULL'})"


def _for_update(*, skip_locked: bool = False) -> str:
    if connection.vendor != "mysql":
        return ""  # On SQLite the transaction has locked everything.
    return " FOR UPDATE SKIP LOCKED" if skip_locked else " FOR UPDATE"


def node_takes_runs(node_id: int, incarnation: str, *, lock: bool) -> bool:
    sql = (
        "SELECT 1 FROM tickwork_node WHERE id = %s AND incarnation = %s AND state = 'alive' "
        "AND NOT drained AND NOT EXISTS (SELECT 1 FROM tickwork_hold)"
    )
    return bool(_rows(sql + (_for_update() if lock else ""), node_id, incarnation))


def any_ready(targets: Sequence[str], users: Sequence[str]) -> bool:
    sql = (
        "SELECT 1 FROM tickwork_queueentry "
        f"WHERE stage = 'ready' AND target IN {_list(targets)} AND `user` IN {_list(users)} LIMIT 1"
    )
    return bool(_rows(sql, *targets, *users))


def lock_first_ready(
    target: str, users: Sequence[str], avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    avoid = f"AND (limit_id IS NULL OR limit_id NOT IN {_list(avoided_limits)})"
    sql = (
        "SELECT `rank`, due_at, run_id, limit_id FROM tickwork_queueentry "
        f"WHERE stage = 'ready' AND target = %s AND `user` IN {_list(users)} "
        f"{avoid if avoided_limits else ''} ORDER BY `rank`, due_at, run_id LIMIT %s"
    )
    found = _rows(sql + _for_update(skip_locked=True), target, *users, *avoided_limits, count)
    return [Candidate(rank, read_instant(due), run, limit) for rank, due, run, limit in found]


def capped_limits(limit_ids: Collection[int]) -> set[int]:
    sql = f"SELECT id FROM tickwork_limit WHERE id IN {_list(limit_ids)} AND capacity IS NOT NULL"
    return {pk for (pk,) in _rows(sql, *limit_ids)}


def lock_limits(limit_ids: Collection[int], *, skip_locked: bool) -> dict[int, int | None]:
    sql = f"SELECT id, capacity FROM tickwork_limit WHERE id IN {_list(limit_ids)} ORDER BY id"
    return dict(_rows(sql + _for_update(skip_locked=skip_locked), *limit_ids))


def lock_runs(run_ids: Collection[int]) -> None:
    sql = f"SELECT id FROM tickwork_run WHERE id IN {_list(run_ids)} ORDER BY id"
    _rows(sql + _for_update(), *run_ids)


def mark_running(run_ids: Collection[int], now: datetime) -> None:
    _rows(f"DELETE FROM tickwork_queueentry WHERE run_id IN {_list(run_ids)}", *run_ids)
    sql = (
        "UPDATE tickwork_run SET state = 'running', reason = '', attempt_count = attempt_count + 1,"
        f" started_at = COALESCE(started_at, %s) WHERE id IN {_list(run_ids)}"
    )
    _rows(sql, connection.ops.adapt_datetimefield_value(now), *run_ids)


def owners_of(tokens: Collection[str]) -> list[tuple[int, int | None, int | None]]:
    """The run of each of these attempts, with its parent and its limit."""
    sql = (
        "SELECT r.id, r.parent_id, r.limit_id FROM tickwork_attempt a "
        f"JOIN tickwork_run r ON r.id = a.run_id WHERE a.token IN {_list(tokens)}"
    )
    return _rows(sql, *tokens)


def runs_by_id(run_ids: Collection[int]) -> dict[int, Run]:
    """Each with its definition."""
    runs = _load(Run, "id", run_ids)
    definitions = {d.pk: d for d in _load(Definition, "id", {run.definition_id for run in runs})}
    for run in runs:
        run.definition = definitions[run.definition_id]
    return {run.pk: run for run in runs}


def attempts_by_token(tokens: Collection[str]) -> list[Attempt]:
    """Each with its run and definition."""
    attempts: list[Attempt] = _load(Attempt, "token", tokens)
    runs = runs_by_id({attempt.run_id for attempt in attempts})
    for attempt in attempts:
        attempt.run = runs[attempt.run_id]
    return attempts


def _load(model: Any, column: str, keys: Collection[object]) -> list[Any]:
    select, names, readers = _layout(model)
    loaded = []
    for row in map(list, _rows(f"{select} WHERE {column} IN {_list(keys)} ORDER BY id", *keys)):
        for index, read in readers:
            row[index] = None if row[index] is None else read(row[index])
        loaded.append(model.from_db(DEFAULT_DB_ALIAS, names, row))
    return loaded


@cache
def _layout(model: Any) -> tuple[str, list[str], list[tuple[int, Callable[[Any], Any]]]]:
    """How to select a model's columns, their names, and what reads those that need it."""
    fields = model._meta.concrete_fields
    readers: list[tuple[int, Callable[[Any], Any]]] = []
    for index, field in enumerate(fields):
        if isinstance(field, DateTimeField):
            readers.append((index, read_instant))
        elif isinstance(field, BooleanField):
            readers.append((index, bool))
        elif isinstance(field, JsonField):
            readers.append((index, field.from_db_value))
    columns = ", ".join(f"`{field.column}`" for field in fields)
    return f"SELECT {columns} FROM {model._meta.db_table}", [f.attname for f in fields], readers
