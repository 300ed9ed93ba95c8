"""The queries that every run and every poll makes, written out.

Building one with the ORM takes several times as long as the database takes to answer it. These
only fetch and lock: the rules are with their callers.
"""

import json
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import BooleanField, DateTimeField

from tickwork.core import compatibility, later_fields
from tickwork.core.database import batches, read_instant
from tickwork.core.demands import Amount, Demand
from tickwork.core.models import Attempt, Definition, Project, Run, Task, Token
from tickwork.core.models.fields import JsonField


class Candidate(NamedTuple):
    """These compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    limit_id: int | None
    is_plain: bool = True  # Whether only its task's limit stands between it and a free slot.


class Ready(NamedTuple):
    """An entry that was read without a lock. These too compare in the queue's order."""

    rank: int
    due_at: datetime
    run_id: int
    lane: str
    limit_id: int | None
    target: str
    user: str
    demand: Demand

    @property
    def place(self) -> tuple[int, datetime, int]:
        return self.rank, self.due_at, self.run_id


class Contender(NamedTuple):
    """A project that has ready runs."""

    project_id: int
    weight: int
    gate_id: int | None
    wants_locks: bool
    is_lone: bool
    quotas: tuple[int | None, float | None, int | None]


_IS_LONE = (
    "(SELECT COUNT(*) = 1 AND COUNT(max_running) + COUNT(max_cpus) + COUNT(max_memory) = 0 "
    "FROM tickwork_project)"
)
_IN_ORDER = "`rank`, due_at, run_id"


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


def _entries_by(index: str) -> str:
    """Left to choose, a planner whose statistics are old may walk a long line."""
    hint = f"FORCE INDEX ({index})" if connection.vendor == "mysql" else f"INDEXED BY {index}"
    return f"tickwork_queueentry {hint}"


def _is_ready() -> str:
    """The condition for an entry that is ready, and whose definition this release can read."""
    if not (avoided := ", ".join(map(str, later_fields.avoided()))):
        return "stage = 'ready'"
    runs = f"SELECT 1 FROM tickwork_run r WHERE r.id = run_id AND definition_id IN ({avoided})"
    return f"stage = 'ready' AND NOT EXISTS ({runs})"


def offer_of_node(node_id: int, incarnation: str, *, lock: bool) -> Amount | None:
    sql = (
        "SELECT cpus, memory FROM tickwork_node WHERE id = %s AND incarnation = %s "
        "AND state = 'alive' AND NOT drained AND NOT EXISTS (SELECT 1 FROM tickwork_hold) "
        "AND NOT EXISTS "
        "(SELECT 1 FROM tickwork_schema WHERE %s NOT BETWEEN oldest_served AND version)"
    )
    values = node_id, incarnation, compatibility.VERSION
    found = _rows(sql + (_for_update() if lock else ""), *values)
    return Amount.of(*found[0]) if found else None


def any_ready(targets: Sequence[str], users: Sequence[str]) -> bool:
    sql = (
        "SELECT 1 FROM tickwork_queueentry "
        f"WHERE {_is_ready()} AND target IN {_list(targets)} AND `user` IN {_list(users)} LIMIT 1"
    )
    return bool(_rows(sql, *targets, *users))


def lock_first_ready(
    target: str, users: Sequence[str], avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    is_plain = f"millicpus = 0 AND memory = 0 AND locks = '' AND {_IS_LONE}"
    where = f"target = %s AND `user` IN {_list(users)}"
    return _lock_first("claim_order", is_plain, where, [target, *users], avoided_limits, count)


def lock_first_of_lane(
    project_id: int, lane: str, avoided_limits: Collection[int], count: int
) -> list[Candidate]:
    where = "project_id = %s AND lane = %s"
    return _lock_first("lane_order", "0", where, [project_id, lane], avoided_limits, count)


def _lock_first(
    index: str, is_plain: str, where: str, values: list[Any], avoided: Collection[int], count: int
) -> list[Candidate]:
    avoid = f"AND (limit_id IS NULL OR limit_id NOT IN {_list(avoided)})" if avoided else ""
    sql = (
        f"SELECT {_IN_ORDER}, limit_id, {is_plain} FROM {_entries_by(index)} "
        f"WHERE {_is_ready()} AND {where} {avoid} ORDER BY {_IN_ORDER} LIMIT %s"
    )
    found = _rows(sql + _for_update(skip_locked=True), *values, *avoided, count)
    return [Candidate(rank, read_instant(due), *rest) for rank, due, *rest in found]


def contenders(first_lane_with_locks: str) -> list[Contender]:
    ready = f"SELECT 1 FROM {_entries_by('lane_order')} WHERE project_id = p.id AND stage = 'ready'"
    sql = (
        f"SELECT p.id, weight, g.id, {_IS_LONE}, max_running, max_cpus, max_memory "
        "FROM tickwork_project p LEFT JOIN tickwork_limit g ON g.project_id = p.id "
        f"WHERE ({ready} LIMIT 1) IS NOT NULL"
    )
    if not (rows := _rows(sql)):
        return []
    # With the ids written out, each is a range of the index. A subquery would walk the other lanes.
    ids = [row[0] for row in rows]
    one = ready.replace("p.id", "%s") + " AND lane >= %s LIMIT 1"
    wants_locks = [
        answer
        for batch in batches(ids)
        for answer in _rows(
            f"SELECT {', '.join([f'({one})'] * len(batch))}",
            *(value for pk in batch for value in (pk, first_lane_with_locks)),
        )[0]
    ]
    return [
        Contender(pk, weight, gate, bool(wants), bool(is_lone), (runs, cpus, memory))
        for (pk, weight, gate, is_lone, runs, cpus, memory), wants in zip(
            rows, wants_locks, strict=True
        )
    ]


def first_ready_of_project(project_id: int, count: int) -> list[Ready]:
    return _ready("project_order", f"ORDER BY {_IN_ORDER}", project_id, count)


def ready_by_lane(project_id: int, first_lane: str, count: int) -> list[Ready]:
    rest = f"AND lane >= %s ORDER BY lane, {_IN_ORDER}"
    return _ready("lane_order", rest, project_id, first_lane, count)


def _ready(index: str, rest: str, *values: Any) -> list[Ready]:
    sql = (
        f"SELECT {_IN_ORDER}, lane, limit_id, target, `user`, millicpus, memory, locks "
        f"FROM {_entries_by(index)} WHERE project_id = %s AND {_is_ready()} {rest} LIMIT %s"
    )
    return [
        Ready(rank, read_instant(due), run, lane, limit, target, user, Demand.read(*demand))
        for rank, due, run, lane, limit, target, user, *demand in _rows(sql, *values)
    ]


def stays(
    node_id: int, attempt_ids: Collection[int]
) -> list[tuple[int, int, datetime, datetime | None, Amount]]:
    """The node's open attempts and these others: id, project, start, end and what each reserves."""
    select = (
        "SELECT a.id, r.project_id, a.started_at, a.finished_at, a.millicpus, a.memory "
        "FROM tickwork_attempt a JOIN tickwork_run r ON r.id = a.run_id WHERE"
    )
    sql = (
        f"{select} a.finished_at IS NULL AND a.node_id = %s "
        f"UNION {select} a.id IN {_list(attempt_ids)}"
    )
    return [
        (pk, project, read_instant(start), end and read_instant(end), Amount(*amount))
        for pk, project, start, end, *amount in _rows(sql, node_id, *attempt_ids)
    ]


def open_demands(project_ids: Collection[int]) -> list[tuple[int, bool, Demand]]:
    """The project of each open attempt, whether it is a parent's, and what it holds."""
    # With `+ 0`, the project's index cannot lead the query through all of its history.
    sql = (
        "SELECT r.project_id, a.node_id, a.millicpus, a.memory, a.locks FROM tickwork_attempt a "
        "JOIN tickwork_run r ON r.id = a.run_id + 0 "
        f"WHERE a.finished_at IS NULL AND r.project_id + 0 IN {_list(project_ids)}"
    )
    rows = _rows(sql, *project_ids)
    return [(project, node is None, Demand.read(*demand)) for project, node, *demand in rows]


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


def token_by_digest(digest: str) -> Token | None:
    return next(iter(_load(Token, "digest", [digest])), None)


def project_by_name(name: str) -> Project | None:
    if project := next(iter(_load(Project, "name", [name])), None):
        project.groups = project.groups and json.loads(project.groups)
        project.users = project.users and json.loads(project.users)
    return project


def lock_tasks(project_id: int, names: Collection[str]) -> list[Task]:
    """Those that exist, each with its definition."""
    select, columns, readers = _layout(Task)
    where = f"project_id = %s AND name IN {_list(names)} AND deleted_at IS NULL"
    tasks = []
    for row in map(
        list, _rows(f"{select} WHERE {where} ORDER BY id{_for_update()}", project_id, *names)
    ):
        for index, read in readers:
            row[index] = None if row[index] is None else read(row[index])
        tasks.append(Task.from_db(DEFAULT_DB_ALIAS, columns, row))
    definitions = {d.pk: d for d in _load(Definition, "id", {task.definition_id for task in tasks})}
    for task in tasks:
        task.definition = definitions[task.definition_id]
    return tasks
