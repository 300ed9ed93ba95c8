"""Storing content, and coming to refer to it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import IO

from django.db import Error, IntegrityError
from django.db.models import Value
from django.db.models.functions import Greatest

from tickwork.common.errors import Conflict
from tickwork.core.db.database import batches, retrying, transactional
from tickwork.core.models import Blob, Project
from tickwork.core.projects import storage
from tickwork.core.sql import blobs as blob_sql
from tickwork.core.store import cleanup, content
from tickwork.core.store.content import read

__all__ = ["begin", "complete", "find", "hold", "put", "put_small", "read"]

SMALL = 64 * 1024


def put(project: Project, file: IO[bytes], now: datetime) -> Blob:
    """Store a seekable file's content, unless the project has it already. Raises `OverQuota`.

    Call it outside a transaction. The blob stays for a day, and then as long as a row refers to it.
    """
    checksum = content.checksum_of(_parts(file))
    if known := find(project, [checksum], now).get(checksum):
        return _made_whole(known, _parts(file))
    blob = begin(project, file.tell(), now)
    try:
        content.write(blob, checksum, _parts(file))
    except Exception:
        with suppress(Error):  # Else it counts against the quota until it is collected.
            cleanup.discard(blob.pk)
        raise
    return complete(blob, checksum, now)


def _made_whole(blob: Blob, parts: Iterable[bytes]) -> Blob:
    """Else content that a bucket has lost would seem to be stored, however often it was sent."""
    if content.is_lost(blob):
        content.write(blob, str(blob.checksum), parts)
    return blob


def put_small(project: Project, data: bytes) -> int:
    """Store and hold up to `SMALL` bytes in the caller's transaction, and so never in the bucket.

    Return the blob's id. Raises `IntegrityError` if the same content was stored meanwhile.
    """
    checksum = content.checksum_of([data])
    if known := blob_sql.lock(project.pk, checksum):
        Blob.objects.filter(pk=known).update(created_at=content.IN_USE)
        return known
    storage.reserve(project, len(data))
    return blob_sql.insert(project.pk, checksum, data, content.IN_USE)


def _parts(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(content.PART_BYTES), b"")


@retrying
def _renewed(project_id: int, checksums: Collection[str], now: datetime) -> list[Blob]:
    rows = Blob.objects.filter(project=project_id, checksum__in=checksums)
    rows.exclude(created_at=content.IN_USE).update(created_at=now)
    return list(rows)


def find(project: Project, checksums: Iterable[str], now: datetime) -> dict[str, Blob]:
    """Those that the project has. Each then stays for another day, as after `put`."""
    return {
        str(blob.checksum): blob
        for some in batches(list(dict.fromkeys(checksums)))
        for blob in _renewed(project.pk, some, now)
    }


def hold(blobs: Iterable[Blob], now: datetime, *, for_script: bool = False) -> None:
    """Call in the transaction that inserts rows which refer to these. It locks out `cleanup`."""
    # A test run's script is kept by the age of its blob.
    renewed = Greatest("created_at", Value(now)) if for_script else content.IN_USE
    for ids in batches(sorted({blob.pk for blob in blobs})):
        whole = Blob.objects.filter(pk__in=ids, checksum__isnull=False)
        if whole.update(created_at=renewed) < len(ids):
            raise Conflict("A file with this content has just been deleted. Upload it again.")


@transactional
def begin(project: Project, size: int, now: datetime) -> Blob:
    """A blob with no content yet, which counts against the quota."""
    storage.reserve(project, size)
    return Blob.objects.create(project=project, size=size, created_at=now)


def complete(blob: Blob, checksum: str, now: datetime) -> Blob:
    """Let it come into use. Return another, if the same content was stored meanwhile."""
    try:
        retrying(Blob.objects.filter(pk=blob.pk).update)(checksum=checksum)
    except IntegrityError:
        for known in _renewed(blob.project_id, [checksum], now):
            _made_whole(known, read(blob.pk))
        cleanup.discard(blob.pk)
    if not (found := _renewed(blob.project_id, [checksum], now)):
        raise Conflict("A file with this content has just been deleted. Upload it again.")
    return found[0]
