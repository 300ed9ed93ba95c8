"""Limits: lock the row, then count the open attempts."""

from collections.abc import Collection, Iterable

from django.db.models import Count

from tickwork.core.models import Attempt, Limit

# The capacity of each limit that this transaction has locked; None for no cap.
LockedLimits = dict[int, int | None]


def lock(limit_ids: Iterable[int | None], *, skip_locked: bool = False) -> LockedLimits:
    if not (ids := set(filter(None, limit_ids))):
        return {}
    rows = Limit.objects.filter(pk__in=ids).order_by("pk")
    return dict(rows.select_for_update(skip_locked=skip_locked).values_list("pk", "capacity"))


def in_use(limit_ids: Collection[int]) -> dict[int, int]:
    attempts = Attempt.objects.open().filter(run__limit__in=limit_ids)
    return dict(attempts.values_list("run__limit").annotate(Count("pk")))


def room(limits: LockedLimits) -> dict[int, int]:
    """How many more attempts each capped limit allows."""
    capped = {limit: capacity for limit, capacity in limits.items() if capacity is not None}
    used = in_use(capped) if capped else {}
    return {limit: max(0, capacity - used.get(limit, 0)) for limit, capacity in capped.items()}
