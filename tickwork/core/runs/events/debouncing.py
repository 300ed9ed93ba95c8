"""One run for a flurry of events. It takes more only while it is delayed, where no claim looks."""

from datetime import datetime, timedelta

from tickwork.core.models import QueueEntry, Run, Stage, StartEvent, Task
from tickwork.core.sql import bulk

# However events go on coming, the run waits at most so many times its `debounce`.
MOST_PERIODS = 10


def lock_pending(task: Task, flurry: str, now: datetime) -> Run | None:
    """It waits for no lock: whoever has one is releasing, editing or stopping the run."""
    delayed = QueueEntry.objects.filter(stage=Stage.DELAYED, not_before__gt=now)
    unstarted = delayed.filter(limit=task.limit_id, run__attempt_count=0).values_list("pk")
    events = StartEvent.objects.filter(run__in=[pk for (pk,) in unstarted], flurry=flurry)
    if not (run_id := events.order_by("-pk").values_list("run", flat=True).first()):
        return None
    if not delayed.filter(pk=run_id).select_for_update(skip_locked=True).first():
        return None
    return Run.objects.filter(pk=run_id).select_for_update(skip_locked=True).first()


def extend(pending: Run, later: Run, debounce: float) -> None:
    """Let it also stand for the event of this unsaved run."""
    assert pending.requested_at
    assert later.requested_at
    period = timedelta(seconds=debounce)
    pending.count += 1
    pending.params, pending.due_at, pending.timezone = later.params, later.due_at, later.timezone
    pending.not_before = min(
        later.requested_at + period, pending.requested_at + MOST_PERIODS * period
    )
    if pending.pk:
        bulk.update([pending], ["count", "params", "due_at", "timezone", "not_before"])
        entry = QueueEntry.objects.filter(pk=pending.pk)
        entry.update(not_before=pending.not_before, due_at=pending.due_at)
