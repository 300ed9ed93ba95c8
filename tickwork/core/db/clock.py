"""The database's clock, the only one that nodes can compare times by."""

from datetime import UTC, datetime

from django.db import connection

from tickwork.core.db.database import read_instant, retrying


@retrying
def database_now() -> datetime:
    if connection.vendor != "mysql":
        return datetime.now(UTC)
    with connection.cursor() as cursor:
        cursor.execute("SELECT UTC_TIMESTAMP(6)")
        return read_instant(cursor.fetchone()[0])
