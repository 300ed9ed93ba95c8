"""All that can be worked out about saving a task before any lock is taken."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tickwork.common.errors import TickworkError
from tickwork.core.audit import audit, audit_states
from tickwork.core.db.database import batches
from tickwork.core.definitions import definitions, listings, needs, unstarted_runs
from tickwork.core.models import AuditEntry, Listing, Needed, Project, Task
from tickwork.core.projects import trust
from tickwork.core.runs.workflows import lock_order
from tickwork.spec import forward_compat
from tickwork.spec.definition_file import differing, task_fields
from tickwork.spec.task import SCHEDULE_FIELDS, TaskSpec

Wish = tuple[TaskSpec, bool | None]  # As `read_task` returns it.


@dataclass(frozen=True)
class Version:
    """A task's next version, as unsaved rows, and what saving it will set off."""

    rows: definitions.Rows
    listing: Listing
    audit_entry: AuditEntry
    lock_uses: set[tuple[str, str]]
    is_rescheduled: bool
    new_at: datetime | None
    # It names other locks or tasks than before, and so could close a cycle.
    is_rewired: bool
    has_events: bool  # It, or the version before it, listens or is shared.
    edit: unstarted_runs.Edit


class Draft:
    """A definition, compared with the task of its name. That may be a deleted one, or None."""

    def __init__(
        self, project: Project, wish: Wish, task: Task | None, *, by: str, now: datetime
    ) -> None:
        self.spec, self.paused = wish
        self.basis = basis_of(task)
        old = task.spec if task and not task.deleted_at else None
        self.is_new = old is None
        self.fields = task_fields(self.spec)
        self.old_fields: dict[str, Any] | None = task_fields(old) if old else None
        self.needed = needs.of(self.spec)
        self.refusal: TickworkError | None = None
        try:
            needs.require_granted(project, self.spec, is_task=True)
            if task and old:
                forward_compat.require_known(task.definition)
        except TickworkError as refusal:
            self.refusal = refusal
        self.version: Version | None = None
        is_same = self.old_fields and not differing(self.old_fields, self.fields)
        if task and is_same and not trust.is_gained_by_saving(task.definition):
            self.definition = task.definition
        else:
            self.version = self._version(project, task, old, by, now)
            self.definition = self.version.rows.definition

    def _version(
        self, project: Project, task: Task | None, old: TaskSpec | None, by: str, now: datetime
    ) -> Version:
        spec, number = self.spec, (task.definition.number or 0) + 1 if task else 1
        before = audit_states.of_task(task) if task and old else None
        after = {"version": number} | audit_states.of_work(spec)
        after |= {"paused": True} if self.paused and not old else {}
        action, uses = "task.update" if old else "task.create", lock_order.uses(spec)
        old_wires = (lock_order.uses(old), needs.of(old)[Needed.TASK]) if old else (set(), set())
        return Version(
            rows=definitions.rows_of(project, spec, number=number, by=by, now=now),
            listing=listings.of(spec),
            audit_entry=audit.entry(
                action, spec.name, project=project, by=by, now=now, before=before, after=after
            ),
            lock_uses=uses,
            is_rescheduled=_differs(old, spec, SCHEDULE_FIELDS),
            new_at=spec.at if _differs(old, spec, ["at"]) else None,
            is_rewired=old_wires != (uses, self.needed[Needed.TASK]),
            has_events=any(each.on or each.shared_with for each in (spec, old) if each),
            edit=unstarted_runs.Edit.of(old, spec),
        )


def _differs(old: TaskSpec | None, new: TaskSpec, fields: Iterable[str]) -> bool:
    return old is None or any(getattr(old, field) != getattr(new, field) for field in fields)


def basis_of(task: Task | None) -> tuple[int, bool] | None:
    """While this stays the same, a draft holds."""
    return (task.definition_id, task.deleted_at is None) if task else None


def prepare(
    project: Project, wishes: Collection[Wish], *, by: str, now: datetime
) -> dict[str, Draft]:
    """By name, in the order given."""
    rows = Task.objects.filter(project=project).select_related("definition")
    names = [spec.name for spec, _ in wishes]
    tasks = {task.name: task for some in batches(names) for task in rows.filter(name__in=some)}
    return {
        name: Draft(project, wish, tasks.get(name), by=by, now=now)
        for name, wish in zip(names, wishes, strict=True)
    }
