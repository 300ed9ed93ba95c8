"""Deleting rows so that SQLite's files keep no trace of them. MySQL offers no such way."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

WAIT_FOR_READERS_MS = 1000  # Writers wait meanwhile.


@contextmanager
def erasing() -> Iterator[None]:
    """Enter it outside a transaction."""
    if connection.vendor != "sqlite":
        yield
        return
    with _pragma("secure_delete", 1):
        yield
    with _pragma("busy_timeout", WAIT_FOR_READERS_MS), connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def _pragma(name: str, value: int) -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {name}")
        (usual,) = cursor.fetchone()
        cursor.execute(f"PRAGMA {name} = {value:d}")
    try:
        yield
    finally:
        with connection.cursor() as cursor:
            cursor.execute(f"PRAGMA {name} = {usual:d}")
