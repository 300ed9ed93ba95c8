"""The run that a failed one is compared with: the last that had succeeded at the same work."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from tickwork.core.db.indexes import newest_first
from tickwork.core.models import Run, RunState

# Runs need not start in the order of their ids, so the latest is chosen among so many.
CANDIDATES = 50
FAN_OUTS_SEARCHED = 5


def before(run: Run) -> Run | None:
    """It started before this finished run and ended no later, so later runs change nothing."""
    ids = _successes(run) if run.task_id else _namesakes(run)
    successes = Run.objects.filter(pk__in=ids, state=RunState.SUCCEEDED, attempt_count__gt=0)
    earlier = [
        other
        for other in successes.filter(finished_at__lte=run.finished_at)
        if _order(other) < _order(run)
    ]
    return max(earlier, key=_order, default=None)


def _order(run: Run) -> tuple[datetime, int]:
    return run.started_at or run.due_at, run.pk


def _successes(run: Run) -> list[int]:
    """Of its task. A run that was asked for later may have overtaken it."""
    start = _order(run)[0]
    successes = newest_first(Run.objects.all(), task=run.task_id, state=RunState.SUCCEEDED)
    later = successes.alias(asked_at=Coalesce("requested_at", "due_at")).reverse()
    # Without this bound, an old run's page would go through all of the task's later history.
    for bound in _ids(later.filter(pk__gt=run.pk, asked_at__gt=start)[:1]):
        successes = successes.filter(pk__lt=bound)
    return _ids(successes.filter(started_at__lte=start)[:CANDIDATES])


def _namesakes(run: Run) -> list[int]:
    """The same step, or the same node of a broadcast, in earlier runs of its parent's work."""
    if not run.parent:
        return []
    parents = [run.parent.pk, *_earlier(run.parent)]
    same = Run.objects.filter(parent__in=parents, step=run.step)
    if run.is_item:  # Each of its parent's earlier runs may have thousands to search.
        latest = sorted(pk for pk in parents if pk < run.parent.pk)[-FAN_OUTS_SEARCHED:]
        same = Run.objects.filter(parent__in=latest, item=run.item)
    rows = same.values_list("pk", "carries_on")
    # A step that a rerun kept stands for its original.
    return [pk for row in rows for pk in row if pk]


def _earlier(parent: Run) -> Iterable[int]:
    """A step may have succeeded in a workflow that failed."""
    if not parent.task_id:
        return _namesakes(parent)
    runs = newest_first(Run.objects.filter(pk__lt=parent.pk), task=parent.task_id)
    return {*_successes(parent), *_ids(runs.filter(attempt_count__gt=0)[:CANDIDATES])}


def _ids(runs: QuerySet[Run]) -> list[int]:
    return list(runs.values_list("pk", flat=True))
