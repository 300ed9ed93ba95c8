"""Finding rows by what no index holds, at a cost that does not grow with history."""

from dataclasses import dataclass
from typing import Any, Generic

from django.db.models import Q, QuerySet

from tickwork.core.history import M, Page, page

REACH = 20_000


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
                newest = self.rows.filter(pk__in=sorted(found)[-limit - 1 :])
                return page(newest, before=None, limit=limit)
        edge = list(rows.order_by("-pk").values_list("pk", flat=True)[REACH - 1 : REACH + 1])
        floor = edge[0] if len(edge) > 1 else None
        within = page(rows.filter(self.wanted, pk__gte=floor or 0), before=None, limit=limit)
        return Page(within.items, within.next or floor)
