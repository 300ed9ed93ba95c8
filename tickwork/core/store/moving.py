"""Moving content from the database to the bucket, while everything runs.

A blob's parts are deleted only after its object has been read back, and its row points to that.
"""

from collections.abc import Callable
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum

from tickwork.common.errors import Conflict, Damaged
from tickwork.core.audit import audit
from tickwork.core.db.database import BATCH_SIZE, retrying
from tickwork.core.models import Blob, BlobPart, Presence
from tickwork.core.store import bucket, content


class Moved(NamedTuple):
    files: int
    size: int
    failures: list[str]


def in_database() -> QuerySet[Blob]:
    """But for a project that is being moved, whose parts may still be arriving."""
    has_parts = Exists(BlobPart.objects.filter(blob=OuterRef("pk")))
    return Blob.objects.filter(has_parts, checksum__isnull=False, project__presence=Presence.HERE)


def remaining() -> tuple[int, int]:
    """How many files, and how many bytes."""
    found = in_database().aggregate(files=Count("pk"), size=Sum("size"))
    return found["files"], found["size"] or 0


def move_all(on_progress: Callable[[int, int], None] = lambda done, total: None) -> Moved:
    if not bucket.is_set():
        raise Conflict("Set TICKWORK_STORAGE_URL first, here and for every role.")
    total = remaining()[1]
    files = size = after = 0
    failures = []
    while page := _page(after):
        for blob in page:
            try:
                _move(blob)
                files, size = files + 1, size + blob.size
            except Damaged as damage:
                if in_database().filter(pk=blob.pk).exists():  # Else it was deleted meanwhile.
                    failures.append(str(damage))
            on_progress(size, total)
        after = page[-1].pk
    if files:
        audit.record("storage.move", "bucket", after={"files": files, "size": size})
    return Moved(files, size, failures)


@retrying
def _page(after: int) -> list[Blob]:
    later = in_database().filter(pk__gt=after).order_by("pk")
    return list(later.select_related("project")[:BATCH_SIZE])


def _move(blob: Blob) -> None:
    if not blob.bucket_key:
        loose = content.copy_to_bucket(blob, str(blob.checksum), content.read(blob.pk))
        if (
            content.checksum_of(content.from_bucket(loose.bucket_key, 0, blob.size))
            != blob.checksum
        ):
            raise Damaged(f"The copy of the content {blob.checksum} does not match its checksum.")
        content.adopt(blob, loose)
    content.delete_parts(blob.pk)
