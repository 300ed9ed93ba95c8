"""What the console shows of many tasks, runs and nodes at once, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import OuterRef, Q, Subquery

from tickwork.core.db.indexes import along, newest_first
from tickwork.core.models import Attempt, Node, Run, Task
from tickwork.core.projects.visibility import Visibility
from tickwork.core.submitting.requests import ONE_OFF_NAME


def latest_runs(tasks: Sequence[Task], count: int) -> dict[int, list[Run]]:
    """Each task's last runs, oldest first, by the task's id."""
    # A window function would number all of history. This reads only each task's end of the index.
    ids = newest_first(Run.objects.all(), task=OuterRef("pk")).values("pk")
    oldest = Subquery(ids[count - 1 : count])
    bounds = Task.objects.filter(pk__in=[task.pk for task in tasks]).values_list("pk", oldest)
    wanted = Q(pk__in=[])
    for task_id, first in bounds:
        wanted |= Q(task=task_id, pk__gte=first or 0)
    runs: dict[int | None, list[Run]] = {task.pk: [] for task in tasks}
    for run in sorted(along("runs_of_task", Run.objects.filter(wanted)), key=lambda run: run.pk):
        runs[run.task_id].append(run)
    return {task.pk: runs[task.pk][-count:] for task in tasks}


def paths(run_ids: Iterable[int]) -> dict[int, list[str]]:
    """The names that lead to each run, such as its workflow's and then its step's."""
    # Names alone, as a workflow's definition may take megabytes.
    rows = Run.objects.filter(pk__in=run_ids).values_list(
        "pk",
        "definition__task_name",
        "step",
        "parent__definition__task_name",
        "parent__step",
        "parent__task",
    )
    found = {}
    for pk, own_task, step, parents_task, parents_step, parents_task_id in rows:
        top = (parents_task if step else own_task) or ONE_OFF_NAME
        found[pk] = [name for name in (top, "" if parents_task_id else parents_step, step) if name]
    return found


@dataclass(frozen=True)
class NodeReport:
    node: Node
    attempts: list[Attempt]  # The open ones.
    is_silent: bool  # Its heartbeat is overdue, though no monitor has declared it crashed.

    @property
    def used_slots(self) -> int:
        return self.node.used_slots(len(self.attempts))


def nodes(visibility: Visibility, now: datetime) -> list[NodeReport]:
    """The visible nodes: the live ones first, then by name."""
    attempts = defaultdict(list)
    for attempt in Attempt.objects.open().on_nodes().order_by("pk"):
        attempts[attempt.node_id].append(attempt)
    found = visibility.nodes().prefetch_related("groups").order_by("state", "name")
    return [NodeReport(node, attempts[node.pk], node.is_silent(now)) for node in found]


def unisolated_nodes() -> list[str]:
    """The live nodes on which a task can reach Tickwork's own files and settings."""
    found = Node.objects.unprotected()
    return list(found.order_by("name").values_list("name", flat=True))
