"""Limits: lock the row, then count the open attempts."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Any

from tickwork.core.db.indexes import hint
from tickwork.core.models import Limit
from tickwork.core.sql.batch import Batch, Query
from tickwork.core.sql.statements import for_share, for_update, id_set, ordered_join

# The capacity of each limit that this transaction has locked; None for no cap.
LockedLimits = dict[int, int | None]


def lock(limit_ids: Iterable[int | None], *, skip_locked: bool = False) -> LockedLimits:
    ids = set(filter(None, limit_ids))
    return dict(_capacities(ids, for_update(skip_locked=skip_locked)).fetch()) if ids else {}


def lock_capped(limit_ids: Iterable[int | None], seem_uncapped: Collection[int]) -> LockedLimits:
    """The same, but those with no cap are only kept from getting one.

    So any number of triggers can report runs of one such task at once.
    """
    batch = Batch()
    groups = groupby(sorted(set(filter(None, limit_ids))), seem_uncapped.__contains__)
    found = batch.add(
        *(_capacities(ids, for_share() if is_shared else for_update()) for is_shared, ids in groups)
    )
    batch.send()
    with_new_cap = [pk for pk, capacity in found if capacity is not None and pk in seem_uncapped]
    return dict(found) | lock(with_new_cap)


def try_for_room(limit_ids: Collection[int]) -> dict[int, int | None]:
    """Lock those that no other has, and return their room; None for no cap."""
    if not limit_ids:
        return {}
    batch = Batch()
    locked = batch.add(_capacities(limit_ids, for_update(skip_locked=True)))
    used = batch.add(count_in_use(limit_ids))
    batch.send()
    return dict(locked) | room_left(dict(locked), used)


def project_lock_of(project_id: int) -> int:
    """The limit that stands for a project's named locks and quotas. It is made on first use."""
    return Limit.objects.get_or_create(project_id=project_id)[0].pk


def count_in_use(limit_ids: Collection[int]) -> Query[tuple[int, int]]:
    """By way of each limit's task, so that what else is executing costs nothing."""
    # One state at a time: given a list of them, the database would read each task's whole history.
    counts = [
        f"(SELECT COUNT(*) - COUNT(a.finished_at) FROM tickwork_run r "
        f"{hint('runs_of_task_by_state')} {ordered_join()} tickwork_attempt a "
        f"WHERE r.task_id = t.id AND r.state = '{state}' AND r.limit_id = t.limit_id "
        "AND a.run_id = r.id AND a.number = r.attempt_count)"
        for state in ("running", "paused")
    ]
    tasks = f"tickwork_task t WHERE t.limit_id IN {id_set(limit_ids)}"
    return Query(("t.limit_id", " + ".join(counts)), tasks, _pair)


def in_use(limit_ids: Collection[int]) -> dict[int, int]:
    return dict(count_in_use(limit_ids).fetch()) if limit_ids else {}


def capped(limits: LockedLimits) -> dict[int, int]:
    return {limit: capacity for limit, capacity in limits.items() if capacity is not None}


def room(limits: LockedLimits) -> dict[int, int]:
    """How many more attempts each capped limit allows."""
    return room_left(limits, in_use(capped(limits)).items())


def room_left(limits: LockedLimits, used: Iterable[tuple[int, int]]) -> dict[int, int]:
    counts = dict(used)
    return {pk: max(0, capacity - counts.get(pk, 0)) for pk, capacity in capped(limits).items()}


def _capacities(limit_ids: Iterable[int], lock: str) -> Query[tuple[int, int | None]]:
    rows = f"tickwork_limit WHERE id IN {id_set(limit_ids)} ORDER BY id{lock}"
    return Query(("id", "capacity"), rows, _pair)


def _pair(row: Sequence[Any]) -> tuple[int, Any]:
    return row[0], row[1]
