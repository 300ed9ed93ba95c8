"""Turning due times into runs. Any trigger may, at any time: row locks keep them apart."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from tickwork.core import events
from tickwork.core.alerts import endings
from tickwork.core.cluster.hints import Hint, wake_triggers
from tickwork.core.db import bulk, hot_sql
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Cause, EventKind, Project, Run, RunState, Task, Wanted
from tickwork.core.queueing import jitter, limits, queue
from tickwork.core.queueing.due_times import TICK, Load, Plan, Sorter
from tickwork.core.queueing.exclusions import Exclusions
from tickwork.core.running import control
from tickwork.core.specs import later_fields
from tickwork.core.tenancy import allowances
from tickwork.schedules import ScheduleError

logger = logging.getLogger(__name__)

TASKS_A_PASS = 200
RUNS_COUNTED = 1000  # With more unfinished in a pass, each task's are counted only so far.
PLANNING_FIELDS = ("next_at", "planned_until", "runs_planned", "schedule_error")
PAUSE_FIELDS = ("paused", "paused_by", "paused_at", "pause_reason", "paused_until")


@retrying
def next_moment() -> datetime | None:
    """When the next due time, delayed run or end of a pause comes."""
    return hot_sql.next_moment()


@transactional
def plan_due(now: datetime) -> list[Task]:
    """Record the due times of a batch of tasks; return those tasks."""
    ids = hot_sql.lock_due_tasks(now, TASKS_A_PASS)
    found = hot_sql.load(Task, ids)
    hot_sql.add_definitions(tasks := [found[pk] for pk in ids])
    if tasks := [task for task in tasks if later_fields.is_known(task.definition)]:
        _plan(tasks, now)
    return tasks


def catch_up(task: Task, now: datetime) -> None:
    """Record a locked task's overdue times, before a change to the task would lose them."""
    catch_up_all([task], now)


def catch_up_all(tasks: Sequence[Task], now: datetime) -> None:
    while overdue := [task for task in tasks if task.next_at and task.next_at <= now]:
        later_fields.require_known(*(task.definition for task in overdue))
        _plan(overdue[:TASKS_A_PASS], now)


def try_again(task: Task, now: datetime) -> None:
    """If an error stopped the planning of a locked task, take it up where it stopped."""
    if task.schedule_error:
        with suppress(ScheduleError):
            task.next_at = next_due(task, task.planned_until or now)
            task.schedule_error = ""
            task.save(update_fields=PLANNING_FIELDS)
            wake_triggers(Hint.CHANGE)


def next_due(task: Task, after: datetime) -> datetime | None:
    """What `next_at` is to be."""
    if task.paused:
        return task.paused_until
    if task.runs_left == 0 or not (schedule := task.schedule):
        return None
    return schedule.next_after(max(after, task.planned_until or after))


def _plan(tasks: Sequence[Task], now: datetime) -> None:
    locked = limits.lock(task.limit_id for task in tasks)
    _end_pauses([task for task in tasks if task.paused])
    loads = _loads(tasks)
    exclusions = Exclusions(tasks)
    projects = hot_sql.load(Project, {task.project_id for task in tasks})
    rooms = allowances.lock_queues(projects.values())
    records: list[Run] = []
    for task in tasks:
        task.project = projects[task.project_id]
        load = replace(loads[task.pk], room_in_project=rooms.get(task.project_id))
        records += (new := _advance(task, load, exclusions, now))
        if task.project_id in rooms:
            rooms[task.project_id] -= sum(not run.is_finished for run in new)
    bulk.insert(records)
    allowances.note_queued(records, rooms)
    bulk.update(tasks, PLANNING_FIELDS)
    queue.enqueue([run for run in records if not run.is_finished], locked, now)
    endings.report([run for run in records if run.is_finished], now)


def _end_pauses(tasks: Sequence[Task]) -> None:
    """Each `next_at` stays at the pause's end, so planning starts there, however late it is now."""
    for task in tasks:
        task.clear_pause()
        task.schedule_error = ""  # If it is still bad, planning will say so again.
    bulk.update(tasks, PAUSE_FIELDS)


def _loads(tasks: Sequence[Task]) -> dict[int, Load]:
    unfinished: Counter[int] = Counter()
    queued: Counter[int] = Counter()
    counts = hot_sql.unfinished_runs([task.pk for task in tasks], RUNS_COUNTED)
    if is_cut := sum(count for *_, count in counts) == RUNS_COUNTED:
        # Past both of a task's limits, the number changes nothing.
        most = {t.pk: max(t.spec.max_queued, t.spec.concurrency or 0) for t in tasks}
        counts = hot_sql.unfinished_runs_of_each(most)
    for task_id, state, count in counts:
        unfinished[task_id] += count
        queued[task_id] += count if state == RunState.QUEUED else 0
    return {task.pk: Load(unfinished[task.pk], queued[task.pk], is_cut=is_cut) for task in tasks}


def _advance(task: Task, load: Load, exclusions: Exclusions, now: datetime) -> list[Run]:
    """Move the task past its due times, and return their records, unsaved."""
    if (plan := _sort(task, load, exclusions, now)) is None:
        task.next_at = None
        return []
    if task.spec.overlap == "replace" and plan.runs and load.unfinished:
        task.runs_planned -= _make_way(task, len(plan.runs), now)
    task.runs_planned += len(plan.runs)
    task.planned_until = plan.until
    task.next_at = next_due(task, plan.until)
    return sorted(_records(task, plan, now), key=lambda run: run.due_at)


def _sort(task: Task, load: Load, exclusions: Exclusions, now: datetime) -> Plan | None:
    assert task.next_at
    after = task.next_at - TICK
    task.planned_until = max(after, task.planned_until or after)
    try:
        if task.runs_left == 0 or not (schedule := task.schedule):
            return None
        sorter = Sorter(task.spec, schedule, load, task.runs_left, exclusions.of(task))
        return sorter.sort(after=task.planned_until, now=now)
    except ValueError as error:
        # One task's bad schedule or calendar must not stop the planning of all the others.
        task.schedule_error = str(error)
        message = f"Task {task.name} is no longer planned: {error}"
        logger.error(message)
        events.record(EventKind.BAD_SCHEDULE, f"task:{task.name}", message, now)
        return None


def _make_way(task: Task, newcomers: int, now: datetime) -> int:
    """End the oldest runs; return how many scheduled ones so ended without executing."""
    if task.spec.concurrency is None:
        return 0
    replaceable = task.runs.unfinished().filter(parent=None)
    live = list(replaceable.exclude(wanted=Wanted.STOPPED).order_by("due_at", "pk"))
    oldest = live[: max(0, len(live) + newcomers - task.spec.concurrency)]
    why = "replaced by a later due time"
    control.end([run.pk for run in oldest], Cause.OVERLAP, why, now, unstarted=RunState.SKIPPED)
    skipped = task.runs.filter(pk__in=[run.pk for run in oldest], state=RunState.SKIPPED)
    return min(task.runs_planned, skipped.exclude(planned_at=None).count())


def _records(task: Task, plan: Plan, now: datetime) -> list[Run]:
    project = task.project
    queued = [
        Run.of(task, due_at=due, planned_at=due, max_priority=project.max_priority)
        for due in plan.runs
    ]
    if task.spec.jitter:
        delay = jitter.delay(project.name, task.name, task.spec.jitter)
        for run in queued:
            run.not_before = run.due_at + delay
    return queued + [
        each.record(task, now, planned_at=each.span.first) for each in plan.passed_over
    ]
