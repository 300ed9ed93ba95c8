"""Finding rows by what no index holds, at a cost that does not grow with history."""

from dataclasses import dataclass
from typing import Any, Generic

from django.db.models import Case, Q, QuerySet, When

from tickwork.core.history import M, Page, page

REACH = 20_000
_FIRST_REACH = 2500  # Enough for a page of whatever is common.


@dataclass(frozen=True)
class Scan(Generic[M]):
    rows: QuerySet[M]  # An index gives these in the order of their ids.
    wanted: Q  # This is tried on each of them in turn.
    # Lists of ids that an index gives, each of which holds all wanted rows. A short one is enough.
    shortcuts: tuple[QuerySet[Any, Any], ...] = ()

    def page(self, *, before: int | None, limit: int) -> Page[M]:
        """As `history.page`, but it ends early, even with nothing, once `REACH` rows are tried."""
        if not self.wanted:
            return page(self.rows, before=before, limit=limit)
        rows = self.rows if before is None else self.rows.filter(pk__lt=before)
        for ids in self.shortcuts:
            if not ids[REACH:].exists():
                # Asked for an order, the database would rather walk through all rows in it.
                found = rows.filter(self.wanted, pk__in=ids).values_list("pk", flat=True)
                return self._page_of(list(found), limit)
        # Given `wanted` as a condition, MySQL would read on past the reach in search of a match.
        verdicts = rows.order_by("-pk").values_list("pk", Case(When(self.wanted, 1), default=0))
        for reach in (min(REACH, _FIRST_REACH), REACH):
            tried = list(verdicts[: reach + 1])
            matches = [pk for pk, is_wanted in tried[:reach] if is_wanted]
            if len(matches) > limit or len(tried) <= reach:
                return self._page_of(matches, limit)
        return Page(self._page_of(matches, limit).items, next=tried[REACH - 1][0])

    def _page_of(self, ids: list[int], limit: int) -> Page[M]:
        return page(self.rows.filter(pk__in=sorted(ids)[-limit - 1 :]), before=None, limit=limit)
