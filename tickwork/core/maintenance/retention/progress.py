"""Places in history, and what lets expiry go on from where it stopped."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Model
from pydantic import BaseModel

from tickwork.core.db.database import read_instant
from tickwork.core.db.indexes import hint
from tickwork.spec.values import MAX_ID

MARKS_A_LIMIT = 100


class Place(NamedTuple):
    """A row, in the order in which history expires."""

    at: datetime
    pk: int

    @classmethod
    def end_of(cls, instant: datetime) -> "Place":
        return cls(instant, MAX_ID)


class Line(NamedTuple):
    """A project's rows, in the order of an index on the project and a time."""

    model: type[Model]
    index_name: str
    time: str
    project_id: int | None

    def between(self, after: Place | None, through: Place | None, most: int) -> list[Place]:
        if through is None or (after and after >= through):
            return []
        time, pk = self.time, self.model._meta.pk.column
        owner = "IS NULL" if self.project_id is None else f"= {self.project_id:d}"
        # Left to choose, MariaDB merges two indexes, and sorts all that follows.
        sql = (
            f"SELECT {time}, {pk} FROM {self.model._meta.db_table} {hint(self.index_name)} "
            f"WHERE project_id {owner} AND {time} <= %s"
        )
        instants = [through.at]
        if after:
            sql += f" AND {time} >= %s AND ({time} > %s OR {pk} > {after.pk:d})"
            instants += [after.at, after.at]
        with connection.cursor() as cursor:
            values = [connection.ops.adapt_datetimefield_value(at) for at in instants]
            cursor.execute(f"{sql} ORDER BY {time}, {pk} LIMIT {most:d}", values)
            places = [Place(read_instant(at), row_id) for at, row_id in cursor.fetchall()]
        return [place for place in places if place <= through]


class Meter(BaseModel):
    """Finds where the newest `limit` of something begins, having seen each row only once.

    It keeps a running total, and marks each hundredth of the limit with the place it had reached.
    """

    reached: Place | None = None
    total: int = 0
    marks: list[tuple[int, Place]] = []
    horizon: Place | None = None  # All up to here is over the limit.
    total_at_horizon: int = 0

    @staticmethod
    def grain(limit: int) -> int:
        return max(1, limit // MARKS_A_LIMIT)

    def add(self, amount: int, place: Place, limit: int) -> None:
        self.reached, self.total = place, self.total + amount
        last_marked = self.marks[-1][0] if self.marks else self.total_at_horizon
        if self.total - last_marked >= self.grain(limit):
            self.marks.append((self.total, place))
        while self.total - self.total_at_horizon > limit:
            self.total_at_horizon, self.horizon = self.marks.pop(0)

    def expired_through(self, cutoff: datetime | None) -> Place | None:
        """The last place that is either over the limit or too old."""
        places = (self.horizon, cutoff and Place.end_of(cutoff))
        return max((place for place in places if place), default=None)


class Progress(BaseModel):
    terms: dict[str, Any] = {}  # All the rest holds only under these.
    runs: Meter = Meter()
    logs: Meter = Meter()
    audit: Meter = Meter()
    installation_audit: Meter = Meter()

    logs_swept: Place | None = None
    # These two start again with each review, to meet what was kept once more.
    runs_swept: Place | None = None
    spared_swept: Place | None = None
    reviewed_at: datetime | None = None
