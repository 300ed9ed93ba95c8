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
    for blob in Blob.objects.filter(checksum=None, created_at__lt=now - ABANDONED_AFTER):
        # A few parts at a time: one large delete would stall every writer on SQLite.
        for parts in batches(list(blob.parts.values_list("pk", flat=True)), 16):
            BlobPart.objects.filter(pk__in=parts).delete()
        blob.delete()
