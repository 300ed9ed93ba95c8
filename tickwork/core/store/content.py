"""A blob's bytes, in the database or in the bucket. No transaction here outlasts one part."""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from django.db.models.functions import Length

from tickwork.common.errors import Conflict, Damaged
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import (
    batches,
    retrying,
    statement_bytes,
    then_resting,
    transactional,
)
from tickwork.core.models import Blob, BlobPart, LooseObject
from tickwork.core.store import bucket
from tickwork.protocol import PIECE_BYTES

PART_BYTES = 512 * 1024
# No upload takes this long, and no backup that still reads what has since been deleted.
GRACE = timedelta(days=1)
# As `created_at`, once a row refers to it. Release 1.0.0 knows only scripts, and after a rollback
# would take any other old blob for an abandoned upload.
IN_USE = datetime(9000, 1, 1, tzinfo=UTC)
PARTS_A_DELETE = 16


def read(blob_id: int, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """Parts of at most `PART_BYTES`. If the blob is moved to the bucket meanwhile, they go on."""
    blob = _row(blob_id)
    end = blob.size if end is None else min(end, blob.size)
    if start < end and not blob.bucket_key:
        for part in _from_database(blob_id, start, end):
            start += len(part)
            yield part
        if start < end and not (blob := _row(blob_id)).bucket_key:
            raise Damaged(f"The database lacks part of the content {blob.checksum}.")
    yield from from_bucket(blob.bucket_key, start, end)


@retrying
def _row(blob_id: int) -> Blob:
    if not (blob := Blob.objects.filter(pk=blob_id).first()):
        raise Damaged("This content has been deleted.")
    return blob


def _from_database(blob_id: int, start: int, end: int) -> Iterator[bytes]:
    """It stops early at a part that is missing."""
    number, skipped = divmod(start, _part_size(blob_id) or PART_BYTES) if start else (0, 0)
    while start < end and (part := _part(blob_id, number)[skipped : skipped + end - start]):
        yield part
        start, number, skipped = start + len(part), number + 1, 0


@retrying
def _part(blob_id: int, number: int) -> bytes:
    data = BlobPart.objects.filter(blob=blob_id, number=number).values_list("data", flat=True)
    return next((bytes(part) for part in data), b"")


@retrying
def _part_size(blob_id: int) -> int | None:
    first = BlobPart.objects.filter(blob=blob_id, number=0)
    return next(iter(first.values_list(Length("data"), flat=True)), None)


def is_lost(blob: Blob) -> bool:
    """Whether its object is gone, or was when the backup that this came from was taken."""
    if not blob.bucket_key:
        return blob.size > 0 and not retrying(BlobPart.objects.filter(blob=blob.pk).exists)()
    try:
        bucket.get(blob.bucket_key, blob.size - 1, blob.size)
    except Damaged:
        return True
    return False


def from_bucket(key: str, start: int, end: int) -> Iterator[bytes]:
    """A request for each piece, so that a slow reader holds no connection."""
    for offset in range(start, end, PIECE_BYTES):
        piece = bucket.get(key, offset, min(end, offset + PIECE_BYTES))
        yield from in_sizes([piece], PART_BYTES)


def checksum_of(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def in_sizes(parts: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The same bytes, cut anew. Only the last part may be shorter."""
    pending = bytearray()
    for part in parts:
        pending += part
        while len(pending) >= size:
            yield bytes(pending[:size])
            del pending[:size]
    if pending:
        yield bytes(pending)


def write(blob: Blob, checksum: str, parts: Iterable[bytes]) -> None:
    """Give a blob its content, in the place that is set."""
    if blob.size and bucket.is_set():
        adopt(blob, copy_to_bucket(blob, checksum, parts))
    else:
        write_parts(blob.pk, 0, parts)


def write_parts(blob_id: int, offset: int, parts: Iterable[bytes]) -> None:
    """`offset` is a multiple of `PART_BYTES`. A part that is there already stays as it is."""
    size = (offset and _part_size(blob_id)) or _new_part_size()
    for number, data in enumerate(in_sizes(parts, size), offset // size):
        with then_resting():
            _insert(BlobPart(blob_id=blob_id, number=number, data=data))


@retrying
def _new_part_size() -> int:
    """A power of two, so that it divides the pieces of an upload."""
    return 1 << (statement_bytes().bit_length() - 1)


@retrying
def _insert(part: BlobPart) -> None:
    BlobPart.objects.bulk_create([part], ignore_conflicts=True)


def copy_to_bucket(blob: Blob, checksum: str, parts: Iterable[bytes]) -> LooseObject:
    loose = _announce(blob, checksum)
    if blob.size <= PIECE_BYTES:
        bucket.put(loose.bucket_key, b"".join(parts))
        return loose
    upload_id = bucket.begin(loose.bucket_key)
    for number, piece in enumerate(in_sizes(parts, PIECE_BYTES)):
        bucket.put_piece(loose.bucket_key, upload_id, number * PIECE_BYTES, piece)
    bucket.finish(loose.bucket_key, upload_id)
    return loose


@transactional
def _announce(blob: Blob, checksum: str) -> LooseObject:
    key = bucket.new_key(blob.project.identity, checksum)
    return LooseObject.objects.create(bucket_key=key, delete_at=database_now() + GRACE)


@transactional
def adopt(blob: Blob, loose: LooseObject) -> None:
    """From now on the object is the blob's content. If the blob is gone, the object goes too."""
    as_it_was = Blob.objects.filter(pk=blob.pk, bucket_key=blob.bucket_key)
    if as_it_was.update(bucket_key=loose.bucket_key):
        if blob.bucket_key:  # What is left of a lost one.
            LooseObject.objects.create(bucket_key=blob.bucket_key, delete_at=database_now())
        not_yet_due = LooseObject.objects.filter(pk=loose.pk, delete_at__gt=database_now())
        if not not_yet_due.delete()[0]:
            raise Conflict("Writing this content to the bucket took over a day.")


def delete_parts(blob_id: int) -> None:
    """A few at a time: one large delete would stall every writer on SQLite."""
    parts = BlobPart.objects.filter(blob=blob_id)
    for ids in batches(
        retrying(lambda: list(parts.values_list("pk", flat=True)))(), PARTS_A_DELETE
    ):
        with then_resting():
            retrying(parts.filter(pk__in=ids).delete)()
