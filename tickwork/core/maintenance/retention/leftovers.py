"""Expiring what belongs to no project. It follows the audit terms of the project `default`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet

from tickwork.core.db.database import BATCH_SIZE, batches, retrying
from tickwork.core.maintenance.retention.terms import Retention, cutoff
from tickwork.core.models import AuditEntry, Event, JournalCursor, Node, Project

MOST_EVENTS = 100_000
NODE_IS_GONE_AFTER = timedelta(days=90)


def expire(terms: Retention, now: datetime) -> Iterator[None]:
    """Yields after each batch."""
    _drop_cursors(now)
    for rows in _expired(terms, now):
        while _drop_batch(rows):
            yield


@retrying
def _expired(terms: Retention, now: datetime) -> list[QuerySet[Any]]:
    over = Event.objects.filter(ongoing=None)
    too_many = Event.objects.order_by("-pk").values_list("pk", flat=True)[MOST_EVENTS:]
    expired: list[QuerySet[Any]] = [over.filter(pk__lte=pk) for pk in too_many[:1]]
    if oldest_kept := cutoff(terms.audit_age, now):
        expired.append(over.filter(created_at__lte=oldest_kept))
        expired.append(AuditEntry.objects.filter(project__in=_deleted(), at__lte=oldest_kept))
    return expired


def _deleted() -> set[int]:
    """The projects that only the audit log knows. Each step is one look into an index."""
    ids = AuditEntry.objects.order_by("project_id").values_list("project", flat=True)
    found = [0]
    while following := ids.filter(project__gt=found[-1]).first():
        found.append(following)
    return set(found[1:]) - set(Project.objects.values_list("pk", flat=True))


@retrying
def _drop_batch(rows: QuerySet[Any]) -> bool:
    if ids := list(rows.values_list("pk", flat=True)[:BATCH_SIZE]):
        rows.model.objects.filter(pk__in=ids).delete()
    return bool(ids)


@retrying
def _drop_cursors(now: datetime) -> None:
    """If such a journal comes back, it is shipped from its start, which does no harm."""
    known = set(JournalCursor.objects.values_list("pk", flat=True))
    sites = Node.objects.filter(beat_at__gt=now - NODE_IS_GONE_AFTER).values_list("pk", "site")
    for node_id, site in sites:
        journal = site.partition(":")[0]
        known -= {JournalCursor.key(node_id, journal), journal}  # Release 1.0.0 used the latter.
    for batch in batches(sorted(known)):
        JournalCursor.objects.filter(pk__in=batch).delete()
