"""Scanning any number of rows, a batch at a time, so that no round of a monitor is long.

The position is kept in memory: each monitor scans by itself, and a new one starts at the front.
A lap is one pass over all the rows.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Max, Model, QuerySet

ROWS_PER_BATCH = 2000
_NEVER = datetime.min.replace(tzinfo=UTC)


class Batch(NamedTuple):
    rows: list[Any]
    starts_lap: bool
    ends_lap: bool
    all_seen_within: timedelta  # Counting this batch, every row was read within this time.


class BatchedScan:
    def __init__(self, model: type[Model], length: int | None = None) -> None:
        self._model = model
        self._length = length or ROWS_PER_BATCH
        self._place: tuple[int, int] | None = None  # The last part and id; None between laps.
        self._last_id = 0  # Later rows are left to the next lap, or this one might never end.
        self._lap_began_at = self._whole_lap_began_at = _NEVER

    @contextmanager
    def next_batch(
        self, parts: Mapping[int, QuerySet[Any, Any]], columns: list[Any], now: datetime
    ) -> Iterator[Batch]:
        """The id and these columns of the next rows. They come again if the block fails.

        An index must give each part in the order of its ids.
        """
        if starts_lap := self._place is None:
            self._lap_began_at = now
            newest = self._model._default_manager.aggregate(id=Max("pk"))["id"] if parts else 0
            self._last_id = newest or 0
        rows, place = self._read(parts, columns)
        since = self._whole_lap_began_at if place else self._lap_began_at
        yield Batch(rows, starts_lap, place is None, max(now - since, timedelta(0)))
        self._place, self._whole_lap_began_at = place, since

    def _read(
        self, parts: Mapping[int, QuerySet[Any, Any]], columns: list[Any]
    ) -> tuple[list[Any], tuple[int, int] | None]:
        first_part, after = self._place or (0, 0)
        rows: list[Any] = []
        for key in sorted(key for key in parts if key >= first_part):
            rest = parts[key].filter(
                pk__gt=after if key == first_part else 0, pk__lte=self._last_id
            )
            rows += rest.values_list("pk", *columns)[: self._length - len(rows)]
            if len(rows) == self._length:
                return rows, (key, rows[-1][0])
        return rows, None
