"""What a web process reads for all the agents that wait on it, at a cost that no backlog raises."""

import json
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from tickwork.core.db.indexes import hint
from tickwork.core.models import Stage
from tickwork.core.models.nodes import read_capabilities
from tickwork.core.sql import backlog
from tickwork.core.sql.attempts import IS_OPEN
from tickwork.core.sql.queue import entries_by
from tickwork.core.sql.statements import fetch, id_set, ordered_join, union
from tickwork.spec.resources import Resources

PAGE = 200

Place = tuple[str, str, str]  # The target, the user and the capability of a queue entry.


class AgentState(NamedTuple):
    """Of one that is alive, and was not revoked."""

    digest: str
    session: str
    takes_work: bool
    slots: int
    offer: Resources
    users: frozenset[str]
    name: str
    groups: list[str]
    capabilities: frozenset[str]
    is_unprotected: bool = False


def agent_states(node_ids: Collection[int]) -> dict[int, AgentState]:
    sql = (
        "SELECT n.id, g.name, a.digest, n.incarnation, NOT (n.drained OR n.leaving) "
        "AND NOT EXISTS (SELECT 1 FROM tickwork_hold), n.slots, n.cpus, n.memory, n.allowed_users, "
        "n.name, n.capabilities, n.isolates_tasks OR n.confinement <> '' "
        "FROM tickwork_node n JOIN tickwork_agent a ON a.node_id = n.id "
        "LEFT JOIN tickwork_node_groups m ON m.node_id = n.id "
        "LEFT JOIN tickwork_nodegroup g ON g.id = m.nodegroup_id "
        f"WHERE n.id IN {id_set(node_ids)} AND n.state = 'alive' AND n.revoked_at IS NULL"
    )
    states: dict[int, AgentState] = {}
    for pk, group, digest, session, takes_work, *row in fetch(sql):
        if pk not in states:
            slots, cpus, memory, users, name, listed, is_safe = row
            offer = _offer(cpus, memory)
            states[pk] = AgentState(
                digest,
                session,
                bool(takes_work),
                slots,
                offer,
                _entry_users(users),
                name,
                [],
                read_capabilities(listed),
                is_unprotected=not is_safe,
            )
        if group:
            states[pk].groups.append(group)
    return states


_offer = lru_cache(4096)(Resources.of)


@lru_cache(256)
def _entry_users(allowed: str) -> frozenset[str]:
    return frozenset(["", *json.loads(allowed)])


def wanted_by_node(node_ids: Collection[int]) -> dict[int, dict[str, str]]:
    """For each node that has open attempts, the state that each should be in, by its token."""
    sql = (
        f"SELECT a.node_id, a.token, r.wanted FROM tickwork_attempt a {hint('open_attempts')} "
        f"{ordered_join()} tickwork_run r WHERE {IS_OPEN} "
        f"AND a.node_id + 0 IN {id_set(node_ids)} AND r.id = a.run_id"
    )
    wanted: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for node_id, token, state in fetch(sql):
        wanted[node_id][token] = state
    return wanted


def used_by_node() -> dict[int, Resources]:
    """What open attempts have reserved, of each node where they have."""
    sql = (
        "SELECT node_id, SUM(millicpus), SUM(memory) "
        f"FROM tickwork_attempt {hint('attempts_by_end')} "
        "WHERE finished_at IS NULL AND (millicpus > 0 OR memory > 0) GROUP BY node_id"
    )
    return {node_id: Resources(int(cpus), int(memory)) for node_id, cpus, memory in fetch(sql)}


def first_ready() -> dict[Place, dict[int, Resources]]:
    """For every place that has ready runs, what the first of them need, by run.

    Each query skips what is left of the place in which the last one ended.
    """
    select = (
        f"SELECT target, `user`, capability, run_id, millicpus, memory "
        f"FROM {entries_by('claim_order')} WHERE stage = 'ready' AND"
    )
    pages = [
        f"{select} {after} ORDER BY target, `user`, `rank`, due_at LIMIT {PAGE}"
        for after in ("target = %s AND `user` > %s", "target > %s")
    ]
    ready: defaultdict[Place, dict[int, Resources]] = defaultdict(dict)
    rows, may_hide_others = fetch(pages[1], ""), False
    while True:
        for target, user, capability, run_id, *amount in rows:
            ready[target, user, capability][run_id] = Resources(*amount)
        if len(rows) < PAGE:
            break
        target, user = rows[-1][:2]
        may_hide_others |= any(row[2] for row in rows if tuple(row[:2]) == (target, user))
        rows = sorted(fetch(union(pages), target, user, target), key=lambda row: row[:2])[:PAGE]
    # A long line that no agent is able to take must not hide the runs behind it.
    for head in backlog.heads(stages=[Stage.READY]) if may_hide_others else ():
        ready[head.target, head.user, head.capability][head.pk] = head.demand.amount
    return ready
