"""Saving many tasks in one transaction. Those that are new and simple share their statements."""

from datetime import datetime

from tickwork.core.auditing import audit, audit_states
from tickwork.core.cluster.hints import Hint, wake_triggers
from tickwork.core.db import bulk
from tickwork.core.defining import listings, needs, tasks
from tickwork.core.models import AuditEntry, Definition, Limit, Listing, NodeGroup, Project, Task
from tickwork.core.queueing import planning
from tickwork.core.specs import stored
from tickwork.core.specs.spec import TaskSpec

MOST_BYTES = 8192  # A statement carries a hundred listings.


class Batch:
    """The caller holds the project's lock, is in `allowances.changing_tasks`, and calls `flush`.

    Drift is not refreshed.
    """

    def __init__(self, project: Project, *, by: str, now: datetime) -> None:
        self._project, self._by, self._now = project, by, now
        # Deleted ones too: their rows are used again.
        self._taken = set(Task.objects.filter(project=project).values_list("name", flat=True))
        self._waiting: list[Task] = []

    def save(self, spec: TaskSpec, paused: bool | None) -> Task:
        """As `tasks.save_spec`, once for each name. Until `flush`, the task may have no id."""
        project, by, now = self._project, self._by, self._now
        json = stored.write(spec)
        if spec.steps:
            self.flush()  # It may run those tasks.
        is_simple = not (spec.steps or spec.locks or spec.at) and len(json.encode()) <= MOST_BYTES
        if spec.name in self._taken or not is_simple:
            return tasks.save_spec(project, spec, paused, by=by, now=now, refresh_drift=False)[0]
        needs.require(project, spec, is_task=True)
        task = Task(project=project, name=spec.name, created_at=now)
        task.limit = Limit(capacity=spec.concurrency)
        task.definition = Definition(
            project=project, task_name=spec.name, number=1, json=json, author=by, created_at=now
        )
        if paused:
            task.paused, task.paused_by, task.paused_at = True, by, now
        task.next_at = planning.next_due(task, now)
        self._waiting.append(task)
        return task

    def flush(self) -> None:
        new, self._waiting = self._waiting, []
        if not new:
            return
        bulk.insert([task.limit for task in new])
        bulk.insert([task.definition for task in new])
        for task in new:
            task.limit, task.definition = task.limit, task.definition  # They have their ids now.
        bulk.insert(new)
        groups = [NodeGroup(name=name) for name in sorted({task.spec.group for task in new})]
        NodeGroup.objects.bulk_create(groups, ignore_conflicts=True)
        Listing.objects.bulk_create(map(listings.of, new), batch_size=bulk.ROWS_A_STATEMENT)
        bulk.insert([tag for task in new for tag in listings.tags_of(task)])
        bulk.insert([need for task in new for need in needs.rows_of(task)])
        bulk.insert([self._audit_entry(task) for task in new])
        wake_triggers(Hint.CHANGE)

    def _audit_entry(self, task: Task) -> AuditEntry:
        state = audit_states.of_task(task) | ({"paused": True} if task.paused else {})
        project, by, now = self._project, self._by, self._now
        return audit.entry(
            "task.create", task.name, project=project, by=by, now=now, before=None, after=state
        )
