"""Nodes and their groups."""

from collections.abc import Collection
from typing import NamedTuple

from tickwork.core.db import compatibility
from tickwork.core.db.row_shapes import shape_of
from tickwork.core.models import Node
from tickwork.core.queueing.demands import Amount
from tickwork.core.sql.projects import IS_LONE
from tickwork.core.sql.rows import rows_of
from tickwork.core.sql.statements import FITS_SCHEMA, fetch, for_update, id_set


class Offer(NamedTuple):
    """What a node has to give, and whether one project without quotas is all that could ask."""

    amount: Amount
    is_uncontested: bool
    is_unprotected: bool


def offer_of_node(node_id: int, incarnation: str, *, lock: bool) -> Offer | None:
    sql = (
        f"SELECT cpus, memory, {IS_LONE}, isolates_tasks OR confinement <> '' "
        "FROM tickwork_node WHERE id = %s AND incarnation = %s "
        "AND state = 'alive' AND NOT drained AND NOT EXISTS (SELECT 1 FROM tickwork_hold) "
        f"AND {FITS_SCHEMA}"
    )
    values = node_id, incarnation, compatibility.VERSION
    for cpus, memory, is_lone, is_safe in fetch(sql + (for_update() if lock else ""), *values):
        return Offer(Amount.of(cpus, memory), bool(is_lone), is_unprotected=not is_safe)
    return None


def groups_of_nodes(node_ids: Collection[int]) -> set[str]:
    return {name for _, name in _nodes_and_groups(node_ids)}


def _nodes_and_groups(node_ids: Collection[int]) -> list[tuple[int, str]]:
    return fetch(
        "SELECT m.node_id, g.name FROM tickwork_node_groups m JOIN tickwork_nodegroup g "
        f"ON g.id = m.nodegroup_id WHERE m.node_id IN {id_set(node_ids)}"
    )


def live_nodes() -> list[tuple[Node, list[str]]]:
    """Each with the names of its groups."""
    nodes = list(map(shape_of(Node).read, rows_of(Node, "state = 'alive'")))
    groups: dict[int, list[str]] = {node.pk: [] for node in nodes}
    for node_id, name in _nodes_and_groups(groups) if nodes else ():
        groups[node_id].append(name)
    return [(node, groups[node.pk]) for node in nodes]
