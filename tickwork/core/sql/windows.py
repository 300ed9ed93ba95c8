"""The queries that each ending of an item, or of a broadcast's node run, costs."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tickwork.core.db.indexes import hint
from tickwork.core.sql.attempts import OWNERS, UNFINISHED_STATES, Owners
from tickwork.core.sql.statements import fetch, id_set, ordered_join, send


class Parent(NamedTuple):
    run_id: int
    attempt_id: int
    wanted: str
    reason: str
    window: dict[str, Any]


def parents(run_ids: Collection[int]) -> list[Parent]:
    """Those of these runs whose open attempt has a window."""
    sql = (
        "SELECT a.finished_at, r.id, a.id, r.wanted, r.reason, a.`window` FROM tickwork_run r "
        f"{ordered_join()} tickwork_attempt a WHERE r.id IN {id_set(run_ids)} "
        "AND a.run_id = r.id AND a.number = r.attempt_count ORDER BY r.id"
    )
    # As a condition, `finished_at` could lead the query through all open attempts.
    return [
        Parent._make([*row, json.loads(window)])
        for finished_at, *row, window in fetch(sql)
        if window and not finished_at
    ]


def next_in_turn(parent_id: int, after_id: int, count: int) -> list[Owners]:
    sql = (
        f"SELECT {OWNERS} FROM tickwork_run r {hint('runs_of_parent')} "
        f"WHERE r.parent_id = {parent_id:d} AND r.id > {after_id:d} AND r.waiting_for > 0 "
        f"AND r.state IN {UNFINISHED_STATES} ORDER BY r.id LIMIT {count:d}"
    )
    return [Owners(*row) for row in fetch(sql)]


def save(attempt_id: int, window: Mapping[str, Any]) -> None:
    sql = f"UPDATE tickwork_attempt SET `window` = %s WHERE id = {attempt_id:d}"
    send(sql, json.dumps(window))
