"""Limits: lock the row, then count the open attempts."""

from collections.abc import Collection, Iterable
from itertools import groupby

from tickwork.core.models import Limit
from tickwork.core.sql import attempts as attempt_sql
from tickwork.core.sql import tasks as task_sql

# The capacity of each limit that this transaction has locked; None for no cap.
LockedLimits = dict[int, int | None]


def lock(limit_ids: Iterable[int | None], *, skip_locked: bool = False) -> LockedLimits:
    ids = set(filter(None, limit_ids))
    return task_sql.lock_limits(ids, skip_locked=skip_locked) if ids else {}


def lock_capped(limit_ids: Iterable[int | None], seem_uncapped: Collection[int]) -> LockedLimits:
    """The same, but those with no cap are only kept from getting one.

    So any number of triggers can report runs of one such task at once.
    """
    locked: LockedLimits = {}
    for is_shared, group in groupby(
        sorted(set(filter(None, limit_ids))), seem_uncapped.__contains__
    ):
        if is_shared:
            shared = task_sql.share_limits(list(group))
            locked |= shared | lock(pk for pk, capacity in shared.items() if capacity is not None)
        else:
            locked |= lock(group)
    return locked


def project_lock_of(project_id: int) -> int:
    """The limit that stands for a project's named locks and quotas. It is made on first use."""
    return Limit.objects.get_or_create(project_id=project_id)[0].pk


def in_use(limit_ids: Collection[int]) -> dict[int, int]:
    return attempt_sql.open_attempts_by_limit(limit_ids) if limit_ids else {}


def room(limits: LockedLimits) -> dict[int, int]:
    """How many more attempts each capped limit allows."""
    capped = {limit: capacity for limit, capacity in limits.items() if capacity is not None}
    used = in_use(capped)
    return {limit: max(0, capacity - used.get(limit, 0)) for limit, capacity in capped.items()}
