"""Removing rows that nothing will ask for again."""

from datetime import datetime, timedelta

from tickwork.core.database import BATCH_SIZE, batches, retrying
from tickwork.core.idempotency import KEYS_KEPT_FOR
from tickwork.core.models import AdminLink, Blob, BlobPart, IdempotencyKey, Service

# No upload takes this long, and no silent monitor or web node is of interest for longer.
ABANDONED_AFTER = timedelta(days=1)


@retrying
def tidy(now: datetime) -> None:
    AdminLink.objects.filter(expires_at__lt=now).delete()
    Service.objects.filter(alive_until__lt=now - ABANDONED_AFTER).delete()
    old_keys = IdempotencyKey.objects.filter(created_at__lt=now - KEYS_KEPT_FOR)
    while batch := list(old_keys.values_list("pk", flat=True)[:BATCH_SIZE]):
        IdempotencyKey.objects.filter(pk__in=batch).delete()
    _drop_abandoned_uploads(now)


def _drop_abandoned_uploads(now: datetime) -> None:
    """Those that broke off, and those whose form was refused."""
    old = Blob.objects.filter(created_at__lt=now - ABANDONED_AFTER)
    for blob in old.filter(scriptversion=None):
        if not old.filter(pk=blob.pk).update(checksum=None):
            continue  # It has just been uploaded again.
        # A few parts at a time: one large delete would stall every writer on SQLite.
        for parts in batches(list(blob.parts.values_list("pk", flat=True)), 16):
            BlobPart.objects.filter(pk__in=parts).delete()
        blob.delete()
