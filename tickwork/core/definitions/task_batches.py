"""Saving tasks: one or thousands, in a few statements for each hundred."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cached_property

from django.db.models import prefetch_related_objects

from tickwork.common.errors import Invalid
from tickwork.common.words import moment
from tickwork.core.audit import audit, audit_states
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.database import batches, id_list
from tickwork.core.definitions import (
    definitions,
    listeners,
    listings,
    needs,
    task_drafts,
    unstarted_runs,
)
from tickwork.core.definitions.task_drafts import Draft, Version, Wish
from tickwork.core.models import AuditEntry, Limit, LockUse, Need, Needed, Project, Task
from tickwork.core.planning import planning
from tickwork.core.planning.due_times import TICK, grace_of
from tickwork.core.planning.watched_jobs import edits
from tickwork.core.projects import allowances
from tickwork.core.runs.workflows import lock_order
from tickwork.core.sql import bulk
from tickwork.spec.task import TaskSpec

_SAVED_FIELDS = (
    *("definition", "created_at", "deleted_at", "source", "is_owned", "applied_version", "drift"),
    *planning.PLANNING_FIELDS,
    "awaited_at",
    *planning.PAUSE_FIELDS,
)

OnRefusal = Callable[[str, Invalid], None]


class Batch:
    """The caller holds the project's lock and, for several tasks, is in `changing_tasks`.

    Give each name once, and a workflow after the tasks that it runs. Drift is not refreshed.
    """

    def __init__(self, project: Project, *, by: str, now: datetime) -> None:
        self._project, self._by, self._now = project, by, now
        self._wishes: list[Wish] = []

    def save(self, spec: TaskSpec, paused: bool | None) -> None:
        self._wishes.append((spec, paused))

    def flush(self) -> dict[str, Task]:
        project, by, now = self._project, self._by, self._now
        wishes, self._wishes = self._wishes, []
        drafts = task_drafts.prepare(project, wishes, by=by, now=now)
        return save_drafts(project, drafts.values(), by=by, now=now)


def save_drafts(
    project: Project,
    drafts: Collection[Draft],
    *,
    by: str,
    now: datetime,
    on_refusal: OnRefusal | None = None,
) -> dict[str, Task]:
    """As `Batch`, for drafts that still hold. After `on_refusal`, the caller rolls back."""
    writer = _Writer(project, drafts, by, now)
    refused: set[str] = set()
    for draft in drafts:
        name = draft.spec.name
        try:
            # Such a workflow would only be told that its task does not exist.
            if refused & draft.needed[Needed.TASK]:
                refused.add(name)
            else:
                writer.add(draft)
        except Invalid as refusal:
            if not on_refusal:
                raise
            refused.add(name)
            on_refusal(name, refusal)
    writer.write()
    versions = {d.spec.name: d.version for d in drafts if d.version and d.spec.name not in refused}
    saved = {writer.tasks[name]: v for name, v in versions.items() if v.has_events or v.is_rewired}
    # Last, so that tasks may be given in any order. A refused one would seem not to exist.
    for name, problem in () if refused else listeners.record(project, saved):
        if not on_refusal:
            raise problem
        on_refusal(name, problem)
    return writer.tasks


def lock_tasks(task_ids: Iterable[int], now: datetime) -> list[Task]:
    """Lock them for a change, and record the overdue times that it would lose."""
    rows = Task.objects.select_for_update().order_by("pk")
    found = [task for ids in batches(sorted(task_ids)) for task in rows.filter(pk__in=id_list(ids))]
    overdue = [task for task in found if task.next_at and task.next_at <= now]
    for some in batches(overdue):
        prefetch_related_objects(list(some), "definition")
    planning.catch_up_all(overdue, now)
    return found


def set_next_due(task: Task, *, after: datetime, keep_next: bool) -> None:
    if not (keep_next and task.next_at) or task.paused or task.runs_left == 0 or task.spec.ping:
        task.next_at = planning.next_due(task, after)
    edits.set_awaited(task, after=after, keep=keep_next)
    if task.next_at and not task.paused:
        task.schedule_error = ""


class _Writer:
    """Checks each draft and changes its task in memory; then writes them together."""

    def __init__(self, project: Project, drafts: Collection[Draft], by: str, now: datetime) -> None:
        self._project, self._by, self._now = project, by, now
        ids = Task.objects.filter(project=project).values_list("pk", flat=True)
        names = [draft.spec.name for draft in drafts if draft.basis]
        found = lock_tasks((pk for some in batches(names) for pk in ids.filter(name__in=some)), now)
        self.tasks = {task.name: task for task in found}
        self._catalog = needs.Catalog(project, [draft.needed for draft in drafts])
        self._waiting: list[tuple[Task, Draft]] = []
        self._entries: list[AuditEntry] = []

    def add(self, draft: Draft) -> None:
        spec, version, now = draft.spec, draft.version, self._now
        self._check(draft)
        task = self.tasks.get(spec.name) or Task(name=spec.name, limit=Limit())
        task.project = self._project  # Or it would be fetched again.
        if not draft.is_new:
            self._prepare_watch(task, draft)
        after = _before(version.new_at, spec, task, now) if version and version.new_at else now
        if draft.is_new:
            task.created_at, task.deleted_at, task.runs_planned = now, None, 0
            task.clear_pause()
            task.clear_source()
        task.definition = draft.definition
        if version:
            task.schedule_error = ""
            self._entries.append(version.audit_entry)
        if draft.paused not in (None, task.paused):
            self._switch(task, is_new=draft.is_new)
        set_next_due(task, after=after, keep_next=not (version and version.is_rescheduled))
        self.tasks[spec.name] = task
        self._catalog.add(spec)
        self._waiting.append((task, draft))

    def _prepare_watch(self, task: Task, draft: Draft) -> None:
        """Before the change, for a task that is watched or is about to be."""
        is_watched = "ping" in (draft.old_fields or {})
        if draft.spec.ping and not is_watched:
            if task.name in self._called:
                raise Invalid({"ping": "A workflow runs this task, and cannot run a watched job."})
            if run := task.runs.unfinished().filter(attempts__rid=None).first():
                raise Invalid({"ping": f"Its run {run.pk} has not ended. Wait, or stop that."})
        elif is_watched and not draft.spec.ping:
            edits.stop_awaiting(task, f"{self._by} had Tickwork take the job over", self._now)
        elif is_watched and draft.paused and not task.paused:
            edits.stop_awaiting(task, f"{self._by} paused the task", self._now)
        if is_watched and draft.version and draft.version.is_rescheduled:
            edits.stop_awaiting(task, f"{self._by} changed the schedule", self._now)
            edits.free_future(task, self._now)

    def _check(self, draft: Draft) -> None:
        project, spec = self._project, draft.spec
        if draft.refusal:
            raise draft.refusal
        # It can close a cycle only if something waits for it already: a workflow, or its lock.
        called = draft.needed[Needed.TASK]
        may_close_cycle = (
            draft.version
            and draft.version.is_rewired
            and ((spec.steps and spec.locks) or spec.name in self._called or spec.name in called)
        )
        if may_close_cycle:
            self.write()  # These checks read the tables.
            needs.refuse_cycle(project, spec.name, called)
        self._catalog.require(spec, draft.needed)
        allowances.require_room_for_task(project, spec.name)
        if may_close_cycle:
            lock_order.require(project, spec, is_task=True)

    @cached_property
    def _called(self) -> set[str]:
        """The tasks that a stored workflow runs. Those among the drafts come after their tasks."""
        calls = Need.objects.filter(kind=Needed.TASK, task__project=self._project)
        return set(calls.values_list("name", flat=True))

    def _switch(self, task: Task, *, is_new: bool) -> None:
        project, by, now, old = self._project, self._by, self._now, audit_states.of_pause(task)
        if task.paused:
            task.resume()
        else:
            task.pause(by=by, now=now)
        if not is_new:
            action, new = (
                "task.pause" if task.paused else "task.resume",
                audit_states.of_pause(task),
            )
            self._entries.append(
                audit.entry(
                    action, task.name, project=project, by=by, now=now, before=old, after=new
                )
            )

    def write(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        changed = [(task, draft, draft.version) for task, draft in waiting if draft.version]
        new = [(task, draft.spec) for task, draft in waiting if task.pk is None]
        old = [task for task, _ in waiting if task.pk]
        redefined = [(task, draft.spec, version) for task, draft, version in changed if task.pk]

        definitions.save([version.rows for _, _, version in changed])
        for task, _, version in changed:
            task.definition = version.rows.definition  # It has its id now.
        bulk.update(old, _SAVED_FIELDS)
        _insert(new)
        _redefine(self._project, redefined)
        _index(changed, replacing=[task.pk for task, _, _ in redefined])
        edits.watch([task for task, draft in waiting if draft.spec.ping], self._now)
        bulk.insert(self._entries)
        self._entries = []
        wake_triggers(Notification.CHANGE)


def _before(at: datetime, spec: TaskSpec, task: Task, now: datetime) -> datetime:
    """Where planning starts for a new `at`, which may have passed on its way here."""
    # The planner never goes back, so a time that it has been past would silently never run.
    if at < now - grace_of(spec) or (task.planned_until and at <= task.planned_until):
        raise Invalid({"at": f"This time has passed: it is now {moment(now)}."})
    return min(at - TICK, now)


def _insert(new: list[tuple[Task, TaskSpec]]) -> None:
    for task, spec in new:
        task.limit.capacity = spec.concurrency
    bulk.insert([task.limit for task, _ in new])
    for task, _ in new:
        task.limit = task.limit  # It has its id now.
    bulk.insert([task for task, _ in new])


def _redefine(project: Project, redefined: list[tuple[Task, TaskSpec, Version]]) -> None:
    capacities = {task.limit_id: spec.concurrency for task, spec, _ in redefined}
    rows = [Limit(pk=pk, capacity=capacities[pk]) for pk in sorted(capacities)]
    bulk.update(rows, ["capacity"])  # This locks them too.
    listeners.keep_events_out([task.pk for task, _, version in redefined if version.has_events])
    for some in batches(redefined):
        unstarted_runs.follow(project, {task: version.edit for task, _, version in some})


def _index(changed: list[tuple[Task, Draft, Version]], *, replacing: list[int]) -> None:
    """Write what tasks are found by: their words and tags, and what they name."""
    needs.forget(replacing)
    for ids in batches(replacing):
        LockUse.objects.filter(task__in=id_list(ids)).delete()
    listings.record([(t.pk, v.listing, draft.spec.tags) for t, draft, v in changed], replacing)
    bulk.insert(needs.rows_of({task.pk: draft.needed for task, draft, _ in changed}))
    uses = [(task.pk, *use) for task, _, version in changed for use in sorted(version.lock_uses)]
    bulk.insert([LockUse(task_id=pk, name=name, by=by) for pk, name, by in uses])
