"""The bucket's content in a backup or an export, so that the file needs no bucket.

It is written as parts with no id, and loaded into whichever place is set there, under new keys:
a restored copy never shares an object with the original, which might delete it.
"""

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from django.db.models import QuerySet

from tickwork.common.errors import Damaged
from tickwork.core.db.database import BATCH_SIZE
from tickwork.core.maintenance.backup.archive import Heading, Reader, Row
from tickwork.core.maintenance.backup.tables import Table
from tickwork.core.models import Blob, BlobPart
from tickwork.core.store import content

BLOBS, PARTS = Blob._meta.db_table, BlobPart._meta.db_table


def without_keys(table: Table, rows: Iterable[Row]) -> Iterator[Row]:
    keys = [place for place, column in enumerate(table.kinds) if column == "bucket_key"]
    for row in rows:
        for place in keys if table.name == BLOBS else ():
            row[place] = ""
        yield row


def parts_in_bucket(
    table: Table, blobs: QuerySet[Blob], on_damage: Callable[[Damaged], None] | None = None
) -> Iterator[Row]:
    """What follows the rows of this table. Nothing here is `retrying`, so a snapshot holds."""
    in_bucket = blobs.exclude(bucket_key="").exclude(checksum=None).order_by("pk")
    after = 0
    while table.name == PARTS and (page := list(in_bucket.filter(pk__gt=after)[:BATCH_SIZE])):
        for blob in page:
            try:
                yield from _parts(table, blob)
            except Damaged as damage:
                if not on_damage:
                    raise
                on_damage(damage)
        after = page[-1].pk


def _parts(table: Table, blob: Blob) -> Iterator[Row]:
    digest = hashlib.sha256()
    for number, data in enumerate(content.from_bucket(blob.bucket_key, 0, blob.size)):
        digest.update(data)
        text = base64.b64encode(data).decode()
        record = {"id": None, "blob_id": blob.pk, "number": number, "data": text}
        yield [record[column] for column in table.kinds]
    if digest.hexdigest() != blob.checksum:
        raise Damaged(f"The object {blob.bucket_key} does not match its checksum.")


def of_database(heading: Heading, rows: list[Row]) -> list[Row]:
    """The rows that are inserted as they are. The others are for `load`."""
    if heading.table != PARTS:
        return rows
    return [row for row in rows if row[heading.columns.index("id")] is not None]


def load(reader: Reader, new_id: Callable[[int], int | None] = lambda old: old) -> None:
    """Call once the blobs' rows are there."""
    records = (
        dict(zip(heading.columns, row, strict=True))
        for heading, rows in reader.batches()
        if heading.table == PARTS
        for row in rows
    )
    of_bucket = (record for record in records if record["id"] is None)
    for old_id, parts in groupby(of_bucket, lambda record: record["blob_id"]):
        # An export takes no snapshot, and may have the parts of a blob that came too late.
        if blob := Blob.objects.filter(pk=new_id(old_id) or 0).first():
            content.delete_parts(blob.pk)  # Left by a move to the bucket that was under way.
            data = (base64.b64decode(part["data"]) for part in parts)
            content.write(blob, str(blob.checksum), data)
