"""Expiring the record of applies.

A task's latest apply stays, and so do the project's and any that a run in history shows as its own.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import OuterRef, Q, Subquery

from tickwork.core.db.database import batches, retrying, transactional
from tickwork.core.db.indexes import along
from tickwork.core.maintenance.retention.terms import Retention, cutoff
from tickwork.core.models import AppliedItem, Apply, Project, Run, Task

# Runs are indexed by their end, so the search stops this long after an apply was replaced.
_LONGEST_RUN = timedelta(days=7)


def expire(project: Project, now: datetime) -> Iterator[None]:
    """Yields after each apply, as one may have thousands of items."""
    for apply in _expired(project, now):
        if not _has_runs(apply):
            _remove(apply.pk)
        yield


@retrying
def kept_versions(project: Project, kind: str) -> set[tuple[str, int | None]]:
    """The names and numbers of the scripts' or bundles' versions that a restore could need."""
    items = AppliedItem.objects.filter(project=project, kind=kind)
    return set(items.values_list("name", "version").distinct())


@retrying
def _expired(project: Project, now: datetime) -> list[Apply]:
    """An apply's age counts from its replacement: that is when it may be wanted back."""
    applies, terms = Apply.objects.filter(project=project), Retention.of(project)
    if not (latest := applies.order_by("-number").first()):
        return []
    standing = set(applies.filter(replaced_at=None, pk__lt=latest.pk).values_list("pk", flat=True))
    for some in batches(sorted(standing - _in_force(project))):
        applies.filter(pk__in=some).update(replaced_at=now)
    past = Q(pk__in=[])
    if oldest_kept := cutoff(terms.apply_age, now):
        past |= Q(replaced_at__lte=oldest_kept)
    if terms.apply_count:
        past |= Q(number__lte=latest.number - terms.apply_count, replaced_at__isnull=False)
    return list(
        applies.filter(past).order_by("number").only("project", "created_at", "replaced_at")
    )


@retrying
def _has_runs(apply: Apply) -> bool:
    """Whether one of its tasks has a run that started while it was in force."""
    assert apply.replaced_at
    tasks = apply.items.filter(kind="task", version__isnull=False).values("name")
    runs = Run.objects.filter(
        project=apply.project_id,
        started_at__range=(apply.created_at, apply.replaced_at),
        definition__task_name__in=tasks,
    )
    ended = runs.filter(finished_at__range=(apply.created_at, apply.replaced_at + _LONGEST_RUN))
    return any(
        along("runs_to_expire", each).exists() for each in (ended, runs.filter(finished_at=None))
    )


def _in_force(project: Project) -> set[int]:
    items = AppliedItem.objects.filter(
        project=project, kind="task", name=OuterRef("name"), version__isnull=False
    )
    last = Subquery(items.order_by("-apply_id").values("apply")[:1])
    tasks = Task.objects.existing().filter(project=project)
    return set(tasks.annotate(last_apply=last).values_list("last_apply", flat=True))


@transactional
def _remove(pk: int) -> None:
    Apply.objects.filter(pk=pk).delete()
