"""What becomes of an event: a run, a share in a debounced run, or a `skipped` record."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from tickwork.common.digests import digest
from tickwork.common.errors import Invalid
from tickwork.core.models import Cause, EventInput, Project, Run, RunState, StartEvent, Task
from tickwork.core.projects import allowances
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.events import debouncing
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.sql import bulk, limits
from tickwork.core.sql import events as event_sql
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql import tasks as task_sql
from tickwork.spec import params
from tickwork.spec.on import On
from tickwork.spec.task import TaskSpec

# The default of `max_queued` suits due times, which come again. An event does not.
MOST_QUEUED = 10_000
_DEFAULT_MAX_QUEUED = TaskSpec.model_fields["max_queued"].default


class Due(NamedTuple):
    """What a run takes over from the one whose end started it."""

    at: datetime
    timezone: str
    date: str
    is_backfill: bool


@dataclass(frozen=True)
class NewEvent:
    task_id: int
    entry: On
    summary: str
    key: str | None = None  # A task gives events with one key the same record.
    details: Mapping[str, str] = field(default_factory=dict)  # Each is a TICKWORK_EVENT_ variable.
    values: Mapping[str, params.Plain] = field(default_factory=dict)  # Of the task's parameters.
    body_id: int | None = None  # A blob that this transaction holds.
    due: Due | None = None
    inputs: Sequence[EventInput] = ()  # Unsaved.
    node: str = ""  # The one that is to execute its run.

    @property
    def flurry(self) -> str:
        """Work for another due date or another node is never merged away."""
        if not self.entry.debounce:
            return ""
        apart = [self.node, self.due and self.due[2:]]
        return digest(json.dumps([self.entry.model_dump(mode="json"), *apart]))


class Receipt(NamedTuple):
    run_id: int
    is_new: bool
    skipped: str = ""  # Why its record is a `skipped` one.

    @classmethod
    def of(cls, run: Run, is_new: bool) -> "Receipt":
        return cls(run.pk, is_new, run.reason if run.state == RunState.SKIPPED else "")


def most_queued(spec: TaskSpec) -> int:
    return MOST_QUEUED if spec.max_queued == _DEFAULT_MAX_QUEUED else spec.max_queued


def room_in_queue(task: Task) -> int:
    most = most_queued(task.spec)
    return most - event_sql.count_queued(task.limit_id, most)


class Intake:
    """Holds the locks under which some tasks take events.

    An ending holds later locks than a limit already, so it may not wait for one. A run whose limit
    is busy then joins its line a moment later.
    """

    def __init__(self, task_ids: Collection[int], now: datetime, *, may_wait: bool) -> None:
        self._now = now
        owners = event_sql.projects_and_limits(task_ids)
        self._limits = limits.lock((limit for _, limit in owners), skip_locked=not may_wait)
        projects: dict[int, Project] = {project.pk: project for project, _ in owners}
        self._project_rooms = allowances.lock_queues(projects.values())
        event_sql.lock(task_ids)
        self.tasks = row_sql.load(Task, task_ids)  # Only now: an edit holds that lock too.
        task_sql.add_definitions(self.tasks.values())
        for task in self.tasks.values():
            task.project = projects[task.project_id]
        self._task_rooms: dict[int, int] = {}
        self._flurries: dict[tuple[int, str], Run] = {}
        self._changes = Changes(limits=self._limits)

    def record(
        self, events: Sequence[NewEvent], store: Callable[[Changes], object]
    ) -> list[Receipt]:
        """Call it once. `store` saves the runs."""
        keys = [(event.task_id, event.key and digest(event.key)) for event in events]
        known = event_sql.runs_by_key([(task, key) for task, key in keys if key])
        accepted: list[tuple[NewEvent, str | None, Run]] = []
        records = []
        for event, (task_id, key) in zip(events, keys, strict=True):
            earlier = known.get((task_id, key)) if key else None
            run = earlier or self._record_of(event)
            records.append((run, not earlier))
            if not earlier:
                accepted.append((event, key or None, run))
                known.update({(task_id, key): run} if key else {})
        store(self._changes)
        allowances.note_queued(self._changes.new, self._project_rooms)
        self._save(accepted)
        return [Receipt.of(*record) for record in records]

    def count_fitting(self, events: Sequence[NewEvent]) -> int:
        """How many of these, from the first, would not be skipped. They are of one task."""
        task = self.tasks[events[0].task_id]
        if self._obstacle(task, self._new_run(task, events[0])):
            return 0
        room = self._task_rooms[task.pk] = room_in_queue(task)
        room = min(room, self._project_rooms.get(task.project_id, room))
        flurries: set[str] = set()
        for number, event in enumerate(events):
            if not ((flurry := event.flurry) in flurries or self._pending(task, event)):
                if room <= 0:
                    return number
                room -= 1
            flurries |= {flurry} - {""}
        return len(events)

    def _record_of(self, event: NewEvent) -> Run:
        task = self.tasks[event.task_id]
        run = self._new_run(task, event)
        obstacle = self._obstacle(task, run)
        if not obstacle and (pending := self._pending(task, event)):
            debouncing.extend(pending, run, event.entry.debounce)
            return pending
        self._changes.new.append(run)
        if obstacle := obstacle or self._take_room(task, run):
            self._changes.ends.append(End(run, Outcome(RunState.SKIPPED, *obstacle), self._now))
        elif flurry := event.flurry:
            run.not_before = self._now + timedelta(seconds=event.entry.debounce)
            self._flurries[task.pk, flurry] = run
        return run

    def _new_run(self, task: Task, event: NewEvent) -> Run:
        due = event.due
        return Run.of(
            task,
            event=event.entry.kind,
            event_node=event.node,
            params=dict(event.values),
            due_at=due.at if due else self._now,
            timezone=due.timezone if due else "",
            is_backfill=bool(due and due.is_backfill),
            requested_by=f"{event.entry.kind} event",
            requested_at=self._now,
            max_priority=task.project.max_priority,
        )

    def _obstacle(self, task: Task, run: Run) -> tuple[Cause, str] | None:
        if task.deleted_at:
            return Cause.TASK_DELETED, "its task had just been deleted"
        if task.spec.ping:
            return Cause.REQUESTED, "its task had just become a watched job"
        if task.paused and not (task.paused_until and task.paused_until <= self._now):
            by = f" by {task.paused_by}" if task.paused_by else ""
            return Cause.PAUSED, f"its task was paused{by}"
        try:
            run.params = params.check(task.spec.params, run.params)
        except Invalid as error:
            return Cause.PARAMS, f"its parameters did not fit. {error.problems['params']}"
        return None

    def _pending(self, task: Task, event: NewEvent) -> Run | None:
        if not (flurry := event.flurry):
            return None
        of_this_batch = self._flurries.get((task.pk, flurry))
        return of_this_batch or debouncing.lock_pending(task, flurry, self._now)

    def _take_room(self, task: Task, run: Run) -> tuple[Cause, str] | None:
        if self._project_rooms.get(task.project_id, 1) <= 0:
            return Cause.QUOTA, "the project had reached its quota of queued runs"
        if not run.is_backfill:  # As for due times.
            if task.pk not in self._task_rooms:
                self._task_rooms[task.pk] = room_in_queue(task)
            if self._task_rooms[task.pk] <= 0:
                most = most_queued(task.spec)
                return Cause.MAX_QUEUED, f"the task's queue was full (max_queued {most:,})"
            self._task_rooms[task.pk] -= 1
        if task.project_id in self._project_rooms:
            self._project_rooms[task.project_id] -= 1
        return None

    def _save(self, accepted: Sequence[tuple[NewEvent, str | None, Run]]) -> None:
        bulk.insert(
            [
                StartEvent(
                    task_id=event.task_id,
                    run_id=run.pk,
                    kind=event.entry.kind,
                    summary=event.summary,
                    details=dict(event.details),
                    body_id=event.body_id,
                    key_digest=key,
                    flurry=event.flurry,
                    at=self._now,
                )
                for event, key, run in accepted
            ]
        )
        # A debounced run gets the inputs of its last event.
        last = {run.pk: (run, event.inputs) for event, _, run in accepted if event.inputs}
        if shared := [pk for pk, (run, _) in last.items() if run.count > 1]:
            EventInput.objects.filter(run__in=shared).delete()
        for run, inputs in last.values():
            for each in inputs:
                each.run_id = run.pk
        bulk.insert([each for _, inputs in last.values() for each in inputs])
