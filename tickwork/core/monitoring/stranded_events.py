"""Runs of files and boots whose node has gone or drains.

A file's run moves to another node that sees the file. Any other goes to the end of its task's
line until its node is back, so that it does not keep the other nodes' runs waiting. A node that
was removed will not be back, so its runs end.
"""

from datetime import datetime

from django.db.models import Exists, F, OuterRef, Q

from tickwork.core import queue
from tickwork.core.cluster.capacity import Capacity
from tickwork.core.db.database import BATCH_SIZE, id_list, retrying, transactional
from tickwork.core.models import (
    Cause,
    FileWatch,
    Listener,
    Node,
    QueueEntry,
    Run,
    SeenFile,
    Stage,
    Task,
)
from tickwork.core.runs import control
from tickwork.core.runs.events import places
from tickwork.core.sql import limits, locking, targets
from tickwork.core.sql.needs import Needs

SETBACK = 100  # Added to a rank. Priorities make ranks from -9 to 1.


@retrying
def rearrange(now: datetime) -> None:
    listening = Listener.objects.filter(kind__in=["file", "boot"]).values_list("task", flat=True)
    if not (task_ids := set(listening)):
        return
    runs = Run.objects.unfinished().filter(task__in=id_list(task_ids)).exclude(event_node="")
    if not (lines := list(runs.values_list("task", "event_node").distinct())):
        return
    capacity = Capacity(now)
    tasks = Task.objects.select_related("project", "definition").in_bulk({pk for pk, _ in lines})
    removed = Node.objects.filter(name__in={node for _, node in lines}).exclude(removed_at=None)
    hopeless = set(removed.values_list("name", flat=True))
    for task_id, node in lines:
        is_away = bool(capacity.absence_of(node))
        if is_away and _hand_over(tasks[task_id], node, capacity):
            hopeless.discard(node)  # More may follow in the next round.
        _rank(tasks[task_id].limit_id, node, is_away=is_away)
    for node in hopeless:
        _give_up(node, now)


def _hand_over(task: Task, away: str, capacity: Capacity) -> bool:
    """Return whether a batch of its runs has moved."""
    watches = dict(FileWatch.objects.filter(task=task).values_list("node", "pk"))
    for node in capacity.takers(targets.of_events(task.spec), ""):
        if node.name in watches and not places.obstacle(task, node):
            seen = SeenFile.objects.filter(watch=watches[node.name], gone_at=None)
            runs = Run.objects.unfinished().filter(
                Exists(seen.filter(run_id=OuterRef("pk")))
                | Exists(seen.filter(run_id=OuterRef("rerun_of"))),
                task=task,
                event_node=away,
            )
            if ids := list(runs.order_by("pk").values_list("pk", flat=True)[:BATCH_SIZE]):
                _move(ids, away, node.name)
                return True
    return False


@transactional
def _give_up(node: str, now: datetime) -> None:
    entries = QueueEntry.objects.filter(
        stage__in=Stage.values, target=f"node:{node}", run__event_node=node
    )
    ids = list(entries.values_list("pk", flat=True)[:BATCH_SIZE])
    locking.lock_runs(ids, with_entries=True)
    if queued := list(entries.filter(pk__in=id_list(ids)).values_list("pk", flat=True)):
        control.end(queued, Cause.NODE_LOST, f"node {node} was removed", now)


@transactional
def _move(run_ids: list[int], away: str, node: str) -> None:
    """With their steps. An attempt that executes is left alone, but its retry follows."""
    theirs = Run.objects.unfinished().filter(event_node=away)
    family, level = [], run_ids
    while level:
        family += level
        level = list(theirs.filter(parent__in=id_list(level)).values_list("pk", flat=True))
    locked = locking.lock_runs(family, with_entries=True)
    theirs.filter(pk__in=id_list(family)).update(event_node=node)
    entries, needs = QueueEntry.objects.filter(pk__in=id_list(family)), Needs()
    for run in Run.objects.filter(pk__in=entries.values("pk")).prefetch_related("definition"):
        place = queue.placement_of(run, needs)
        QueueEntry.objects.filter(pk=run.pk).update(**place, rank=-run.queue_priority)
    queue.admit(locked)


def _rank(limit_id: int, node: str, *, is_away: bool) -> None:
    is_set_back = Q(rank__gt=SETBACK // 2)
    line = QueueEntry.objects.filter(limit=limit_id, run__event_node=node)
    misplaced = line.filter(~is_set_back if is_away else is_set_back)

    @transactional
    def shift() -> None:
        locked = limits.lock([limit_id])
        ids = id_list(misplaced.values_list("pk", flat=True))
        change = SETBACK if is_away else -SETBACK
        QueueEntry.objects.filter(pk__in=ids).update(rank=F("rank") + change)
        queue.admit(locked)

    if misplaced.exists():
        shift()
