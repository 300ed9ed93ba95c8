"""Taking a backup while everything runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from django.db import connection

from tickwork.common import release
from tickwork.common.errors import Conflict, Damaged
from tickwork.core.audit import audit
from tickwork.core.db.clock import database_now
from tickwork.core.db.database import OUTAGES
from tickwork.core.maintenance.backup import archive, contents, history, keys, tables
from tickwork.core.models import Blob


class Taken(NamedTuple):
    rows: int
    encrypted: int
    unreadable: int
    is_audited: bool
    lost_files: int


def take(
    path: Path,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    may_lose_files: bool = False,
) -> Taken:
    path = path.resolve()
    archive.require_writable(path)
    now, rows = database_now(), 0
    lost: list[Damaged] = []
    with _snapshot():
        migrations = history.applied()
        if not history.are_known(migrations):
            raise Conflict("A newer Tickwork has migrated this database. Back it up with that one.")
        uses, unreadable = keys.in_use()
        header = archive.Header(
            release=release.version(), taken_at=now, migrations=migrations, keys=uses
        )
        every_table = tables.of(history.models_after(migrations))
        has_bucket = "bucket_key" in every_table[contents.BLOBS].kinds
        blobs = Blob.objects.all() if has_bucket else Blob.objects.none()
        with archive.writing(path, header) as writer:
            for done, table in enumerate(every_table.values()):
                on_progress(done, len(every_table))
                writer.add(table.heading().model_dump())
                more = contents.parts_in_bucket(
                    table, blobs, lost.append if may_lose_files else _refuse
                )
                for row in chain(contents.without_keys(table, table.rows()), more):
                    writer.add(row)
                    rows += 1
    return Taken(rows, sum(use.values for use in uses), unreadable, _record(path, rows), len(lost))


def _refuse(damage: Damaged) -> None:
    raise Conflict(f"{damage} Try again, and if it is lost for good, add --lose-files.")


@contextmanager
def _snapshot() -> Iterator[None]:
    """Not `atomic`: on SQLite that takes the write lock, and on MySQL it sees each new commit.

    Nothing in the block may be `retrying`, as a new connection would see a later state.
    """
    with connection.cursor() as cursor:
        if connection.vendor == "mysql":
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            cursor.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        else:
            cursor.execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.close()


def _record(path: Path, rows: int) -> bool:
    try:
        audit.record("backup.create", path.name, after={"rows": rows})
    except OUTAGES:  # A database that is full or read-only needs its backup all the more.
        return False
    return True
