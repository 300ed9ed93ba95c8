"""Content that is stored on a request's way to its run."""

from datetime import datetime

from tickwork.core.db.row_mapping import shape_of
from tickwork.core.models import Blob
from tickwork.core.sql import bulk
from tickwork.core.sql.statements import fetch, for_update, send


def lock(project_id: int, checksum: str) -> int | None:
    sql = f"SELECT id FROM tickwork_blob WHERE project_id = {project_id:d} AND checksum = %s"
    return next((pk for (pk,) in fetch(sql + for_update(), checksum)), None)


def insert(project_id: int, checksum: str, data: bytes, created_at: datetime) -> int:
    """As one part."""
    blob = shape_of(Blob).new(
        project_id=project_id, checksum=checksum, size=len(data), created_at=created_at
    )
    bulk.insert([blob])
    if data:
        sql = "INSERT INTO tickwork_blobpart (blob_id, number, data) VALUES (%s, 0, %s)"
        send(sql, blob.pk, data)
    return blob.pk
