"""Turning due times into runs. Any trigger may, at any time: row locks keep them apart."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import wraps
from typing import ParamSpec, TypeVar

from tickwork.core.audit import events
from tickwork.core.cluster.notifications import Notification, wake_triggers
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import batches, retrying, transactional
from tickwork.core.models import Cause, EventKind, Project, QueueEntry, Run, Stage, Task
from tickwork.core.models.projects import Presence
from tickwork.core.planning import loads, overlaps, stalls
from tickwork.core.planning.due_times import TICK, Plan, Sorter
from tickwork.core.planning.exclusions import Exclusions
from tickwork.core.planning.loads import Load
from tickwork.core.planning.stalls import Stall, Stalls
from tickwork.core.planning.watched_jobs import edits
from tickwork.core.projects import allowances
from tickwork.core.runs.changes import Changes, End
from tickwork.core.runs.ending import end_runs
from tickwork.core.sql import backlog, bulk
from tickwork.core.sql import rows as row_sql
from tickwork.core.sql import tasks as task_sql
from tickwork.schedules import ScheduleError
from tickwork.spec import forward_compat, jitter

logger = logging.getLogger(__name__)

TASKS_A_PASS = 200
PLANNING_FIELDS = ("next_at", "planned_until", "runs_planned", "schedule_error")
PAUSE_FIELDS = ("paused", "paused_by", "paused_at", "pause_reason", "paused_until")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@retrying
def next_moment() -> datetime | None:
    """When the next due time, delayed run or end of a pause comes."""
    return task_sql.next_moment()


@transactional
def plan_due(now: datetime) -> list[Task]:
    """Record the due times of a batch of tasks; return those tasks."""
    ids = task_sql.lock_due_tasks(now, TASKS_A_PASS)
    found = row_sql.load(Task, ids)
    task_sql.add_definitions(tasks := [found[pk] for pk in ids])
    if tasks := [task for task in tasks if forward_compat.is_known(task.definition)]:
        _plan(tasks, Stalls(now), now)
    return tasks


def catch_up(task: Task, now: datetime) -> None:
    """Record a locked task's overdue times, before a change to the task would lose them."""
    catch_up_all([task], now)


def catch_up_all(tasks: Sequence[Task], now: datetime, found: Stalls | None = None) -> None:
    while overdue := [task for task in tasks if task.next_at and task.next_at <= now]:
        forward_compat.require_known(*(task.definition for task in overdue))
        _plan(overdue[:TASKS_A_PASS], found or Stalls(now), now)


def catch_up_after_stall(task_ids: Sequence[int], why: str, now: datetime) -> None:
    """For locked tasks that were neither planned nor run for a time.

    The runs that were kept waiting must not cost them the due times that `misfire` keeps.
    """
    waiting = Run.objects.unfinished().filter(task__in=task_ids).values_list("task", flat=True)
    task_sql.add_definitions(tasks := list(row_sql.load(Task, set(waiting)).values()))
    known = [task for task in tasks if forward_compat.is_known(task.definition)]
    catch_up_all(known, now, Stalls(now, everywhere=Stall(why, since=now)))


def may_end_a_stall(change: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a change that lets runs start again. What is too late by then must not be among them."""

    @wraps(change)
    def settle_first(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        settle_stalled(database_now())
        return change(*args, **kwargs)

    return settle_first


@retrying
def settle_stalled(now: datetime) -> None:
    """Apply `misfire` to the queued runs of stalled tasks, without waiting for their next times."""
    # A trigger that was killed and starts again is silent, and may not have been found crashed.
    found = Stalls(now, count_silent=False)
    heads = backlog.heads(stages=Stage.values)
    if any(found.at(*head.wish) for head in heads):
        in_line = QueueEntry.objects.exclude(limit=None).values_list("limit", flat=True).distinct()
        for limit_ids in batches(list(in_line), TASKS_A_PASS):
            _settle(limit_ids, found, now)


@transactional
def _settle(limit_ids: Sequence[int], found: Stalls, now: datetime) -> None:
    planned = Task.objects.existing().filter(limit__in=limit_ids, planned_until__isnull=False)
    ids = list(planned.filter(project__presence=Presence.HERE).values_list("pk", flat=True))
    task_sql.add_definitions(tasks := list(row_sql.load(Task, ids, lock=True).values()))
    known = (task for task in tasks if forward_compat.is_known(task.definition))
    stalled = {task: stall for task in known if (stall := found.of(task))}
    catch_up_all(list(stalled), now, found)
    changed = _apply_misfire(stalled, now)
    for task, runs in stalls.waiting(stalled).items():
        # As after an outage. Or the oldest would start, only to be replaced.
        if task.spec.overlap == "replace" and (most := task.spec.concurrency) and runs[:-most]:
            _uncount(task, overlaps.replace(task, runs[:-most], now), now)
            changed.append(task)
    bulk.update(list(dict.fromkeys(changed)), PLANNING_FIELDS)


def try_again(task: Task, now: datetime) -> None:
    """If an error stopped the planning of a locked task, take it up where it stopped."""
    if task.schedule_error:
        with suppress(ScheduleError):
            task.next_at = next_due(task, task.planned_until or now)
            task.schedule_error = ""
            task.save(update_fields=PLANNING_FIELDS)
            wake_triggers(Notification.CHANGE)


def next_due(task: Task, after: datetime) -> datetime | None:
    """The new value of `next_at`."""
    if task.paused:
        return task.paused_until
    if task.runs_left == 0 or task.spec.ping or not (schedule := task.schedule):
        return None
    return schedule.next_after(max(after, task.planned_until or after))


def _plan(tasks: Sequence[Task], found: Stalls, now: datetime) -> None:
    locked = task_sql.lock_limits_of(tasks)
    _end_pauses([task for task in tasks if task.paused])
    load_of = loads.of_tasks(tasks, now)
    # A task with nothing in its way is planned alike, stalled or not, and so costs no query.
    busy = (task for task in tasks if _may_be_in_the_way(task, load_of[task.pk]))
    stalled = {task: stall for task in busy if (stall := found.of(task))}
    load_of |= _stalled_loads(stalled, load_of, now)
    exclusions = Exclusions(tasks)
    projects = row_sql.load(Project, {task.project_id for task in tasks})
    rooms = allowances.lock_queues(projects.values())
    changes = Changes(limits=locked)
    for task in tasks:
        task.project = projects[task.project_id]
        load = load_of[task.pk]
        if task.project_id in rooms:
            load = replace(load, room_in_project=rooms[task.project_id])
        queued, passed_over = _advance(task, load, exclusions, now)
        records = [*queued, *(end.run for end in passed_over)]
        changes.new += sorted(records, key=lambda run: run.due_at)
        changes.ends += passed_over
        if task.project_id in rooms:
            rooms[task.project_id] -= len(queued)
    end_runs(changes, now)
    allowances.note_queued(changes.new, rooms)
    _apply_misfire(stalled, now)
    bulk.update(tasks, PLANNING_FIELDS)


def _may_be_in_the_way(task: Task, load: Load) -> bool:
    return bool(load.queued or (load.executing and task.spec.concurrency))


def _stalled_loads(
    stalled: Mapping[Task, Stall], load_of: Mapping[int, Load], now: datetime
) -> dict[int, Load]:
    """Runs that are past their grace give up their places in the queue to later ones."""
    waiting, changed = stalls.waiting(stalled), {}
    for task in stalled:
        load, late = load_of[task.pk], stalls.past_grace(task, waiting.get(task, []), now)
        changed[task.pk] = replace(load, is_stalled=True, queued=max(0, load.queued - len(late)))
    return changed


def _apply_misfire(stalled: Mapping[Task, Stall], now: datetime) -> list[Task]:
    """Return the tasks that this changed."""
    missed = stalls.apply_misfire(stalled, now)
    for task, count in missed.items():
        _uncount(task, count, now)
    return list(missed)


def _uncount(task: Task, runs: int, now: datetime) -> None:
    """Runs that were queued, and then dropped, do not count towards `max_runs`."""
    was_used_up = task.runs_left == 0
    task.runs_planned = max(0, task.runs_planned - runs)
    if was_used_up and not task.schedule_error:
        task.next_at = next_due(task, now)


def _end_pauses(tasks: Sequence[Task]) -> None:
    """Each `next_at` stays at the pause's end, so planning starts there, however late it is now."""
    for task in tasks:
        task.clear_pause()
        task.schedule_error = ""  # If it is still bad, planning will say so again.
    bulk.update(tasks, PAUSE_FIELDS)


def _advance(
    task: Task, load: Load, exclusions: Exclusions, now: datetime
) -> tuple[list[Run], list[End]]:
    """Move the task past its due times; return the runs to queue and the other records, unsaved."""
    if task.spec.ping:  # It is here only because its pause has ended.
        edits.end_pause(task, now)
        return [], []
    if (plan := _sort(task, load, exclusions, now)) is None:
        task.next_at = None
        return [], []
    _meet_earlier_runs(task, plan, load, now)
    task.runs_planned += len(plan.runs)
    task.planned_until = plan.until
    task.next_at = next_due(task, plan.until)
    passed_over = [each.record(task, now, planned_at=each.span.first) for each in plan.passed_over]
    return _runs_to_queue(task, plan), passed_over


def _meet_earlier_runs(task: Task, plan: Plan, load: Load, now: datetime) -> None:
    spec = task.spec
    if load.is_stalled:
        return
    is_crowded = any(each.cause in (Cause.OVERLAP, Cause.MAX_QUEUED) for each in plan.passed_over)
    if is_crowded and not plan.runs and (load.paused or load.ready):
        overlaps.alert_if_blocked(task, now)
    if spec.concurrency is None:
        return
    if spec.overlap != "skip" and load.executing >= spec.concurrency:
        overlaps.promote_backfill(task)
    if spec.overlap == "replace" and plan.runs and (load.executing or load.ready):
        task.runs_planned -= overlaps.replace_oldest(task, len(plan.runs), now)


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


def _runs_to_queue(task: Task, plan: Plan) -> list[Run]:
    project = task.project
    queued = [
        Run.of(task, due_at=due, planned_at=due, max_priority=project.max_priority)
        for due in plan.runs
    ]
    if task.spec.jitter:
        delay = jitter.delay(project.name, task.name, task.spec.jitter)
        for run in queued:
            run.not_before = run.due_at + delay
    return queued
