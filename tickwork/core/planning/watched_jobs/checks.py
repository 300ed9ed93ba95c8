"""A monitor's part: recording the pings that did not come."""

from datetime import datetime

from tickwork.core.cluster import uptime
from tickwork.core.db.database import retrying, then_resting, transactional
from tickwork.core.models import Presence, Project, Task, Watch
from tickwork.core.planning.watched_jobs.jobs import Jobs
from tickwork.core.sql import rows as row_sql

JOBS_A_PASS = 50


@retrying
def record_lack_of_pings(now: datetime) -> None:
    """Only as far as a web node has vouched for the time. While all ping, this finds nothing."""
    if (until := uptime.served_until()) is None:
        return
    late = Watch.objects.filter(check_at__lte=min(until, now)).order_by("check_at")
    if frozen := list(Project.objects.exclude(presence=Presence.HERE).values_list("pk", flat=True)):
        late = late.exclude(task__project__in=frozen)
    while task_ids := list(late.values_list("task", flat=True)[:JOBS_A_PASS]):
        with then_resting():
            _settle(task_ids, min(until, now), now)


@transactional
def _settle(task_ids: list[int], until: datetime, now: datetime) -> None:
    jobs = Jobs(row_sql.load(Task, task_ids, lock=True).values(), now)
    jobs.settle(list(jobs.by_task.values()), until)
    jobs.store()
