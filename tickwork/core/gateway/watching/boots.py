"""Noticing that a node's machine has booted, and starting the tasks that wait for that."""

from datetime import datetime, timedelta

from tickwork.core.db.database import transactional
from tickwork.core.models import Node, Task
from tickwork.core.runs.accepting import accept
from tickwork.core.runs.events import places
from tickwork.core.runs.events.intake import NewEvent
from tickwork.protocol import Registration

# A machine that has been up for longer when its node first joins did not boot just now.
FRESH_FOR = timedelta(minutes=10)


def note(node: Node, registration: Registration, now: datetime) -> None:
    """In memory, as a new session joins, while the row still has its last one's beat."""
    if registration.boot in ("", node.boot):
        return
    booted_at = now - timedelta(seconds=registration.uptime)
    earliest = now - FRESH_FOR
    if node.boot:  # A boot before its last beat is another machine's, to which the name has moved.
        earliest = min(earliest, node.beat_at - timedelta(seconds=node.lease))
    node.boot, node.is_boot_pending = registration.boot, booted_at > earliest


@transactional
def start_tasks(node_id: int, now: datetime) -> None:
    """Apart from joining, which may hold runs' locks. A node repeats both until it is answered."""
    pending = Node.objects.filter(pk=node_id, is_boot_pending=True)
    if not (node := pending.select_for_update().prefetch_related("groups").first()):
        return
    pending.update(is_boot_pending=False)
    others = Node.objects.filter(boot=node.boot, host=node.host, is_boot_pending=False)
    served = {
        task.pk
        for other in others.exclude(pk=node_id).prefetch_related("groups")
        for task in _tasks(other)
    }
    if events := [_event(task, node) for task in _tasks(node) if task.pk not in served]:
        accept(events, now)


def _tasks(node: Node) -> list[Task]:
    """A task that names the node gets its run in any case, which then says why it waits."""
    return [
        task
        for task in places.tasks_at(node, "boot")
        if not places.lack_of_grants(task, node)
        and (task.spec.node or not places.lack_of_means(task, node))
    ]


def _event(task: Task, node: Node) -> NewEvent:
    return NewEvent(
        task.pk,
        next(entry for entry in task.spec.on if entry.boot),
        summary=f"the machine of node {node.name} booted",
        key=f"boot {node.boot} {node.host}",  # For two nodes of one machine that join at once.
        details={"node": node.name},
        node=node.name,
    )
