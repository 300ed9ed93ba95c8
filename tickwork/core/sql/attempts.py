"""Runs and their attempts."""

import json
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from tickwork.core.db.database import read_instant
from tickwork.core.db.indexes import hint
from tickwork.core.db.row_shapes import shape_of
from tickwork.core.models import Attempt, Run
from tickwork.core.models.runs import UNFINISHED
from tickwork.core.queueing.demands import Amount, Demand
from tickwork.core.sql.statements import (
    fetch,
    id_set,
    instant,
    is_mysql,
    ordered_join,
    placeholders,
    send,
)

_OWNERS = (
    "r.id, r.parent_id, r.limit_id, "
    "(SELECT capacity FROM tickwork_limit l WHERE l.id = r.limit_id) IS NULL"
)
_UNFINISHED = f"({', '.join(repr(state.value) for state in UNFINISHED)})"


class Owners(NamedTuple):
    """All that must be known of a run to lock it."""

    run_id: int
    parent_id: int | None
    limit_id: int | None
    seems_uncapped: bool = False  # Read without a lock.


def wanted_of_node(node_id: int, incarnation: str) -> dict[str, str]:
    """The wanted state of each open attempt's run, by the attempt's token."""
    sql = (
        f"SELECT a.token, r.wanted FROM tickwork_node n {ordered_join()} tickwork_attempt a "
        f"{hint('attempts_by_end')} {ordered_join()} tickwork_run r WHERE n.id = %s "
        "AND n.incarnation = %s AND a.finished_at IS NULL AND a.node_id = n.id AND r.id = a.run_id"
    )
    return dict(fetch(sql, node_id, incarnation))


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
        f"UNION {select} a.id IN {placeholders(attempt_ids)}"
    )
    return [
        (pk, project, read_instant(start), end and read_instant(end), Amount(*amount))
        for pk, project, start, end, *amount in fetch(sql, node_id, *attempt_ids)
    ]


def open_demands(project_ids: Collection[int]) -> list[tuple[int, bool, Demand]]:
    """The project of each open attempt, whether it is a parent's, and what it holds."""
    # With `+ 0`, the project's index cannot lead the query through all of its history.
    sql = (
        "SELECT r.project_id, a.node_id, a.millicpus, a.memory, a.locks FROM tickwork_attempt a "
        "JOIN tickwork_run r ON r.id = a.run_id + 0 "
        f"WHERE a.finished_at IS NULL AND r.project_id + 0 IN {placeholders(project_ids)}"
    )
    rows = fetch(sql, *project_ids)
    return [(project, node is None, Demand.read(*demand)) for project, node, *demand in rows]


def open_attempts_by_limit(limit_ids: Collection[int]) -> dict[int, int]:
    """By way of each limit's task, so that what else is executing costs nothing."""
    sql = (
        "SELECT t.limit_id, COUNT(*) - COUNT(a.finished_at) FROM tickwork_task t "
        f"{ordered_join()} tickwork_run r {hint('runs_of_task_by_state')} "
        f"{ordered_join()} tickwork_attempt a "
        f"WHERE t.limit_id IN {id_set(limit_ids)} AND r.task_id = t.id "
        "AND r.state IN ('running', 'paused') AND r.limit_id = t.limit_id "
        "AND a.run_id = r.id AND a.number = r.attempt_count GROUP BY t.limit_id"
    )
    return dict(fetch(sql))


def open_attempts_by_node() -> list[tuple[int, int, Amount]]:
    """Each node's id, how many it has, and what they reserve."""
    sql = (
        "SELECT node_id, COUNT(*), SUM(millicpus), SUM(memory) FROM tickwork_attempt "
        "WHERE finished_at IS NULL GROUP BY node_id"
    )
    return [(node, runs, Amount(int(cpus), int(memory))) for node, runs, cpus, memory in fetch(sql)]


def lock_runs(run_ids: Collection[int]) -> None:
    """The locks are held by the time that the next statement runs."""
    if is_mysql():
        send(f"SELECT id FROM tickwork_run WHERE id IN {id_set(run_ids)} ORDER BY id FOR UPDATE")


def mark_running(run_ids: Collection[int], now: datetime) -> None:
    sql = (
        "UPDATE tickwork_run SET state = 'running', reason = '', attempt_count = attempt_count + 1,"
        f" started_at = COALESCE(started_at, %s) WHERE id IN {id_set(run_ids)}"
    )
    send(sql, instant(now))


def owners_of_attempts(tokens: Collection[str]) -> dict[int, Owners]:
    """By the id of each attempt that has one of these tokens."""
    sql = (
        f"SELECT a.id, {_OWNERS} FROM tickwork_attempt a {ordered_join()} "
        f"tickwork_run r WHERE a.token IN {placeholders(tokens)} AND r.id = a.run_id"
    )
    return {row[0]: Owners(*row[1:]) for row in fetch(sql, *tokens)}


def dependants_of(upstream_ids: Collection[int]) -> list[tuple[int, Owners]]:
    """Each edge from these runs: where it starts, and the run that waits at its end."""
    sql = (
        f"SELECT e.upstream_id, {_OWNERS} FROM tickwork_edge e {ordered_join()} "
        f"tickwork_run r WHERE e.upstream_id IN {id_set(upstream_ids)} AND r.id = e.run_id"
    )
    return [(row[0], Owners(*row[1:])) for row in fetch(sql)]


def outputs_before(run_ids: Collection[int]) -> list[tuple[str, dict[str, str]]]:
    """The step's name and the outputs of each run that these come after, in the order of ids."""
    sql = (
        f"SELECT r.step, r.outputs FROM tickwork_edge e {ordered_join()} tickwork_run r "
        f"WHERE e.run_id IN {id_set(run_ids)} AND r.id = e.upstream_id AND r.outputs <> '' "
        "ORDER BY e.run_id, e.upstream_id"
    )
    return [(step, json.loads(outputs)) for step, outputs in fetch(sql)]


def progress_of_parents(parent_ids: Collection[int]) -> list[tuple[int, bool, str]]:
    """Each one's id, whether a child of it has yet to end, and its wanted state."""
    # From the last child backwards, as that one is the most likely to be unfinished.
    unfinished = (
        f"SELECT c.id FROM tickwork_run c {hint('runs_of_parent')} "
        f"WHERE c.parent_id = p.id AND c.state IN {_UNFINISHED} ORDER BY c.id DESC LIMIT 1"
    )
    select = f"SELECT p.id, ({unfinished}) IS NOT NULL, p.wanted FROM tickwork_run p"
    return fetch(f"{select} WHERE p.id IN {id_set(parent_ids)} ORDER BY p.id") if parent_ids else []


def attempts_with_runs(attempt_ids: Collection[int]) -> list[Attempt]:
    """Attempts of one run share it."""
    of_run, of_attempt = shape_of(Run), shape_of(Attempt)
    sql = (
        f"SELECT {of_run.columns_as('r')}, {of_attempt.columns_as('a')} FROM tickwork_attempt a "
        f"{ordered_join()} tickwork_run r WHERE a.id IN {id_set(attempt_ids)} AND r.id = a.run_id "
        "ORDER BY a.id"
    )
    runs: dict[int, Run] = {}
    attempts = []
    for row in fetch(sql) if attempt_ids else ():
        attempts.append(attempt := of_attempt.read(row[of_run.width :]))
        attempt.run = runs.setdefault(attempt.run_id, of_run.read(row[: of_run.width]))
    return attempts
