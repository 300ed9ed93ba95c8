"""How many queued runs count against a project's quota.

A short queue is counted whenever it matters. The count of a long one stands for a while: what joins
is added to it, and what leaves is not taken off. So room may show late, but never early.
"""

from datetime import datetime, timedelta

from django.db.models import F

from tickwork.core.db.clock import database_now
from tickwork.core.models import Project, Run, RunState
from tickwork.core.models.projects import QueueTurn
from tickwork.core.models.runs import AWAITS_TURN

LONG = 10_000
COUNTED_A_SECOND = 10_000  # A count lasts longer for a longer queue, so its cost is constant.
LEFT_TO_A_MONITOR = timedelta(seconds=30)  # If no monitor has counted by then, the caller does.


def read(project: Project) -> int:
    counter = QueueTurn.objects.filter(project=project).first()
    return counter.counted + counter.added if counter and _is_current(counter) else _count(project)


def lock(project: Project, *, added: int = 0) -> int:
    """The length, with the runs that this transaction has just added."""
    counter, _ = QueueTurn.objects.select_for_update().get_or_create(project=project)
    if _is_current(counter):
        length = counter.counted + counter.added + added
    elif (length := _count(project)) >= LONG:
        counter.counted, counter.counted_at, counter.added = length, database_now(), 0
        counter.save()
        return length
    add(project.pk, added)
    return length


def add(project_id: int, count: int) -> None:
    """Call in each transaction that queues new runs and does not tell `lock` of them."""
    if count:
        QueueTurn.objects.filter(project=project_id).update(added=F("added") + count)


def forget(project: Project) -> None:
    """Nothing is added while a project has no quota, so a count must not outlast a change."""
    QueueTurn.objects.filter(project=project).update(counted=0, counted_at=None)


def renew(project: Project, now: datetime) -> None:
    """Count a long queue again, if that is due. No lock is held meanwhile, so nobody waits."""
    counter, _ = QueueTurn.objects.get_or_create(project=project)
    if _time_left(counter, now) > LEFT_TO_A_MONITOR:
        return
    length = _count(project)
    if counter.counted or length >= LONG:
        # A run that was added during the count may be in both figures, but is in one.
        QueueTurn.objects.filter(pk=counter.pk, counted_at=counter.counted_at).update(
            counted=length if length >= LONG else 0,
            counted_at=now,
            added=F("added") - counter.added,
        )


def _count(project: Project) -> int:
    """Its unfinished runs that have not started, but for items that await their turn."""
    states = (RunState.WAITING, RunState.QUEUED, RunState.PAUSED)
    unstarted = Run.objects.filter(project=project, state__in=states, attempt_count=0)
    return unstarted.exclude(AWAITS_TURN).count()


def _is_current(counter: QueueTurn) -> bool:
    return bool(counter.counted) and _time_left(counter, database_now()) > timedelta(0)


def _time_left(counter: QueueTurn, now: datetime) -> timedelta:
    if not (counter.counted and counter.counted_at):
        return timedelta(0)
    life = timedelta(seconds=counter.counted / COUNTED_A_SECOND) + LEFT_TO_A_MONITOR
    return life - abs(now - counter.counted_at)
