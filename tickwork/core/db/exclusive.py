"""Commands of which only one may work on a database at a time. A killed one lets the next in."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import Error, connection

from tickwork.common.errors import Conflict


@contextmanager
def one_at_a_time(name: str, *, wait: int, refusal: str) -> Iterator[None]:
    """On SQLite, any `wait` but 0 seconds has no time limit."""
    if connection.vendor != "mysql":
        with (settings.TICKWORK_HOME / f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise Conflict(refusal) from None
            yield
        return
    lock_name = f"CONCAT('tickwork.{name}.', LEFT(DATABASE(), 40))"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT GET_LOCK({lock_name}, {wait:d})")
        if not cursor.fetchone()[0]:
            raise Conflict(refusal)
    try:
        yield
    finally:
        # The server sees a closed connection a moment later, when the next command may be here.
        with suppress(Error), connection.cursor() as cursor:
            cursor.execute(f"DO RELEASE_LOCK({lock_name})")
        connection.close()
