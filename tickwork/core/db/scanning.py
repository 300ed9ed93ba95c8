"""Finding rows by what no index holds, at a cost that does not grow with history."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

from django.db.models import Case, Count, Max, Min, Q, QuerySet, When

from tickwork.core.db.indexes import Rows, newest_first
from tickwork.core.db.pagination import M, Page, page
from tickwork.spec.values import MAX_ID

FIRST_REACH = 500  # Enough for a page of whatever is common.
FURTHER_REACH = 19_500
# Rows that lie far apart each take a page from the disk, so the ids that they span count too.
SPAN = 200_000
SURVEYED = 100_000  # An index alone is much quicker to read than its rows.
_END_OF_A_PERIOD = 50


class _Tried(NamedTuple):
    matches: list[int]
    next: int | None  # Rows with lower ids are yet to be tried.


@dataclass(frozen=True)
class Scan(Generic[M]):
    rows: QuerySet[M]  # With no condition.
    key: Mapping[str, object]  # The values of an index, which gives its rows in the order of ids.
    wanted: Q  # This is tried on each of those in turn.
    period: QuerySet[M] | None = None  # It holds all wanted rows, in the order of an index of time.
    span: int | None = None  # In place of `SPAN`.

    def page(self, *, before: int | None, limit: int) -> Page[M]:
        """As `pagination.page`, but it ends early, even with nothing, at the end of its reach."""
        if not self.wanted:
            return page(newest_first(self.rows, **self.key), before=before, limit=limit)
        ids = range(MAX_ID if before is None else before)
        matches, stop = self._try(ids, FIRST_REACH, limit)
        if stop and len(matches) <= limit:
            further, stop = self._try_further(range(stop), limit - len(matches))
            matches += further
        # The cursor follows from the ids, as one of their rows may have expired since.
        found = page(self.rows.filter(pk__in=matches[:limit]), before=None, limit=limit)
        return Page(found.items, matches[limit - 1] if len(matches) > limit else stop)

    def _candidates(self, ids: range) -> QuerySet[M, int]:
        rows = newest_first(self.rows, **self.key).filter(pk__gte=ids.start, pk__lt=ids.stop)
        return rows.values_list("pk", flat=True)

    def _try(self, ids: range, reach: int, limit: int) -> _Tried:
        last_and_next = list(self._candidates(ids)[reach - 1 : reach + 1])
        stop = last_and_next[0] if len(last_and_next) == 2 else None
        matches = _meeting(self._candidates(range(stop or ids.start, ids.stop)), self.wanted)
        return _Tried(list(matches[: limit + 1]), stop)

    def _try_further(self, ids: range, limit: int) -> _Tried:
        span = self.span or SPAN
        if self.period is not None and _ids_spanned(self.period) <= SURVEYED:
            survey = self.period.values("pk")[: SURVEYED + 1]
            count, low, high = survey.aggregate(Count("pk"), Min("pk"), Max("pk")).values()
            if not count:
                return _Tried([], None)
            if count <= SURVEYED:
                ids = range(low, min(ids.stop, high + 1))
            # Few, but scattered, as those of a backfill are.
            if count <= FURTHER_REACH and len(ids) > min(FURTHER_REACH, span):
                rows = self.period.order_by().values_list("pk", flat=True)
                found = _meeting(rows, Q(self.wanted, **self.key, pk__lt=ids.stop))
                return _Tried(sorted(found, reverse=True), None)
        near, far = ids[-span:], ids[:-span]
        matches, stop = self._try(near, FURTHER_REACH, limit)
        return _Tried(matches, stop or (near.start if far and self._candidates(far)[:1] else None))


def _ids_spanned(period: QuerySet[Any]) -> int:
    """Roughly. A row that was added late has a higher id than those around it, hence the lowest."""
    ids = period.values_list("pk", flat=True)
    first, last = (min(end[:_END_OF_A_PERIOD], default=0) for end in (ids, ids.reverse()))
    return int(last - first)


def _meeting(rows: Rows, wanted: Q) -> Rows:
    # As a plain condition, it could lead the query through another table or index.
    return rows.alias(is_wanted=Case(When(wanted, 1), default=0)).filter(is_wanted=1)
