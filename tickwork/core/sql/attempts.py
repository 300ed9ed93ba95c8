"""Runs and their attempts."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tickwork.core.db.database import read_instant
from tickwork.core.db.indexes import hint
from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Attempt, Run, RunState
from tickwork.core.models.runs import UNFINISHED
from tickwork.core.sql.batch import Query
from tickwork.core.sql.events import HAS_LISTENERS
from tickwork.core.sql.rows import load
from tickwork.core.sql.statements import (
    fetch,
    id_set,
    instant,
    is_mysql,
    ordered_join,
    placeholders,
    send,
)
from tickwork.spec.resources import ResourceRequest, Resources

OWNERS = (
    "r.id, r.parent_id, r.limit_id, "
    "(SELECT capacity FROM tickwork_limit l WHERE l.id = r.limit_id) IS NULL"
)
UNFINISHED_STATES = f"({', '.join(repr(state.value) for state in UNFINISHED)})"

# With the index `open_attempts`, this passes over watched jobs, of which thousands may be running.
IS_OPEN = "a.finished_at IS NULL AND a.rid IS NULL"


class Owners(NamedTuple):
    """All that must be known of a run to lock it."""

    run_id: int
    parent_id: int | None
    limit_id: int | None
    seems_uncapped: bool = False  # Read without a lock.


class InSlot(NamedTuple):
    """An attempt that has, or had, a slot."""

    attempt_id: int
    project_id: int
    started_at: datetime
    finished_at: datetime | None
    amount: Resources


class OpenDemand(NamedTuple):
    """What an open attempt holds."""

    project_id: int
    is_parent: bool
    demand: ResourceRequest


def wanted_of_node(node_id: int, incarnation: str) -> dict[str, str]:
    """The wanted state of each open attempt's run, by the attempt's token."""
    sql = (
        f"SELECT a.token, r.wanted FROM tickwork_node n {ordered_join()} tickwork_attempt a "
        f"{hint('open_attempts')} {ordered_join()} tickwork_run r WHERE n.id = %s "
        f"AND n.incarnation = %s AND {IS_OPEN} AND a.node_id = n.id AND r.id = a.run_id"
    )
    return dict(fetch(sql, node_id, incarnation))


def in_slots(node_id: int, attempt_ids: Collection[int]) -> list[Query[InSlot]]:
    """The node's open attempts, and those of these that have ended."""
    columns = "a.id", "r.project_id", "a.started_at", "a.finished_at", "a.millicpus", "a.memory"

    def query(index: str | None, where: str) -> Query[InSlot]:
        tables = f"tickwork_attempt a {hint(index)} {ordered_join()} tickwork_run r"
        return Query(columns, f"{tables} WHERE {where} AND r.id = a.run_id", _read_in_slot)

    still_open = query("open_attempts", f"{IS_OPEN} AND a.node_id = {node_id:d}")
    ended = query(None, f"a.id IN {id_set(attempt_ids)} AND a.finished_at IS NOT NULL")
    return [still_open, ended] if attempt_ids else [still_open]


def _read_in_slot(row: Sequence[Any]) -> InSlot:
    pk, project, start, end, *amount = row
    return InSlot(pk, project, read_instant(start), end and read_instant(end), Resources(*amount))


def open_demands(project_ids: Collection[int]) -> Query[OpenDemand]:
    columns = "r.project_id", "a.node_id", "a.millicpus", "a.memory", "a.locks"
    # With `+ 0`, the project's index cannot lead the query through all of its history.
    source = (
        f"tickwork_attempt a {hint('open_attempts')} JOIN tickwork_run r ON r.id = a.run_id + 0 "
        f"WHERE {IS_OPEN} AND r.project_id + 0 IN {id_set(project_ids)}"
    )
    return Query(
        columns,
        source,
        lambda row: OpenDemand(row[0], row[1] is None, ResourceRequest.read(*row[2:])),
    )


def open_attempts_by_node() -> list[tuple[int, int, Resources]]:
    """Each node's id, how many it has, and what they reserve."""
    sql = (
        "SELECT node_id, COUNT(*), SUM(millicpus), SUM(memory) FROM tickwork_attempt a "
        f"{hint('open_attempts')} WHERE {IS_OPEN} GROUP BY node_id"
    )
    return [
        (node, runs, Resources(int(cpus), int(memory))) for node, runs, cpus, memory in fetch(sql)
    ]


def lock_runs(run_ids: Collection[int]) -> None:
    if is_mysql():
        send(f"SELECT id FROM tickwork_run WHERE id IN {id_set(run_ids)} ORDER BY id FOR UPDATE")


def mark_running(runs: Collection[Run], now: datetime) -> None:
    """Count a new attempt of these locked runs, in memory too."""
    for run in runs:
        run.state, run.reason, run.started_at = RunState.RUNNING, "", run.started_at or now
        run.attempt_count += 1
    sql = (
        "UPDATE tickwork_run SET state = 'running', reason = '', attempt_count = attempt_count + 1,"
        f" started_at = COALESCE(started_at, %s) WHERE id IN {id_set(run.pk for run in runs)}"
    )
    send(sql, instant(now))


def add_ancestors(runs: Collection[Run]) -> None:
    """In two queries at most, however deeply they are nested."""
    ancestors = load(Run, {run.parent_id for run in runs if run.parent_id})
    if higher := {parent.parent_id for parent in ancestors.values() if parent.parent_id}:
        shape = shape_of(Run)
        above = (
            f"(WITH RECURSIVE up (id) AS (SELECT id FROM tickwork_run WHERE id IN {id_set(higher)} "
            f"UNION SELECT p.parent_id FROM up {ordered_join()} tickwork_run p WHERE p.id = up.id) "
            f"SELECT id FROM up) above {ordered_join()} tickwork_run r WHERE r.id = above.id"
        )
        ancestors |= {r.pk: r for r in Query(shape.columns_of("r"), above, shape.read).fetch()}
    for run in (*runs, *ancestors.values()):
        if run.parent_id:
            run.parent = ancestors[run.parent_id]


def owners_of_attempts(tokens: Collection[str], node_id: int | None) -> dict[int, Owners]:
    """By the id of each attempt that has one of these tokens, and is on the node, if given."""
    sql = (
        f"SELECT a.id, {OWNERS} FROM tickwork_attempt a {ordered_join()} "
        f"tickwork_run r WHERE a.token IN {placeholders(tokens)} AND r.id = a.run_id"
    )
    if node_id is not None:  # With `+ 0`, only the index of tokens can lead the query.
        sql += f" AND a.node_id + 0 = {node_id:d}"
    return {row[0]: Owners(*row[1:]) for row in fetch(sql, *tokens)}


def dependants_of(upstream_ids: Collection[int]) -> list[tuple[int, Owners]]:
    """Each edge from these runs: where it starts, and the run that waits at its end."""
    sql = (
        f"SELECT e.upstream_id, {OWNERS} FROM tickwork_edge e {ordered_join()} "
        f"tickwork_run r WHERE e.upstream_id IN {id_set(upstream_ids)} AND r.id = e.run_id"
    )
    return [(row[0], Owners(*row[1:])) for row in fetch(sql)]


class Before(NamedTuple):
    run_id: int
    step: str
    outputs: dict[str, str]
    may_have_artifacts: bool  # Its own, its children's, or those of the run that it was kept from.
    files_of: int | None  # Itself or the run that it was kept from, if that has output files.


def runs_before(run_id: int) -> list[Before]:
    """The runs that this one comes after, in the order of ids."""
    sql = (
        "SELECT r.id, r.step, r.outputs, r.carries_on_id IS NOT NULL "
        "OR EXISTS (SELECT 1 FROM tickwork_artifact a WHERE a.run_id = r.id) "
        f"OR EXISTS (SELECT 1 FROM tickwork_run c {hint('runs_of_parent')} "
        "WHERE c.parent_id = r.id), "
        "(SELECT MIN(f.run_id) FROM tickwork_outputfile f WHERE f.run_id = CASE WHEN "
        "r.state = 'succeeded' AND r.attempt_count = 0 THEN r.carries_on_id ELSE r.id END) "
        f"FROM tickwork_edge e {ordered_join()} tickwork_run r "
        f"WHERE e.run_id = {run_id:d} AND r.id = e.upstream_id ORDER BY e.upstream_id"
    )
    return [
        Before(pk, step, json.loads(outputs) if outputs else {}, bool(may_have), files_of)
        for pk, step, outputs, may_have, files_of in fetch(sql)
    ]


def progress_of_parents(parent_ids: Collection[int]) -> list[tuple[int, bool, str]]:
    """Each one's id, whether a child of it has yet to end, and its wanted state."""
    # From the last child backwards, as that one is the most likely to be unfinished.
    unfinished = (
        f"SELECT c.id FROM tickwork_run c {hint('runs_of_parent')} "
        f"WHERE c.parent_id = p.id AND c.state IN {UNFINISHED_STATES} ORDER BY c.id DESC LIMIT 1"
    )
    select = f"SELECT p.id, ({unfinished}) IS NOT NULL, p.wanted FROM tickwork_run p"
    return fetch(f"{select} WHERE p.id IN {id_set(parent_ids)} ORDER BY p.id") if parent_ids else []


def attempts_with_runs(attempt_ids: Collection[int]) -> list[Attempt]:
    """Attempts of one run share one `Run` instance."""
    of_run, of_attempt = shape_of(Run), shape_of(Attempt)
    columns = ", ".join(of_run.columns_of("r") + of_attempt.columns_of("a"))
    sql = (
        f"SELECT {columns}, {HAS_LISTENERS} FROM tickwork_attempt a "
        f"{ordered_join()} tickwork_run r WHERE a.id IN {id_set(attempt_ids)} AND r.id = a.run_id "
        "ORDER BY a.id"
    )
    runs: dict[int, Run] = {}
    attempts = []
    for row in fetch(sql) if attempt_ids else ():
        attempts.append(attempt := of_attempt.read(row[of_run.width : -1]))
        attempt.run = runs.setdefault(attempt.run_id, of_run.read(row[: of_run.width]))
        attempt.run.may_have_listeners = bool(row[-1])
    return attempts
