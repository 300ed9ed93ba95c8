"""The database's clock, the only one that nodes can compare times by."""

from collections.abc import Callable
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


class SyncedClock:
    """Tells the database's time without asking: a steady local clock plus a measured offset."""

    def __init__(self, steady: Callable[[], float]) -> None:
        self._steady = steady
        self._offset = float("-inf")
        self.sync()

    def sync(self) -> None:
        asked = self._steady()
        answer = database_now().timestamp()
        answered = self._steady()
        # The true offset lies between these bounds, so a slow answer cannot spoil a good one.
        self._offset = min(max(self._offset, answer - answered), answer - asked)

    def at(self, steady_time: float) -> datetime:
        return datetime.fromtimestamp(steady_time + self._offset, UTC)

    def __call__(self) -> datetime:
        return self.at(self._steady())
