"""Walking any number of rows in short queries."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import QuerySet

from tickwork.core.db.database import BATCH_SIZE


def pages(rows: QuerySet[Any], order: Sequence[str] = ("pk",)) -> Iterator[list[int]]:
    """The rows' ids. `order` is unique among them, and is that of an index."""
    places = rows.order_by(*order).values_list("pk", *order)
    page = list(places[:BATCH_SIZE])
    while page:
        yield [place[0] for place in page]
        if len(page) < BATCH_SIZE:
            return
        last, page = dict(zip(order, page[-1][1:], strict=True)), []
        # Each of these is one range of the index. With an OR of them, SQLite would start anew.
        while last and len(page) < BATCH_SIZE:
            column, value = last.popitem()
            page += places.filter(**last, **{f"{column}__gt": value})[: BATCH_SIZE - len(page)]
