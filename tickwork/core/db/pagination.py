"""Pages of rows, newest first."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Page(Generic[M]):
    items: list[M]
    next: int | None  # The `before` of the following page, if there is one.


def page(rows: QuerySet[M], *, before: int | None, limit: int) -> Page[M]:
    """The newest rows with ids below `before`. Rows added meanwhile shift no later page."""
    if before is not None:
        rows = rows.filter(pk__lt=before)
    if rows.query.order_by[-1:] != ("-pk",):  # Else it is in the order of an index already.
        rows = rows.order_by("-pk")
    found = list(rows[: limit + 1])
    return Page(found[:limit], found[limit - 1].pk if len(found) > limit else None)
