"""Making a project match its files of definitions: all of it, or nothing."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar

from django.db import connection, transaction
from django.db.models import Q, QuerySet

from tickwork.common.errors import Invalid
from tickwork.common.suggestions import with_guess
from tickwork.core.audit import audit
from tickwork.core.db.database import batches, transactional
from tickwork.core.definitions import calendars, drift, holiday_coverage, task_batches, task_drafts
from tickwork.core.definitions.task_drafts import Draft
from tickwork.core.importing.files import applies, pruning, wanted
from tickwork.core.importing.files.applying_bundles import BundleChanges
from tickwork.core.importing.files.applying_scripts import ScriptChanges
from tickwork.core.importing.files.wanted import Item, Problems, Restore, Wanted
from tickwork.core.models import (
    AuditEntry,
    Bundle,
    Calendar,
    Project,
    Script,
    Secret,
    Task,
)
from tickwork.core.models.sources import Managed
from tickwork.core.projects import allowances
from tickwork.core.sql import bulk
from tickwork.core.sql.write_budget import sparing_leases
from tickwork.spec.calendar_spec import CalendarSpec
from tickwork.spec.definition_file import (
    Action,
    Application,
    Change,
    Kind,
    Outcome,
    calendar_fields,
    differing,
)

Row = TypeVar("Row", Task, Calendar)

_TASK_MARKS = ("source", "is_owned", "applied_version")
_NAMED: dict[str, Any] = {
    "script": Script.objects,
    "bundle": Bundle.objects,
    "secret": Secret.objects,
    "calendar": Calendar.objects,
    "task": Task.objects.existing(),
}


def apply(
    project: Project, asked: Application, *, by: str, now: datetime, restore: Restore | None = None
) -> Outcome:
    """Raises `Invalid`, with each problem under its place, such as `files.0.tasks.3.cron`.

    A dry run does the same work and rolls it back, so it finds what a real one would.
    """
    want = replace(wanted.read(asked), restore=restore)
    # Before the transaction, since on SQLite every other writer waits for that.
    drafts = task_drafts.prepare(
        project, [item.value for item in want.tasks.values()], by=by, now=now
    )
    deletions = pruning.prepare(project, want, by=by, now=now) if asked.prune else {}
    # Within a caller's transaction, only this work is rolled back.
    with transaction.atomic() if connection.in_atomic_block else nullcontext():
        outcome, of_scripts = _carry_out(project, asked, want, drafts, deletions, by, now)
    of_scripts.show_replaced_content()
    if restore and asked.dry_run:
        of_scripts.show_restored_content()
    return outcome


@transactional
def _carry_out(
    project: Project,
    asked: Application,
    want: Wanted,
    drafts: dict[str, Draft],
    deletions: pruning.Entries,
    by: str,
    now: datetime,
) -> tuple[Outcome, ScriptChanges]:
    project.lock()
    work = _Work(project, asked, want, by, now)
    of_scripts = ScriptChanges(project, asked, want, by=by, now=now)
    of_bundles = BundleChanges(project, asked, want, by, now)
    with sparing_leases(), allowances.changing_tasks(project):
        of_scripts.save(work.problems)
        of_bundles.save(work.problems)
        work.define(drafts)
        if asked.prune:
            left_over = pruning.prune(project, want, deletions, by=by, now=now)
        else:
            left_over = pruning.keep(project, want)
        left_over += of_bundles.settle_left_over()
        drift.refresh(project, Q())
        changes = of_scripts.changes + of_bundles.changes + work.changes + left_over
        missing = of_scripts.missing + of_bundles.missing
        outcome = Outcome(dry_run=asked.dry_run, changes=changes, missing=missing)
        if not asked.dry_run:
            outcome.number = applies.record(project, asked, want, changes, by=by, now=now)
    transaction.set_rollback(asked.dry_run)
    return outcome, of_scripts


@dataclass
class _Work:
    project: Project
    asked: Application
    want: Wanted
    by: str
    now: datetime
    changes: list[Change] = field(default_factory=list)
    problems: Problems = field(default_factory=Problems)
    adoptions: list[AuditEntry] = field(default_factory=list)

    def define(self, drafts: dict[str, Draft]) -> None:
        self._define_calendars()
        self.problems.refuse()
        self._define_tasks(drafts)
        bulk.insert(self.adoptions)

    def _by_name(self, rows: QuerySet[Row], names: Collection[str]) -> dict[str, Row]:
        rows = rows.filter(project=self.project)
        return {
            row.name: row for some in batches(list(names)) for row in rows.filter(name__in=some)
        }

    def _define_tasks(self, drafts: dict[str, Draft]) -> None:
        # Not locked, or the planner would have to pass over tasks that are not even changing.
        rows = Task.objects.only("name", "definition", "deleted_at", "paused", *_TASK_MARKS)
        present = self._by_name(rows, drafts)
        overtaken = [
            self.want.tasks[name].value
            for name, draft in drafts.items()
            if draft.basis != task_drafts.basis_of(present.get(name))
        ]
        drafts = drafts | task_drafts.prepare(self.project, overtaken, by=self.by, now=self.now)
        changing = []
        for name, draft in drafts.items():
            with self.problems.at(self.want.tasks[name].place):
                if self._record_task(draft, None if draft.is_new else present[name]) != "unchanged":
                    changing.append(draft)
        saved = task_batches.save_drafts(
            self.project, changing, by=self.by, now=self.now, on_refusal=self._refuse_task
        )
        self.problems.refuse()
        marked = []
        for name, draft in drafts.items():
            task = saved.get(name) or present[name]
            number = draft.definition.number
            if self._mark(task, self.want.tasks[name].source, draft.is_new, applied_version=number):
                marked.append(task)
        bulk.update(marked, _TASK_MARKS)

    def _record_task(self, draft: Draft, task: Task | None) -> Action:
        name, before, after = draft.spec.name, draft.old_fields, draft.fields
        is_switched = task is not None and draft.paused not in (None, task.paused)
        if draft.paused is not None:
            after = after | {"paused": draft.paused}
            before = before | {"paused": task.paused} if task and before else None
        is_changed = bool(draft.version or is_switched)
        source = self.want.tasks[name].source
        return self._record("task", name, source, task, before, after, is_changed=is_changed)

    def _refuse_task(self, name: str, refusal: Invalid) -> None:
        with self.problems.at(self.want.tasks[name].place):
            problems = refusal.problems.items()
            raise Invalid({f: with_guess(text, self._names) for f, text in problems}) from None

    def _names(self, kind: str) -> list[str]:
        names = _NAMED[kind].filter(project=self.project).values_list("name", flat=True)
        return [*names, *(self.want.tasks if kind == "task" else ())]

    def _define_calendars(self) -> None:
        present = self._by_name(Calendar.objects.all(), self.want.calendars)
        for name, item in self.want.calendars.items():
            with self.problems.at(item.place):
                self._define_calendar(item, present.get(name))

    def _define_calendar(self, item: Item[CalendarSpec], calendar: Calendar | None) -> None:
        name, after = item.value.name, calendar_fields(item.value)
        before = calendars.fields(calendar) if calendar else None
        is_changed = before is None or bool(differing(before, after))
        self._record("calendar", name, item.source, calendar, before, after, is_changed=is_changed)
        if calendar is None or is_changed:
            calendar, _ = calendars.save(self.project, after, by=self.by, now=self.now)
            change, known = self.changes[-1], holiday_coverage.describe(calendar)
            change.note = " ".join(filter(None, [change.note, known]))
        if self._mark(calendar, item.source, before is None, applied_json=calendar.json):
            calendar.save(update_fields=["source", "is_owned", "applied_json"])

    def _record(
        self,
        kind: Kind,
        name: str,
        source: str,
        row: Managed | None,
        before: dict[str, Any] | None,
        after: dict[str, Any],
        *,
        is_changed: bool,
    ) -> Action:
        """Note what is to be done, or raise `Invalid` if that is another source's to decide."""
        change = Change(kind=kind, name=name, action="unchanged")
        if is_changed:
            change.action = "create" if before is None else "update"
            change.before, change.after = before, after
        if row and not self._may_manage(row):
            if change.action == "update":
                problem = (
                    f"The {kind} {name} is managed from {row.source}. If this is that file, give "
                    "that name with --source. To move it here instead, give --adopt."
                )
                raise Invalid({"name": problem})
            change.note = f"It stays managed from {row.source}; --adopt would move it here."
        elif row and source and row.source != source:
            change.note = f"It is now managed from {source}."
        self.changes.append(change)
        return change.action

    def _may_manage(self, row: Managed) -> bool:
        return self.asked.adopt or not row.source or row.source in self.want.sources

    def _mark(self, row: Task | Calendar, source: str, is_new: bool, **applied: Any) -> bool:
        """Return whether the row has changed, and is to be saved."""
        if not (source and self._may_manage(row)):
            return False
        is_owned = row.is_owned or is_new or self.asked.adopt
        if not is_new:
            self._audit_adoption(row, source=source, is_owned=is_owned)
        marks = {"source": source, "is_owned": is_owned, **applied}
        is_changed = any(getattr(row, name) != value for name, value in marks.items())
        vars(row).update(marks)
        return is_changed

    def _audit_adoption(self, row: Task | Calendar, **marks: object) -> None:
        if (old := {name: getattr(row, name) for name in marks}) != marks:
            action, project = f"{row._meta.model_name}.adopt", self.project
            by, now = self.by, self.now
            self.adoptions.append(
                audit.entry(
                    action, row.name, project=project, by=by, now=now, before=old, after=marks
                )
            )
