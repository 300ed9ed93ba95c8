"""Nodes and their groups."""

import json
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Node
from tickwork.core.models.nodes import read_capabilities
from tickwork.core.sql import compatibility
from tickwork.core.sql.batch import Query
from tickwork.core.sql.statements import FITS_SCHEMA, fetch, id_set
from tickwork.spec.resources import Resources

NodeInGroup = tuple[Node, str | None]


class Offer(NamedTuple):
    """What a node has to give."""

    amount: Resources
    is_unprotected: bool
    capabilities: frozenset[str]


class Profile(NamedTuple):
    """Which runs a node takes at present."""

    node_id: int
    slots: int
    groups: list[str]
    allowed_users: list[str]
    is_unprotected: bool


def profile_of_node(name: str) -> Profile | None:
    sql = (
        "SELECT n.id, n.slots, n.allowed_users, n.isolates_tasks OR n.confinement <> '', g.name "
        "FROM tickwork_node n LEFT JOIN tickwork_node_groups m ON m.node_id = n.id "
        "LEFT JOIN tickwork_nodegroup g ON g.id = m.nodegroup_id WHERE n.name = %s"
    )
    if not (rows := fetch(sql, name)):
        return None
    node_id, slots, users, is_safe, _ = rows[0]
    groups = sorted(group for *_, group in rows if group)
    return Profile(node_id, slots, groups, json.loads(users), is_unprotected=not is_safe)


def offer_of_node(node_id: int, incarnation: str, lock: str) -> Query[Offer]:
    """There is none while it may take nothing. `lock` ends the statement."""
    columns = "cpus", "memory", "isolates_tasks OR confinement <> ''", "capabilities"
    source = (
        f"tickwork_node WHERE id = {node_id:d} AND incarnation = %s "
        "AND state = 'alive' AND NOT drained AND NOT leaving AND revoked_at IS NULL "
        f"AND NOT EXISTS (SELECT 1 FROM tickwork_hold) AND {FITS_SCHEMA}{lock}"
    )
    values = incarnation, compatibility.VERSION
    return Query(columns, source, lambda row: _read_offer(*row), values)


@lru_cache
def _read_offer(cpus: float, memory: int, is_safe: bool, capabilities: str) -> Offer:
    return Offer(Resources.of(cpus, memory), not is_safe, read_capabilities(capabilities))


def groups_of_nodes(node_ids: Collection[int]) -> set[str]:
    sql = (
        "SELECT g.name FROM tickwork_node_groups m JOIN tickwork_nodegroup g "
        f"ON g.id = m.nodegroup_id WHERE m.node_id IN {id_set(node_ids)}"
    )
    return {name for (name,) in fetch(sql)}


def live_nodes() -> Query[NodeInGroup]:
    """Each once for every group that it is in, or with None."""
    shape = shape_of(Node)
    source = (
        "tickwork_node n LEFT JOIN tickwork_node_groups m ON m.node_id = n.id "
        "LEFT JOIN tickwork_nodegroup g ON g.id = m.nodegroup_id WHERE n.state = 'alive'"
    )
    columns = *shape.columns_of("n"), "g.name AS group_name"
    return Query(columns, source, lambda row: (shape.read(row[:-1]), row[-1]))
