"""What a change to a task means for its watch. The caller holds the tasks' locks."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from tickwork.core.db.database import batches, id_list
from tickwork.core.models import Cause, RunState, Task, Watch
from tickwork.core.planning.watched_jobs import ping_keys
from tickwork.core.planning.watched_jobs.jobs import Jobs
from tickwork.core.runs.outcomes import Outcome
from tickwork.core.sql import bulk
from tickwork.schedules import ScheduleError


def set_awaited(task: Task, *, after: datetime, keep: bool) -> None:
    """In memory. May raise `ScheduleError`."""
    if task.paused or not task.spec.ping or not (schedule := task.schedule):
        task.awaited_at = None
    elif not (keep and task.awaited_at):
        task.planned_until = max(after, task.planned_until or after)
        task.awaited_at = schedule.next_after(task.planned_until)


def watch(tasks: Sequence[Task], now: datetime) -> None:
    """For saved tasks. Each watched one keeps its key or gets one, and a monitor looks at it."""
    for ids in batches([task.pk for task in tasks if task.spec.ping]):
        present = Watch.objects.filter(task__in=id_list(ids))
        present.update(check_at=now, stray_at=None)
        missing = set(ids).difference(present.values_list("task", flat=True))
        new = [Watch(task_id=pk, check_at=now) for pk in sorted(missing)]
        for each in new:
            ping_keys.seal(each, ping_keys.generate())
        bulk.insert(new)


def end_pause(task: Task, now: datetime) -> None:
    """For the planner, which saves only its own fields. Until now, pings were for no due time."""
    task.next_at = None
    with suppress(ScheduleError):  # A monitor will note that.
        set_awaited(task, after=now, keep=False)
    task.save(update_fields=["awaited_at"])
    watch([task], now)


def stop_awaiting(task: Task, why: str, now: datetime) -> None:
    """Call before the change. Each due time that has come gets its record."""
    if task.spec.ping:
        _give_up([task], Cause.REQUESTED, why, now).store()


def free_future(task: Task, now: datetime) -> None:
    """A ping may have been taken for a due time to come, which a new schedule does not have."""
    if task.planned_until and task.planned_until > now:
        task.runs.filter(planned_at__gt=now).update(planned_at=None)
        task.planned_until = now


def remove(tasks: Sequence[Task], why: str, now: datetime) -> None:
    """For tasks that are being deleted. No ping will end their runs."""
    for some in batches(tasks):
        jobs = _give_up(some, Cause.TASK_DELETED, why, now)
        if not jobs.by_task:
            continue
        unknown = Outcome(RunState.STOPPED, Cause.TASK_DELETED, f"no longer watched: {why}")
        for job in jobs.by_task.values():
            free_future(job.task, now)
            for attempt in job.running:
                jobs.end(job, attempt, unknown, now)
        jobs.store_runs()
        Task.objects.filter(pk__in=id_list(jobs.by_task)).update(awaited_at=None, planned_until=now)
        Watch.objects.filter(task__in=id_list(jobs.by_task)).delete()


def _give_up(tasks: Sequence[Task], cause: Cause, why: str, now: datetime) -> Jobs:
    jobs = Jobs(tasks, now)
    jobs.settle(list(jobs.by_task.values()), now)
    for job in jobs.by_task.values():
        if job.awaited:
            reason = f"its ping was no longer awaited, as {why}"
            jobs.record(job, job.awaited.give_up_all(now, cause, reason), now)
    return jobs


def thaw(task_ids: Sequence[int], now: datetime) -> None:
    """Their project was being moved until now."""
    Watch.objects.filter(task__in=id_list(task_ids)).update(frozen_until=now)
