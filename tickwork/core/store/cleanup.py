"""Deleting content. A blob is needed while a row of any table protects it with a foreign key.

A blob first loses its checksum, under the lock that `blobs.hold` takes, and so cannot come into
use. Its parts, its row and its object follow, and any of those steps can be repeated.
"""

import logging
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from datetime import datetime, timedelta

from django.db import models, transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull

from tickwork.common.digests import digest
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import BATCH_SIZE, BucketOutage, batches, retrying, transactional
from tickwork.core.db.erasing import erasing
from tickwork.core.models import Blob, BlobUpload, LooseObject, Presence, Project
from tickwork.core.projects import storage
from tickwork.core.store import bucket, content

logger = logging.getLogger(__name__)

NEWEST, SAMPLE = 2000, 1000


def release(blob_ids: Iterable[int], *, erase: bool = False) -> None:
    """Call in the transaction that deleted rows: what they alone needed goes after its commit.

    With `erase`, no trace is left where that can be helped, as the content may be a password.
    """
    retired = [
        pk
        for ids in batches(sorted(set(blob_ids)))
        for pk in _retire(Blob.objects.filter(pk__in=ids))
    ]

    def discard_all() -> None:
        with erasing() if erase else nullcontext():
            for pk in retired:
                discard(pk, keep_object_for=timedelta(0) if erase else content.GRACE)
        if erase:
            delete_loose_objects(database_now())

    if retired:
        transaction.on_commit(discard_all, robust=True)  # What is left, `collect` finds.


def collect(now: datetime) -> None:
    """Delete what broke off, was never used, or is no longer needed."""
    old = Blob.objects.filter(Q(created_at__lt=now - content.GRACE) | Q(created_at=content.IN_USE))
    for ids in batches(_worth_a_look(now)):
        for pk in _retire_among(old, list(ids)):
            discard(pk)
    delete_loose_objects(now)


@retrying
def _worth_a_look(now: datetime) -> list[int]:
    """Of the blobs that have come into use, only the newest and a sample of each project's.

    `release` deals with those, unless their row was never stored or release 1.0.0 deleted it.
    """
    ids = Blob.objects.values_list("pk", flat=True)
    found = {*ids.filter(created_at__lt=now - content.GRACE), *ids.order_by("-pk")[:NEWEST]}
    start = digest(now.isoformat())  # Checksums are spread evenly, so every blob gets its turn.
    for project_id in Project.objects.values_list("pk", flat=True):
        own = ids.filter(project=project_id).order_by("project_id", "checksum")
        sample = list(own.filter(checksum__gte=start)[:SAMPLE])
        found.update(own.filter(checksum=None), sample, own[: SAMPLE - len(sample)])
    return sorted(found)


@retrying
def _retire_among(old: QuerySet[Blob], ids: list[int]) -> list[int]:
    """Most are needed, and for those nothing is locked."""
    unneeded = _unneeded(old.filter(pk__in=ids, project__presence=Presence.HERE))
    return _retire(old.filter(pk__in=unneeded)) if unneeded else []


@transactional
def _retire(blobs: QuerySet[Blob]) -> list[int]:
    locked = list(blobs.order_by("pk").select_for_update().values_list("pk", flat=True))
    # In a later statement, which sees the rows of whoever held the lock before.
    if unneeded := _unneeded(Blob.objects.filter(pk__in=locked)):
        Blob.objects.filter(pk__in=unneeded).update(checksum=None)
        BlobUpload.objects.filter(blob__in=unneeded).delete()
    return unneeded


def _unneeded(blobs: QuerySet[Blob]) -> list[int]:
    for link in Blob._meta.get_fields(include_hidden=True):
        if isinstance(link, models.ManyToOneRel) and link.on_delete is models.PROTECT:
            users = link.field.model._base_manager.filter(**{link.field.name: OuterRef("pk")})
            # Asked whether one exists, MariaDB would list the blobs of all rows in history.
            blobs = blobs.filter(IsNull(Subquery(users.values("pk")[:1]), True))
    return list(blobs.values_list("pk", flat=True))


def discard(blob_id: int, *, keep_object_for: timedelta = content.GRACE) -> None:
    """Delete one that has no checksum."""
    content.delete_parts(blob_id)
    _delete_row(blob_id, keep_object_for)


@transactional
def _delete_row(blob_id: int, keep_object_for: timedelta) -> None:
    # Another monitor may have been first.
    if blob := Blob.objects.select_for_update().filter(pk=blob_id).first():
        loosen_objects([blob_id], keep_object_for)
        blob.delete()
        storage.release(blob.project_id, blob.size)


def loosen_objects(blob_ids: Collection[int], keep_for: timedelta = content.GRACE) -> None:
    """Call in the transaction that deletes the blobs' rows."""
    in_bucket = Blob.objects.filter(pk__in=blob_ids).exclude(bucket_key="")
    if keys := list(in_bucket.values_list("bucket_key", flat=True)):
        delete_at = database_now() + keep_for
        LooseObject.objects.bulk_create(
            LooseObject(bucket_key=key, delete_at=delete_at) for key in keys
        )


def delete_loose_objects(now: datetime) -> None:
    due = LooseObject.objects.filter(delete_at__lte=now).order_by("delete_at")
    try:
        while batch := retrying(lambda: list(due[:BATCH_SIZE]))():
            for loose in batch:
                bucket.delete(loose.bucket_key)
                retrying(LooseObject.objects.filter(pk=loose.pk).delete)()
    except BucketOutage as outage:
        logger.warning("Deleting from the bucket must wait. %s", outage)
