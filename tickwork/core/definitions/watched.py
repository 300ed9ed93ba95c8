"""What only a watched job has: its key, and rules on becoming one."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tickwork.common.errors import Conflict
from tickwork.common.words import moment
from tickwork.core.audit import audit
from tickwork.core.db.database import batches, id_list, transactional
from tickwork.core.definitions import tasks
from tickwork.core.models import Project, Task, Watch
from tickwork.core.planning.watched_jobs import ping_keys

# A ping is no news of a second scheduler once a due time has gone by without one.
_QUIET_AFTER = timedelta(minutes=10)


def watches_of(rows: Sequence[Task]) -> dict[int, Watch]:
    """By task. One that was taken over keeps its watch."""
    chunks = batches([task.pk for task in rows])
    watches = Watch.objects.defer("early_log", "passed_by")
    return {each.task_id: each for ids in chunks for each in watches.filter(task__in=id_list(ids))}


@transactional
def replace_key(project: Project, name: str, *, by: str, now: datetime) -> Task:
    task = tasks.find(project, name, lock=True)
    watch = Watch.objects.filter(task=task).first()
    # One that was taken over has a key too, and a lost one would stand in a rotation's way.
    if not watch or (not task.spec.ping and ping_keys.unseal(watch)):
        raise Conflict(f"{name} is not a watched job, so it has no ping URL.")
    ping_keys.seal(watch, ping_keys.generate())
    watch.save(update_fields=["key_digest", "ciphertext"])
    audit.record("task.replace_ping_url", name, project=project, by=by, now=now)
    return task


def runs_twice(task: Task, watch: Watch | None, now: datetime) -> str:
    """A warning if a job that was taken over still pings."""
    if not (watch and watch.stray_at) or task.paused:
        return ""
    try:
        schedule = task.schedule
    except ValueError:
        schedule = None
    following = schedule and schedule.next_after(watch.stray_at + _QUIET_AFTER)
    if now > (following or watch.stray_at + timedelta(days=1)) + _QUIET_AFTER:
        return ""
    return (
        f"a ping came at {moment(watch.stray_at)}, although Tickwork runs this job now, so it "
        "runs twice; remove its line from the crontab"
    )
