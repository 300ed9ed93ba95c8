"""Content that arrives in pieces, each of which may be repeated, or reach another process.

The sender's checksum counts only once the stored bytes have been read back and found to match.
Whoever deletes the upload's row decides whether its blob is completed or discarded.
"""

from dataclasses import dataclass
from datetime import datetime

from tickwork.common.errors import Damaged, Invalid
from tickwork.core.db.database import retrying, transactional
from tickwork.core.models import Blob, BlobUpload, Project
from tickwork.core.store import blobs, bucket, cleanup, content

MISMATCH = "its content does not match its checksum"


@dataclass(frozen=True)
class File:
    project: Project
    sender: str  # It has one upload at a time: to begin another ends the last.
    size: int
    checksum: str


def append(file: File, offset: int, data: bytes, now: datetime) -> Blob | int:
    """The blob, if that was the last piece. Else the offset of the piece to send next."""
    upload = _upload_of(file.sender)
    if upload and (upload.blob.size, upload.checksum) != (file.size, file.checksum):
        _abandon(upload, now)
        upload = None
    if not upload and offset:
        return 0
    upload = upload or _begin(file, now)
    try:
        if offset == upload.received < file.size:
            _write(upload, data, now)
        return upload.received if upload.received < file.size else _finish(upload, now)
    except Damaged:  # Such as by a bucket's rule that removes unfinished uploads.
        _abandon(upload, now)
        return 0


@retrying
def _upload_of(sender: str) -> BlobUpload | None:
    return BlobUpload.objects.select_related("blob").filter(sender=sender).first()


@transactional
def _begin(file: File, now: datetime) -> BlobUpload:
    blob = blobs.begin(file.project, file.size, now)
    if bucket.is_set():
        blob.bucket_key = bucket.new_key(file.project.identity, file.checksum)
        blob.save(update_fields=["bucket_key"])
    return BlobUpload.objects.create(blob=blob, sender=file.sender, checksum=file.checksum)


def _write(upload: BlobUpload, data: bytes, now: datetime) -> None:
    blob, offset = upload.blob, upload.received
    if not blob.bucket_key:
        content.write_parts(blob.pk, offset, [data])
    else:
        if not upload.bucket_upload:
            _begin_in_bucket(upload)
        bucket.put_piece(blob.bucket_key, upload.bucket_upload, offset, data)
    upload.received = offset + len(data)
    _note_progress(upload, offset, now)


def _begin_in_bucket(upload: BlobUpload) -> None:
    begun, row = bucket.begin(upload.blob.bucket_key), BlobUpload.objects.filter(pk=upload.pk)
    retrying(row.filter(bucket_upload="").update)(bucket_upload=begun)
    # A duplicate of this call may have been first.
    upload.bucket_upload = retrying(row.values_list("bucket_upload", flat=True).first)() or begun


@transactional
def _note_progress(upload: BlobUpload, before: int, now: datetime) -> None:
    Blob.objects.filter(pk=upload.blob_id, checksum=None).update(created_at=now)
    BlobUpload.objects.filter(pk=upload.pk, received=before).update(received=upload.received)


def _finish(upload: BlobUpload, now: datetime) -> Blob | int:
    if upload.blob.bucket_key:
        bucket.finish(upload.blob.bucket_key, upload.bucket_upload)
    if content.checksum_of(content.read(upload.blob_id)) != upload.checksum:
        _abandon(upload, now)
        raise Invalid({"checksum": MISMATCH})
    return blobs.complete(upload.blob, upload.checksum, now) if _close(upload, now) else 0


def _abandon(upload: BlobUpload, now: datetime) -> None:
    if _close(upload, now):
        cleanup.discard(upload.blob_id)


@transactional
def _close(upload: BlobUpload, now: datetime) -> bool:
    Blob.objects.filter(pk=upload.blob_id, checksum=None).update(created_at=now)
    return bool(BlobUpload.objects.filter(pk=upload.pk).delete()[0])
