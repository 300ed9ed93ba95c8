"""Queries whose cost does not grow with their table."""

from typing import Any

from django.db.models import QuerySet

MOST_COUNTED = 10_000


def count(rows: QuerySet[Any, Any], most: int | None = None) -> int:
    """Count up to a cap. One more than the cap means that there are more."""
    return rows.order_by().values("pk")[: (MOST_COUNTED if most is None else most) + 1].count()


def in_words(number: int) -> str:
    """What `count` returned, as "42" or "10,000+"."""
    return f"{MOST_COUNTED:,}+" if number > MOST_COUNTED else f"{number:,}"
