"""Which files a node is to watch for."""

from collections import Counter

from tickwork.common.errors import NotFound
from tickwork.core.cluster.session import SessionId
from tickwork.core.db.database import retrying
from tickwork.core.gateway import starts
from tickwork.core.models import Node, Task
from tickwork.core.runs.events import places
from tickwork.core.sql import targets
from tickwork.protocol import FilePattern, Watch


@retrying
def of_node(session_id: SessionId) -> list[Watch]:
    if not (node := _watching_node(session_id)):
        return []
    counts: Counter[int] = Counter()
    watches = []
    for task in places.tasks_at(node, "file").filter(paused=False):
        if counts[task.project_id] < places.MOST_WATCHES and not places.obstacle(task, node):
            counts[task.project_id] += 1
            watches.append(_watch(task))
    return watches


def require_given(session_id: SessionId, task_id: int) -> tuple[Task, Node]:
    if node := _watching_node(session_id):
        task = places.tasks_at(node, "file").filter(pk=task_id, paused=False).first()
        if task and not places.obstacle(task, node):
            return task, node
    raise NotFound("This node has no such watch.")


def _watching_node(session_id: SessionId) -> Node | None:
    """One that drains leaves the files to a node that can run them now, or to itself later."""
    node = session_id.row.prefetch_related("groups").first()
    return node if node and node.status == "alive" else None


def _watch(task: Task) -> Watch:
    patterns = [FilePattern(entry.file, entry.settle) for entry in task.spec.on if entry.file]
    user = targets.job_of_events(task.spec).user
    return Watch(task.pk, patterns, **starts.identity(user, task.project))
