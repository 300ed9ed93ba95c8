"""Making a project match its files of definitions: all of it, or nothing."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q

from tickwork.core.auditing import audit
from tickwork.core.db.database import batches, transactional
from tickwork.core.db.write_budget import sparing_leases
from tickwork.core.defining import calendars, script_text, scripts
from tickwork.core.defining.task_batches import Batch
from tickwork.core.errors import Invalid
from tickwork.core.guesses import with_guess
from tickwork.core.models import Blob, Calendar, Project, Script, ScriptVersion, Secret, Task
from tickwork.core.models.sources import Managed
from tickwork.core.sources import drift, pruning, wanted
from tickwork.core.sources.wanted import Item, Problems, TaskItem, Wanted
from tickwork.core.specs.calendar_spec import CalendarSpec
from tickwork.core.specs.definition_file import (
    Action,
    Application,
    Change,
    Kind,
    Outcome,
    StoredScript,
    calendar_fields,
    differing,
    task_fields,
)
from tickwork.core.tenancy import allowances

_NAMED: dict[str, Any] = {
    "script": Script.objects,
    "secret": Secret.objects,
    "calendar": Calendar.objects,
    "task": Task.objects.existing(),
}


def apply(project: Project, asked: Application, *, by: str, now: datetime) -> Outcome:
    """Raises `Invalid`, with each problem under its place, such as `files.0.tasks.3.cron`.

    A dry run does the same work and rolls it back, so it finds what a real one would.
    """
    return _carry_out(project, asked, wanted.read(asked), by, now)


@transactional
def _carry_out(
    project: Project, asked: Application, want: Wanted, by: str, now: datetime
) -> Outcome:
    project.lock()
    work = _Work(project, asked, want, by, now)
    with sparing_leases(), allowances.changing_tasks(project):
        work.define()
        left_over = pruning.tidy(project, want, prune=asked.prune, by=by, now=now)
        drift.refresh(project, Q())
    transaction.set_rollback(asked.dry_run)
    return Outcome(dry_run=asked.dry_run, changes=work.changes + left_over, missing=work.missing)


@dataclass
class _Work:
    project: Project
    asked: Application
    want: Wanted
    by: str
    now: datetime
    changes: list[Change] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def define(self) -> None:
        problems = Problems()
        for script in self.want.scripts.values():
            with problems.at(script.place):
                self._define_script(script)
        for calendar in self.want.calendars.values():
            with problems.at(calendar.place):
                self._define_calendar(calendar)
        problems.refuse()
        present = self._present_tasks()
        failed: set[str] = set()
        batch = Batch(self.project, by=self.by, now=self.now)
        for name, item in self.want.tasks.items():
            failed.add(name)
            # Such a workflow would only be told that its task does not exist.
            if not any(step.task in failed for step in item.value[0].steps or []):
                with problems.at(item.place):
                    self._define_task(item, present.get(name), batch)
                    failed.remove(name)
        problems.refuse()
        batch.flush()

    def _present_tasks(self) -> dict[str, Task]:
        # Not locked, or the planner would have to pass over tasks that are not even changing.
        rows = Task.objects.existing().filter(project=self.project).select_related("definition")
        names = list(self.want.tasks)
        return {task.name: task for some in batches(names) for task in rows.filter(name__in=some)}

    def _define_task(self, item: TaskItem, task: Task | None, batch: Batch) -> None:
        spec, paused = item.value
        before, after = task_fields(task.spec) if task else None, task_fields(spec)
        if paused is not None:
            after["paused"] = paused
            before = before | {"paused": task.paused} if task and before else None
        action = self._record("task", spec.name, item.source, task, before, after)
        if task is None or action == "update":
            try:
                task = batch.save(spec, paused)
            except Invalid as refusal:
                problems = refusal.problems.items()
                raise Invalid({f: with_guess(text, self._names) for f, text in problems}) from None
        self._mark(task, item.source, action, applied_version=task.definition.number)

    def _names(self, kind: str) -> list[str]:
        return list(_NAMED[kind].filter(project=self.project).values_list("name", flat=True))

    def _define_calendar(self, item: Item[CalendarSpec]) -> None:
        spec, after = item.value, calendar_fields(item.value)
        calendar = Calendar.objects.filter(project=self.project, name=spec.name).first()
        before = calendars.fields(calendar) if calendar else None
        action = self._record("calendar", spec.name, item.source, calendar, before, after)
        if calendar is None or action == "update":
            calendar, _ = calendars.save(self.project, after, by=self.by, now=self.now)
        self._mark(calendar, item.source, action, applied_json=calendar.json)

    def _define_script(self, item: Item[StoredScript]) -> None:
        name, checksum = item.value.name, item.value.sha256
        latest = ScriptVersion.objects.current().filter(script__project=self.project)
        version = latest.filter(script__name=name).first()
        before = {"sha256": version.blob.checksum} if version else None
        if version and version.blob.checksum != checksum:
            self._spare_other_users(version.script)
        # No row is given: a script is guarded by who uses it, and not by who brought it.
        action = self._record("script", name, item.source, None, before, {"sha256": checksum})
        if version and action == "update":
            self.changes[-1].before = _content_of(version)
        if version is None or action == "update":
            blob = self._blob(checksum)
            version, _ = scripts.add_version(self.project, name, blob, by=self.by, now=self.now)
        is_managed = item.source and (action != "unchanged" or self._may_manage(version.script))
        if is_managed:
            marks = {"source": item.source, "applied_checksum": checksum}
            if action != "create":
                self._audit_adoption(version.script, source=item.source)
            Script.objects.filter(pk=version.script_id).update(**marks)

    def _spare_other_users(self, script: Script) -> None:
        """Two people's `run.sh` are rarely the same job, and the other task would change unseen."""
        if self.asked.adopt or script.source in self.want.sources:
            return
        users = scripts.uses(self.project).filter(name=script.name)
        users = users.exclude(task__source__in=self.want.sources)
        if others := set(users.values_list("task__name", flat=True)) - self.want.tasks.keys():
            problem = (
                f"The task {min(others)}, which is not in these files, runs another script named "
                f"{script.name}. Rename this one, or give --adopt to replace it for every task."
            )
            raise Invalid({"name": problem})

    def _blob(self, checksum: str) -> Blob:
        if blob := scripts.stored(self.project, checksum, self.now):
            return blob
        if not self.asked.dry_run:
            raise Invalid({"sha256": "The server has no content with this checksum."})
        if checksum not in self.missing:
            self.missing.append(checksum)
        # A stand-in, until the rollback.
        return Blob.objects.create(project=self.project, created_at=self.now)

    def _record(
        self,
        kind: Kind,
        name: str,
        source: str,
        row: Managed | None,
        before: dict[str, Any] | None,
        after: dict[str, Any],
    ) -> Action:
        """Note what is to be done, or raise `Invalid` if that is another source's to decide."""
        change = Change(kind=kind, name=name, action="unchanged")
        if before is None or differing(before, after):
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

    def _may_manage(self, row: Managed | Script) -> bool:
        return self.asked.adopt or not row.source or row.source in self.want.sources

    def _mark(self, row: Task | Calendar, source: str, action: Action, **applied: Any) -> None:
        if not (source and self._may_manage(row)):
            return
        is_owned = row.is_owned or action == "create" or self.asked.adopt
        marks = {"source": source, "is_owned": is_owned, **applied}
        if action != "create":
            self._audit_adoption(row, source=source, is_owned=is_owned)
        if row.pk is None:  # It waits in the batch.
            vars(row).update(marks)
        elif any(getattr(row, name) != value for name, value in marks.items()):
            type(row).objects.filter(pk=row.pk).update(**marks)

    def _audit_adoption(self, row: Task | Calendar | Script, **marks: object) -> None:
        if (old := {name: getattr(row, name) for name in marks}) != marks:
            action, project = f"{row._meta.model_name}.adopt", self.project
            audit.record(
                action, row.name, project=project, by=self.by, now=self.now, before=old, after=marks
            )


def _content_of(version: ScriptVersion) -> dict[str, Any]:
    content = {"sha256": version.blob.checksum, "size": version.blob.size}
    with suppress(script_text.NotText):
        content["text"] = script_text.read(version).text
    return content
