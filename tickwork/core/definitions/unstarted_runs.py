"""Passing a change of tasks on to their runs that have not started.

So moving a task out of an empty group, say, also frees the runs that wait there.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from django.db.models import Min, OuterRef, QuerySet, Subquery

from tickwork.common import capabilities
from tickwork.core import queue
from tickwork.core.db.database import id_list
from tickwork.core.models import Project, QueueEntry, Run, RunState, Task
from tickwork.core.sql.needs import Needs, may_differ
from tickwork.spec.task import TaskSpec


class Edit(NamedTuple):
    """What a new definition means for the task's line."""

    spec: TaskSpec
    is_moved: bool  # To another place, or with other demands.
    is_reordered: bool

    @classmethod
    def of(cls, old: TaskSpec | None, new: TaskSpec) -> "Edit":
        if old is None:
            return cls(new, is_moved=True, is_reordered=True)
        is_reordered = (old.priority, old.concurrency) != (new.priority, new.concurrency)
        is_moved = queue.placement(old, "") != queue.placement(new, "") or may_differ(old, new)
        return cls(new, is_moved, is_reordered)


def follow(project: Project, edits: Mapping[Task, Edit]) -> None:
    """The tasks are saved, and their limits locked."""
    entries = QueueEntry.objects.filter(limit__in=id_list(task.limit_id for task in edits))
    in_line = set(entries.values_list("limit", flat=True).distinct())
    lines = {task.limit_id: edit for task, edit in edits.items() if task.limit_id in in_line}
    needs = Needs()
    _move(project, {limit: edit.spec for limit, edit in lines.items() if edit.is_moved}, needs)
    _rank(project, {limit_id: edit.spec.priority for limit_id, edit in lines.items()})
    runs = Run.objects.unfinished().filter(task__in=id_list(task.pk for task in edits))
    present = Task.objects.filter(pk=OuterRef("task")).values("definition")
    runs.filter(attempt_count=0, parent=None).update(definition=Subquery(present))
    if moved := [
        task.pk for task, edit in edits.items() if edit.is_moved and task.limit_id in lines
    ]:
        retries = runs.filter(task__in=id_list(moved), state=RunState.QUEUED, attempt_count__gt=0)
        for retry in retries.prefetch_related("definition", "task__definition"):
            QueueEntry.objects.filter(pk=retry.pk).update(**queue.placement_of(retry, needs))
    for limit_id in sorted(lines):
        if lines[limit_id].is_reordered:
            queue.sort_line(limit_id, lines[limit_id].spec.concurrency)


def follow_secret(project: Project, name: str) -> None:
    """The secret's URL is now one for another driver, which other nodes may have."""
    of_sql = QueueEntry.objects.filter(project=project, capability__startswith=capabilities.SQL)
    kinds = list(of_sql.values_list("lane", "run__definition").annotate(Min("pk")))
    samples = Run.objects.select_related("definition").in_bulk([pk for *_, pk in kinds])
    needs = Needs()
    for lane, definition_id, pk in kinds:
        if (sql := samples[pk].definition.spec.sql) and sql.connection == name:
            alike = of_sql.filter(lane=lane, run__definition=definition_id)
            alike.update(**queue.placement_of(samples[pk], needs))


def _move(project: Project, specs: Mapping[int, TaskSpec], needs: Needs) -> None:
    alike = defaultdict(list)
    for limit_id, spec in specs.items():
        alike[tuple(queue.placement(spec, needs.of(spec, project.pk)).items())].append(limit_id)
    for placement, limit_ids in alike.items():
        _unstarted(limit_ids).filter(run__event_node="").update(**dict(placement))
    of_events = _unstarted(list(specs)).exclude(run__event_node="")
    for limit_id, node in list(of_events.values_list("limit", "run__event_node").distinct()):
        spec = specs[limit_id]
        there = queue.placement(spec.model_copy(update={"node": node}), needs.of(spec, project.pk))
        of_events.filter(limit=limit_id, run__event_node=node).update(**there)


def _rank(project: Project, priorities: Mapping[int, int]) -> None:
    """As `Run.queue_priority` does."""
    most, alike = project.max_priority, defaultdict(list)
    for limit_id, priority in priorities.items():
        alike[priority if most is None else min(priority, most)].append(limit_id)
    for priority, limit_ids in alike.items():
        entries = _unstarted(limit_ids).filter(run__priority=None)
        entries.filter(run__is_backfill=False).update(rank=-priority)
        entries.filter(run__is_backfill=True).update(rank=1 - priority)


def _unstarted(limit_ids: list[int]) -> QuerySet[QueueEntry]:
    entries = QueueEntry.objects.filter(limit__in=id_list(limit_ids))
    return entries.filter(run__attempt_count=0, run__parent=None)
