"""What a heartbeat tells a node of its watches."""

from collections import defaultdict
from collections.abc import Collection

from tickwork.common.digests import digest
from tickwork.core.sql import targets
from tickwork.core.sql.statements import fetch, ordered_join, placeholders


def tokens(node_names: Collection[str]) -> dict[str, str]:
    """For each of these nodes that may have watches, a text that changes when they do."""
    sql = (
        "SELECT li.target, COUNT(*), SUM(t.definition_id) FROM tickwork_listener li "
        f"{ordered_join()} tickwork_task t "
        "WHERE li.kind = 'file' AND t.id = li.task_id AND NOT t.paused GROUP BY li.target"
    )
    if not (by_target := {row[0]: row for row in fetch(sql)}):
        return {}
    sql = (
        "SELECT n.name, g.name FROM tickwork_node n "
        "LEFT JOIN tickwork_node_groups m ON m.node_id = n.id "
        "LEFT JOIN tickwork_nodegroup g ON g.id = m.nodegroup_id "
        f"WHERE NOT n.drained AND n.name IN {placeholders(node_names)} ORDER BY g.name"
    )
    groups = defaultdict(list)
    for name, group in fetch(sql, *node_names):
        groups[name].append(group)
    return {
        name: digest(repr(rows))[:16]
        for name, own in groups.items()
        if (rows := [by_target[t] for t in targets.executed_by(name, own) if t in by_target])
    }
