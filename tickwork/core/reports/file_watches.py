"""Why a task's files may not start it."""

from datetime import datetime, timedelta

from tickwork.core.models import FileWatch, Node, NodeState, Task
from tickwork.core.runs.events import places
from tickwork.core.sql import targets

SILENT_AFTER = timedelta(seconds=100)  # A node reports every 30 s.
STARTS_WITHIN = timedelta(seconds=15)
MOST_SHOWN = 5


def problems(task: Task, now: datetime) -> list[str]:
    if task.paused or not any(entry.file for entry in task.spec.on):
        return []
    target = targets.of_events(task.spec)
    if not (nodes := _live_nodes(target, now)):
        return [f"no node watches for its files: there is no live node {targets.place(target)}"]
    recent = FileWatch.objects.filter(task=task, reported_at__gt=now - SILENT_AFTER)
    reported = dict(recent.values_list("node", "problem"))
    obstacles = {node.name: _obstacle(task, node) for node in nodes}
    able = [name for name, obstacle in obstacles.items() if not obstacle]
    if not able:
        return [f"no node watches for its files: {obstacles[nodes[0].name]}"]
    if reported.keys().isdisjoint(able) and now - task.definition.created_at > STARTS_WITHIN:
        return [
            "no node watches for its files yet. If that lasts, its nodes are of an earlier "
            f"release, or already watch for {places.MOST_WATCHES} of this project's tasks"
        ]
    found = [f"on node {name}, {reported[name]}" for name in able if reported.get(name)]
    more = [f"{len(found) - MOST_SHOWN:,} more nodes have a problem"] if found[MOST_SHOWN:] else []
    return found[:MOST_SHOWN] + more


def _live_nodes(target: str, now: datetime) -> list[Node]:
    kind, _, name = target.partition(":")
    alive = Node.objects.filter(state=NodeState.ALIVE).prefetch_related("groups").order_by("name")
    nodes = alive.filter(name=name) if kind == "node" else alive.filter(groups__name=name)
    return [node for node in nodes if not node.is_silent(now)]


def _obstacle(task: Task, node: Node) -> str:
    draining = f"node {node.name} is draining" if node.status == "draining" else ""
    return places.obstacle(task, node) or draining
