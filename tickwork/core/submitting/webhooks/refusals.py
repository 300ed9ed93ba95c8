"""Remembering the deliveries that started nothing, in a bounded space and at a bounded rate."""

from datetime import datetime

from django.db.models import F

from tickwork.core.db.database import transactional
from tickwork.core.models import Presence, Refusal, Task
from tickwork.core.projects import rates

# Each applies to strangers and to those who know the secret apart, so that neither hides the other.
MOST_KEPT = 20
WRITES_A_SECOND = 2


def note(
    task: Task, status: int, summary: str, reason: str, now: datetime, *, is_proven: bool
) -> None:
    if task.project.presence == Presence.HERE and rates.allows(
        f"refusals:{task.pk}:{is_proven:d}", WRITES_A_SECOND, burst=MOST_KEPT
    ):
        fields = {"task": task, "is_proven": is_proven, "status": status, "at": now}
        _store(Refusal(summary=summary, reason=reason, **fields))


@transactional
def _store(new: Refusal) -> None:
    rows = Refusal.objects.filter(task=new.task_id, is_proven=new.is_proven)
    kept = list(rows.order_by("-at", "-pk"))
    for row in kept:
        if (row.summary, row.reason) == (new.summary, new.reason):
            Refusal.objects.filter(pk=row.pk).update(count=F("count") + 1, at=new.at)
            return
    Refusal.objects.filter(pk__in=[row.pk for row in kept[MOST_KEPT - 1 :]]).delete()
    new.save(force_insert=True)
