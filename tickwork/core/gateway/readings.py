"""Keeping what is measured of a node, for `/metrics`."""

from datetime import datetime

from django.db.models import F

from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import NodeReading


@retrying
def save(node_id: int, unshipped_bytes: int, stalled_since: datetime | None) -> None:
    figures = {"unshipped_bytes": unshipped_bytes, "stalled_since": stalled_since}
    NodeReading.objects.update_or_create(node_id=node_id, defaults=figures)


@transactional
def add_lock_waits(node_id: int, count: int, seconds: float) -> None:
    """Added, as several processes may claim for one node."""
    NodeReading.objects.get_or_create(node_id=node_id)
    NodeReading.objects.filter(pk=node_id).update(
        lock_waits=F("lock_waits") + count, lock_wait_seconds=F("lock_wait_seconds") + seconds
    )
