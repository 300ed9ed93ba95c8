"""Expiring artifacts: ahead of their runs by limits of their own, or else with them."""

from collections.abc import Collection, Iterator
from datetime import datetime

from django.db.models import QuerySet

from tickwork.core.db.database import (
    BATCH_SIZE,
    IDS_AT_ONCE,
    batches,
    id_list,
    retrying,
    transactional,
)
from tickwork.core.db.indexes import newest_first
from tickwork.core.maintenance.retention.kept import Families, among
from tickwork.core.maintenance.retention.terms import SETTLED_AFTER, Retention, cutoff
from tickwork.core.models import Artifact, Project, Run
from tickwork.core.store import cleanup

ROWS_A_PAGE = 5000


def expire(project: Project, now: datetime) -> Iterator[None]:
    """Yields after each batch. A run loses its artifacts together with all of its family."""
    terms = Retention.of(project)
    oldest_kept, total, before = cutoff(terms.artifact_age, now), 0, None
    while page := _page(project, before):
        expired = set()
        for _, run_id, created_at, size in page:
            total += size or 0
            is_too_much = terms.artifact_bytes is not None and total > terms.artifact_bytes
            if is_too_much or (oldest_kept and created_at <= oldest_kept):
                expired.add(run_id)
        yield
        _remove_orphans(expired)
        heads = _finished_heads(expired, now)
        while heads:
            heads = heads[_expire_families(project, heads[:IDS_AT_ONCE]) :]
            yield
        before = page[-1][0]


@retrying
def _page(project: Project, before: int | None) -> list[tuple[int, int, datetime, int | None]]:
    """The newest first."""
    rows = newest_first(Artifact.objects.exclude(name=""), project=project.pk)
    rows = rows.filter(pk__lt=before) if before else rows
    return list(rows.values_list("pk", "run", "created_at", "blob__size")[:ROWS_A_PAGE])


@retrying
def _remove_orphans(run_ids: set[int]) -> None:
    """Release 1.0.0 deletes a run without them. `cleanup.collect` then finds their blobs."""
    for run_id in run_ids - {pk for (pk,) in among(Run.objects.all(), "pk", run_ids, "pk")}:
        Artifact.objects.filter(run=run_id).delete()


@retrying
def _finished_heads(run_ids: Collection[int], now: datetime) -> list[int]:
    heads: set[int] = set()
    while rows := list(among(Run.objects.all(), "pk", run_ids, "pk", "parent", "finished_at")):
        run_ids = {parent for _, parent, _ in rows if parent}
        ended = [(pk, at) for pk, parent, at in rows if at and not parent]
        heads.update(pk for pk, at in ended if at <= now - SETTLED_AFTER)
    return sorted(heads)


@transactional
def _expire_families(project: Project, heads: list[int]) -> int:
    """Do a batch; return how many of these are through."""
    if not Project.objects.settled().filter(pk=project.pk, retention=project.retention).exists():
        return len(heads)
    families = Families(heads)
    families.keep_latest(1)
    families.lock()
    families.keep_needed()
    return families.taken if remove(families.going) else 0


def remove(run_ids: list[int]) -> bool:
    """Delete a batch of these runs' artifacts, and leave a mark; return whether that was all."""
    found: list[Artifact] = []
    for ids in batches(run_ids, IDS_AT_ONCE):
        found += _stored(ids)[: BATCH_SIZE - len(found)]
    if not found:
        return True
    marks = {
        (each.run_id, each.attempt_number): Artifact(
            project_id=each.project_id,
            run_id=each.run_id,
            attempt_number=each.attempt_number,
            created_at=each.created_at,
        )
        for each in found
    }
    Artifact.objects.bulk_create(marks.values(), ignore_conflicts=True)
    Artifact.objects.filter(pk__in=id_list(each.pk for each in found)).delete()
    cleanup.release(each.blob_id for each in found if each.blob_id)
    return len(found) < BATCH_SIZE


def _stored(run_ids: Collection[int]) -> QuerySet[Artifact]:
    # Not by `blob`, whose index might then lead the query.
    return Artifact.objects.filter(run__in=id_list(run_ids)).exclude(name="")
